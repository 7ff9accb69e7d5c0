"""Lists the poses that may do for a goal."""

import math

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.costmap import Costmap
from astar_planner.hybrid_astar.distances import GridPose
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.frame import Floats
from astar_planner.paths.drive_checker import DriveChecker
from astar_planner.registry import Cell
from astar_planner.robot import TRACKING_ERROR_M

_FREE_HEADINGS = 36
# Nearby goals lie where this many rings round the goal meet this many spokes.
_RINGS = 8
_SPOKES = 16
# Moving the goal by a cell costs as much as driving this many, so it is moved as little as can be.
_MOVING_COST = 10.0


class Ends:
    """Finds the poses at which a search can begin and end. Poses are (u, v, yaw) on the grid."""

    def __init__(self, grid: Costmap, steering: Steering, checker: DriveChecker) -> None:
        self._grid = grid
        self._steering = steering
        self._checker = checker

    def cell_of(self, pose: GridPose) -> Cell:
        """Return the cell that a pose on the map is in, even if it lies on the map's far edge."""
        frame = self._grid.frame
        cell = frame.cell_at(*frame.to_world(pose[0], pose[1]))
        return cell or (min(int(pose[1]), frame.rows - 1), min(int(pose[0]), frame.columns - 1))

    def has_room(self, pose: GridPose) -> bool:
        """Tell whether a search can begin or end at a pose."""
        return self._steering.body.can_drive(pose, 0, 0) and self._checker.fits(pose)

    def exact_goals(self, goal: GridPose) -> Floats:
        """Return rows of (u, v, yaw, 0): the goal, at each allowed heading that has room."""
        poses = [(*goal[:2], yaw) for yaw in self._headings(goal, 0)]
        return np.reshape([(*pose, 0.0) for pose in poses if self.has_room(pose)], (-1, 4))

    def nearby_goals(self, goal: GridPose, reach: float, region: int, budget: Budget) -> Floats:
        """Return rows of (u, v, yaw, cost), cheapest first, for poses that may replace a goal.

        They lie in `region`, within `reach` cells and `yaw_tolerance` of the goal.
        """
        rings = np.linspace(0, 1 - 1e-9, _RINGS + 1)[1:] * min(reach, sum(self._grid.cells.shape))
        goal_yaw = goal[2] if len(goal) == 3 else 0.0
        bearings = goal_yaw + np.arange(_SPOKES) * math.tau / _SPOKES
        offsets = np.array([0j, *np.outer(rings, np.exp(1j * bearings)).flat] if reach else [])
        moves = np.column_stack((offsets.real, offsets.imag))
        frame = self._grid.frame
        rows = []
        # A car that stops a little inside its margin, along a wall, could never leave again.
        spare = min(self._grid.settings.margin, TRACKING_ERROR_M) / frame.resolution
        spare += self._steering.body.spare
        for offset in offsets[self._grid.leads_out((goal[0], goal[1]), moves)].tolist():
            budget.check()
            u, v = goal[0] + offset.real, goal[1] + offset.imag
            inside = 0 <= u < frame.columns and 0 <= v < frame.rows
            if not inside or self._grid.regions.at((int(v), int(u))) != region:
                continue
            for yaw in self._headings(goal, self._grid.settings.yaw_tolerance):
                turned = abs(yaw - goal[2]) * self._steering.radius if len(goal) == 3 else 0
                if self.has_room((u, v, yaw)):
                    lacking = max(spare - self._steering.body.room, 0)
                    rows.append((u, v, yaw, _MOVING_COST * (abs(offset) + 4 * lacking) + turned))
        return np.reshape(sorted(rows, key=lambda row: row[3]), (-1, 4))

    def _headings(self, goal: GridPose, tolerance: float) -> list[float]:
        """Return the yaws to try: all round for a goal with none, or else within `tolerance`."""
        if len(goal) == 2:
            return [index * math.tau / _FREE_HEADINGS for index in range(_FREE_HEADINGS)]
        steps = math.ceil(tolerance / (math.tau / _FREE_HEADINGS))
        offsets = (1 - 1e-9) * tolerance * np.arange(-steps, steps + 1) / max(steps, 1)
        return (goal[2] + offsets).tolist()
