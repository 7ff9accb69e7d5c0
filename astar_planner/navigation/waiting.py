"""Decides whether to wait for a live obstacle, such as a person, or to go round it.

Nobody can tell how long someone will stay. So the robot waits for as long as the way round would
add to its trip, and then takes that way. It is then never more than twice as late as if it had
known: the rule for the ski rental problem (Karlin, Manasse, Rudolph and Sleator 1988).
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

from astar_planner.errors import PlanningError, Reason, shown
from astar_planner.maps.frame import Point, describe_point
from astar_planner.motion.lines import distances_along
from astar_planner.navigation.replanning import Choice, ReplanPolicy
from astar_planner.navigation.situation import Order, Situation
from astar_planner.paths.path import Path
from astar_planner.sensing.marks import LiveObstacle

# A way round that adds no more than this is taken at once.
_SHORT_DETOUR_M = 3.0
# The robot waits this far, along its path, before the place where that is blocked.
_STAND_OFF_M = 0.8
# While it drives up to there, it keeps a path that ends within this of the right place.
_STAND_OFF_SLACK_M = 0.4
# With no way round, it drives on toward an obstacle for this long, in case that is only passing.
_PASSING_S = 3.0
# A blockage that has moved on by this much is someone who walks the same way, so the wait is new.
_MOVED_ON_M = 1.0
# The mark that blocks a path is looked for within this of the body.
_BESIDE_BODY_M = 0.5
_CAUSED_BY_OBSTACLES = Reason.UNREACHABLE, Reason.GOAL_BLOCKED, Reason.TIMEOUT


class WaitingError(Exception):
    """Raised to have the robot stand, although there is a way round what blocks it."""

    reason = "waiting"


class _Blockage(NamedTuple):
    """Where a path first cannot be driven."""

    metres_along: float
    obstacle: LiveObstacle | None


@dataclass
class _Wait:
    """One wait, for whatever blocks one path."""

    direct: Path
    """The way that the robot would take, were there no live obstacles."""
    blockage: _Blockage
    began: float
    began_at_m: float
    """How far along `direct` the blockage was then."""
    alternative: Path | PlanningError
    """The way round, or why there is none."""
    approach: Path | None = None
    """The beginning of `direct`, which the robot drives meanwhile."""
    approach_m: float = 0.0
    """How far along `direct` that ends."""


class WaitPolicy:
    """Has the robot wait where its replanning policy would send it a long way round, or stop it."""

    def __init__(self, policy: ReplanPolicy) -> None:
        self.policy = policy
        self._wait: _Wait | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether the robot waits, or drives up to where it will. `choose` must then be called."""
        return self._wait is not None

    def choose(self, held: Path | None, situation: Situation, may_search: bool) -> Order:
        """Return the path to be on.

        Args:
            held: The path that the robot has, if that is worth keeping.
            situation: The robot and its world.
            may_search: Whether to search, if there is a path to keep or to wait on.

        Raises:
            PlanningError: If there is no path.
            WaitingError: If the robot is to stand and wait.
        """
        if self._wait:
            return self._go_on_waiting(self._wait, situation, may_search)
        try:
            choice = self.policy.choose(held, situation.pose, situation.cancel, may_search)
        except PlanningError as error:
            self._wait = self._begin(held, error, situation)
            if self._wait is None:
                raise
        else:
            self._wait = self._begin(held, choice, situation)
            if self._wait is None:
                return Order(choice.path, choice.kept)
        return self._order(self._wait, situation)

    def _begin(
        self, held: Path | None, outcome: Choice | PlanningError, situation: Situation
    ) -> _Wait | None:
        """Return a wait, if live obstacles are why a search failed or found a much longer way."""
        pose = situation.pose
        if not situation.world.has_marks:
            return None
        if isinstance(outcome, Choice):
            shortest = held.length_from(pose) if held else math.dist(pose[:2], self.policy.goal[:2])
            if outcome.kept or outcome.path.length - shortest <= _SHORT_DETOUR_M:
                return None
        elif outcome.reason not in _CAUSED_BY_OBSTACLES:
            return None
        direct = self._direct_path(held, situation)
        blockage = direct and _first_blockage(direct, situation)
        if not (direct and blockage and blockage.obstacle):
            return None
        alternative = outcome.path if isinstance(outcome, Choice) else outcome
        began = min(blockage.obstacle.first_seen, situation.now)
        return _Wait(direct, blockage, began, blockage.metres_along, alternative)

    def _direct_path(self, held: Path | None, situation: Situation) -> Path | None:
        planner = situation.planner
        with situation.world.marks_lifted():
            if held and (rest := planner.resume(held, situation.pose)):
                return rest
            try:
                return planner.plan(situation.pose, self.policy.goal, cancel=situation.cancel)
            except PlanningError:
                return None

    def _go_on_waiting(self, wait: _Wait, situation: Situation, may_search: bool) -> Order:
        pose = situation.pose
        if wait.direct.nearest(pose).distance > situation.settings.stray_distance:
            self._wait = None
            return self.choose(None, situation, may_search)
        if situation.due:
            blockage = _first_blockage(wait.direct, situation)
            if blockage is None:
                self._wait = None
                return self.choose(wait.direct, situation, may_search)._replace(kept=False)
            wait.blockage = blockage
            if blockage.metres_along > wait.began_at_m + _MOVED_ON_M:
                wait.began = situation.now
                wait.began_at_m = blockage.metres_along
        if may_search:
            try:
                wait.alternative = self.policy.choose(None, pose, situation.cancel).path
            except PlanningError as error:
                wait.alternative = error
        return self._order(wait, situation, is_alternative_fresh=may_search)

    def _order(self, wait: _Wait, situation: Situation, is_alternative_fresh: bool = True) -> Order:
        """Drive up to the blockage, stand before it, or end the wait and go round."""
        waited = abs(situation.now - wait.began)
        alternative = wait.alternative
        obstacle = _described(wait.blockage.obstacle)
        if isinstance(alternative, PlanningError):
            passing_time = min(_PASSING_S, situation.settings.max_wait)
            may_be_passing = situation.path is not None and waited < passing_time
            if may_be_passing and (order := _approach(wait, situation, obstacle)):
                return order
            message = f"{alternative}; the way is blocked by {obstacle}"
            raise PlanningError(alternative.reason, message, alternative.position)

        detour = alternative.length - wait.direct.length_from(situation.pose)
        patience = min(detour / situation.speed, situation.settings.max_wait)
        if detour <= _SHORT_DETOUR_M or waited >= patience:
            self._wait = None
            if is_alternative_fresh:
                return Order(alternative, kept=False)
            return Order(
                self.policy.choose(None, situation.pose, situation.cancel).path, kept=False
            )
        if order := _approach(wait, situation, obstacle):
            return order
        raise WaitingError(
            f"waiting up to {patience - waited:.0f} s for {obstacle}, to move, since the way round "
            f"is {detour:.1f} m longer"
        )


def _first_blockage(path: Path, situation: Situation) -> _Blockage | None:
    """Find where a path is first blocked ahead of the robot. None means that all of it is safe."""
    planner = situation.planner
    pose = situation.pose
    if planner.resume(path, pose):
        return None
    indices = range(min(path.nearest(pose).at + 1, len(path.poses) - 1), len(path.poses))
    safe = bisect_left(indices, True, key=lambda last: not planner.resume(_head(path, last), pose))
    index = indices[min(safe, len(indices) - 1)]
    place: Point = tuple(path.poses[index, :2].tolist())
    reach = planner.settings.robot.radius + planner.settings.margin + _BESIDE_BODY_M
    along = distances_along(path.poses[: index + 1, :2])
    return _Blockage(float(along[-1]), situation.world.obstacle_near(place, reach))


def _approach(wait: _Wait, situation: Situation, obstacle: str) -> Order | None:
    """Return the order to drive up to where the robot will wait, or None if it is there."""
    direct = wait.direct
    along = distances_along(direct.poses[:, :2])
    end_m = wait.blockage.metres_along - _STAND_OFF_M
    is_on_approach = wait.approach is not None and situation.path is wait.approach
    if is_on_approach and abs(end_m - wait.approach_m) <= _STAND_OFF_SLACK_M:
        end_m = wait.approach_m
    left_m = end_m - along[direct.nearest(situation.pose).at]
    # A controller may stop short by its tolerance. One that stands does not set off for a little.
    if left_m <= situation.tolerance + (0.0 if situation.path else _STAND_OFF_SLACK_M):
        return None
    if wait.approach and is_on_approach and end_m == wait.approach_m:
        return Order(wait.approach, kept=True)
    head = _head(direct, int(along.searchsorted(end_m)))
    wait.approach = situation.planner.resume(head, situation.pose)
    wait.approach_m = end_m
    return wait.approach and Order(wait.approach, False, f"driving up to {obstacle}, to wait there")


def _head(path: Path, last: int) -> Path:
    """Return a path up to the pose of index `last`."""
    poses = path.poses[: last + 1]
    length = float(distances_along(poses[:, :2])[-1])
    return replace(path, poses=poses, directions=path.directions[: last + 1], length=length)


def _described(obstacle: LiveObstacle | None) -> str:
    if obstacle is None:
        return "an obstacle"
    return (
        f"an obstacle at {describe_point(obstacle.point)}, seen by the sensor "
        f"{shown(obstacle.sensor)}"
    )
