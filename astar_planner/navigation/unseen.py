"""Finds the unknown voxels that a drone's body would pass through, and who could see them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import UNKNOWN
from astar_planner.maps.voxel_bits import Canvas
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.lines import distances_along, norms
from astar_planner.sensing.frustum import Frustum
from astar_planner.voxel.costmap import voxels_in
from astar_planner.voxel.settings import FlightSettings

Mask = NDArray[np.bool_]

# A place counts as in view only this far inside the view's upper and lower edge.
_SPARE_RAD = math.radians(2)
# Round the place where it sets off, a drone trusts what it cannot see up to this many radii away.
_MOST_TRUSTED_RADII = 5
_LOOK_SPACING_M = 0.15


class Unseen(NamedTuple):
    """The unknown voxels along a line, in the order in which the body would come to them."""

    centres: Floats
    """(N, 3) points in metres."""
    metres: Floats
    """How far along the line the body is still clear of each."""

    def first(self, within: float = 0.0) -> "Unseen":
        """Return those that the body would come to first, or `within` some metres after those."""
        is_early = self.metres <= self.metres[0] + within
        return Unseen(self.centres[is_early], self.metres[is_early])


class Sight:
    """What one drone has looked at and could look at, on a map whose unknown voxels are unseen.

    Args:
        voxels: The map, with all that the clouds have shown.
        settings: The body, and the floor and the ceiling.
        views: The field of view of each sensor.
        reach: The metres up to which a look counts.
        launch: Where the drone set off. No sensor that looks level can see the space just over and
            under the body there, so that is trusted.
    """

    def __init__(
        self,
        voxels: VoxelMap,
        settings: FlightSettings,
        views: list[Frustum],
        reach: float,
        launch: Floats,
    ) -> None:
        self._voxels = voxels
        self._settings = settings
        self._views = views
        self._reach = reach
        # A take-off ends at the centre of the first voxel that is clear.
        top = settings.clear_height + voxels.resolution
        self._launch = np.append(launch[:2], max(launch[2], top))
        # The other half of the margin is for stopping a little late.
        self._radius = settings.robot.radius + settings.margin / 2
        side = math.ceil(self._radius / voxels.resolution)
        offsets = voxels_in(((-side,) * 3, (side + 1,) * 3))
        self._ball = offsets[norms((abs(offsets) - 1.0).clip(0)) * voxels.resolution < self._radius]
        """The voxels that the body may touch, from anywhere in the voxel (0, 0, 0)."""

    def along(self, line: Floats) -> Unseen:
        """Return what is unseen along (N, 3) points, apart from where the body is at the first."""
        frame = self._voxels.frame
        along = distances_along(line)
        metres = np.linspace(0, along[-1], math.ceil(1.5 * along[-1] / frame.resolution) + 1)
        points = np.column_stack([np.interp(metres, along, axis) for axis in line.T])
        grid = frame.to_grid(points)
        near = np.floor(grid).astype(np.int64)[:, None] + self._ball
        steps, offsets = np.nonzero(self._voxels.values_at(near) == UNKNOWN)
        voxels = near[steps, offsets]
        gaps = norms((abs(voxels + 0.5 - grid[steps]) - 0.5).clip(0)) * frame.resolution
        is_touched = (gaps < self._radius) & ((voxels >= 0) & (voxels < frame.size)).all(axis=1)
        voxels, steps = voxels[is_touched], steps[is_touched]
        firsts = np.sort(np.unique(np.ravel_multi_index(voxels.T, frame.size), True)[1])
        centres, steps = frame.to_world(voxels[firsts] + 0.5), steps[firsts]
        matters = (steps > 0) & self._is_airspace(centres) & ~self._is_trusted(centres, line[0])
        return Unseen(centres[matters], metres[steps[matters] - 1])

    def visible(self, centres: Floats, place: Floats) -> Mask:
        """Tell which of some (N, 3) points a drone at a place could see, if it turned to them."""
        frame = self._voxels.frame
        is_in_view = self._has_elevation(centres - place) & (norms(centres - place) < self._reach)
        canvas = Canvas(self._voxels.bits, frame.size)
        hits = canvas.first_hits(frame.to_grid(place), frame.to_grid(centres[is_in_view]))
        is_in_view[is_in_view] = np.isinf(hits)
        return is_in_view

    def last_chances(self, unseen: Unseen, line: Floats) -> Floats:
        """Return how far along its line each unseen voxel can last be seen, or -inf for nowhere."""
        along = distances_along(line)
        chances = np.full(len(unseen.centres), -np.inf)
        for metres in np.arange(0, unseen.metres.max(initial=0) + 1e-9, _LOOK_SPACING_M)[::-1]:
            place = np.array([np.interp(metres, along, axis) for axis in line.T])
            (open_ones,) = np.nonzero(np.isinf(chances) & (unseen.metres >= metres))
            chances[open_ones[self.visible(unseen.centres[open_ones], place)]] = metres
        return chances

    def yaw_toward(self, point: Floats, place: Floats) -> float | None:
        """Return the yaw at which a drone at a place looks at a point, or None if any will do."""
        offset = point - place
        able = [view for view in self._views if view.has_elevation(offset[None], _SPARE_RAD)[0]]
        views = able or self._views
        if any(view.is_all_round for view in views):
            return None
        foremost = min(views, key=lambda view: abs(math.remainder(view.bearing, math.tau)))
        return math.atan2(offset[1], offset[0]) - foremost.bearing

    def _has_elevation(self, offsets: Floats) -> Mask:
        return np.any([view.has_elevation(offsets, _SPARE_RAD) for view in self._views], axis=0)

    def _is_airspace(self, centres: Floats) -> Mask:
        """Tell which voxels lie between the floor and the ceiling, which are known to be solid."""
        settings = self._settings
        lowest = -math.inf if settings.floor is None else settings.floor + self._voxels.resolution
        highest = math.inf if settings.ceiling is None else settings.ceiling
        return (lowest < centres[:, 2]) & (centres[:, 2] < highest)

    def _is_trusted(self, centres: Floats, place: Floats) -> Mask:
        """Tell which voxels are level with the body as it sets off, but too near it to be seen."""
        resolution = self._voxels.resolution
        offsets = centres - self._launch
        is_near = np.hypot(offsets[:, 0], offsets[:, 1]) < _MOST_TRUSTED_RADII * self._radius
        is_level = abs(offsets[:, 2]) < self._radius + resolution
        return is_near & is_level & ~self._has_elevation(centres - place)
