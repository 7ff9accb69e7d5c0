"""Gives a goal an end, for a client that waits for one. A navigator by itself never gives up."""

import math
from itertools import pairwise

import numpy as np

from astar_planner.control.watchdog import StopReason
from astar_planner.errors import Reason
from astar_planner.motion.lines import distances_along
from astar_planner.motion.trajectory import Trajectory
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.states import State

_HOPELESS = "no_progress", "bad_input"


class GoalWatch:
    """Make one just after the navigator has been given the goal."""

    def __init__(self, navigator: Navigator, now: float) -> None:
        assert navigator.mission
        self.mission, self.began = navigator.mission, now
        self._navigator = navigator
        self._blocked_since = math.inf

    @property
    def is_current(self) -> bool:
        """Whether the navigator still has this goal."""
        return self._navigator.mission is self.mission

    def outcome(self, now: float) -> StopReason | None:
        """None while it is open, and no reason if it was reached. A goal that fails is dropped."""
        navigator = self._navigator
        with navigator.lock:
            report, patience = navigator.report, navigator.settings.goal_patience
            if not self.is_current:
                if navigator.mission:
                    return StopReason("replaced", "a newer goal took its place")
                return StopReason(report.reason or "cancelled", report.message)
            if navigator.owes_answer and report.reason != "no_progress":
                return None
            if report.state == State.ARRIVED:
                return StopReason("", report.message)
            is_blocked = report.state == State.BLOCKED
            self._blocked_since = min(self._blocked_since, now) if is_blocked else math.inf
            is_hopeless = report.reason in (*_HOPELESS, Reason.GOAL_OUTSIDE_MAP)
            if is_blocked and (is_hopeless or 0 < patience < now - self._blocked_since):
                navigator.cancel(report.reason, f"the goal has failed: {report.message}")
                return StopReason(report.reason, report.message)
        return None

    def remaining(self, trajectory: Trajectory | None, max_speed: float) -> tuple[float, float]:
        """Metres and seconds. What no path covers yet is taken to be straight."""
        pose, path, goal = self._navigator.pose, self._navigator.report.path, self.mission.goal
        if not (pose and goal):
            return 0.0, 0.0
        if not (path and trajectory) or self._navigator.owes_answer:
            stops = (each[:2] for each in (pose, *self.mission.via, goal))
            metres = sum(math.dist(*leg) for leg in pairwise(stops))
            return metres, metres / max_speed
        metres, beyond = (
            self.mission.metres_left(path, pose),
            math.dist(path.poses[-1, :2], goal[:2]),
        )
        along = distances_along(trajectory.poses[:, :2])
        passed = trajectory.times[min(np.searchsorted(along, along[-1] - metres), len(along) - 1)]
        return metres + beyond, trajectory.duration - passed + beyond / max_speed
