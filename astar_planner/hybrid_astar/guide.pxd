from astar_planner.hybrid_astar.swept_footprint cimport SweptFootprint
from astar_planner.paths.motion cimport Pose

cdef class Guide:
    cdef readonly int size
    cdef SweptFootprint _body
    cdef double _radius
    cdef double[:, ::1] _rows
    cdef unsigned char[::1] _is_settled
    cdef int nearest(self, Pose pose, int index) noexcept nogil
    cdef double cost_from(self, Pose pose, int index) noexcept nogil
    cdef double cost_at(self, int index) noexcept nogil
    cdef bint has_room_at(self, int index) noexcept nogil
    cdef Pose pose_at(self, int index) noexcept nogil
    cdef double _distance(self, Pose pose, int index) noexcept nogil
    cdef double _room_at(self, Pose pose) noexcept nogil
