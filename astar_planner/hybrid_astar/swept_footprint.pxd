from astar_planner.paths.motion cimport Motion, Pose
from astar_planner.grid.open_floor cimport Words
from astar_planner.maps.lanes cimport Lanes

cdef struct Place:
    double u
    double v
    double cosine
    double sine

cdef class SweptFootprint:
    # How much of the last motion was open, the weighted length of that, and the room at its end.
    cdef readonly double share, spent, room
    # -1 while the motions that are swept run back in time.
    cdef int time
    cdef object _clearance_field, _one_ways
    cdef Lanes _lanes
    cdef object _open_floor
    cdef Words _rows, _columns
    cdef unsigned char[:, ::1] _cells, _costs, _moves, _levels
    cdef unsigned char[::1] _solid, _barred
    cdef double[::1] _weights, _distances, _proven, _rooms
    cdef double[:, ::1] _pieces
    cdef double _reach, _thickness, _open_distance
    cdef bint _is_first_check, _stays_on_map
    cdef double sweep(self, Pose start, Motion motion, double budget, bint trusted) noexcept nogil
    cdef bint _is_in_the_open(self, Pose pose, double swing) noexcept nogil
    cdef bint _is_wrong_way(self, Pose start, Motion motion, double done, double until) noexcept nogil
    cdef double _clear_until(self, Place place, Motion motion, double done) noexcept nogil
    cdef void _check_piece(
        self, Py_ssize_t index, Place place, Motion motion, double done
    ) noexcept nogil
    cdef double _segment_room(self, double u, double v, double half_u, double half_v) noexcept nogil
    cdef double _centre_room(self, double u, double v) noexcept nogil
    cdef double _to_edge(self, double u, double v, double half_u, double half_v) noexcept nogil
    cdef double _room_bound(self, double u, double v) noexcept nogil
