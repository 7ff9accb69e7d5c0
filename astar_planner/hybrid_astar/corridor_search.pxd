from astar_planner.containers cimport Buffer, Heap
from astar_planner.grid.astar cimport Aim, Steps
from astar_planner.hybrid_astar.headings cimport FittingHeadings

cdef struct State:
    unsigned long long headings
    double cost
    int cell
    int parent
    int next_in_cell
    signed char is_closed
    signed char is_target

cdef class CorridorSearch:
    cdef readonly long long expanded
    cdef readonly bint backwards
    cdef object _graph, _landmarks
    cdef FittingHeadings _fit
    cdef Steps _steps
    cdef Aim _aim
    cdef unsigned char* _moves
    # For each step's bit: its change of row and of column, and the heading of a robot that takes it.
    cdef int _row_steps[8]
    cdef int _column_steps[8]
    cdef int _courses[8]
    cdef bint _slides
    cdef double _reverse_penalty, _weight
    cdef Buffer _memory
    cdef State* _states
    cdef int _size, _arrival
    cdef int[::1] _first_in
    cdef Heap _open
    cdef double cost_at(self, double u, double v, double yaw) noexcept nogil
    cdef void _reserve(self, Py_ssize_t more) except *
    cdef bint _advance(self, double most_expansions, double slack) noexcept nogil
    cdef void _expand(self, int index) noexcept nogil
    cdef double _factor(self, unsigned long long headings, int bit) noexcept nogil
    cdef void _relax(self, int index, int row, int column, double cost, int parent) noexcept nogil
    cdef int _first_state_in(self, int cell) noexcept nogil
    cdef int _find(self, int cell, unsigned long long headings) noexcept nogil
    cdef int _state_of(self, int cell, unsigned long long headings) noexcept nogil
