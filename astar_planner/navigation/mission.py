"""What a navigator can be given to do, and the simplest of those: going to one goal."""

import math
from collections.abc import Callable
from dataclasses import replace

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Pose, describe_point
from astar_planner.navigation.horizon import stand_in
from astar_planner.navigation.replanning import ReplanPolicy
from astar_planner.navigation.situation import Order, Situation
from astar_planner.navigation.waiting import WaitPolicy
from astar_planner.paths.path import Path

# While the robot has a safe path, or waits for one, another is looked for at most this often.
# People who walk about would otherwise change its route at every scan.
_SEARCH_PERIOD_S = 1.0
# A goal is beyond the map if the body would not have this much room to the map's edge there.
_EDGE_M = 1.0


class Mission:
    """Decides which path the robot should be on. Its navigator decides whether it may drive."""

    goal: Pose | None = None
    via: tuple[Pose, ...] = ()
    """The waypoints that are still to be passed before the goal."""
    is_job: bool = True
    """Whether it is a job, such as cleaning, which ends itself and may take longer to plan."""

    def steer(self, situation: Situation) -> Order | None:
        """Return the path to be on, or None to leave things as they are.

        An InputError or a PlanningError from here stops the robot.
        """
        raise NotImplementedError

    @property
    def is_on_last_leg(self) -> bool:
        """Whether getting to the end of the present path is arriving."""
        return False

    def metres_left(self, path: Path, pose: Pose) -> float:
        """Return how far a robot at a pose still has to go along the path that it is on."""
        return path.length_from(pose)

    def arrive(self) -> str:
        """Note that the robot has got there. Returns what to report, if not the usual."""
        return ""


class GoTo(Mission):
    """Goes to one goal. For a goal beyond the map, it heads for a place at the edge meanwhile.

    Args:
        goal: Where to go.
        replan_budget_s: How long it may look for a path that is better than a safe one.
        arrive: Is called on arrival, and returns what to report, or "" for the usual.
    """

    goal: Pose
    is_job = False

    def __init__(self, goal: Pose, replan_budget_s: float, arrive: Callable[[], str]) -> None:
        self.goal = goal
        self._replan_budget_s = replan_budget_s
        self._arrive = arrive
        self._policy: WaitPolicy | None = None
        self._ends_at: Pose = goal
        """Where the present path leads: the goal, or what stands in for it."""
        self._may_be_outdone = False
        """Whether anything has changed since a better path was last looked for."""
        self._searched_at = -math.inf

    def steer(self, situation: Situation) -> Order | None:
        if not self._is_beyond(situation, self.goal):
            return self._steer(situation)
        try:
            return self._steer(situation)
        except PlanningError as error:
            if error.reason not in (Reason.GOAL_BLOCKED, Reason.UNREACHABLE):
                raise
        # What stood in for the goal may have been blocked since, so another place is picked.
        self._policy = None
        try:
            return self._steer(replace(situation, due=True))
        except PlanningError as error:
            message = f"on the way to {describe_point(self.goal[:2])}, beyond the map: {error}"
            raise PlanningError(error.reason, message, error.position) from error

    @property
    def is_on_last_leg(self) -> bool:
        return not self.via and self._ends_at == self.goal

    def arrive(self) -> str:
        return self._arrive()

    def _is_beyond(self, situation: Situation, goal: Pose) -> bool:
        """Tell whether a goal is off the map, or so near its edge that the body would not fit."""
        if not situation.world.is_open:
            return False
        frame = situation.planner.frame
        planning = situation.planner.settings
        inset = 0.0
        if planning.avoids_unknown:
            inset = (planning.robot.radius + _EDGE_M) / frame.resolution
        u, v = frame.to_grid(goal[0], goal[1])
        return not (inset <= u < frame.columns - inset and inset <= v < frame.rows - inset)

    def _target(self, situation: Situation, goal: Pose) -> Pose:
        """Return the goal, or the place on the map that stands in for one beyond it."""
        if self._is_beyond(situation, goal):
            return stand_in(situation.planner, situation.pose, goal)
        return goal

    def _steer(self, situation: Situation) -> Order | None:
        was_waiting = self._policy is not None and self._policy.is_waiting
        policy = self._policy_for(situation)
        held = situation.held
        has_new_target = policy.goal != self._ends_at
        self._ends_at = policy.goal
        has_strayed = (
            held and held.nearest(situation.pose).distance > situation.settings.stray_distance
        )
        if has_new_target or has_strayed:
            held = None
            situation = replace(situation, due=True)
        may_search = self._is_time_to_search(situation)
        if not (situation.due or may_search or was_waiting):
            return None
        return policy.choose(held, situation, may_search)

    def _policy_for(self, situation: Situation) -> WaitPolicy:
        """Return the policy, which is made anew for another planner or other settings."""
        planner = situation.planner
        settings = situation.settings
        if self._policy is None or not self._policy.is_for(planner, settings):
            goal = self._target(situation, self.goal)
            self._policy = WaitPolicy(ReplanPolicy(planner, goal, settings, self._replan_budget_s))
        return self._policy

    def _is_time_to_search(self, situation: Situation) -> bool:
        """Tell whether to look for a better path than the one that is kept or waited on."""
        self._may_be_outdone |= situation.due
        has_waited = abs(situation.now - self._searched_at) >= _SEARCH_PERIOD_S
        if not (self._may_be_outdone and has_waited):
            return False
        self._may_be_outdone = False
        self._searched_at = situation.now
        return True
