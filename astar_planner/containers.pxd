cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define astar_forbid(start, bytes) ASAN_POISON_MEMORY_REGION(start, bytes)
    #define astar_permit(start, bytes) ASAN_UNPOISON_MEMORY_REGION(start, bytes)
    #else
    #define astar_forbid(start, bytes) ((void)(start), (void)(bytes))
    #define astar_permit(start, bytes) ((void)(start), (void)(bytes))
    #endif
    """
    # They tell AddressSanitizer which bytes of a block may be used. In other builds they do nothing.
    void forbid_access "astar_forbid"(char* start, size_t bytes) nogil
    void permit_access "astar_permit"(char* start, size_t bytes) nogil

cdef struct Entry:
    long long key
    int item
    int below

cdef struct Event:
    # Costs are in cells.
    double g
    double h
    double f
    int cell
    int closed

cdef class Buffer:
    cdef void* memory
    cdef Py_ssize_t size, capacity
    # The most items that room was asked for. The rest of the capacity must not be used.
    cdef Py_ssize_t _reserved
    cdef bint out_of_memory
    cdef bint grow(self, Py_ssize_t items, size_t item_bytes) noexcept nogil
    cdef int check(self) except -1

cdef class Vector(Buffer):
    cdef int* data
    cdef int reserve(self, Py_ssize_t extra) except -1
    cdef int fill(self, Py_ssize_t size, int value) except -1
    cdef void push(self, int value) noexcept nogil
    cdef object exported(self)

cdef class Log(Buffer):
    cdef readonly bint full
    cdef Py_ssize_t _most
    cdef void note(self, Event event) noexcept nogil

cdef class Queue(Buffer):
    cdef Entry* entries
    cdef bint _grow(self) noexcept nogil
    cdef void reset(self, long long lowest_key) noexcept nogil
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil

cdef class Heap(Queue):
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil

cdef class BucketQueue(Queue):
    cdef Vector _stacks
    cdef int* _tops
    cdef int _shift
    cdef long long _mask
    cdef long long _current
    cdef int _spare
    cdef int _used
    cdef long long floor(self) noexcept nogil
    cdef int peek(self) noexcept nogil
    cdef void reset(self, long long lowest_key) noexcept nogil
    cdef void push(self, long long key, int item) noexcept nogil
    cdef int pop_below(self, long long limit) noexcept nogil

cdef struct Slot:
    long long key
    int value
    int stamp

cdef class Table:
    cdef Slot* _slots
    cdef Py_ssize_t _capacity
    cdef Py_ssize_t size
    cdef int _stamp
    cdef void clear(self) noexcept nogil
    cdef int reserve(self, Py_ssize_t extra) except -1
    cdef Py_ssize_t _find(self, long long key) noexcept nogil
    cdef int get(self, long long key) noexcept nogil
    cdef int* at(self, long long key) noexcept nogil
