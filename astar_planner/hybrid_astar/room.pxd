from astar_planner.hybrid_astar.clearance cimport ClearanceField

cdef struct Place:
    # A pose, with the cosine and the sine of its yaw.
    double u
    double v
    double cosine
    double sine

cdef struct Box:
    double middle_x
    double middle_y
    double half_x
    double half_y

cdef class Room:
    cdef ClearanceField field
    # The distance to the outline's farthest corner, and how far the body extends beyond the outline.
    cdef double reach, thickness
    cdef double[:, ::1] _sides
    cdef Box _box
    cdef double at(self, Place place, double enough) noexcept nogil
    cdef double outside(self, double x, double y) noexcept nogil
    cdef double _to_corners(self, Place place, double nearest) noexcept nogil
    cdef double _to_walls(self, double u, double v, double nearest) noexcept nogil
    cdef bint _is_beyond(self, double x, double y, double distance) noexcept nogil
