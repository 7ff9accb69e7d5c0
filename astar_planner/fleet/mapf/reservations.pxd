from astar_planner.fleet.mapf.floor cimport Floor
from astar_planner.containers cimport Vector

cdef class ReservationTable:
    cdef object _roadmap
    cdef Floor _floor
    cdef list _paths
    cdef Vector _buckets
    cdef Vector _moves
    cdef Vector _met
    cdef Vector _near
    cdef int _near_source, _near_time
    cdef double _reach
    cdef int _spare
    cdef int _horizon
    cdef int horizon(self) except -1
    cdef int count(self, int robot, int source, int target, int time) noexcept nogil
    cdef void _gather(self, int at, int when) noexcept nogil
    cdef int* _bucket(self, int vertex, int when) noexcept nogil
    cdef void _add(self, int robot, int source, int target, int time, int when) noexcept nogil
    cdef void _remove(self, int robot, int target, int when) noexcept nogil
