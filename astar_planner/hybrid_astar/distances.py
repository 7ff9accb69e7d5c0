"""What the grid tells Hybrid A* of the way among the obstacles: a route, or the costs to go."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.astar import AStar, Field
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import UNITS_PER_CELL, CellRoute
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.hybrid_astar.corridor_search import CorridorSearch
from astar_planner.hybrid_astar.facing import Corridor
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.frame import Floats
from astar_planner.paths import polyline
from astar_planner.paths.smoothing import Smoother
from astar_planner.registry import Cell

GridPose = tuple[float, ...]
"""(u, v, yaw) on the grid, or (u, v) for any heading."""

_EVERY_HEADING = np.iinfo(np.ulonglong).max
# For a car, a trip is long if it spans more than this many turning radii, and this many cells.
_LONG_TRIP_RADII = 12
_LONG_TRIP_CELLS = 100


class Problem(NamedTuple):
    """One trip to search for."""

    start: GridPose
    goals: Floats
    """The poses that will do for its end, as rows of (u, v, yaw, extra cost), the best first."""
    exact_goal: GridPose | None
    """The goal that was asked for, if `goals` are that pose. None if they only lie near it."""


class Survey(NamedTuple):
    """What the grid shows of a trip, before Hybrid A* has searched."""

    corridor: Corridor | None = None
    """A route to follow, if one was looked for and found."""
    is_doubtful: bool = False
    """Whether every way has a place where the body fits barely, if at all."""
    is_cut_off: bool = False
    """Whether there is surely no way."""


class Distances(ABC):
    """Searches of the grid for one kind of body. Lengths are in cells."""

    ready = False
    """Whether there are costs to reuse."""

    @abstractmethod
    def survey(self, problem: Problem, steering: Steering, budget: Budget) -> Survey:
        """Look for a route from the start to any of the goals."""

    @abstractmethod
    def field(
        self, problem: Problem, to_goal: bool, slack: float, steering: Steering, budget: Budget
    ) -> Field | CorridorSearch:
        """Return the costs to the goal, or else from the start, over a band of routes.

        The band holds every route that costs at most `slack` more than the best.
        """

    def is_cut_off(self, start: GridPose, goal: GridPose, reach: float, budget: Budget) -> bool:
        """Tell whether nothing within `reach` of a goal can be reached, if that is quick to see."""
        return False

    def forget(self) -> None:  # noqa: B027
        """Begin again at the next call of `field`. Until then, the old costs still serve."""


class DiscDistances(Distances):
    """Searches for the disc inside the body.

    The costs come from one resumable A* from the target (Silver 2005), which is kept until the
    target changes.
    """

    def __init__(self, grid: Costmap, workspace: SearchWorkspace, smoother: Smoother) -> None:
        self._grid = grid
        self._workspace = workspace
        self._smoother = smoother
        self._search: AStar | None = None
        self._target: tuple[Cell, bool] | None = None

    def forget(self) -> None:
        self._target = None
        self.ready = False

    def survey(self, problem: Problem, steering: Steering, budget: Budget) -> Survey:
        """Return the cheapest route, pulled taut, where that is quicker to find than the costs."""
        start = cell_of(problem.start)
        goal = cell_of(problem.goals[0])
        long_trip = max(_LONG_TRIP_RADII * steering.radius, _LONG_TRIP_CELLS)
        is_short = not steering.pivots and math.dist(start, goal) <= long_trip
        if is_short or self.ready:
            return Survey()
        route = cheapest_route(self._grid, self._workspace, problem, budget)
        if route is None:
            return Survey()
        line = self._smoother.taut(polyline.cell_centres(route, self._grid.frame.columns), budget)
        points = polyline.subdivide(line, 1.0)
        headings = np.full(len(points), _EVERY_HEADING, dtype=np.ulonglong)
        return Survey(corridor_of(self._grid, problem, points, headings))

    def field(
        self, problem: Problem, to_goal: bool, slack: float, steering: Steering, budget: Budget
    ) -> Field:
        frame = self._grid.frame
        ends = cell_of(problem.start), cell_of(problem.goals[0])
        source, target = ends if to_goal else ends[::-1]
        if self._search is None:
            self._search = AStar(self._grid.graph)
        search = self._search
        if (target, to_goal) != self._target or not search.has_reached(frame.number_of(source)):
            landmarks = self._workspace.landmark_cache.landmarks
            search.aim_from(frame.number_of(target), frame.number_of(source), landmarks, to_goal)
            self._target = target, to_goal
            self.ready = True
        return search.widen(int(slack * UNITS_PER_CELL), budget)


def cheapest_route(
    grid: Costmap, workspace: SearchWorkspace, problem: Problem, budget: Budget
) -> CellRoute | None:
    """Return the cheapest route to a problem's best goal for the disc inside the body, if any."""
    start = grid.frame.number_of(cell_of(problem.start))
    goal = grid.frame.number_of(cell_of(problem.goals[0]))
    return workspace.cheapest(start, goal, budget).states


def corridor_of(grid: Costmap, problem: Problem, points: Floats, headings: np.ndarray) -> Corridor:
    """Return the corridor along some grid points, with a problem's exact ends added."""
    points = np.concatenate(([problem.start[:2]], points, problem.goals[:1, :2]))
    headings = np.concatenate((headings[:1], headings, headings[-1:]))
    cells = points.astype(np.intp)
    costs = grid.costs.take(cells[:, 1] * grid.frame.columns + cells[:, 0], mode="clip")
    return Corridor(points, headings, grid.model.weights.take(costs))


def cell_of(pose: GridPose | Floats) -> Cell:
    """Return the (row, column) of the cell that a grid pose is in."""
    return int(pose[1]), int(pose[0])
