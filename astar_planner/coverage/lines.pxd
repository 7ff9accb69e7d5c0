# Straight lines over a mask of cells, for the kernels of this folder to inline.

from libc.math cimport ceil, floor, fmax, fmin, sqrt

cdef struct Line:
    double u0
    double v0
    double u1
    double v1

cdef struct Area:
    # A (rows, columns) mask. Whoever holds this must keep its array alive.
    unsigned char* cells
    Py_ssize_t rows
    Py_ssize_t columns

cdef inline Area area_of(mask) except *:
    cdef unsigned char[:, ::1] cells = mask.view("uint8")
    return Area(&cells[0, 0], cells.shape[0], cells.shape[1])

cdef inline bint holds(Area* area, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    if not (0 <= row < area.rows and 0 <= column < area.columns):
        return False
    return area.cells[row * area.columns + column]

cdef inline Line line_between(double* begin, double* end) noexcept nogil:
    return Line(begin[0], begin[1], end[0], end[1])

cdef inline double length_of(Line line) noexcept nogil:
    return sqrt((line.u1 - line.u0) ** 2 + (line.v1 - line.v0) ** 2)

cdef inline Line to_point(Line line, double u, double v) noexcept nogil:
    # The shortest line from a segment to a point.
    cdef double du = line.u1 - line.u0, dv = line.v1 - line.v0
    cdef double along = (u - line.u0) * du + (v - line.v0) * dv
    cdef double share = fmin(along / (du * du + dv * dv), 1) if along > 0 else 0
    return Line(line.u0 + share * du, line.v0 + share * dv, u, v)

cdef inline bint is_open(Area* area, Line line) noexcept nogil:
    # Whether the area holds every cell centre around a segment. Between passable centres, the
    # costmap assures the body's clearance.
    cdef double rounding = 1e-9
    if line.u1 < line.u0:
        line = Line(line.u1, line.v1, line.u0, line.v0)
    cdef double left = line.u0 - 0.5, right = line.u1 - 0.5
    cdef double slope = (line.v1 - line.v0) / (right - left) if right - left > rounding else 0
    cdef double enters = line.v0 - 0.5, leaves = line.v1 - 0.5
    cdef Py_ssize_t row, column, low, high
    for column in range(<Py_ssize_t>floor(left + rounding), <Py_ssize_t>ceil(right - rounding) + 1):
        if slope != 0:
            enters = line.v0 - 0.5 + slope * (fmax(column - 1, left) - left)
            leaves = line.v0 - 0.5 + slope * (fmin(column + 1, right) - left)
        low = <Py_ssize_t>floor(fmin(enters, leaves) + rounding)
        high = <Py_ssize_t>ceil(fmax(enters, leaves) - rounding)
        for row in range(low, high + 1):
            if not holds(area, row, column):
                return False
    return True
