"""One request on a grid, from poses to a `Path`: snap, search, smooth, check."""

from collections.abc import Sequence
from itertools import pairwise
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, anchor_goal, anchor_start, locate_all
from astar_planner.grid.explain import Separations
from astar_planner.grid.legs import Leg, finish_leg
from astar_planner.grid.mending import LegMender
from astar_planner.grid.repair import RepairingSearch
from astar_planner.grid.resuming import resume
from astar_planner.grid.searches import Searches
from astar_planner.paths import polyline
from astar_planner.paths.path import Path, forward


class RepairedLegs:
    """Plans between two anchors, keeping its search and its smoothing between calls."""

    def __init__(self, grid: CostGrid, searches: Searches) -> None:
        self._columns = grid.frame.columns
        self.search = RepairingSearch(grid, searches)
        self._mender = LegMender(grid)

    @property
    def ready(self) -> bool:
        """Whether there is a finished search to repair."""
        return self.search.ready

    def __call__(self, begin: Anchor, end: Anchor, deadline: Deadline) -> tuple[Leg, int]:
        route, expanded = self.search.find(*_cell_numbers(begin, end, self._columns), deadline)
        return self._mender.finish(route, begin, end, deadline), expanded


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
        self,
        poses: Sequence[tuple[float, ...]],
        goal_tolerance: float,
        kept: RepairedLegs | None,
        deadline: Deadline,
    ) -> Path:
        """`poses` are the start, any via points and the goal. `kept` plans the last leg."""
        grid = self._grid
        self._last_search = ref(kept.search if kept else self._searches)
        start, *stops = locate_all(grid.frame, poses)
        with grid.body_cleared(poses[0]):
            first = anchor_start(grid, start, stops[0], deadline)
            anchors = [first] + [
                anchor_goal(grid, stop, goal_tolerance, first, self._separations, deadline)
                for stop in stops
            ]
            results = [self._fresh_leg(*ends, deadline) for ends in pairwise(anchors[:-1])]
            results.append((kept or self._fresh_leg)(anchors[-2], anchors[-1], deadline))
        return self._assemble(results, anchors, poses[0], poses[-1], deadline)

    def _fresh_leg(self, begin: Anchor, end: Anchor, deadline: Deadline) -> tuple[Leg, int]:
        ends = _cell_numbers(begin, end, self._grid.frame.columns)
        route, expanded = self._searches.find(*ends, deadline)
        return finish_leg(self._grid, route, begin, end, deadline), expanded

    def _assemble(
        self,
        results: list[tuple[Leg, int]],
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
        return Path(
            poses=poses,
            directions=forward(len(poses)),
            turning_radius=None,
            length=polyline.length(points) * frame.resolution,
            cost=sum(leg.cost for leg in legs) * frame.resolution,
            expanded=sum(expanded for _, expanded in results),
            planning_time=deadline.elapsed,
            smoothed=smoothed,
            start_moved=anchors[0].moved,
            goal_moved=anchors[-1].moved,
            notes=tuple(notes),
        )


def _cell_numbers(begin: Anchor, end: Anchor, columns: int) -> tuple[int, int]:
    return begin.cell[0] * columns + begin.cell[1], end.cell[0] * columns + end.cell[1]
