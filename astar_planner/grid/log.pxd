cdef struct Event:
    double g
    double h
    double f
    int cell
    int closed

cdef class Log:
    cdef readonly bint full
    cdef Event* _events
    cdef Py_ssize_t _size, _capacity, _most
    cdef void note(self, Event event) noexcept nogil
