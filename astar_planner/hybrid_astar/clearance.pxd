cdef enum:
    # The side of a block, whose 64 cells are the bits of one word, row by row.
    BLOCK = 8

cdef class ClearanceField:
    cdef object __weakref__
    cdef object _grid, _profile
    cdef int _reach, rows, columns
    cdef bint is_fenced
    cdef unsigned char[:, ::1] _cells, _levels
    cdef unsigned char[::1] _solid
    cdef double[::1] _distances
    # By [block's row, block's column]. The blocks begin one cell outside the map.
    cdef unsigned long long[:, ::1] edges, corners
    cdef void _trace_block(self, int block_row, int block_column) noexcept nogil

cdef inline int clamped(double position, int size) noexcept nogil:
    # The index of the cell at a position along one axis, or of the nearest cell on the map.
    return min(max(<int>position, 0), size - 1)

cdef inline int block_at(double position, int blocks) noexcept nogil:
    # The index of the block at a position along one axis, or of the nearest block.
    return clamped((position + 1) / BLOCK, blocks)

cdef inline bint is_solid(ClearanceField field, int row, int column) noexcept nogil:
    # Whether the body must keep off a cell, which may lie off the map.
    if 0 <= row < field.rows and 0 <= column < field.columns:
        return field._solid[field._cells[row, column]]
    return field.is_fenced

cdef inline double distance_bound(ClearanceField field, double u, double v) noexcept nogil:
    # A lower bound on the distance from a point to anything solid.
    cdef int level = field._levels[clamped(v, field.rows), clamped(u, field.columns)]
    if not field.is_fenced:
        return field._distances[level]
    return min(field._distances[level], u, v, field.columns - u, field.rows - v)
