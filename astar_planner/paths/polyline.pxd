# The functions of polyline.py that other kernels call without Python in between.

cpdef cell_centres(int[:] route, int columns, Py_ssize_t spare=*)
cpdef double length(double[:, ::1] line) noexcept
cpdef subdivide(double[:, ::1] line, double spacing)
cpdef poses_of(double[:, ::1] line, frame)
cpdef double weighted_length(
    double[:, ::1] line, unsigned char[:, ::1] costs, double[::1] weights
) noexcept
