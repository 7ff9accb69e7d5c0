"""What a cleaning plan returns."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Point
from astar_planner.maps.geojson import Projection
from astar_planner.paths.path import Path

ALL_AROUND = np.ones((3, 3), dtype=np.bool_)
"""For SciPy: cells that meet at a corner are neighbours too."""


class Patch(NamedTuple):
    """A connected piece of floor that is left."""

    position: Point
    """The mean of the centres of the patch's cells, as (x, y) in metres."""
    area: float
    """The patch's area in square metres."""
    cells: NDArray[np.intp]
    """The row and the column of each of the patch's cells, as an (N, 2) array."""


@dataclass(frozen=True, eq=False)
class CoveragePath(Path):
    """A cleaning route, as `Planner.cover` returns it.

    It has all the members of a `Path`, and may pass one place several times. Its masks and `rooms`
    have the shape of the map, (rows, columns).
    """

    cleaning: Mask
    """For each pose, True if the tool works on the way to the next pose, and False in transit.

    The last is False if the route ends at a dock.
    """
    rooms: NDArray[np.intc]
    """Each cell's room number, from 1. It is 0 off the floor that is connected to the start."""
    free: Mask
    """The mask of all the free floor in the job's zone and rooms, within reach or not."""
    covered_of_free: float
    """The share of `free`, from 0 to 1, that the route cleans or that was clean before."""
    floor: Mask
    """The mask of the cells of `free` that the tool can reach."""
    covered: float
    """The share of `floor` and of what is `unreached`, from 0 to 1, that is clean afterwards."""
    patches: tuple[Patch, ...]
    """The connected pieces of `floor` that the route leaves uncleaned, largest first."""
    unreached: tuple[str, ...]
    """The names of the rooms or zones that the route does not get into. `notes` says where."""
    duration: float
    """The seconds that the route takes, within the `MotionLimits` that it was planned for."""

    @property
    def cleaning_length(self) -> float:
        """The distance in metres that is driven with the tool on."""
        return float(step_lengths(self.poses)[self.cleaning[:-1]].sum())

    def as_geojson(self, projection: Projection | None = None) -> dict[str, Any]:
        """Return the route as a GeoJSON FeatureCollection, which `json.dumps` can write.

        It has a LineString for each stretch, in order, with the properties `cleaning` and
        `reverse`. Its member `version` is 1.

        Args:
            projection: That of a `PolygonMap`, to give degrees. Without one, it gives metres.
        """
        points = self.poses[:, :2]
        points = projection.to_degrees(points) if projection else points
        kinds = np.column_stack((self.cleaning[:-1], self.directions[1:] < 0))
        changes = np.flatnonzero((kinds[1:] != kinds[:-1]).any(axis=1)) + 1
        features = []
        for first, last in pairwise([0, *changes.tolist(), len(kinds)]):
            line = {"type": "LineString", "coordinates": points[first : last + 1].tolist()}
            properties = dict(zip(("cleaning", "reverse"), kinds[first].tolist(), strict=True))
            features.append({"type": "Feature", "properties": properties, "geometry": line})
        return {"type": "FeatureCollection", "version": 1, "features": features}

    def along(self, poses: Floats, cleaning: Mask, gears: NDArray[np.int8]) -> "CoveragePath":
        """Return a copy of the route with other poses, at the same cost and time for each metre.

        The masks, the shares and the patches are kept, and not worked out again.

        Args:
            poses: An (N, 3) array of x and y in metres and yaw in radians.
            cleaning: For each pose, whether the tool works on the way to the next.
            gears: The new `directions`: for each pose, 1 for forward or -1 for reverse.

        Returns:
            The new route, which has not been checked against the map.
        """
        length = float(step_lengths(poses).sum())
        share = length / self.length if self.length else 1.0
        return replace(
            self,
            poses=poses,
            directions=gears,
            cleaning=cleaning,
            length=length,
            cost=self.cost * share if self.length else length,
            duration=self.duration * share,
        )

    def part(self, first: int, last: int) -> "CoveragePath":
        """Return a stretch of the route.

        Args:
            first: The index of the stretch's first pose.
            last: The index of its last pose, which is included.

        Returns:
            A route with those poses, and with the masks, shares and patches of the whole.
        """
        ending = self.cleaning[last if last == len(self.poses) - 1 else last - 1]
        cleaning = np.append(self.cleaning[first:last], ending)
        return self.along(self.poses[first : last + 1], cleaning, self.directions[first : last + 1])


def step_lengths(poses: Floats) -> Floats:
    """Return the distance in the plane from each of some points or poses to the next."""
    return np.hypot(*np.diff(poses[:, :2], axis=0).T)


def patches_of(left: Mask, frame: GridFrame) -> tuple[Patch, ...]:
    """Return the connected pieces of a mask as patches, largest first."""
    patches = []
    for cells in pieces_of(left):
        x, y = frame.centre(*cells.mean(axis=0))
        patches.append(Patch((float(x), float(y)), len(cells) * frame.resolution**2, cells))
    return tuple(patches)


def pieces_of(mask: Mask) -> list[NDArray[np.intp]]:
    """Return the (N, 2) rows and columns of each connected piece of a mask, largest first."""
    labels, count = ndimage.label(mask, ALL_AROUND)
    if count == 0:
        return []
    own = labels[mask]
    cells = np.argwhere(mask)[np.argsort(own, kind="stable")]
    return sorted(np.split(cells, np.bincount(own)[1:-1].cumsum()), key=len, reverse=True)


def borders(labels: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the flat indices of each two cells that share a side and differ in their label.

    A cell with the label 0 belongs to nothing, and has no borders.
    """
    columns = labels.shape[1]
    flat = labels.ravel()
    below = np.flatnonzero(flat[:-columns] != flat[columns:])
    left = np.flatnonzero(flat[:-1] != flat[1:])
    left = left[left % columns < columns - 1]
    ones = np.concatenate((below, left))
    others = np.concatenate((below + columns, left + 1))
    are_labelled = (flat[ones] > 0) & (flat[others] > 0)
    return ones[are_labelled], others[are_labelled]


def runs(flags: Mask, gap: float = 0) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of True. A run may bridge up to `gap` False."""
    places = np.flatnonzero(flags)
    if len(places) == 0:
        return []
    breaks = np.flatnonzero(np.diff(places) > gap + 1)
    starts = places[[0, *(breaks + 1)]]
    lasts = places[[*breaks, -1]]
    return list(zip(starts.tolist(), (lasts + 1).tolist(), strict=True))
