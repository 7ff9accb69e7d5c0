"""The cells that the tool has really passed over."""

import math

import numpy as np

from astar_planner.budget import Budget
from astar_planner.cleaning.job_file import Record
from astar_planner.coverage.floor import steps_along
from astar_planner.coverage.raster import Tool
from astar_planner.coverage.route import pieces_of
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import GridFrame, Pose
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN, Cells, OccupancyMap

# A pose that moves farther than this at once has been corrected, not driven to.
_JUMP_M = 0.5


class Track:
    """The record of one job, on one grid."""

    def __init__(self, frame: GridFrame) -> None:
        self.frame = frame
        self.floor = np.zeros((frame.rows, frame.columns), dtype=np.bool_)
        """The cells that there were to clean, as of the latest route."""
        self.free = self.floor.copy()
        """All the job's free cells, including those that the tool cannot reach."""
        self._unswept = ~self.floor
        self._ever_floor = self.floor.copy()
        self._last: Pose | None = None

    @classmethod
    def restored(cls, record: Record) -> "Track":
        """Return the track that a saved record describes."""
        track = cls(record.frame)
        track.take_floor(record.floor, record.free)
        track._unswept = ~record.swept
        return track

    def as_record(self, grid: OccupancyMap, lethal: int) -> Record:
        """Return the track as a record to save, with the walls of the map that it is on."""
        return Record(self.frame, grid.cells >= lethal, self.free, self.floor, ~self._unswept)

    def take_floor(self, floor: Mask, free: Mask) -> None:
        """Take the masks of a new route: the cells to clean, and all the free cells."""
        self.floor = floor
        self.free = free
        self._ever_floor |= floor

    def forget_floor(self) -> None:
        """Forget the earlier floors, so that a new zone or tool does not count as floor lost."""
        self._ever_floor[:] = False

    def follow(self, pose: Pose, grid: OccupancyMap, lethal: int, width: float) -> None:
        """Sweep the way from the last pose to `pose`, with a tool that is `width` metres wide."""
        last = self._last
        self._last = pose
        if last is None or math.dist(last[:2], pose[:2]) > _JUMP_M:
            last = pose
        points = steps_along(np.array([self.frame.to_grid(*each[:2]) for each in (last, pose)]))
        tool = Tool(grid.cells, lethal, width / 2 / self.frame.resolution)
        tool.sweep(self._unswept, points[:-1], points[1:], Budget())

    def lift(self, pose: Pose | None) -> None:
        """Move to a pose without cleaning."""
        self._last = pose

    @property
    def share(self) -> float:
        """The share of the reachable floor that is clean, from 0 to 1."""
        return self._share_of(self.floor)

    @property
    def share_of_free(self) -> float:
        """The share of all the free floor that is clean, within the tool's reach or not."""
        return self._share_of(self.free)

    def _share_of(self, cells: Mask) -> float:
        cleaned = ~self._unswept[cells]
        return float(cleaned.mean()) if len(cleaned) else 0.0

    @property
    def lost_area(self) -> float:
        """The area in m^2 that was within reach once, and went out of reach uncleaned."""
        lost = self._ever_floor & ~self.floor & self._unswept
        return int(lost.sum()) * self.frame.resolution**2

    def as_cells(self) -> Cells:
        """Return a grid with 100 for clean floor, 0 for floor that is not, and -1 elsewhere."""
        cells = np.where(self._unswept, np.int8(0), np.int8(OCCUPIED))
        return np.where(self.floor, cells, np.int8(UNKNOWN))

    def done_with(self, least_area: float) -> Mask:
        """Return the cells that are swept, or lie in a dirty patch of under `least_area` m^2."""
        done = ~self._unswept
        for cells in pieces_of(self.floor & self._unswept):
            if len(cells) * self.frame.resolution**2 < least_area:
                done[cells[:, 0], cells[:, 1]] = True
        return done

    def moved_to(self, frame: GridFrame) -> "Track":
        """Return a copy of the track on another grid."""
        moved = Track(frame)
        old = self.frame
        u, v = old.to_grid(*frame.centre(*np.indices(moved.floor.shape)))
        shared = (u >= 0) & (u < old.columns) & (v >= 0) & (v < old.rows)
        source = v[shared].astype(np.intp), u[shared].astype(np.intp)
        moved.floor[shared] = self.floor[source]
        moved._unswept[shared] = self._unswept[source]
        moved._ever_floor[shared] = self._ever_floor[source]
        moved.free[shared] = self.free[source]
        return moved
