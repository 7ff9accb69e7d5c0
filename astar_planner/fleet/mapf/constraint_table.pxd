from astar_planner.containers cimport Vector

cdef class ConstraintTable:
    cdef Vector _heads
    cdef Vector _rows
    cdef int horizon
    cdef int impose(self, object bans) except -1
    cdef bint forbid(self, int source, int target, int time) noexcept nogil
