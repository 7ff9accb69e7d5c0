"""Lays zones over a grid. A cell is in a zone if any part of it is."""

import cmath
import math
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner import polygons
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame, Point, Window
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.overlay import resample_highest
from astar_planner.settings import Settings
from astar_planner.zones import Zone, of_kind

_MOST_LABELS = 1 << 16
# Routes count a metre of a speed zone as at most this many more, which leaves other costs a share.
_LONGEST_DELAY = 24.0
_DELAY_STEPS = 255


def corners_of(zone: Zone, frame: GridFrame) -> Floats:
    """Return a zone's corners as (N, 2) grid points."""
    return frame.points_to_grid(np.array(zone.polygon))


def cells_of(zone: Zone, frame: GridFrame) -> tuple[Window, NDArray[np.bool_]]:
    """Return a window round a zone, and a mask of the zone's cells in that window.

    The window is empty for a zone that is off the map.
    """
    corners = corners_of(zone, frame)
    low = np.floor(corners.min(axis=0)).clip(0, frame.size).astype(int)
    high = np.ceil(corners.max(axis=0)).clip(0, frame.size).astype(int)
    window = slice(low[1], high[1]), slice(low[0], high[0])
    return window, polygons.overlapped(corners - low, (high - low)[::-1])


def painted(values: dict[Zone, int], frame: GridFrame) -> NDArray[np.uint8] | None:
    """Return, for each cell, the highest value of the zones that it is in; None with no zones."""
    cells = np.zeros((frame.rows, frame.columns), dtype=np.uint8)
    for zone, value in values.items():
        window, inside = cells_of(zone, frame)
        np.maximum(cells[window], np.uint8(value), out=cells[window], where=inside)
    return cells if values else None


def depth_in(zone: Zone, point: Point, frame: GridFrame) -> float:
    """Return how many cells a grid point is inside a zone; negative outside."""
    return float(polygons.depths(corners_of(zone, frame), np.array([point], dtype=float))[0])


class OneWays:
    """A label for each cell, shared by the cells in the same one-way zones; 0 outside them all."""

    def __init__(self, zones: Iterable[Zone], frame: GridFrame) -> None:
        self.labels = np.zeros((frame.rows, frame.columns), dtype=np.uint16)
        ways: list[list[complex]] = [[]]
        for zone in zones:
            window, inside = cells_of(zone, frame)
            before, which = np.unique(self.labels[window][inside], return_inverse=True)
            if len(ways) + len(before) > _MOST_LABELS:
                raise InputError(f"{zone} makes too many overlaps of one-way zones")
            self.labels[window][inside] = len(ways) + which
            way = cmath.rect(1, zone.direction - frame.origin[2])
            ways += [_extremes([*ways[label], way]) for label in before.tolist()]
        self.directions: Floats = np.array([[0j, 0j], *ways[1:]]).view(float)
        """The (u, v) of each label's two most different directions; zeros if no way is left."""

    def barred(self, steps: Iterable[tuple[int, int]]) -> NDArray[np.uint8]:
        """Return a byte for each label, with a bit for each (row, column) step that it bars."""
        along = self.directions.reshape(-1, 2, 2) @ np.array(list(steps)).T[::-1]
        against = (along.min(axis=1) < -1e-8) | ~self.directions.any(axis=1, keepdims=True)
        against[0] = False
        return np.packbits(against, axis=1, bitorder="little")[:, 0]


def _extremes(ways: list[complex]) -> list[complex]:
    """Return the two of some directions between which all the others lie; zeros if none do."""
    if not all(ways):
        return [0j, 0j]
    # The list is doubled so that a direction can pair with itself.
    for one, other in combinations(ways * 2, 2):
        span = abs(cmath.phase(one / other))
        angles = [sorted(abs(cmath.phase(it / end)) for end in (one, other)) for it in ways]
        # Between opposite directions lie both halves of the circle.
        if all(sum(it) < span + 1e-9 and (span < math.pi - 1e-9 or it[0] < 1e-9) for it in angles):
            return [one, other]
    return [0j, 0j]


class Delays(NamedTuple):
    """How much longer each cell takes to cross than it would at the robot's top speed."""

    steps: NDArray[np.uint8]
    """For each cell, a number from 0 for no delay to 255 for the `longest`."""
    longest: float
    """The extra time in the slowest cell, as a multiple of the time at top speed."""


class SpeedLimits:
    """Speed zones, and a speed mask as Nav2's SpeedFilter reads it."""

    def __init__(
        self, zones: Iterable[Zone], mask: OccupancyMap | None, frame: GridFrame, settings: Settings
    ) -> None:
        self._zones = {zone: corners_of(zone, frame) for zone in of_kind(zones, "speed")}
        self._frame = frame
        self._is_percent = settings.speed_mask_percent
        self._ranks = None
        if mask:
            limits = settings.speed_mask_base + settings.speed_mask_multiplier * np.arange(102)
            limits[(limits <= 0) | (self._is_percent & (limits > 100))] = math.inf
            limits[[0, -1]] = math.inf
            if mask.cells.max() > 0 and np.isinf(limits[mask.cells]).all():
                raise InputError(
                    f"speed_mask {settings.speed_mask} sets no limit anywhere: none of its values "
                    "gives a speed above 0 with speed_mask_base and speed_mask_multiplier; paint "
                    "it in greys, with `mode: scale`"
                )
            falling, ranks = np.unique(-limits, return_inverse=True)
            ranked = OccupancyMap.of_percentages(ranks[mask.cells], mask.resolution, mask.origin)
            self._limits = -falling
            self._ranks = resample_highest(ranked, frame)

    def __bool__(self) -> bool:
        return bool(self._zones) or self._ranks is not None

    def along(self, points: Floats, max_speed: float) -> Floats:
        """Return the top speed in m/s on each step between grid points at most a cell apart."""
        caps = np.full(len(points) - 1, max_speed)
        steps = np.hstack((points[:-1], points[1:]))
        for zone, corners in self._zones.items():
            np.minimum(caps, zone.max_speed, out=caps, where=polygons.entered(corners, steps))
        if self._ranks is not None:
            cells = steps.clip(0, np.tile(self._ranks.shape[::-1], 2) - 1).astype(np.intp)
            ranks = self._ranks[cells[:, [1, 1, 3, 3]], cells[:, [0, 2, 0, 2]]].max(axis=1)
            caps = np.minimum(caps, self._mask_limits(max_speed)[ranks])
        return caps

    def delays(self, max_speed: float) -> Delays | None:
        """Return the delays for a robot with a top speed in m/s, or None if nothing slows it."""
        if not self:
            return None
        limits = [zone.max_speed for zone in self._zones]
        if self._ranks is not None:
            limits += self._mask_limits(max_speed)[: self._ranks.max() + 1].tolist()
        delays = (max_speed / np.array(limits) - 1).clip(0, _LONGEST_DELAY)
        longest = float(delays.max())
        if not longest:
            return None
        steps = np.rint(_DELAY_STEPS * delays / longest).astype(np.uint8)
        cells = painted(dict(zip(self._zones, steps.tolist(), strict=False)), self._frame)
        if self._ranks is not None:
            of_mask = steps[len(self._zones) :][self._ranks]
            cells = of_mask if cells is None else np.maximum(cells, of_mask)
        assert cells is not None
        # Smoothing would cut a zone's corner, and the robot would have to brake for that one step.
        return Delays(ndimage.maximum_filter(cells, size=3), longest)

    def _mask_limits(self, max_speed: float) -> Floats:
        """Return the limit in m/s for each rank of the mask's cells."""
        return self._limits * (max_speed / 100 if self._is_percent else 1)
