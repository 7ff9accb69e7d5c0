from astar_planner.grid.open_floor cimport Words
from astar_planner.maps.lanes cimport Lanes
from astar_planner.paths.polyline cimport Point

cdef class LineCosts:
    # A factor on what cells cost, and the greatest weight above 1 on the last line that was costed.
    cdef double cost_factor, peak
    # -1 while lines run from their ends to their beginnings.
    cdef int way
    # Whether a step has passed beside a blocked cell, and how many squares have been walked.
    cdef bint is_tight
    cdef long long work
    cdef unsigned char[:, ::1] _costs
    cdef double[::1] _weights
    cdef object _fits, _one_ways, _open_floor
    cdef Lanes _lanes
    cdef Words _rows, _columns
    cdef double cost(self, Point begin, Point end, double budget) noexcept nogil
    cdef bint is_plainly_blocked(self, Point begin, Point end) noexcept nogil
    cdef double agreement(self, Point begin, Point end) noexcept nogil
    # These two call Python, so they must be able to pass on an exception such as Ctrl-C.
    cdef double weight_between(self, Point begin, Point end) except -1 nogil
    cdef double _weight_if_it_fits(self, Point begin, Point end) except -1 nogil
    cdef bint _is_short_and_open(self, Point begin, Point end, int cells) noexcept nogil
    cdef double _extra_weight(self, Point point) noexcept nogil
