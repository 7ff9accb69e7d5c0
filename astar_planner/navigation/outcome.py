"""Decides when a goal has ended, for a client that waits. A navigator alone never gives up."""

import math
from itertools import pairwise

import numpy as np

from astar_planner.control.watchdog import StopReason
from astar_planner.errors import Reason
from astar_planner.motion.lines import distances_along
from astar_planner.motion.trajectory import Trajectory
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.states import State

# A goal that is blocked for one of these reasons fails at once, since waiting would not help.
_HOPELESS = "no_progress", "bad_input", Reason.GOAL_OUTSIDE_MAP


class GoalWatch:
    """Watches one goal until it ends. Create it just after the navigator is given the goal."""

    def __init__(self, navigator: Navigator, now: float) -> None:
        assert navigator.mission
        self.mission = navigator.mission
        self.began = now
        self._navigator = navigator
        self._blocked_since = math.inf

    @property
    def is_current(self) -> bool:
        """Whether the navigator still has this goal."""
        return self._navigator.mission is self.mission

    def outcome(self, now: float) -> StopReason | None:
        """Return how the goal ended, or None while it is still being pursued.

        The result's `reason` is empty if the goal was reached. A goal that fails is cancelled.
        """
        navigator = self._navigator
        with navigator.lock:
            report = navigator.report
            patience = navigator.settings.goal_patience
            if not self.is_current:
                if navigator.mission:
                    return StopReason("replaced", "a newer goal took its place")
                return StopReason(report.reason or "cancelled", report.message)
            if navigator.owes_answer and report.reason != "no_progress":
                return None
            if report.state == State.ARRIVED:
                return StopReason("", report.message)
            if report.state != State.BLOCKED:
                self._blocked_since = math.inf
                return None
            self._blocked_since = min(self._blocked_since, now)
            if report.reason in _HOPELESS or 0 < patience < now - self._blocked_since:
                navigator.cancel(report.reason, f"the goal has failed: {report.message}")
                return StopReason(report.reason, report.message)
        return None

    def remaining(self, trajectory: Trajectory | None, max_speed: float) -> tuple[float, float]:
        """Return the metres and seconds left. A part that has no path yet counts as straight."""
        pose = self._navigator.pose
        path = self._navigator.report.path
        goal = self.mission.goal
        if not (pose and goal):
            return 0.0, 0.0
        if not (path and trajectory) or self._navigator.owes_answer:
            stops = (each[:2] for each in (pose, *self.mission.via, goal))
            metres = sum(math.dist(*leg) for leg in pairwise(stops))
            return metres, metres / max_speed
        metres = self.mission.metres_left(path, pose)
        beyond = math.dist(path.poses[-1, :2], goal[:2])
        along = distances_along(trajectory.poses[:, :2])
        reached = min(np.searchsorted(along, along[-1] - metres), len(along) - 1)
        passed = trajectory.times[reached]
        return metres + beyond, trajectory.duration - passed + beyond / max_speed
