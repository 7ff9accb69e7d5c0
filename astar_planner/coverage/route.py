"""What a cleaning plan returns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Point
from astar_planner.paths.path import Path

ALL_AROUND = np.ones((3, 3), dtype=np.bool_)
"""For SciPy: cells that meet at a corner are neighbours too."""


class Patch(NamedTuple):
    """A connected piece of floor that is left."""

    position: Point
    """The mean of its cells' centres."""
    area: float
    """Square metres."""
    cells: NDArray[np.intp]
    """(N, 2): row and column."""


@dataclass(frozen=True, eq=False)
class CoveragePath(Path):
    """A cleaning route. It may pass one place several times."""

    cleaning: Mask
    """For each pose: True if the tool works on the way to the next, and False in transit.

    The last is False if the route ends at a dock.
    """
    rooms: NDArray[np.intc]
    """(rows, columns): each cell's room, from 1; 0 for what is not floor that is joined to it."""
    free: Mask
    """(rows, columns): all the free floor in the job's zone and rooms, within reach or not."""
    covered_of_free: float
    """The share of that which the cleaning poses sweep, or that was clean before."""
    floor: Mask
    """(rows, columns): those of its cells that the tool can get to."""
    covered: float
    """The share of `floor` that the cleaning poses sweep, or that was clean before."""
    patches: tuple[Patch, ...]
    """The rest of `floor`, largest first."""

    @property
    def cleaning_length(self) -> float:
        """Metres of `length` that are not transit."""
        return float(step_lengths(self.poses)[self.cleaning[:-1]].sum())

    def along(self, poses: Floats, cleaning: Mask, gears: NDArray[np.int8]) -> "CoveragePath":
        """Other poses for the same job, at the same cost per metre."""
        length = float(step_lengths(poses).sum())
        return replace(
            self,
            poses=poses,
            directions=gears,
            cleaning=cleaning,
            length=length,
            cost=self.cost * length / self.length if self.length else length,
        )

    def part(self, first: int, last: int) -> "CoveragePath":
        """From one pose up to and including another."""
        ending = self.cleaning[last if last == len(self.poses) - 1 else last - 1]
        cleaning = np.append(self.cleaning[first:last], ending)
        return self.along(self.poses[first : last + 1], cleaning, self.directions[first : last + 1])


def step_lengths(poses: Floats) -> Floats:
    """From each of some points or poses to the next."""
    return np.hypot(*np.diff(poses[:, :2], axis=0).T)


def patches_of(left: Mask, frame: GridFrame) -> tuple[Patch, ...]:
    """The connected pieces of a mask, largest first."""
    patches = []
    for cells in pieces_of(left):
        x, y = frame.centre(*cells.mean(axis=0))
        patches.append(Patch((float(x), float(y)), len(cells) * frame.resolution**2, cells))
    return tuple(patches)


def pieces_of(mask: Mask) -> list[NDArray[np.intp]]:
    """The (N, 2) rows and columns of each connected piece of a mask, largest first."""
    labels, count = ndimage.label(mask, ALL_AROUND)
    if count == 0:
        return []
    own = labels[mask]
    cells = np.argwhere(mask)[np.argsort(own, kind="stable")]
    return sorted(np.split(cells, np.bincount(own)[1:-1].cumsum()), key=len, reverse=True)


def runs(flags: Mask, gap: float = 0) -> list[tuple[int, int]]:
    """The start and the stop of each run of True, going on across up to `gap` False."""
    places = np.flatnonzero(flags)
    if len(places) == 0:
        return []
    breaks = np.flatnonzero(np.diff(places) > gap + 1)
    starts, lasts = places[[0, *(breaks + 1)]], places[[*breaks, -1]]
    return list(zip(starts.tolist(), (lasts + 1).tolist(), strict=True))
