"""What a navigator can be given to do, and the simplest of those: going to one goal."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Pose, describe_point
from astar_planner.navigation.horizon import stand_in
from astar_planner.navigation.replanning import ReplanPolicy
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.path import Path
from astar_planner.planner import Planner

# In 3-D every plan is a search from scratch. While the path is safe, a better one is looked for at
# most this often.
_SEARCH_PERIOD_3D_S = 1.0
# A goal is beyond the map if the body would not have this much room to the map's edge there.
_EDGE_M = 1.0


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a mission steers by. The inputs are fresh, and the planner has caught up with them."""

    planner: Planner
    settings: NavigationSettings
    pose: Pose
    now: float
    cancel: Event
    """It is set once the outcome is no longer wanted."""
    path: Path | None
    """The path that the robot is on; None if it stands."""
    held: Path | None
    """The last path for this mission, if that is still worth keeping."""
    changed: bool
    """Whether the map has changed since the path was last checked."""
    due: bool
    """Whether to plan: the map has changed, someone waits for a path, or a failure is retried."""
    stuck: bool
    """Whether a robot that makes no progress is to be given a new start."""
    tolerance: float
    """How many metres short of the end of `path` its controller may have stopped."""
    is_open: bool
    """Whether a goal may lie beyond the planner's map."""


class Order(NamedTuple):
    """The path that a mission wants the robot to be on."""

    path: Path
    kept: bool
    """Whether it is just the rest of the one that the robot has."""
    message: str = ""
    """What to report, if not the usual."""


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
        self._policy: ReplanPolicy | None = None
        self._ends_at: Pose = goal
        """Where the present path leads: the goal, or what stands in for it."""
        self._may_be_outdone = False
        """In 3-D, whether the map has changed since a better path was last looked for."""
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
        if not situation.is_open:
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
        policy = self._policy_for(situation)
        held = situation.held
        due = situation.due
        has_new_target = policy.goal != self._ends_at
        self._ends_at = policy.goal
        has_strayed = (
            held and held.nearest(situation.pose).distance > situation.settings.stray_distance
        )
        if has_new_target or has_strayed:
            held = None
            due = True
        seconds = self._replan_budget_s
        if situation.planner.frame.axes == 3:
            if self._is_time_to_search_in_3d(situation):
                due = True
            else:
                seconds = 0.0
        if not due:
            return None
        choice = policy.choose(held, situation.pose, situation.cancel, seconds)
        return Order(choice.path, choice.kept)

    def _policy_for(self, situation: Situation) -> ReplanPolicy:
        """Return the policy, which is made anew for another planner or other settings."""
        policy = self._policy
        planner = situation.planner
        if policy is None or policy.planner is not planner or policy.settings != situation.settings:
            policy = ReplanPolicy(planner, self._target(situation, self.goal), situation.settings)
            self._policy = policy
        return policy

    def _is_time_to_search_in_3d(self, situation: Situation) -> bool:
        if situation.path is None:
            self._may_be_outdone = False
        elif situation.changed:
            self._may_be_outdone = True
        has_waited = abs(situation.now - self._searched_at) >= _SEARCH_PERIOD_3D_S
        if not (self._may_be_outdone and has_waited):
            return False
        self._may_be_outdone = False
        self._searched_at = situation.now
        return True
