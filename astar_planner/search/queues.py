"""Kernel: priority queues of non-negative integer items under integer keys.

The C types of the fields and methods are in queues.pxd, so that other kernels can call them.
"""

import cython
import numpy as np
from cython.cimports.libc.stdlib import free, realloc


@cython.cclass
class Queue:
    """Storage and the interface. A push that finds no memory sets `out_of_memory`."""

    def __cinit__(self) -> None:
        self.entries = cython.NULL
        self._capacity = 0

    def __dealloc__(self) -> None:
        free(self.entries)

    def _grow(self) -> cython.bint:
        capacity: cython.Py_ssize_t = max(1024, 2 * self._capacity)
        grown: cython.p_void = realloc(self.entries, capacity * cython.sizeof(self.entries[0]))
        if grown == cython.NULL:
            self.out_of_memory = True
            return False
        self.entries = cython.cast("Entry*", grown)
        self._capacity = capacity
        return True

    def reset(self, lowest_key: cython.longlong) -> cython.void:
        """Empty the queue, for keys that start at `lowest_key`."""
        self.size = 0
        self.out_of_memory = False

    def push(self, key: cython.longlong, item: cython.int) -> cython.void:
        """Add an item. It may be in the queue already."""

    def pop_below(self, limit: cython.longlong) -> cython.int:
        """Take the next item whose key is below `limit`, or return -1 if there is none."""
        return -1


@cython.final
@cython.cclass
class Heap(Queue):
    """A binary heap: exact order, for any keys."""

    def push(self, key: cython.longlong, item: cython.int) -> cython.void:
        if self.size == self._capacity and not self._grow():
            return
        hole: cython.Py_ssize_t = self.size
        self.size += 1
        while hole > 0 and self.entries[(hole - 1) >> 1].key >= key:
            self.entries[hole] = self.entries[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        self.entries[hole].key = key
        self.entries[hole].item = item

    def pop_below(self, limit: cython.longlong) -> cython.int:
        if self.size == 0 or self.entries[0].key >= limit:
            return -1
        item: cython.int = self.entries[0].item
        self.size -= 1
        hole: cython.Py_ssize_t = 0
        child: cython.Py_ssize_t = 1
        while child < self.size:
            child += self.entries[child + 1].key < self.entries[child].key
            if self.entries[child].key >= self.entries[self.size].key:
                break
            self.entries[hole] = self.entries[child]
            hole, child = child, 2 * child + 1
        self.entries[hole] = self.entries[self.size]
        return item


@cython.final
@cython.cclass
class BucketQueue(Queue):
    """A ring of stacks, each for 2 ** `shift` keys (Dial 1969). Push and pop take constant time.

    A bucket pops newest first, so a search runs straight across a plateau of equal keys. In
    return the order is only right to a bucket's width. No key may be more than `span` above the
    one last popped; one below it joins the current bucket.
    """

    def __init__(self, shift: int, span: int) -> None:
        buckets = 1 << ((span >> shift) + 2).bit_length()
        self._tops = np.full(buckets, -1, dtype=np.intc)
        self._mask = buckets - 1
        self._shift = shift

    def floor(self) -> cython.longlong:
        """The lowest key of the bucket that is being emptied."""
        return self._current << self._shift

    def reset(self, lowest_key: cython.longlong) -> cython.void:
        if self.size > 0:
            self._tops[:] = -1
        Queue.reset(self, lowest_key)
        self._current = lowest_key >> self._shift
        self._spare = -1
        self._used = 0

    def push(self, key: cython.longlong, item: cython.int) -> cython.void:
        slot: cython.int = self._spare
        if slot >= 0:
            self._spare = self.entries[slot].below
        elif self._used < self._capacity or self._grow():
            slot = self._used
            self._used += 1
        else:
            return
        bucket: cython.Py_ssize_t = max(key >> self._shift, self._current) & self._mask
        self.entries[slot].key = key
        self.entries[slot].item = item
        self.entries[slot].below = self._tops[bucket]
        self._tops[bucket] = slot
        self.size += 1

    def pop_below(self, limit: cython.longlong) -> cython.int:
        """Entries of the last bucket that are not below the limit are dropped."""
        while self.size > 0:
            bucket: cython.Py_ssize_t = self._current & self._mask
            slot: cython.int = self._tops[bucket]
            if slot < 0:
                if (self._current + 1) << self._shift >= limit:
                    break
                self._current += 1
                continue
            self._tops[bucket] = self.entries[slot].below
            self.entries[slot].below = self._spare
            self._spare = slot
            self.size -= 1
            if self.entries[slot].key < limit:
                return self.entries[slot].item
        return -1
