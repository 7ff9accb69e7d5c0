from astar_planner.paths.motion cimport Curve, Pose

cdef class Curves:
    cdef Curve found[72]
    cdef int count
    cdef double radius
    cdef double _x, _y, _phi, _sin, _cos
    cdef int _gear, _side
    cdef bint _backwards, _one_gear
    cdef void to_pose(self, Pose start, Pose goal, int gears) noexcept nogil
    cdef void add_cusps(self, Pose start, Pose goal) noexcept nogil
    cdef void to_point(self, Pose start, Pose goal, int gears) noexcept nogil
    cdef void add_pivots(self, Pose start, Pose goal, bint any_heading, int gears) noexcept nogil
    cdef void add_tight(self, Pose start, Pose goal, int gears) noexcept nogil
    cdef void _add_in_one_gear(self, Pose start, Pose goal, int gears) noexcept nogil
    cdef void slides(self, Pose start, Pose goal, bint any_heading) noexcept nogil
    cdef void _view(self, Pose goal, int gear, int side, bint backwards) noexcept nogil
    cdef void _add(
        self, char* word, double a, double b, double c, double d, double e
    ) noexcept nogil
    cdef void _straight_between(self) noexcept nogil
    cdef void _three_arcs(self) noexcept nogil
    cdef void _four_arcs(self) noexcept nogil
    cdef void _add_four(self, double second, double third) noexcept nogil
    cdef void _one_quarter(self) noexcept nogil
    cdef void _two_quarters(self) noexcept nogil
