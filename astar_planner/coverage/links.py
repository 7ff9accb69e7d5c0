"""The ways from one stroke to the next."""

import copy
import math
from dataclasses import replace
from itertools import islice
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner import pipeline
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
from astar_planner.pipeline import Waypoint, locate

Line = Floats
"""(N, 2) grid points, of which each heads for the next; or (N, 4), with a yaw and a gear."""
Part = tuple[Line, bool]
"""With whether the tool works along it."""

# A way out of a tight place aims at floor so many body radii ahead.
_WAYS_OUT = 0, 2, -2, 4, -4
_NO_LENGTH_CELLS = 1e-7


class SteeredLinks:
    """By Hybrid A*, between grid poses. A goal may be a point."""

    def __init__(self, backend: Any, budget: Budget) -> None:
        self.expanded = 0
        self._backend, self._budget = copy.copy(backend), budget
        plain = {"approach_distance": 0.0, "use_final_approach_orientation": False}
        self._backend.settings = replace(backend.settings, **plain)
        # A plan frees the unknown cells under its start, but the robot has not been where a link
        # begins. The caller frees those under the robot itself.
        self._backend.covers_unknown = lambda point: False

    @classmethod
    def on(cls, costmap: Costmap, budget: Budget) -> "SteeredLinks":
        """With a backend of its own."""
        return cls(resolve_name(costmap.settings.traits.backend)(costmap), budget)

    def find(self, begin: Floats, end: Floats) -> Line | None:
        """None if a short search finds no way."""
        try:
            with self._backend.hurried(True):
                return self._plan(begin, end, 0.0)
        except PlanningError:
            self._budget.check()
            return None

    def to_dock(self, begin: Floats, dock: Floats) -> Line:
        """Raises PlanningError."""
        return self._plan(begin, dock, self._backend.settings.goal_tolerance)

    def _plan(self, begin: Floats, end: Floats, tolerance: float) -> Line:
        frame = self._backend.frame
        ends = [(*frame.to_world(*it[:2]), *(it[2:] + frame.origin[2])) for it in (begin, end)]
        path = pipeline.plan(self._backend, ends, tolerance, self._budget)
        self.expanded += path.expanded
        return np.column_stack((*frame.pose_to_grid(tuple(path.poses.T)), path.directions))


class Links:
    """The cheapest routes on the grid, whatever the planner's algorithm and heuristic weight."""

    def __init__(self, backend: GridBackend, budget: Budget) -> None:
        self.expanded = 0
        self.smoothed = backend.smooths
        self._backend, self._budget = backend, budget

    def set_off(self, pose: Pose, toward: Pose, outline: Any) -> tuple[list[Part], Waypoint]:
        """Where routes begin. A footprint that has no room to turn is first steered there."""
        backend, frame = self._backend, self._backend.frame
        here, there = locate(frame, "start", pose), locate(frame, "dock", toward)
        if outline and len(pose) == 3 and not backend.reachable([tuple(pose)], 0.0, self._budget):
            steered, begin = (
                SteeredLinks(outline, self._budget),
                np.array(frame.pose_to_grid(tuple(pose))),
            )
            reach, ways = backend.costmap.body_reach, []
            for radii in _WAYS_OUT:
                aim = begin[:2] + radii * reach * np.array((math.cos(begin[2]), math.sin(begin[2])))
                for cell, _ in islice(
                    backend.costmap.nearest_cells(
                        tuple(aim.clip(0, frame.size)), 2 * reach, 0, self._budget
                    ),
                    1,
                ):
                    if (way := steered.find(begin, np.array(centre_of(cell)))) is not None:
                        way[-1, :2] = centre_of(cell)
                        ways.append(way)
            if ways:
                # Beside a wall, each turn swings a corner toward it, so the gentlest way is best.
                way = min(
                    ways,
                    key=lambda it: len(it) + 4 * reach * np.abs(np.diff(np.unwrap(it[:, 2]))).sum(),
                )
                if backend.settings.robot.holonomic:
                    # A repeated pose makes it turn here, and not already during its last step.
                    way = np.vstack((way, way[-1]))
                return [(way, False)], self.anchor(way[-1, :2])
            problem = "has no room to turn, and no manoeuvre leads to where there is some"
            if not backend.costmap.is_occupied(here.cell):
                raise here.failure(Reason.START_BLOCKED, problem)
        return [], backend.snap_start(here, there, self._budget)

    def anchor(self, point: Floats) -> Waypoint:
        """For a grid point that lies between passable centres."""
        u, v = point.tolist()
        return Waypoint("stroke", self._backend.frame.to_world(u, v), (u, v), (int(v), int(u)))

    def dock(self, pose: Pose, start: Waypoint) -> Waypoint:
        """Like any goal, a dock that cannot be reached may be moved by `goal_tolerance`."""
        dock = locate(self._backend.frame, "dock", pose)
        return self._backend.snap_goal(start, dock, self._budget)

    def between(self, begin: Waypoint, end: Waypoint) -> Floats:
        """Checked points, at most a cell apart, between two waypoints in one region."""
        backend = self._backend
        source, target = (backend.frame.number_of(each.cell) for each in (begin, end))
        route = backend.workspace.cheapest(source, target, self._budget)
        segment = backend.finish(route, begin, end, self._budget)
        self.expanded += backend.workspace.expanded
        self.smoothed &= segment.smoothed
        return segment.points

    def through(self, strokes: list[Floats], workable: Mask, longest_turn: float) -> list[Part]:
        """The strokes with a link between each two, and for each part whether it cleans.

        A short link that is open is a turn between lanes: it runs straight, with the tool on.
        """
        exits, entries = (np.array([each[end] for each in strokes]) for end in (-1, 0))
        exits, entries = exits[:-1], entries[1:]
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
    """Grid points, world poses, gears, and whether each step cleans. Only a stop repeats one."""
    lines = [np.column_stack((it, np.tile((np.nan, 1), (len(it), 1))))[:, :4] for it, _ in parts]
    rows, counts = np.concatenate(lines), [len(line) for line in lines]
    cleaning = np.repeat([flag for _, flag in parts], counts)
    is_steered = np.isfinite(rows[:, 2])
    is_steered[np.cumsum(counts) - 1] = False
    kept = np.flatnonzero(np.append(step_lengths(rows) > _NO_LENGTH_CELLS, True) | is_steered)
    # A spot has no length of its own, so the tool stays on for the step that leaves it.
    spots = [len(line) == 2 and flag and (line[0] == line[1]).all() for line, flag in parts]
    gears = rows[np.append(0, kept[:-1] + 1), 3].astype(np.int8)
    rows, cleaning = rows[kept], cleaning[kept]
    cleaning[np.searchsorted(kept, np.flatnonzero(np.repeat(spots, counts)))] = True
    if len(rows) == 1:
        rows, gears, cleaning = (each.repeat(2, axis=0) for each in (rows, gears, cleaning))
    cleaning[-1], gears[0] = cleaning[-2:].any(), gears[1]
    cleaning[-2] = cleaning[-1]
    points, given = rows[:, :2].copy(), np.isfinite(rows[:, 2])
    poses = polyline.poses_of(points, frame)
    poses[given, 2] = frame.poses_to_world(rows[given, :3])[:, 2]
    return points, poses, gears, cleaning
