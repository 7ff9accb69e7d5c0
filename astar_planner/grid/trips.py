"""Kernel: one request on a grid, from poses to a `Path`: snap, search, smooth, check."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import ref

import cython
import numpy as np
from cython.cimports.astar_planner.paths.polyline import length, poses_of
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.grid.anytime import improving
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, Stop, anchor_goal, anchor_start, locate_all
from astar_planner.grid.engine import Poses
from astar_planner.grid.explain import Separations
from astar_planner.grid.legs import Finisher, Leg
from astar_planner.grid.mending import LegMender
from astar_planner.grid.repair import RepairingSearch
from astar_planner.grid.resuming import resume
from astar_planner.grid.searches import Searches
from astar_planner.maps.frame import Floats, GridFrame, Point
from astar_planner.paths.path import Path, forward

_new, _set = object.__new__, object.__setattr__


class RepairedLegs:
    """The search and the smoothing of a route's last leg, which are kept between calls."""

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self.search = RepairingSearch(grid, searches)
        self.mender = LegMender(grid)

    @property
    def ready(self) -> bool:
        """Whether there is a finished search to repair."""
        return self.search.ready


@cython.final
@cython.cclass
class Trips:
    """Plans on one grid, for one caller at a time."""

    _grid: CostGrid
    _frame: GridFrame
    _searches: Searches
    _finisher: Finisher
    _separations: Separations
    _last_search: Any
    _anytime: cython.bint

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self._grid, self._frame = grid, grid.frame
        self._searches = searches
        self._finisher = Finisher(grid)
        self._anytime = grid.settings.algorithm == "ara_star"
        self._separations = Separations(grid)
        self._last_search = ref(searches)

    def explored(self) -> NDArray[np.bool_] | None:
        """By cell number, where the last search got to."""
        search = self._last_search()
        return search.reached() if search else None

    def keepsake(self) -> RepairedLegs:
        """A D* Lite search of its own, for one route."""
        return RepairedLegs(self._grid, self._searches)

    def safe_part(
        self, path: Path, pose: tuple[float, ...], deadline: Deadline
    ) -> tuple[Path | None, bool]:
        """All the rest of a path or none of it, since D* Lite does any mending."""
        return resume(self._grid, path, pose, deadline), True

    def plan(
        self, poses: Poses, goal_tolerance: float, kept: RepairedLegs | None, deadline: Deadline
    ) -> Path:
        """The best path that there is time for. `kept` plans the last leg."""
        if kept or not self._anytime:
            return self._plan_at(poses, goal_tolerance, kept, deadline, self._searches.weight)
        *_, best = self.improve(poses, goal_tolerance, None, deadline)
        return replace(best, planning_time=deadline.elapsed)

    def improve(
        self, poses: Poses, goal_tolerance: float, kept: RepairedLegs | None, deadline: Deadline
    ) -> Iterator[Path]:
        """ARA*'s paths; for any other search, its one."""
        plan_at = partial(self._plan_at, poses, goal_tolerance, kept, deadline)
        if self._anytime:
            yield from improving(self._grid, plan_at)
        else:
            yield plan_at(self._searches.weight)

    @cython.ccall
    @cython.returns(object)
    def _plan_at(
        self,
        poses: Poses,
        goal_tolerance: float,
        kept: RepairedLegs | None,
        deadline: Deadline,
        weight: float,
    ) -> Path:
        self._last_search = ref(kept.search if kept else self._searches)
        stops = locate_all(self._frame, poses)
        if not self._grid.covers_unknown(stops[0].point):
            return self._join(stops, poses, goal_tolerance, kept, deadline, weight)
        with self._grid.body_cleared(poses[0]):
            return self._join(stops, poses, goal_tolerance, kept, deadline, weight)

    @cython.cfunc
    @cython.returns(object)
    def _join(
        self,
        stops: list[Stop],
        poses: Poses,
        goal_tolerance: float,
        kept: RepairedLegs | None,
        deadline: Deadline,
        weight: float,
    ) -> Path:
        grid, columns = self._grid, self._frame.columns
        anchors = [anchor_start(grid, stops[0], stops[1], deadline)]
        for stop in stops[1:]:
            deadline.check()
            anchors.append(
                anchor_goal(grid, stop, goal_tolerance, anchors[0], self._separations, deadline)
            )
        legs, expanded, bound = [], 0, 1.0
        for number in range(1, len(anchors)):
            deadline.check()
            begin, end = anchors[number - 1], anchors[number]
            source = begin.cell[0] * columns + begin.cell[1]
            target = end.cell[0] * columns + end.cell[1]
            if kept and number == len(anchors) - 1:
                found = kept.search.find(source, target, deadline)
                legs.append(kept.mender.finish(found.route, begin, end, deadline))
            else:
                found = self._searches.find(source, target, weight, deadline)
                legs.append(self._finisher.finish(found.route, begin, end, deadline))
            expanded, bound = expanded + found.expanded, max(bound, found.bound)
        return self._assemble(legs, anchors, poses, expanded, bound, deadline)

    @cython.cfunc
    @cython.returns(object)
    def _assemble(
        self,
        legs: list[Leg],
        anchors: list[Anchor],
        asked: Poses,
        expanded: int,
        bound: float,
        deadline: Deadline,
    ) -> Path:
        frame, settings = self._grid.frame, self._grid.settings
        points, cost, smoothed = legs[0].points, legs[0].cost, legs[0].smoothed
        if len(legs) > 1:
            points = np.concatenate([points[:1]] + [leg.points[1:] for leg in legs])
        for leg in legs[1:]:
            cost, smoothed = cost + leg.cost, smoothed and leg.smoothed
        first, last = anchors[0], anchors[len(anchors) - 1]
        line: cython.double[:, ::1] = points
        poses = _poses(self._grid, line, first.world, last.world, asked)

        notes = [anchor.note for anchor in anchors if anchor.note]
        if settings.smooth and not smoothed:
            notes.append("smoothing failed the safety check, so the path follows the grid")
        if settings.heuristic == "landmarks" and not self._searches.guides.prepared:
            notes.append("cells have got cheaper, so the landmarks are unused until prepare()")
        fields = {
            "poses": poses,
            "directions": forward(len(poses)),
            "turning_radius": None,
            "length": length(line) * frame.resolution,
            "cost": cost * frame.resolution,
            "expanded": expanded,
            "planning_time": deadline.elapsed,
            "smoothed": smoothed,
            "start_moved": first.moved,
            "goal_moved": last.moved,
            "notes": tuple(notes),
            "bound": bound,
        }
        # A frozen dataclass's own __init__ would take a third as long as a search by JPS.
        path = _new(Path)
        _set(path, "__dict__", fields)
        return path


@cython.cfunc
@cython.returns(object)
def _poses(
    grid: CostGrid, line: cython.double[:, ::1], first: Point, last: Point, asked: Poses
) -> Floats:
    """Two or more, from exactly the `first` world point to the `last`, and with the goal's yaw."""
    start, goal = asked[0], asked[len(asked) - 1]
    standing: cython.bint = line.shape[0] == 1
    if standing:
        line = np.repeat(line, 2, axis=0)
    result = poses_of(line, grid.frame)
    poses: cython.double[:, ::1] = result
    end: cython.Py_ssize_t = poses.shape[0] - 1
    poses[0, 0], poses[0, 1] = first
    poses[end, 0], poses[end, 1] = last
    if standing:
        poses[0, 2] = poses[1, 2] = (start[2:] + goal[2:] + (0.0,))[0]
    if len(goal) == 3 and not grid.settings.use_final_approach_orientation:
        poses[end, 2] = goal[2]
    return result
