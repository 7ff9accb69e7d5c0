"""The ways from one stroke to the next."""

import copy
import math
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner import pipeline
from astar_planner.backend import Request, Role, Waypoint
from astar_planner.budget import Budget
from astar_planner.coverage.floor import steps_along
from astar_planner.coverage.raster import open_lines
from astar_planner.coverage.route import step_lengths
from astar_planner.errors import PlanningError, Reason
from astar_planner.grid.backend import GridBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Pose, centre_of
from astar_planner.paths import polyline
from astar_planner.pipeline import locate

Line = Floats
"""Either (N, 2) grid points that each head for the next, or (N, 4) with a yaw and a gear."""
Part = tuple[Line, bool]
"""A line, and whether the tool works along it."""

# A way out of a tight place aims at floor so many body radii ahead.
_WAYS_OUT = 0, 2, -2, 4, -4
_NO_LENGTH_CELLS = 1e-7


class SteeredLinks:
    """Plans links between grid poses by Hybrid A*. A goal may be a point with no yaw."""

    def __init__(self, backend: Any, budget: Budget) -> None:
        self.expanded = 0
        self._backend = copy.copy(backend)
        self._budget = budget
        plain = {"approach_distance": 0.0, "use_final_approach_orientation": False}
        self._backend.settings = replace(backend.settings, **plain)

    @classmethod
    def on(cls, costmap: Costmap, budget: Budget) -> "SteeredLinks":
        """Return links that are planned on `costmap`, by a backend of their own."""
        return cls(resolve_name(costmap.settings.traits.backend)(costmap), budget)

    def find(self, begin: Floats, end: Floats) -> Line | None:
        """Return a way between two grid poses, or None if a short search finds none."""
        try:
            with self._backend.hurried(True):
                return self._plan(begin, end, 0.0)
        except PlanningError:
            self._budget.check()
            return None

    def to_dock(self, begin: Floats, dock: Floats) -> Line:
        """Return a way to the dock by a full search, or raise PlanningError."""
        return self._plan(begin, dock, self._backend.settings.goal_tolerance)

    def _plan(self, begin: Floats, end: Floats, tolerance: float) -> Line:
        frame = self._backend.frame
        ends = [(*frame.to_world(*it[:2]), *(it[2:] + frame.origin[2])) for it in (begin, end)]
        # The robot has not been where a link begins, so no unknown cell there counts as free.
        path = self._backend.plan(Request(ends, tolerance, self._budget, frees_start=False))
        self.expanded += path.expanded
        return np.column_stack((*frame.pose_to_grid(tuple(path.poses.T)), path.directions))


class Links:
    """Plans the cheapest links on the grid, whatever the algorithm and the heuristic weight."""

    def __init__(self, backend: GridBackend, budget: Budget) -> None:
        self.expanded = 0
        self.smoothed = backend.smooths
        self._backend = backend
        self._budget = budget

    def set_off(self, pose: Pose, toward: Pose, outline: Any) -> tuple[list[Part], Waypoint]:
        """Return the parts that lead to where routes can begin, and the waypoint there.

        There are none, unless a footprint has no room to turn and must first be steered out.
        """
        backend = self._backend
        here = locate(backend.frame, Role.START, pose)
        there = locate(backend.frame, Role.DOCK, toward)
        if outline and len(pose) == 3 and not backend.reachable([tuple(pose)], 0.0, self._budget):
            way = self._way_out(pose, outline)
            if way is not None:
                return [(way, False)], self.anchor(way[-1, :2])
            if not backend.costmap.is_occupied(here.cell):
                problem = "has no room to turn, and no manoeuvre leads to where there is some"
                raise here.failure(Reason.START_BLOCKED, problem)
        return [], backend.snap_start(here, there, self._budget)

    def _way_out(self, pose: Pose, outline: Any) -> Line | None:
        """Return the gentlest manoeuvre from a pose to a cell with room to turn, or None."""
        frame = self._backend.frame
        costmap = self._backend.costmap
        steered = SteeredLinks(outline, self._budget)
        begin = np.array(frame.pose_to_grid(tuple(pose)))
        heading = np.array((math.cos(begin[2]), math.sin(begin[2])))
        reach = costmap.body_reach
        ways = []
        for radii in _WAYS_OUT:
            aim = (begin[:2] + radii * reach * heading).clip(0, frame.size)
            nearest = next(
                iter(costmap.nearest_cells(tuple(aim), 2 * reach, 0, self._budget)), None
            )
            if nearest is None:
                continue
            cell, _ = nearest
            way = steered.find(begin, np.array(centre_of(cell)))
            if way is not None:
                way[-1, :2] = centre_of(cell)
                ways.append(way)
        if not ways:
            return None

        def effort(line: Line) -> float:
            # Beside a wall, each turn swings a corner toward it, so turning counts for much.
            turning = np.abs(np.diff(np.unwrap(line[:, 2]))).sum()
            return float(len(line) + 4 * reach * turning)

        gentlest = min(ways, key=effort)
        if self._backend.settings.robot.holonomic:
            # A repeated pose makes the robot turn here, and not already during its last step.
            return np.vstack((gentlest, gentlest[-1]))
        return gentlest

    def anchor(self, point: Floats) -> Waypoint:
        """Return the waypoint for a grid point that lies between passable centres."""
        u, v = point.tolist()
        return Waypoint(Role.VIA, self._backend.frame.to_world(u, v), (u, v), (int(v), int(u)))

    def dock(self, pose: Pose, start: Waypoint) -> Waypoint:
        """Return the dock's waypoint. Like any goal, it may be moved by `goal_tolerance`."""
        dock = locate(self._backend.frame, Role.DOCK, pose)
        return self._backend.snap_goal(start, dock, self._budget)

    def between(self, begin: Waypoint, end: Waypoint) -> Floats:
        """Return checked grid points, at most a cell apart, between waypoints in one region."""
        backend = self._backend
        source, target = (backend.frame.number_of(each.cell) for each in (begin, end))
        route = backend.workspace.cheapest(source, target, self._budget)
        segment = pipeline.first_safe(backend, route, begin, end, self._budget)
        self.expanded += backend.workspace.expanded
        self.smoothed &= segment.smoothed
        return segment.points

    def through(self, strokes: list[Floats], workable: Mask, longest_turn: float) -> list[Part]:
        """Return the strokes as parts, with a link from each to the next.

        A short link that is open is a turn between lanes: it runs straight, with the tool on.
        """
        exits = np.array([stroke[-1] for stroke in strokes])[:-1]
        entries = np.array([stroke[0] for stroke in strokes])[1:]
        turns = np.hypot(*(entries - exits).T) <= longest_turn
        turns &= open_lines(workable, exits, entries)
        parts = [(strokes[0], True)]
        for begin, end, turn, stroke in zip(exits, entries, turns, strokes[1:], strict=True):
            if turn:
                parts.append((steps_along(np.array((begin, end))), True))
            else:
                parts.append((self.between(self.anchor(begin), self.anchor(end)), False))
            parts.append((stroke, True))
        return parts


def joined(parts: list[Part], frame: GridFrame) -> tuple[Floats, Floats, NDArray[np.int8], Mask]:
    """Join parts into grid points, world poses, gears, and whether each step cleans.

    A point is repeated only where the robot stops.
    """
    lines = [_with_yaws_and_gears(line) for line, _ in parts]
    rows = np.concatenate(lines)
    counts = [len(line) for line in lines]
    cleaning = np.repeat([flag for _, flag in parts], counts)
    is_steered = np.isfinite(rows[:, 2])
    is_steered[np.cumsum(counts) - 1] = False
    kept = np.flatnonzero(np.append(step_lengths(rows) > _NO_LENGTH_CELLS, True) | is_steered)
    # A spot has no length of its own, so the tool stays on for the step that leaves it.
    spots = [len(line) == 2 and flag and (line[0] == line[1]).all() for line, flag in parts]
    gears = rows[np.append(0, kept[:-1] + 1), 3].astype(np.int8)
    rows = rows[kept]
    cleaning = cleaning[kept]
    cleaning[np.searchsorted(kept, np.flatnonzero(np.repeat(spots, counts)))] = True
    if len(rows) == 1:
        rows = rows.repeat(2, axis=0)
        gears = gears.repeat(2)
        cleaning = cleaning.repeat(2)
    # The last step and the last pose clean if either does, and the first pose has the next's gear.
    cleaning[-2:] = cleaning[-2:].any()
    gears[0] = gears[1]
    points = rows[:, :2].copy()
    given = np.isfinite(rows[:, 2])
    poses = polyline.poses_of(points, frame)
    poses[given, 2] = frame.poses_to_world(rows[given, :3])[:, 2]
    return points, poses, gears, cleaning


def _with_yaws_and_gears(line: Line) -> Floats:
    """Return a line with four columns. Bare points get a yaw of NaN, and the forward gear."""
    if line.shape[1] == 4:
        return line
    return np.column_stack((line, np.full(len(line), np.nan), np.ones(len(line))))
