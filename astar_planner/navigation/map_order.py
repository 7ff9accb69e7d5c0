"""Puts maps and their patches in the order in which they were sent."""

from collections import deque
from typing import Any, NamedTuple

_PATCHES_KEPT = 32
# No message overtakes another by more than this. Later, an older stamp is a clock that went back.
_OVERTAKING_S = 5.0


class _Patch(NamedTuple):
    """A patch, with the times at which it was sent and heard."""

    sent: int
    heard: float
    message: Any


class MapOrder:
    """Orders the maps that two subscribers hear, and the patches that a third hears.

    `sent` is on the sender's clock, which may step back. `wall` is seconds on a steady clock.
    """

    def __init__(self) -> None:
        self._last_sent = {True: 0, False: 0}
        """When each subscriber's last map was sent. The key is True for the latched one."""
        self._map_sent = 0
        self._map_heard = 0.0
        self._patches: deque[_Patch] = deque(maxlen=_PATCHES_KEPT)

    def is_new_map(self, sent: int, latched: bool) -> bool:
        """Tell whether a map is new, and not one that the other subscriber has already passed.

        A latched publisher reaches both subscribers, and the slower must not undo anything.
        """
        before = self._last_sent[latched]
        self._last_sent[latched] = sent
        if sent < before:
            self._last_sent[not latched] = 0
            self._patches.clear()
        is_repeat = before < sent <= self._last_sent[not latched]
        return not is_repeat

    def patches_after(self, sent: int, wall: float) -> list[Any]:
        """Note that a map has been taken, and return the later patches that arrived before it."""
        self._map_sent = sent
        self._map_heard = wall
        recent = [each for each in self._patches if wall - each.heard <= _OVERTAKING_S]
        return [each.message for each in recent if each.sent > sent]

    def is_new_patch(self, patch: Any, sent: int, wall: float) -> bool:
        """Tell whether a patch applies to the present map. If so, keep it for a late map too."""
        if sent < self._map_sent and wall - self._map_heard <= _OVERTAKING_S:
            return False
        self._patches.append(_Patch(sent, wall, patch))
        return True
