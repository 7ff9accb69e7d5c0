# A set of headings is a word. Bit k stands for a yaw of k / HEADINGS of a turn.

from libc.math cimport M_PI, floor

from astar_planner.arrays cimport leading_zeros, lowest_bit
from astar_planner.containers cimport Buffer
from astar_planner.hybrid_astar.room cimport Room

cdef enum:
    HEADINGS = 64

cdef extern from *:
    const unsigned long long EVERY_HEADING "(~0ULL)"
    int count_of "__builtin_popcountll"(unsigned long long) nogil

cdef struct Seed:
    # A cell, one range of its fitting headings, and what it costs to begin or end there.
    unsigned long long headings
    double cost
    int cell

cdef class States(Buffer):
    cdef Seed* seeds
    cdef int add(self, Seed seed) except -1

cdef class FittingHeadings:
    cdef object __weakref__
    cdef object _frame
    cdef Room _room
    cdef int _span
    cdef unsigned long long[:, :, ::1] _blocked
    cdef unsigned long long[:, ::1] _fitting
    cdef unsigned char[:, ::1] _is_known
    cdef int _add_states(self, States states, int row, int column, unsigned long long near, double cost) except -1
    cdef unsigned long long _work_out(self, int row, int column) noexcept nogil

cdef inline unsigned long long fitting_at(FittingHeadings fit, int row, int column) noexcept nogil:
    if fit._is_known[row, column]:
        return fit._fitting[row, column]
    return fit._work_out(row, column)

cdef inline int heading_of(double yaw) noexcept nogil:
    return <long long>floor(yaw * (HEADINGS / (2 * M_PI)) + 0.5) & HEADINGS - 1

cdef inline unsigned long long turned(unsigned long long headings, int steps) noexcept nogil:
    # The set with each heading turned to the left by some steps, which may be negative.
    return headings << (steps & 63) | headings >> (-steps & 63)

cdef inline unsigned long long around(int heading, int steps) noexcept nogil:
    # The headings that are at most some steps from one.
    if 2 * steps + 1 >= HEADINGS:
        return EVERY_HEADING
    return turned((2ULL << 2 * steps) - 1, heading - steps)

cdef inline unsigned long long range_holding(unsigned long long headings, int heading) noexcept nogil:
    # The unbroken range of a set that holds one of its headings.
    cdef unsigned long long gaps = ~turned(headings, -heading)
    if not gaps:
        return EVERY_HEADING
    cdef unsigned long long to_the_left = (1ULL << lowest_bit(gaps)) - 1
    cdef unsigned long long to_the_right = ~(EVERY_HEADING >> leading_zeros(gaps))
    return turned(to_the_left | to_the_right, heading)

cdef inline int steps_into(unsigned long long headings, int heading) noexcept nogil:
    # The least turn from a heading into a set that is not empty; negative to the right.
    cdef unsigned long long seen_from_it = turned(headings, -heading)
    cdef int left = lowest_bit(seen_from_it), right = leading_zeros(seen_from_it) + 1
    return left if left <= right else -right
