"""One request on a grid, from poses to a `Path`: snap, search, smooth, check."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.grid.anytime import improving
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, anchor_goal, anchor_start, locate_all
from astar_planner.grid.engine import Poses
from astar_planner.grid.explain import Separations
from astar_planner.grid.legs import Leg, finish_leg
from astar_planner.grid.mending import LegMender
from astar_planner.grid.repair import RepairingSearch
from astar_planner.grid.resuming import resume
from astar_planner.grid.searches import Found, Searches
from astar_planner.paths import polyline
from astar_planner.paths.path import Path, forward


class RepairedLegs:
    """Plans between two anchors, keeping its search and its smoothing between calls."""

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self._frame = grid.frame
        self.search = RepairingSearch(grid, searches)
        self._mender = LegMender(grid)

    @property
    def ready(self) -> bool:
        """Whether there is a finished search to repair."""
        return self.search.ready

    def __call__(self, begin: Anchor, end: Anchor, deadline: Deadline) -> tuple[Leg, Found]:
        number_of = self._frame.number_of
        found = self.search.find(number_of(begin.cell), number_of(end.cell), deadline)
        return self._mender.finish(found.route, begin, end, deadline), found


class Trips:
    """Plans on one grid, for one caller at a time."""

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self._grid = grid
        self._searches = searches
        self._separations = Separations(grid)
        self._last_search: ref[Searches | RepairingSearch] = ref(searches)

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
        if kept or self._grid.settings.algorithm != "ara_star":
            return self._plan_at(poses, goal_tolerance, kept, deadline, self._searches.weight)
        *_, best = self.improve(poses, goal_tolerance, deadline)
        return replace(best, planning_time=deadline.elapsed)

    def improve(self, poses: Poses, goal_tolerance: float, deadline: Deadline) -> Iterator[Path]:
        """ARA*'s paths; for any other search, its one."""
        plan_at = partial(self._plan_at, poses, goal_tolerance, None, deadline)
        if self._grid.settings.algorithm == "ara_star":
            yield from improving(self._grid, plan_at)
        else:
            yield plan_at(self._searches.weight)

    def _plan_at(
        self,
        poses: Poses,
        goal_tolerance: float,
        kept: RepairedLegs | None,
        deadline: Deadline,
        weight: float,
    ) -> Path:
        grid = self._grid
        self._last_search = ref(kept.search if kept else self._searches)
        start, *stops = locate_all(grid.frame, poses)
        with grid.body_cleared(poses[0]):
            first = anchor_start(grid, start, stops[0], deadline)
            anchors = [first] + [
                anchor_goal(grid, stop, goal_tolerance, first, self._separations, deadline)
                for stop in stops
            ]
            results = [
                kept(begin, end, deadline)
                if kept and end is anchors[-1]
                else self._fresh_leg(begin, end, weight, deadline)
                for begin, end in pairwise(anchors)
            ]
        return self._assemble(results, anchors, poses[0], poses[-1], deadline)

    def _fresh_leg(
        self, begin: Anchor, end: Anchor, weight: float, deadline: Deadline
    ) -> tuple[Leg, Found]:
        number_of = self._grid.frame.number_of
        found = self._searches.find(number_of(begin.cell), number_of(end.cell), deadline, weight)
        return finish_leg(self._grid, found.route, begin, end, deadline), found

    def _assemble(
        self,
        results: list[tuple[Leg, Found]],
        anchors: list[Anchor],
        start: tuple[float, ...],
        goal: tuple[float, ...],
        deadline: Deadline,
    ) -> Path:
        frame, settings = self._grid.frame, self._grid.settings
        legs = [leg for leg, _ in results]
        points = np.concatenate([legs[0].points, *(leg.points[1:] for leg in legs[1:])])
        standing = len(points) == 1
        if standing:
            points = points.repeat(2, axis=0)
        poses = polyline.with_headings(*frame.to_world(points[:, 0], points[:, 1]))
        poses[0, :2], poses[-1, :2] = anchors[0].world, anchors[-1].world
        if standing:
            poses[:, 2] = (*start[2:], *goal[2:], 0.0)[0]
        if len(goal) == 3 and not settings.use_final_approach_orientation:
            poses[-1, 2] = goal[2]

        smoothed = all(leg.smoothed for leg in legs)
        notes = [anchor.note for anchor in anchors if anchor.note]
        if settings.smooth and not smoothed:
            notes.append("smoothing failed the safety check, so the path follows the grid")
        if settings.heuristic == "landmarks" and not self._searches.guides.prepared:
            notes.append("cells have got cheaper, so the landmarks are unused until prepare()")
        return Path(
            poses=poses,
            directions=forward(len(poses)),
            turning_radius=None,
            length=polyline.length(points) * frame.resolution,
            cost=sum(leg.cost for leg in legs) * frame.resolution,
            expanded=sum(found.expanded for _, found in results),
            planning_time=deadline.elapsed,
            smoothed=smoothed,
            start_moved=anchors[0].moved,
            goal_moved=anchors[-1].moved,
            notes=tuple(notes),
            bound=max(found.bound for _, found in results),
        )
