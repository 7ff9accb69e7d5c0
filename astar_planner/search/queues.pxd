cdef struct Entry:
    long long key
    int item
    int below

cdef class Queue:
    cdef Entry* entries
    cdef Py_ssize_t _capacity
    cdef Py_ssize_t size
    cdef bint out_of_memory
    cdef bint _grow(self) noexcept nogil
    cdef void reset(self, long long lowest_key) noexcept nogil
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil

cdef class Heap(Queue):
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil

cdef class BucketQueue(Queue):
    cdef int[::1] _tops
    cdef int _shift
    cdef long long _mask
    cdef long long _current
    cdef int _spare
    cdef int _used
    cdef long long floor(self) noexcept nogil
    cdef void reset(self, long long lowest_key) noexcept nogil
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil
