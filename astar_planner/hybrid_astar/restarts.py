"""Runs Hybrid A* again and again, with other tunings, until it finds a path or gives up.

One run of the search (`search.py`) is an `Attempt`. It starts from the robot's start or, back in
time, from its goal. Attempts are made in rounds, each with four times the effort of the last, and
each ends in one of three ways:

- It finds a path.
- It uses up its expansions. The other end then gets its turn, or the next round begins.
- It runs out of poses. Its bins may have been too coarse, so the next round begins at once, from
  that end and with finer bins. If they are as fine as is worth it, the search gives up. That is no
  proof that there is no path, since bins of any size can hide one.

Before all these, each end gets a few attempts along a guide, if the grid has a route to offer.
Those answer nearly every request.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget, spare_bytes
from astar_planner.containers import Log
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.explain import UnreachableDiagnosis
from astar_planner.hybrid_astar.distances import Distances, GridPose, Problem, Survey, cell_of
from astar_planner.hybrid_astar.facing import Corridor, poses_through
from astar_planner.hybrid_astar.guide import Guide
from astar_planner.hybrid_astar.search import BYTES_PER_STATE, HybridSearch, Target, Tuning
from astar_planner.hybrid_astar.steering import Steering
from astar_planner.maps.frame import Floats

# An attempt of effort 1 may expand this many states. Each round has this many times the effort.
_FIRST_EXPANSIONS = 3000
_EFFORT_GROWTH = 4
# The weight on the heuristic is the first figure times the effort to the power of the second. So
# later rounds are greedier, and the shortcuts win back most of what that costs.
_FIRST_WEIGHT = 1.2
_WEIGHT_POWER = 0.35
# At effort 1, the heuristic covers the routes that cost this many cells more than the grid's best.
_FIRST_SLACK_CELLS = 8.0
# A motion primitive turns by this angle at full lock. It is made longer, up to the second angle, if
# it would span fewer cells than this.
_PRIMITIVE_TURN_RAD = math.radians(10)
_LARGEST_PRIMITIVE_TURN_RAD = math.radians(30)
_LEAST_PRIMITIVE_CELLS = 3.0
# For a robot that can shuffle: how often an end may halve its bins, and how much finer still they
# get for a primitive that an obstacle cuts short.
_MOST_HALVINGS = 4
_FINEST_LEVEL = 4
# The rounds of attempts along a guide: the states that each may expand, and its heuristic's weight.
_GUIDED_ROUNDS = (128, 2.0), (512, 4.0), (4096, 4.0)
# A preferred margin gets so many of those rounds. So does a way where it is doubtful that the body
# fits, and no other attempt; a robot that cannot use a guide gets attempts up to this effort there.
_BRIEF_ROUNDS = 2
_DOUBTFUL_EFFORT = _EFFORT_GROWTH
# An end from which a search gets no farther than this many turning radii is trapped.
_TRAP_RADII = 6
# The goal goes first if it has less freedom than this, and than this share of the start's.
_CONFINED_FREEDOM = 0.5
_CONFINED_SHARE = 0.8
# From this effort on, the search looks stuck, and a timeout names the narrowest place on the way.
_STUCK_EFFORT = _EFFORT_GROWTH**2


class End(Enum):
    """The end of a trip from which an attempt starts."""

    START = auto()
    GOAL = auto()


class Attempt(NamedTuple):
    """How one run of the search is tuned."""

    origin: End
    halvings: int = 0
    """How often its bins have been halved."""
    effort: int = 1
    weight: float = _FIRST_WEIGHT
    """The weight on its heuristic."""


class Manoeuvre(NamedTuple):
    """A drive from the start to a goal."""

    motions: Floats
    """Its arcs and straights, as rows of (length, turn, slip)."""
    goal: GridPose
    """The goal that it reaches."""
    steering: Steering
    """The costs at which it was found."""
    explored: NDArray[np.intc]
    """The number of the cell of each state that the search which found it made."""


@dataclass
class Result:
    """The outcome of all the attempts for one problem."""

    manoeuvre: Manoeuvre | None = None
    expanded: int = 0
    trapped: End | None = None
    """The end from which nothing leads away, if that is why there is no path."""
    falls_short: bool = False
    """Whether nothing leads from the start to anywhere near the goal."""


class _Run(NamedTuple):
    """An attempt that has been made."""

    search: HybridSearch
    is_out_of_poses: bool
    """Whether it expanded every pose that it could reach, and found no path."""


class _Reach(NamedTuple):
    """How far an attempt got before it ran out of poses."""

    is_trapped: bool
    """Whether it never got away from its own end."""
    falls_short: bool
    """Whether it got nowhere near the other end."""


class _Schedule:
    """The order of the attempts. Each round gives every end a turn, with growing effort."""

    def __init__(self, ends: list[End], most_effort: float) -> None:
        self._ends = ends
        self._most_effort = most_effort
        self._halvings = dict.fromkeys(End, 0)
        self._turns_left: list[End] = []

    def __iter__(self) -> Iterator[Attempt]:
        effort = 1
        while effort <= self._most_effort:
            self._turns_left = list(self._ends)
            while self._turns_left:
                origin = self._turns_left.pop(0)
                weight = _FIRST_WEIGHT * effort**_WEIGHT_POWER
                yield Attempt(origin, self._halvings[origin], effort, weight)
            effort *= _EFFORT_GROWTH

    def refine(self, origin: End) -> None:
        """End this round, and begin the next from this end, with bins of half the size."""
        self._halvings[origin] += 1
        self._ends = [origin, *(end for end in self._ends if end is not origin)]
        self._turns_left = []

    def drop(self, origin: End) -> None:
        """Give an end no turn in later rounds."""
        self._ends = [end for end in self._ends if end is not origin]


class RestartingSearch:
    """Finds a `Manoeuvre` by as many attempts as it takes. Lengths are in cells.

    The `roomy` steerings keep wider margins than `steering` does. Each gets a few attempts first.
    """

    def __init__(
        self,
        grid: Costmap,
        steering: Steering,
        distances: Distances,
        log: Log | None,
        roomy: Sequence[Steering] = (),
    ) -> None:
        self._roomy = roomy
        self._grid = grid
        self._steering = steering
        self._distances = distances
        self._log = log
        self._most_states = spare_bytes(grid.cells.size, grid.settings.max_memory) / BYTES_PER_STATE
        length = max(steering.radius * _PRIMITIVE_TURN_RAD, _LEAST_PRIMITIVE_CELLS)
        self._primitive_length = min(length, steering.radius * _LARGEST_PRIMITIVE_TURN_RAD)
        self._can_shuffle = steering.pivots or grid.settings.allow_reverse
        """Only by changing gear, or turning on the spot, can a robot get through by tiny steps."""

    def find(self, problem: Problem, budget: Budget, most_effort: float = math.inf) -> Result:
        """Search until there is a path, finer bins are no use, or `most_effort` has been tried.

        Raises:
            PlanningError: If the budget's time or the memory runs out.
        """
        result = Result()
        budget.advice = ""
        survey = self._distances.survey(problem, self._steering, budget)
        if survey.is_cut_off:
            return result
        ends = self._ends_in_order(problem)
        for steering in () if survey.is_doubtful else self._roomy:
            roomy = RestartingSearch(self._grid, steering, self._distances, self._log)
            roomy._try_briefly(problem, survey, ends, result, budget)
            if result.manoeuvre:
                return result
        if survey.is_doubtful:
            most_effort = min(most_effort, _DOUBTFUL_EFFORT)
        if survey.corridor and (rounds := self._guided_rounds(problem, survey)):
            falls_short = self._follow(problem, survey.corridor, ends, rounds, result, budget)
            if result.manoeuvre or survey.is_doubtful:
                result.falls_short = falls_short
                return result
        schedule = _Schedule(ends, most_effort)
        looks_stuck = False
        for attempt in schedule:
            if attempt.effort >= _STUCK_EFFORT and not looks_stuck:
                looks_stuck = True
                cells = cell_of(problem.start), cell_of(problem.goals[0])
                budget.advice = UnreachableDiagnosis(self._grid).narrowest_place(*cells, budget)
            field = self._field(problem, attempt, budget)
            expansions = attempt.effort * _FIRST_EXPANSIONS
            run = self._run(problem, attempt, field, expansions, result, budget)
            if result.manoeuvre:
                break
            if not run.is_out_of_poses:
                # It only ran out of expansions. The next attempt needs costs of its own.
                self._distances.forget()
                continue
            reach = self._reach_of(problem, attempt, run.search.cells())
            if not self._reschedule(problem, attempt, reach, schedule):
                result.trapped = attempt.origin if reach.is_trapped else None
                result.falls_short = reach.falls_short and attempt.origin is End.START
                break
        return result

    def try_once(self, problem: Problem, budget: Budget) -> Result:
        """Make only one quick attempt, back from the goals."""
        result = Result()
        attempt = Attempt(End.GOAL)
        field = self._field(problem, attempt, budget)
        self._run(problem, attempt, field, _FIRST_EXPANSIONS, result, budget)
        return result

    def _ends_in_order(self, problem: Problem) -> list[End]:
        """Put the start first, unless the goal's pose is confined, and clearly more so.

        A search gets out of a tight place more easily than into one.
        Only a search from the goals can start from several, so it is also first for nearby goals.
        """
        goal = problem.exact_goal
        if goal is None:
            return [End.GOAL, End.START]
        start_freedom = self._freedom(problem.start, gear=1)
        is_confined = len(goal) == 3 and self._freedom(goal, gear=-1) < min(
            _CONFINED_FREEDOM, _CONFINED_SHARE * start_freedom
        )
        return [End.GOAL, End.START] if is_confined else [End.START, End.GOAL]

    def _freedom(self, pose: GridPose, gear: int) -> float:
        """Return the share of some quarter turns and straights that can be driven from a pose.

        They are tried in both gears, or in `gear` alone for a robot that may not reverse.
        """
        body = self._steering.body
        length = self._steering.radius * math.pi / 2
        gears = (1, -1) if self._grid.settings.allow_reverse else (gear,)
        shares = [
            1.0 if body.can_drive(pose, sign * length, side * math.pi / 2) else body.share
            for sign in gears
            for side in (-1, 0, 1)
        ]
        return sum(shares) / len(shares)

    def _try_briefly(
        self, problem: Problem, survey: Survey, ends: list[End], result: Result, budget: Budget
    ) -> None:
        """Make only the first few attempts that suit a trip, and put any path in `result`."""
        body = self._steering.body
        goals_with_room = (goal for goal in problem.goals if body.can_drive(goal, 0, 0))
        if not body.can_drive(problem.start, 0, 0) or next(goals_with_room, None) is None:
            return
        rounds = self._guided_rounds(problem, survey)[:_BRIEF_ROUNDS]
        if survey.corridor and rounds:
            self._follow(problem, survey.corridor, ends, rounds, result, budget)
            return
        attempt = Attempt(ends[0])
        field = self._field(problem, attempt, budget)
        self._run(problem, attempt, field, _FIRST_EXPANSIONS, result, budget)

    def _guided_rounds(self, problem: Problem, survey: Survey) -> Sequence[tuple[int, float]]:
        """Return the rounds of attempts along a survey's corridor that are worth making."""
        # A guide suits no sliding base, and a recording should show a whole search.
        if survey.corridor is None or self._steering.slides or self._log:
            return ()
        if survey.is_doubtful:
            return _GUIDED_ROUNDS[:_BRIEF_ROUNDS]
        if self._can_shuffle:
            return _GUIDED_ROUNDS
        # A car that cannot reverse turns round by a loop, of which a guide knows nothing.
        must_turn_round = _faces_away(problem, survey.corridor, round(self._steering.radius))
        return () if must_turn_round else _GUIDED_ROUNDS[:1]

    def _follow(
        self,
        problem: Problem,
        corridor: Corridor,
        ends: list[End],
        rounds: Sequence[tuple[int, float]],
        result: Result,
        budget: Budget,
    ) -> bool:
        """Make attempts along a corridor, from each end in turn, until one puts a path in `result`.

        Returns whether they failed, and got nowhere near the goal from the start.
        """
        goal = problem.exact_goal or problem.goals[0, :3]
        goal_yaw = goal[2] if len(goal) == 3 else math.nan
        rows = poses_through(corridor, problem.start[2], goal_yaw, self._steering)
        falls_short = False
        for (expansions, weight), origin in product(rounds, ends):
            attempt = Attempt(origin, weight=weight)
            guide = _guide_from(origin, rows, self._steering)
            run = self._run(problem, attempt, guide, expansions, result, budget)
            if result.manoeuvre:
                return False
            if origin is End.START:
                falls_short = self._reach_of(problem, attempt, run.search.cells()).falls_short
        return falls_short

    def _field(self, problem: Problem, attempt: Attempt, budget: Budget) -> object:
        """Return the grid's costs to an attempt's far end, over a band that suits its effort."""
        slack = attempt.effort * max(_FIRST_SLACK_CELLS, self._steering.radius / 2)
        to_goal = attempt.origin is End.START
        return self._distances.field(problem, to_goal, slack, self._steering, budget)

    def _run(
        self,
        problem: Problem,
        attempt: Attempt,
        heuristic: object,
        most_expansions: float,
        result: Result,
        budget: Budget,
    ) -> _Run:
        """Make one attempt, and add its expansions and any path to `result`."""
        seeds, target = _seeds_and_target(problem, attempt.origin)
        from_goal = attempt.origin is End.GOAL
        search = HybridSearch(
            self._steering,
            seeds,
            Target(target, heuristic, is_start=from_goal),
            self._tuning(attempt),
            self._grid.frame.columns,
            self._log,
        )
        has_ended = search.run(most_expansions, self._most_states, budget)
        result.expanded += search.expanded
        if drive := search.drive():
            seed, motions = drive
            goal = tuple(seeds[seed, :3]) if from_goal else target
            result.manoeuvre = Manoeuvre(motions, goal, self._steering, search.cells())
            return _Run(search, is_out_of_poses=False)
        if search.size >= self._most_states:
            raise budget.out_of_memory()
        return _Run(search, is_out_of_poses=has_ended)

    def _tuning(self, attempt: Attempt) -> Tuning:
        length = self._primitive_length
        # The bins go on halving, but a primitive that is shorter than a cell tells nothing new.
        primitive_halvings = min(attempt.halvings, max(int(math.log2(length)), 1))
        return Tuning(
            primitive_length=length / 2**primitive_halvings,
            bin_size=length / math.sqrt(2) / 2**attempt.halvings,
            heuristic_weight=attempt.weight * self._grid.settings.heuristic_weight,
            finest_level=_FINEST_LEVEL if self._can_shuffle else 1,
        )

    def _reach_of(self, problem: Problem, attempt: Attempt, explored: NDArray[np.intc]) -> _Reach:
        """Return how far an attempt got, from the numbers of the cells that it explored."""
        seeds, target = _seeds_and_target(problem, attempt.origin)
        rows, columns = np.divmod(explored, self._grid.frame.columns)
        farthest = np.hypot(columns - seeds[0, 0], rows - seeds[0, 1]).max()
        nearest = np.hypot(columns - target[0], rows - target[1]).min()
        tolerance = self._grid.settings.goal_tolerance / self._grid.frame.resolution
        return _Reach(
            is_trapped=farthest < _TRAP_RADII * self._steering.radius,
            falls_short=nearest > 2 * (tolerance + self._primitive_length),
        )

    def _reschedule(
        self, problem: Problem, attempt: Attempt, reach: _Reach, schedule: _Schedule
    ) -> bool:
        """Change the schedule after an attempt ran out of poses. Returns False to give up."""
        if attempt.origin is End.START and problem.exact_goal is None and not reach.falls_short:
            # It aimed at only one of the nearby goals. The search from all of them may succeed.
            schedule.drop(End.START)
            return True
        if self._can_shuffle:
            most_halvings = _MOST_HALVINGS
        elif reach.is_trapped:
            # Finer bins can only help such a robot out of a tight place, and only a little.
            most_halvings = 1
        else:
            most_halvings = 0
        if attempt.halvings >= most_halvings:
            return False
        schedule.refine(attempt.origin)
        return True


def _faces_away(problem: Problem, corridor: Corridor, span: int) -> bool:
    """Tell whether either end of a trip faces against the corridor's nearest `span` points."""
    points = corridor.points
    span = min(max(span, 1), len(points) - 1)
    goal = problem.exact_goal or problem.goals[0, :3]
    ends = (problem.start, points[span] - points[0]), (goal, points[-1] - points[-1 - span])
    return any(
        du * math.cos(pose[2]) + dv * math.sin(pose[2]) < 0
        for pose, (du, dv) in ends
        if len(pose) == 3
    )


def _guide_from(origin: End, rows: Floats, steering: Steering) -> Guide:
    """Return the guide from one end of some rows of (u, v, yaw, cost so far) to the other."""
    own = np.array(rows[::-1] if origin is End.GOAL else rows)
    own[:, 3] = abs(own[:, 3] - own[-1, 3])
    # Turning on the spot costs about half of what an arc through the same angle does.
    return Guide(own, steering.body, steering.radius / 2)


def _seeds_and_target(problem: Problem, origin: End) -> tuple[Floats, GridPose]:
    """Return the rows of (u, v, yaw, cost) that an attempt starts from, and where it heads."""
    if origin is End.GOAL:
        return problem.goals, problem.start
    return np.array([(*problem.start, 0.0)]), problem.exact_goal or tuple(problem.goals[0, :3])
