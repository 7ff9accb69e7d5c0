from astar_planner.paths.curves cimport Curves
from astar_planner.paths.motion cimport Curve, Motion, Pose
from astar_planner.hybrid_astar.swept_footprint cimport SweptFootprint

cdef class Steering:
    cdef readonly SweptFootprint body
    cdef readonly double radius
    cdef readonly double reverse_penalty
    cdef readonly bint pivots, slides, reverses
    cdef readonly int gears
    cdef Curve best
    cdef Curves _curves
    cdef Pose _start
    cdef double _open_costs[72]
    cdef double _gear_penalty, _turn_penalty, _pivot_penalty
    cdef double motion_cost(self, Motion motion, double weighted_length) noexcept nogil
    cdef double gear_change_cost(self, int gear, int next_gear) noexcept nogil
    cdef double analytic_expansions(
        self, Pose start, Pose goal, bint any_heading, int gears, int gear_in, int gear_out
    ) noexcept nogil
    cdef double choose_curve(self, double budget, int tries) noexcept nogil
    cdef void write_best(self, double[:, ::1] rows) noexcept nogil
    cdef double _cost_curves_from(self, int first, int gear_in, int gear_out) noexcept nogil
    cdef double _open_cost(self, Curve* curve, int gear, int gear_out) noexcept nogil
    cdef double _swept_cost(self, Curve* curve, double cost, double budget) noexcept nogil
