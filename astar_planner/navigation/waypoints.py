"""A mission to pass some waypoints in turn, on the way to a goal."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Pose
from astar_planner.navigation.mission import GoTo, Order, Situation
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path, distances_along, norms
from astar_planner.planner import Planner

_SKIPPED = Reason.GOAL_BLOCKED, Reason.GOAL_OUTSIDE_MAP, Reason.UNREACHABLE
# A drone that is this many arrival tolerances from a waypoint has flown on from it.
_LEFT_BEHIND = 2


class _Turn(NamedTuple):
    """A drone's waypoint that has a yaw, and its place on the path, which may have been moved."""

    waypoint: Pose
    place: Pose


class GoThrough(GoTo):
    """One path leads through them all. It may cross itself, so the robot is looked for on one leg.

    A waypoint that is left out of the path is tried again when its turn comes.
    """

    def __init__(
        self, goal: Pose, via: Sequence[Pose], replan_budget_s: float, arrive: Callable[[], str]
    ) -> None:
        super().__init__(goal, replan_budget_s, arrive)
        self.via, self._count = tuple(via), len(via)
        self.skipped: list[str] = []
        """What was wrong with each one that has been given up."""
        self._path: Path | None = None
        self._along, self._at = np.zeros(1), 0
        self._turns: list[int | None] = []
        """By waypoint, its index in the path, if it has one."""
        self._short_on: Planner | None = None
        """The planner at whose edge the path ends, if it does."""
        self._handed: WeakSet[Path] = WeakSet()
        self._turning_at: list[_Turn] = []
        """Waypoints that a drone has got to, and may still be turning at. A new path keeps them."""

    def steer(self, situation: Situation) -> Order | None:
        planner, settings, pose, *_ = situation
        is_on_it = self._advance(pose, settings.arrival_tolerance) <= settings.stray_distance
        self._turning_at = [it for it in self._turning_at if not self._is_over(it, pose, settings)]
        is_ours = situation.held is not None and situation.held in self._handed
        if not (self.via or self._turning_at):
            if not is_ours:
                return super().steer(situation)
            held = self._rest() if is_on_it and not self._short_on else None
            order = super().steer(situation._replace(held=held, due=True))
            return order and order._replace(kept=False)
        is_next_left_out = bool(self._turns) and self._turns[0] is None
        if is_ours and is_on_it and not is_next_left_out and self._short_on in (None, planner):
            if not situation.due:
                return None
            rest = self._rest()
            if safe := planner.resume(rest, rest.poses[0]):
                return self._order(safe, True)
        return self._order(self._plan(situation), False) if situation.due or is_ours else None

    def metres_left(self, path: Path, pose: Pose) -> float:
        along, at = self._along, self._at
        return (
            float(along[-1] - along[min(at, len(along) - 1)])
            if self.via
            else path.length_from(pose)
        )

    def arrive(self) -> str:
        return "; ".join(("arrived", *self.skipped)) if self.skipped else super().arrive()

    def _order(self, path: Path, kept: bool) -> Order:
        self._handed.add(path)
        first = min(self._count - len(self.via) + 1, self._count)
        message = (
            f"following a path of {path.length:.2f} m, from waypoint {first} of {self._count} on"
        )
        return Order(path, kept, "; ".join((message, *path.notes)))

    def _advance(self, pose: Pose, near: float) -> float:
        """Drop the waypoints that have been passed. Returns how far the robot is from the path."""
        while self._path and self.via and (turn := self._turns[0]) is not None:
            index, distance = self._part(self._at, turn).nearest(pose)
            self._at = min(self._at + index, turn)
            onward = next((it for it in self._turns[1:] if it is not None), len(self._along) - 1)
            is_level = self._along[turn] - self._along[self._at] <= near
            if not (is_level and min(distance, self._part(turn, onward).nearest(pose)[1]) <= near):
                return distance
            if self._path.via_poses and len(self.via[0]) == 4:
                self._turning_at.append(_Turn(self.via[0], tuple(self._path.poses[turn, :3])))
            self.via, self._turns = self.via[1:], self._turns[1:]
        return self._rest().nearest(pose)[1] if self._path else math.inf

    def _is_over(self, turn: _Turn, pose: Pose, settings: NavigationSettings) -> bool:
        """Whether a drone has flown on from a waypoint at which it was to turn.

        It never leaves one that is beside the goal, so there it is enough to have the yaw.
        """
        assert self._path
        near = settings.arrival_tolerance
        if math.dist(pose[:3], turn.place) > _LEFT_BEHIND * near:
            return True
        if math.dist(turn.place, self._path.poses[-1, :3]) > (_LEFT_BEHIND + 1) * near:
            return False
        if len(pose) == 3:
            return True
        yaw_error = math.remainder(pose[3] - turn.waypoint[3], math.tau)
        return abs(yaw_error) <= settings.arrival_yaw_tolerance

    def _part(self, first: int, last: int) -> Path:
        assert self._path
        some = slice(min(first, len(self._along) - 2), max(last, first + 1) + 1)
        return replace(
            self._path, poses=self._path.poses[some], directions=self._path.directions[some]
        )

    def _rest(self) -> Path:
        return self._part(self._at, len(self._along))

    def _plan(self, situation: Situation) -> Path:
        planner, settings, pose, _, cancel, *_ = situation
        self.via = (*(turn.waypoint for turn in self._turning_at), *self.via)
        self._turns = [None] * len(self._turning_at) + self._turns
        self._turning_at = []
        axes, first = planner.frame.axes, self._count - len(self.via)
        wanted = dict(enumerate((*self.via, self.goal)))
        beyond = next((n for n, it in wanted.items() if self._is_beyond(situation, it)), None)
        if beyond is not None:
            wanted = {number: it for number, it in wanted.items() if number < beyond}
            wanted[len(self.via)] = self._target(situation, (*self.via, self.goal)[beyond])
        skipped: dict[int, str] = {}
        while True:
            *via, goal = wanted.values()
            try:
                path = planner.plan(pose, goal, via, cancel=cancel)
                break
            except PlanningError as error:
                blamed = (n for n, it in wanted.items() if tuple(it[:axes]) == error.position)
                number = next(blamed, len(self.via))
                if error.reason not in _SKIPPED or number == len(self.via):
                    raise
                problem = re.sub(r"^via point \d+", f"waypoint {first + number + 1}", error.message)
                if not settings.skip_blocked_waypoints:
                    raise PlanningError(error.reason, problem, error.position) from error
                skipped[number] = f"skipped: {problem}"
                del wanted[number]
        self._adopt(path, wanted, skipped)
        self._short_on = None if beyond is None else planner
        return replace(path, notes=(*skipped.values(), *path.notes))

    def _adopt(self, path: Path, kept: dict[int, Pose], skipped: dict[int, str]) -> None:
        points, turns, index = path.poses[:, :-1], list[int | None](), 0
        along = distances_along(points)
        for number, waypoint in enumerate(self.via):
            if number in kept:
                distances = norms(points[index:] - waypoint[: points.shape[1]])
                index += int((distances <= distances.min() + np.diff(along).max()).argmax())
            # One that lies beyond the horizon is farther on than the path goes.
            turns.append(index if number in kept else None if number in skipped else len(along) - 1)
        gone = next((number for number, turn in enumerate(turns) if turn is not None), len(turns))
        self.skipped += [skipped[number] for number in range(gone)]
        self.via, self._turns = self.via[gone:], turns[gone:]
        self._path, self._along, self._at = path, along, 0
