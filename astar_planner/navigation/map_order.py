"""Puts maps and their patches in the order in which they were sent."""

from collections import deque
from typing import Any

_PATCHES_KEPT = 32
# No message overtakes another by more than this. Later, an older stamp is a clock that went back.
_OVERTAKING_S = 5.0


class MapOrder:
    """Maps are heard by two subscribers, and patches by a third, in any order.

    `sent` is on the sender's clock, which may step back. `wall` is seconds on a steady one.
    """

    def __init__(self) -> None:
        self._last_sent = {True: 0, False: 0}
        """By whether the subscriber is the latched one, when its last map was sent."""
        self._map_sent, self._map_heard = 0, 0.0
        self._patches: deque[tuple[int, float, Any]] = deque(maxlen=_PATCHES_KEPT)

    def is_new_map(self, sent: int, latched: bool) -> bool:
        """A latched publisher reaches both subscribers, and the slower must not undo anything."""
        before, self._last_sent[latched] = self._last_sent[latched], sent
        if sent < before:
            self._last_sent[not latched] = 0
            self._patches.clear()
        return not before < sent <= self._last_sent[not latched]

    def patches_after(self, sent: int, wall: float) -> list[Any]:
        """A map has been taken. Returns the patches that overtook it."""
        self._map_sent, self._map_heard = sent, wall
        recent = [each for each in self._patches if wall - each[1] <= _OVERTAKING_S]
        return [patch for patch_sent, _, patch in recent if patch_sent > sent]

    def is_new_patch(self, patch: Any, sent: int, wall: float) -> bool:
        """Whether it was not overtaken by the present map."""
        if sent < self._map_sent and wall - self._map_heard <= _OVERTAKING_S:
            return False
        self._patches.append((sent, wall, patch))
        return True
