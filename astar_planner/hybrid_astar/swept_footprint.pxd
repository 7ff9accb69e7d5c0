from astar_planner.grid.open_floor cimport Words
from astar_planner.hybrid_astar.room cimport Room
from astar_planner.maps.lanes cimport Lanes
from astar_planner.paths.motion cimport Motion, Pose

cdef class SweptFootprint:
    # How much of the last motion was open, the weighted length of that, and the room at its end.
    cdef readonly double share, spent, room
    cdef readonly Room gauge
    # The room that the body keeps where it can, and the room from which driving costs nothing extra.
    cdef readonly double spare, ample
    # -1 while the motions that are swept run back in time.
    cdef int time
    cdef object _one_ways
    cdef Lanes _lanes
    cdef object _open_floor
    cdef Words _rows, _columns
    cdef unsigned char[:, ::1] _cells, _costs, _moves
    cdef unsigned char[::1] _barred
    cdef double[::1] _weights
    cdef double _open_distance, _kept
    cdef double sweep(self, Pose start, Motion motion, double budget, bint trusted) noexcept nogil
    cdef bint _is_in_the_open(self, Pose pose, double swing) noexcept nogil
    cdef bint _is_wrong_way(self, Pose start, Motion motion, double done, double until) noexcept nogil
    cdef double _grazing(self) noexcept nogil
    cdef double _stride(self) noexcept nogil
    cdef double _centre_room(self, double u, double v) noexcept nogil
    cdef double _to_edge(self, double u, double v) noexcept nogil
