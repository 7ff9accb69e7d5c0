"""The front door: snap, search, smooth, check."""

import dataclasses
import threading
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.deadline import Deadline
from astar_planner.errors import InputError, Reason
from astar_planner.grid.astar import AStar
from astar_planner.grid.cost_grid import CostGrid
from astar_planner.grid.endpoints import Anchor, anchor_goal, anchor_start, locate
from astar_planner.grid.explain import Separations
from astar_planner.grid.landmarks import Landmarks, build_landmarks
from astar_planner.grid.legs import Leg, finish_leg
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.paths import polyline
from astar_planner.paths.path import Path
from astar_planner.settings import Settings

Pose = Sequence[float]


class Planner:
    """Plans on its own copy of one map. Any field of `Settings` may be given by keyword.

    Raises InputError for a bad setting, or a map too large for `max_memory`. Its methods may be
    called from any thread.
    """

    def __init__(self, grid: OccupancyMap, **settings: Any) -> None:
        if not isinstance(grid, OccupancyMap):
            raise InputError(
                f"a planner needs an OccupancyMap, not {type(grid).__name__}; make one with "
                "load_map(path) or OccupancyMap(cells, resolution)"
            )
        self.settings = Settings.from_mapping(settings)
        self.frame = grid.frame
        self._grid = CostGrid(grid, self.settings)
        self.files = self._grid.files
        """The files that the map and the keep-out mask were read from."""
        self._separations = Separations(self._grid)
        self._search: AStar | None = None
        self._landmarks: Landmarks | None = None
        self._costmap: Costs | None = None
        self._lock = threading.Lock()

    @property
    def costmap(self) -> Costs:
        """(rows, columns) of Nav2's costs, read-only: 253 too near, 254 obstacle, 255 unknown."""
        with self._lock:
            if self._costmap is None:
                self._costmap = self._grid.costs.copy()
                self._costmap.flags.writeable = False
            return self._costmap

    def regions(self) -> NDArray[np.intc]:
        """(rows, columns): the same number for cells that can reach each other, 0 if blocked."""
        with self._lock:
            return self._grid.regions.at((slice(None), slice(None)))

    def prepare(self, cancel: threading.Event | None = None) -> None:
        """Build the landmarks, which make later plans quicker and no dearer.

        Other threads can plan meanwhile. Setting `cancel` raises PlanningError.
        """
        with self._lock:
            if self._landmarks is not None:
                return
            graph = self._grid.graph
            frozen = dataclasses.replace(graph, costs=graph.costs.copy(), moves=graph.moves.copy())
            regions = self._grid.regions
            self._search = None
        self._landmarks = build_landmarks(AStar(frozen), regions, Deadline(cancel=cancel))

    def plan(
        self,
        start: Pose,
        goal: Pose,
        via: Iterable[Pose] = (),
        cancel: threading.Event | None = None,
    ) -> Path:
        """A safe path from `start`, through each of `via` in turn, to `goal`.

        Each is (x, y) or (x, y, yaw). Setting `cancel` from another thread stops the plan.
        Raises PlanningError if there is no path, and InputError for a malformed pose.
        """
        deadline = Deadline(self.settings.max_planning_time, cancel)
        start, goal = parse_pose("start", start), parse_pose("goal", goal)
        named = [(f"via point {number}", pose) for number, pose in enumerate(via, 1)]
        named = [(name, parse_pose(name, pose)) for name, pose in named]
        first = locate(self.frame, "start", start, Reason.START_OUTSIDE_MAP)
        stops = [
            locate(self.frame, name, pose, Reason.GOAL_OUTSIDE_MAP)
            for name, pose in (*named, ("goal", goal))
        ]
        grid = self._grid
        with self._lock, grid.body_cleared(first.point) as cleared:
            # What was worked out for the map as it stands does not hold with cells freed.
            landmarks = None if cleared else self._landmarks
            separations = Separations(grid) if cleared else self._separations
            anchors = [anchor_start(grid, first, stops[0], deadline)]
            anchors += [
                anchor_goal(grid, stop, anchors[0], separations, deadline) for stop in stops
            ]
            search = self._search = self._search or AStar(grid.graph)
            legs, expanded = [], 0
            for begin, end in pairwise(anchors):
                ends = (row * self.frame.columns + column for row, column in (begin.cell, end.cell))
                route = search.search(*ends, self.settings.heuristic_weight, landmarks, deadline)
                expanded += search.expanded
                legs.append(finish_leg(grid, route, begin, end, deadline))
        return self._assemble(legs, anchors, start, goal, expanded, deadline)

    def _assemble(
        self,
        legs: list[Leg],
        anchors: list[Anchor],
        start: Pose,
        goal: Pose,
        expanded: int,
        deadline: Deadline,
    ) -> Path:
        points = np.concatenate([legs[0].points, *(leg.points[1:] for leg in legs[1:])])
        standing = len(points) == 1
        if standing:
            points = points.repeat(2, axis=0)
        poses = polyline.with_headings(*self.frame.to_world(points[:, 0], points[:, 1]))
        poses[0, :2], poses[-1, :2] = anchors[0].world, anchors[-1].world
        if standing:
            poses[:, 2] = (*start[2:], *goal[2:], 0.0)[0]
        if len(goal) == 3 and not self.settings.use_final_approach_orientation:
            poses[-1, 2] = goal[2]

        smoothed = all(leg.smoothed for leg in legs)
        notes = [anchor.note for anchor in anchors if anchor.note]
        if self.settings.smooth and not smoothed:
            notes.append("smoothing failed the safety check, so the path follows the grid")
        return Path(
            poses=poses,
            length=polyline.length(points) * self.frame.resolution,
            cost=sum(leg.cost for leg in legs) * self.frame.resolution,
            expanded=expanded,
            planning_time=deadline.elapsed,
            smoothed=smoothed,
            start_moved=anchors[0].moved,
            goal_moved=anchors[-1].moved,
            notes=tuple(notes),
        )
