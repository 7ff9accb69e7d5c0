cdef enum:
    # A brick's costs come with a rim of one voxel, so that all 26 neighbours are in its block.
    ROW = 18
    LAYER = 324
    BLOCK = 5832
    BLOCKED = 255
    MIXED = -1
    # What a brick holds. 0 means that it has not been looked at.
    SOME_OCCUPIED = 1
    SOME_UNKNOWN = 2
    SOME_FREE = 4

cdef extern from *:
    int lowest_bit "__builtin_ctz"(unsigned int bits) noexcept nogil

cdef class Bricks:
    cdef readonly long long held_bytes
    cdef readonly bint out_of_memory
    cdef long long work
    cdef int counts[3]
    cdef int low[3]
    cdef int high[3]

    cdef unsigned char[:, :, :, ::1] _bits
    cdef unsigned char[:, :, ::1] _specks
    cdef int _size[3]
    cdef double _lowest[3]
    cdef double _highest[3]
    cdef int _reach
    cdef int _unknown_cost
    cdef bint _unknown_is_solid
    cdef unsigned char[::1] _profile
    cdef double[::1] _weights
    cdef double _vertical
    cdef unsigned char[::1] _contents
    cdef size_t[::1] _blocks
    cdef unsigned char[:, ::1] _uniform
    cdef int _squares[BLOCK]
    cdef int _plane[LAYER]

    cdef unsigned char* costs(self, int brick) noexcept nogil
    cdef int plain_cost(self, int brick) noexcept nogil
    cdef void place(self, int brick, int* corner) noexcept nogil
    cdef int number(self, int x, int y, int z) noexcept nogil
    cdef void _drop(self, Py_ssize_t brick) noexcept nogil
    cdef unsigned char* at(self, int x, int y, int z) noexcept nogil
    cdef void _survey(self, int y, int z) noexcept nogil
    cdef unsigned char* _build(self, int brick) noexcept nogil
    cdef void _measure(self, int* corner) noexcept nogil
    cdef bint _measure_row(self, int* corner, int y, int z) noexcept nogil
    cdef int _cost(self, int x, int y, int z, int square) noexcept nogil
    cdef double _line_cost(self, double* a, double* b, bint strict) noexcept nogil
    cdef double _weight(self, double* point, bint strict) noexcept nogil
