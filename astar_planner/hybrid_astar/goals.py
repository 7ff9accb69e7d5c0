"""Decides which goal a steered robot drives to, and whether it does so mostly forward."""

import math
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.grid.costmap import Costmap
from astar_planner.hybrid_astar.distances import Distances, GridPose, Problem, cell_of
from astar_planner.hybrid_astar.ends import Ends
from astar_planner.hybrid_astar.restarts import Manoeuvre, RestartingSearch, Result
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.frame import Floats

HURRIED_EFFORT = 4
"""The most effort of a search that need not succeed."""
# To reverse farther than this many turning radii, and this many metres, is no mere manoeuvre.
_MANOEUVRE_RADII = 2
_MANOEUVRE_M = 4.0
# A second search then looks for a way forward, with this reverse penalty and this share of the time
# that is left. Its path may have this many more cusps.
_FORWARD_PENALTY = 10.0
_FORWARD_TIME_SHARE = 0.25
_MORE_CUSPS = 4
# A drive ends in a loop if it turns by this much within the length of two circles.
_LOOP_RAD = 1.75 * math.pi
_NEGLIGIBLE_CELLS = 1e-4


class Substitution(Enum):
    """Why a drive ends at a goal near the one that was asked for."""

    NO_ROOM = auto()
    """The body does not fit at the goal."""
    NO_WAY = auto()
    """It fits, but no path to it was found."""
    LOOP = auto()
    """Getting exactly there would cost a loop."""


class Outcome(NamedTuple):
    """What the searches for one goal came to."""

    result: Result
    """The drive to take, or else why there is none."""
    substitution: Substitution | None = None


class GoalSearch:
    """Searches for the exact goal first. The tolerances are used only if that fails, or loops."""

    def __init__(
        self,
        grid: Costmap,
        steering: Steering,
        ends: Ends,
        distances: Distances,
        search: RestartingSearch,
        most_effort: float,
    ) -> None:
        self.expanded = 0
        """The states that all of its searches have expanded."""
        self._grid = grid
        self._steering = steering
        self._ends = ends
        self._distances = distances
        self._search = search
        self._most_effort = most_effort

    def drive_to(self, start: GridPose, goal: GridPose, reach: float, budget: Budget) -> Outcome:
        """Find a drive to `goal`, or to a pose within `reach` cells of it."""
        regions = self._grid.regions
        region = regions.of(cell_of(start))
        to_goal = Problem(start, self._ends.exact_goals(goal), goal)
        fits = len(to_goal.goals) > 0
        exact = Result()
        if fits and regions.of(self._ends.cell_of(goal)) == region:
            exact = self._counted(self._search.find(to_goal, budget, self._most_effort))
        if exact.falls_short:
            return Outcome(exact)
        if exact.manoeuvre and not self._ends_in_a_loop(exact.manoeuvre.motions):
            return Outcome(self._mostly_forward(exact, to_goal, budget))

        if not exact.manoeuvre and self._distances.is_cut_off(start, goal, reach, budget):
            return Outcome(exact)

        to_nearby = Problem(start, self._ends.nearby_goals(goal, reach, region, budget), None)
        has_nearby = len(to_nearby.goals) > 0
        if exact.manoeuvre:
            if has_nearby and (near := self._without_loop(exact.manoeuvre, to_nearby, budget)):
                return Outcome(near, Substitution.LOOP)
            return Outcome(self._mostly_forward(exact, to_goal, budget))
        if not has_nearby:
            return Outcome(exact)
        near = self._counted(self._search.find(to_nearby, budget, self._most_effort))
        near.trapped = near.trapped or exact.trapped
        substitution = Substitution.NO_WAY if fits else Substitution.NO_ROOM
        return Outcome(self._mostly_forward(near, to_nearby, budget), substitution)

    def _counted(self, result: Result) -> Result:
        self.expanded += result.expanded
        return result

    def _ends_in_a_loop(self, motions: Floats) -> bool:
        if self._steering.pivots:
            return False
        lengths, turns, _ = np.abs(motions[::-1]).T
        distances_to_end = lengths.cumsum() - lengths
        is_near_end = distances_to_end < 2 * math.tau * self._steering.radius
        return bool(turns[is_near_end].sum() > _LOOP_RAD)

    def _without_loop(self, looping: Manoeuvre, nearby: Problem, budget: Budget) -> Result | None:
        """Return a drive to a nearby goal, if one is soon found that saves half a circle."""
        near = self._counted(self._search.try_once(nearby, budget))
        if near.manoeuvre is None:
            return None
        saving = length_of(looping.motions) - length_of(near.manoeuvre.motions)
        return near if saving > math.pi * self._steering.radius else None

    def _mostly_forward(self, found: Result, problem: Problem, budget: Budget) -> Result:
        """Replace a drive that reverses far with one that reverses less, if that is soon found."""
        if (
            found.manoeuvre is None
            or not 1 < self._grid.settings.reverse_penalty < _FORWARD_PENALTY
        ):
            return found
        most = max(
            _MANOEUVRE_RADII * self._steering.radius, _MANOEUVRE_M / self._grid.frame.resolution
        )
        runs = _runs(found.manoeuvre.motions)
        if _longest_reverse(runs) <= most:
            return found
        steering = Steering(self._grid, found.manoeuvre.steering.body, _FORWARD_PENALTY)
        search = RestartingSearch(self._grid, steering, self._distances, None)
        # Its effort is bounded, so the result is the same on any machine that is not short of time.
        own_budget = Budget(_FORWARD_TIME_SHARE * budget.seconds_left, budget.cancel)
        try:
            other = self._counted(search.find(problem, own_budget, HURRIED_EFFORT))
        except PlanningError as error:
            if error.reason != Reason.TIMEOUT:
                raise
            return found
        if other.manoeuvre is None:
            return found
        other_runs = _runs(other.manoeuvre.motions)
        reverses_clearly_less = _longest_reverse(other_runs) < _longest_reverse(runs) - most / 4
        has_few_cusps = len(other_runs) <= len(runs) + _MORE_CUSPS
        return other if reverses_clearly_less and has_few_cusps else found


def length_of(motions: Floats) -> float:
    """Return the cells that are driven in some motions, in either gear."""
    return float(np.abs(motions[:, 0]).sum())


def _runs(motions: Floats) -> list[float]:
    """Return the length of each stretch that is driven in one gear; negative in reverse."""
    lengths = [length for length in motions[:, 0].tolist() if abs(length) > _NEGLIGIBLE_CELLS]
    return [sum(run) for _, run in groupby(lengths, lambda length: length < 0)]


def _longest_reverse(runs: list[float]) -> float:
    return -min(runs, default=0)
