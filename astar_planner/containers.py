"""Kernel: the containers that the other kernels share. Their C types are in containers.pxd."""

# mypy: disable-error-code="has-type, name-defined"

from array import array
from typing import Any

import cython
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memset


@cython.cclass
class Buffer:
    """A block of memory that grows by doubling.

    If it cannot grow, it sets `out_of_memory`, and `check` then raises.
    """

    def __dealloc__(self) -> None:
        free(self.memory)

    def grow(self, items: cython.Py_ssize_t, item_bytes: cython.size_t) -> cython.bint:
        """Make room for so many items in all, and tell whether that worked. `memory` may move."""
        if items <= self._reserved:
            return True
        used_bytes: cython.size_t = self._reserved * item_bytes
        spare: cython.p_char
        if items > self.capacity:
            capacity: cython.Py_ssize_t = max(items, 2 * self.capacity, 16)
            grown: cython.p_void = realloc(self.memory, capacity * item_bytes)
            if grown == cython.NULL:
                self.out_of_memory = True
                return False
            self.memory = grown
            self.capacity = capacity
            spare = cython.cast(cython.p_char, self.memory) + used_bytes
            forbid_access(spare, capacity * item_bytes - used_bytes)  # noqa: F821
        spare = cython.cast(cython.p_char, self.memory) + used_bytes
        permit_access(spare, items * item_bytes - used_bytes)  # noqa: F821
        self._reserved = items
        return True

    def check(self) -> cython.int:
        """Raise MemoryError if the buffer failed to grow.

        Call this between slices, with the GIL.
        """
        if self.out_of_memory:
            raise MemoryError("a search ran out of memory")
        return 0


@cython.cclass
class Queue(Buffer):
    """The interface of a priority queue of non-negative integer items under integer keys."""

    def _grow(self) -> cython.bint:
        capacity: cython.Py_ssize_t = max(2 * self.capacity, 1024)
        grown: cython.bint = self.grow(capacity, cython.sizeof(self.entries[0]))
        self.entries = cython.cast("Entry*", self.memory)
        return grown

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
        if self.size == self.capacity and not self._grow():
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
            # Step to the lesser child. Adding the comparison spares a branch that is unpredictable.
            child += self.entries[child + 1].key < self.entries[child].key
            if self.entries[child].key >= self.entries[self.size].key:
                break
            self.entries[hole] = self.entries[child]
            hole = child
            child = 2 * child + 1
        self.entries[hole] = self.entries[self.size]
        return item


@cython.final
@cython.cclass
class BucketQueue(Queue):
    """A ring of stacks, each for 2 ** `shift` keys (Dial 1969). Push and pop take constant time.

    A bucket pops newest first, so a search runs straight across a plateau of equal keys. In
    return the order is only right to a bucket's width. A key below the one last popped joins the
    current bucket, and one that is more than `span` above it may come out early.
    """

    def __init__(self, shift: int, span: int) -> None:
        buckets = 1 << ((span >> shift) + 2).bit_length()
        self._stacks = Vector()
        self._stacks.fill(buckets, -1)
        self._tops = self._stacks.data
        self._mask = buckets - 1
        self._shift = shift

    def floor(self) -> cython.longlong:
        """Return the lowest key of the bucket that is being emptied."""
        return self._current << self._shift

    def peek(self) -> cython.int:
        """Return the next item of the bucket that is being emptied, or -1 if it has none."""
        slot: cython.int = self._tops[self._current & self._mask]
        return self.entries[slot].item if slot >= 0 else -1

    def reset(self, lowest_key: cython.longlong) -> cython.void:
        if self.size > 0:
            memset(self._tops, -1, (self._mask + 1) * cython.sizeof(cython.int))
        Queue.reset(self, lowest_key)
        self._current = lowest_key >> self._shift
        self._spare = -1
        self._used = 0

    def push(self, key: cython.longlong, item: cython.int) -> cython.void:
        slot: cython.int = self._spare
        if slot >= 0:
            self._spare = self.entries[slot].below
        elif self._used < self.capacity or self._grow():
            slot = self._used
            self._used += 1
        else:
            return
        ahead: cython.longlong = min(max((key >> self._shift) - self._current, 0), self._mask)
        bucket: cython.Py_ssize_t = (self._current + ahead) & self._mask
        self.entries[slot].key = key
        self.entries[slot].item = item
        self.entries[slot].below = self._tops[bucket]
        self._tops[bucket] = slot
        self.size += 1

    def pop_below(self, limit: cython.longlong) -> cython.int:
        """Take the next item whose key is below `limit`, or return -1 if there is none.

        Entries of the last bucket that are not below the limit are dropped.
        """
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


@cython.final
@cython.cclass
class Vector(Buffer):
    """A growing row of ints. A search reserves between its slices, so its loop cannot fail."""

    def reserve(self, extra: cython.Py_ssize_t) -> cython.int:
        """Make room for `extra` more ints. Raises MemoryError."""
        self.grow(self.size + extra, cython.sizeof(cython.int))
        self.data = cython.cast(cython.p_int, self.memory)
        return self.check()

    def fill(self, size: cython.Py_ssize_t, value: cython.int) -> cython.int:
        """Replace the contents with `size` copies of a value."""
        self.size = 0
        self.reserve(size)
        while self.size < size:
            self.push(value)
        return 0

    def push(self, value: cython.int) -> cython.void:
        """Append a value, in room that was reserved."""
        self.data[self.size] = value
        self.size += 1

    def exported(self) -> Any:
        """Return a copy of the contents as an `array`."""
        length: cython.Py_ssize_t = self.size * cython.sizeof(cython.int)
        return array("i", cython.cast(cython.p_char, self.data)[:length] if length else b"")


@cython.final
@cython.cclass
class Table:
    """A hash table from 64-bit keys to ints, which is emptied in constant time."""

    def __cinit__(self) -> None:
        self._stamp = 1

    def __dealloc__(self) -> None:
        free(self._slots)

    def clear(self) -> cython.void:
        """Forget every key."""
        self._stamp += 1
        self.size = 0

    def reserve(self, extra: cython.Py_ssize_t) -> cython.int:
        """Make room for so many more keys."""
        capacity: cython.Py_ssize_t = max(self._capacity, 1024)
        while 3 * capacity < 4 * (self.size + extra):
            capacity *= 2
        if capacity == self._capacity:
            return 0
        grown: cython.p_void = calloc(capacity, cython.sizeof(self._slots[0]))
        if grown == cython.NULL:
            raise MemoryError
        old = self._slots
        count = self._capacity
        self._slots = cython.cast("Slot*", grown)
        self._capacity = capacity
        self.size = 0
        index: cython.Py_ssize_t
        with cython.nogil:
            for index in range(count):
                if old[index].stamp == self._stamp:
                    self.at(old[index].key)[0] = old[index].value
        free(old)
        return 0

    def get(self, key: cython.longlong) -> cython.int:
        """Return a key's value, or -1 if it has none."""
        index: cython.Py_ssize_t = self._find(key)
        return self._slots[index].value if self._slots[index].stamp == self._stamp else -1

    def at(self, key: cython.longlong) -> cython.p_int:
        """Return a pointer to a key's value. A new key is added with the value -1."""
        index: cython.Py_ssize_t = self._find(key)
        if self._slots[index].stamp != self._stamp:
            self._slots[index].key = key
            self._slots[index].stamp = self._stamp
            self._slots[index].value = -1
            self.size += 1
        return cython.address(self._slots[index].value)

    def _find(self, key: cython.longlong) -> cython.Py_ssize_t:
        golden: cython.ulonglong = 0x1E3779B97F4A7C15
        index: cython.Py_ssize_t = (key * golden >> 30) & (self._capacity - 1)
        while self._slots[index].stamp == self._stamp and self._slots[index].key != key:
            index = (index + 1) & (self._capacity - 1)
        return index


@cython.final
@cython.cclass
class Log(Buffer):
    """A record of the first `most` cells that a search queued or closed.

    If it has to drop any, it sets `full`.
    """

    def __init__(self, most: int) -> None:
        self._most = most

    def note(self, event: "Event") -> cython.void:  # noqa: F821
        """Add an event."""
        if (
            self.full
            or self.size >= self._most
            or not self.grow(self.size + 1, cython.sizeof(event))
        ):
            self.full = True
        else:
            cython.cast("Event*", self.memory)[self.size] = event
            self.size += 1

    def add(self, g: float, h: float, f: float, cell: int, closed: bool) -> None:
        """Add an event from Python. The costs are in cells."""
        self.note(Event(g, h, f, cell, closed))  # noqa: F821

    def events(self) -> bytes:
        """Return the bytes of the events, laid out as the C struct `Event`."""
        length: cython.Py_ssize_t = self.size * cython.sizeof(Event)  # noqa: F821
        return cython.cast(cython.p_char, self.memory)[:length] if length else b""
