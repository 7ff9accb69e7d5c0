from astar_planner.arrays cimport data_of, ints_of

# A Roadmap, which must outlive it.
cdef struct Floor:
    int size
    int* first
    int* targets
    double* points
    double separation

cdef inline Floor floor_of(object roadmap) except *:
    cdef Floor floor
    floor.size = roadmap.size
    floor.first = ints_of(roadmap.first)
    floor.targets = ints_of(roadmap.targets)
    floor.points = <double*>data_of(roadmap.points, sizeof(double))
    floor.separation = roadmap.separation
    return floor

cdef inline bint clash(Floor* floor, int a, int b, int c, int d) noexcept nogil:
    """Whether a robot that goes from a to b meets one that goes from c to d in the same step."""
    if floor.separation == 0:
        return b == d or (a == d and b == c)
    cdef double* points = floor.points
    cdef double x = points[2 * a] - points[2 * c]
    cdef double y = points[2 * a + 1] - points[2 * c + 1]
    cdef double dx = points[2 * b] - points[2 * d] - x
    cdef double dy = points[2 * b + 1] - points[2 * d + 1] - y
    cdef double closing = -(x * dx + y * dy)
    # Two robots that start too near each other are excused for as long as they get no nearer.
    if closing <= 1e-12:
        return False
    cdef double share = min(closing / (dx * dx + dy * dy), 1.0)
    x += share * dx
    y += share * dy
    return x * x + y * y < floor.separation * floor.separation
