"""Finds a polygon's way over the grid with its headings, or shows that it has none."""

import math
from collections import deque
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from astar_planner.budget import Budget, spare_bytes
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import CellRoute
from astar_planner.grid.landmark_cache import LandmarkCache
from astar_planner.grid.workspace import SearchWorkspace
from astar_planner.hybrid_astar.corridor_search import CorridorSearch, Gait
from astar_planner.hybrid_astar.distances import (
    Distances,
    GridPose,
    Problem,
    Survey,
    cheapest_route,
    corridor_of,
)
from astar_planner.hybrid_astar.headings import FittingHeadings, States
from astar_planner.hybrid_astar.room import Room
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, Window
from astar_planner.paths import polyline

LONGEST_REACH_CELLS = 100
"""The farthest that a body may reach from its centre. The tables grow with its square."""

# The weight on the heuristic while it looks for a route.
_ROUTE_WEIGHT = 1.3
# The two ends take turns. The first turn has this many expansions, and each next this many times
# more.
_FIRST_TURN = 1000
_TURN_GROWTH = 1.5
# A state, its place in the queue and its cell's headings, in the searches from both ends.
_BYTES_PER_EXPANSION = 150
# An island of at least this many states is remembered, among so many.
_LEAST_ISLAND = 2000
_MOST_ISLANDS = 8
# For a search that asks only whether there is a way.
_ANY_GAIT = Gait(slides=True, reverse_penalty=1.0)


class _Space:
    """The states of one `FittingHeadings`, and the searches over them."""

    def __init__(self, grid: Costmap, room: Room, landmarks: LandmarkCache, hopeful: bool) -> None:
        self.fit = FittingHeadings(grid, room, hopeful)
        self._graph = grid.graph
        self._landmarks = landmarks
        spare = spare_bytes(grid.cells.size, grid.settings.max_memory)
        self._most_expansions = spare / _BYTES_PER_EXPANSION
        self._searches: dict[bool, CorridorSearch] = {}
        self._islands: deque[CorridorSearch] = deque(maxlen=_MOST_ISLANDS)
        """Searches that ran out of states. Nothing leads out of what one has reached."""
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Forget the islands."""
        self._islands.clear()

    def begin(
        self, starts: States, goals: States, backwards: bool, gait: Gait, weight: float
    ) -> CorridorSearch:
        """Set up a search from the starts or, if `backwards`, from the goals."""
        if backwards not in self._searches:
            self._searches[backwards] = CorridorSearch(self._graph, self.fit, backwards)
        search = self._searches[backwards]
        sources, targets = (goals, starts) if backwards else (starts, goals)
        search.begin(sources, targets, gait, weight, self._landmarks.landmarks)
        return search

    def join(
        self,
        starts: States,
        goals: States,
        gait: Gait,
        budget: Budget,
        disc_route: Callable[[], CellRoute | None] = lambda: None,
    ) -> CorridorSearch | None:
        """Return a search that has found a route between some states, or None if there is none.

        The ends take turns, since one is often much the easier to search from, or is shut in.
        """
        if not (len(starts) and len(goals)) or self._are_apart(starts, goals):
            return None
        route = disc_route()
        searches: dict[bool, CorridorSearch] = {}
        most_expansions = _FIRST_TURN + (0.0 if route is None else len(route))
        while True:
            for backwards in (True, False):
                if backwards not in searches:
                    searches[backwards] = self.begin(starts, goals, backwards, gait, _ROUTE_WEIGHT)
                    if route is not None:
                        searches[backwards].favour(route)
                search = searches[backwards]
                if not search.run(min(most_expansions, self._most_expansions), 0, budget):
                    if search.expanded >= self._most_expansions:
                        raise budget.out_of_memory()
                    continue
                if search.has_arrived:
                    return search
                if search.expanded >= _LEAST_ISLAND:
                    self._islands.append(self._searches.pop(search.backwards))
                return None
            most_expansions *= _TURN_GROWTH

    def _are_apart(self, starts: States, goals: States) -> bool:
        """Tell whether an island holds all of one end and none of the other."""
        for island in self._islands:
            # One-way zones can let a robot onto an island that it cannot leave.
            ends = [(goals, starts) if island.backwards else (starts, goals)]
            if not self._graph.one_ways:
                ends = [(starts, goals), (goals, starts)]
            for inside, outside in ends:
                if island.count_of(inside) == len(inside) and island.count_of(outside) == 0:
                    return True
        return False


class OutlineDistances(Distances):
    """Searches over the cells and the headings at which a polygon fits there.

    It looks first among the poses that are seen to fit. Only if those have no way does it ask the
    hopeful headings, which miss none.
    """

    def __init__(self, grid: Costmap, room: Room, workspace: SearchWorkspace) -> None:
        self._grid = grid
        self._room = room
        self._workspace = workspace
        self._spaces: dict[bool, _Space] = {}
        self._is_doubtful = False
        """Whether the last survey found a way only among the hopeful headings."""

    def survey(self, problem: Problem, steering: Steering, budget: Budget) -> Survey:
        disc_route = cache(partial(cheapest_route, self._grid, self._workspace, problem, budget))
        for hopeful in (False, True):
            space = self._space(hopeful)
            if search := space.join(*_ends(space, problem), _gait_of(steering), budget, disc_route):
                self._is_doubtful = hopeful
                cells, headings = search.route()
                points = polyline.cell_centres(cells, self._grid.frame.columns)
                corridor = corridor_of(self._grid, problem, points, headings)
                return Survey(corridor, is_doubtful=hopeful)
        return Survey(is_cut_off=True)

    def field(
        self, problem: Problem, to_goal: bool, slack: float, steering: Steering, budget: Budget
    ) -> CorridorSearch:
        space = self._space(self._is_doubtful)
        search = space.begin(*_ends(space, problem), to_goal, _gait_of(steering), weight=1.0)
        search.run(math.inf, slack, budget)
        return search

    def is_cut_off(self, start: GridPose, goal: GridPose, reach: float, budget: Budget) -> bool:
        space = self._space(hopeful=True)
        turn = self._grid.settings.yaw_tolerance if len(goal) == 3 else math.pi
        starts = space.fit.states_near(_as_rows(start), 0, 0)
        goals = space.fit.states_near(_as_rows(goal), reach, turn)
        return space.join(starts, goals, _ANY_GAIT, budget) is None

    def _space(self, hopeful: bool) -> _Space:
        if hopeful not in self._spaces:
            self._spaces[hopeful] = _Space(
                self._grid, self._room, self._workspace.landmark_cache, hopeful
            )
        return self._spaces[hopeful]


def _ends(space: _Space, problem: Problem) -> tuple[States, States]:
    """Return the states of a problem's start, and those of its goals."""
    starts = space.fit.states_near(_as_rows(problem.start), 0, 0)
    return starts, space.fit.states_near(problem.goals, 0, 0)


def _as_rows(pose: GridPose) -> Floats:
    """Return a pose as one row of (u, v, yaw, cost). One without a yaw gets 0."""
    return np.array([(*pose, 0.0, 0.0)[:4]])


def _gait_of(steering: Steering) -> Gait:
    return Gait(steering.slides, steering.reverse_penalty if steering.reverses else math.inf)
