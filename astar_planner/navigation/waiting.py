"""Decides whether to wait for a live obstacle, such as a person, or to go round it.

Nobody can tell how long someone will stay. So the robot waits for as long as the way round would
add to its trip, and then takes that way. It is then never more than twice as late as if it had
known: the rule for the ski rental problem (Karlin, Manasse, Rudolph and Sleator 1988).
"""

import math
from dataclasses import dataclass

from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Pose
from astar_planner.motion.lines import distances_along
from astar_planner.navigation.blockage import Blockage, first_blockage, head_of
from astar_planner.navigation.replanning import Choice, ReplanPolicy
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.situation import Order, Situation
from astar_planner.paths.path import Path
from astar_planner.planner import Planner

# A way round that adds no more than this is taken at once.
_SHORT_DETOUR_M = 3.0
# The robot waits this far, along its path, before the place where that is blocked.
_STAND_OFF_M = 0.8
# While it drives up to there, it keeps a path that ends within this of the right place.
_STAND_OFF_SLACK_M = 0.4
# It has got there when it is this near.
_AT_END_M = 0.05
# With no way round, it drives up to the obstacle, which may be gone by then. If it gets no farther
# than the second figure in this time, it is reported as blocked at once.
_STANDING_S = 2.0
_HEADWAY_M = 0.1
# A blockage that has moved on by this much is someone who walks the same way, so the wait is new.
_MOVED_ON_M = 1.0
_CAUSED_BY_OBSTACLES = Reason.UNREACHABLE, Reason.START_BLOCKED, Reason.GOAL_BLOCKED, Reason.TIMEOUT


class WaitingError(Exception):
    """Raised to have the robot stand, although there is a way round what blocks it."""

    reason = "waiting"


@dataclass
class _Wait:
    """One wait, for whatever blocks one path."""

    direct: Path
    """The way that the robot would take, were there no live obstacles."""
    blockage: Blockage
    began: float
    began_at_m: float
    """How far along `direct` the blockage was then."""
    alternative: Path | PlanningError
    """The way round, or why there is none."""
    has_searched_fully: bool = False
    """Whether patience has run out once, so that searches are no longer hurried."""
    has_failed: bool = False
    """Whether the robot stands with no way round, so that only a change can help it."""
    approach: Path | None = None
    """The beginning of `direct`, which the robot drives meanwhile."""
    approach_m: float = 0.0
    """How far along `direct` that ends."""
    last_moved: tuple[float, Pose] | None = None
    """When and where the robot last made headway."""

    def is_moving(self, situation: Situation) -> bool:
        """Tell whether the robot has made headway lately. A turn of as many radians counts."""
        time, pose = self.last_moved or (situation.now, situation.pose)
        if math.dist(pose, situation.pose) > _HEADWAY_M:
            time, pose = situation.now, situation.pose
        self.last_moved = time, pose
        return abs(situation.now - time) < _STANDING_S


class WaitPolicy:
    """Has the robot wait where its replanning policy would send it a long way round, or stop it."""

    def __init__(self, replanning: ReplanPolicy) -> None:
        self.goal = replanning.goal
        self._replanning = replanning
        self._wait: _Wait | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether the robot waits, or drives up to where it will. `choose` must then be called."""
        return self._wait is not None and not self._wait.has_failed

    def is_for(self, planner: Planner, settings: NavigationSettings) -> bool:
        """Tell whether it was made for this planner and these settings."""
        return self._replanning.planner is planner and self._replanning.settings == settings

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
        # If a live obstacle is what blocks the path, waiting may beat a long search.
        is_hurried = held is not None and situation.world.has_marks
        try:
            choice = self._replanning.choose(
                held, situation.pose, situation.cancel, may_search, is_hurried
            )
        except PlanningError as error:
            self._wait = self._begin(held, error, situation)
            if self._wait is None and is_hurried and error.reason == Reason.TIMEOUT:
                return self.choose(None, situation, may_search)
            if self._wait is None:
                raise
        else:
            self._wait = self._begin(held, choice, situation)
            if self._wait is None:
                return Order(choice.path, choice.kept)
        return self._order(self._wait, situation, is_fresh=True)

    def _begin(
        self, held: Path | None, outcome: Choice | PlanningError, situation: Situation
    ) -> _Wait | None:
        """Return a wait, if live obstacles are why a search failed or found a much longer way."""
        pose = situation.pose
        if not situation.world.has_marks:
            return None
        if isinstance(outcome, Choice):
            shortest = held.length_from(pose) if held else math.dist(pose[:2], self.goal[:2])
            if outcome.kept or outcome.path.length - shortest <= _SHORT_DETOUR_M:
                return None
        elif outcome.reason not in _CAUSED_BY_OBSTACLES:
            return None
        direct = self._direct_path(held, situation)
        blockage = direct and first_blockage(direct, situation)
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
                return planner.plan(situation.pose, self.goal, cancel=situation.cancel)
            except PlanningError:
                return None

    def _go_on_waiting(self, wait: _Wait, situation: Situation, may_search: bool) -> Order:
        pose = situation.pose
        if wait.direct.nearest(pose).distance > situation.settings.stray_distance:
            self._wait = None
            return self.choose(None, situation, may_search)
        if situation.due:
            blockage = first_blockage(wait.direct, situation)
            if blockage is None:
                self._wait = None
                return self.choose(wait.direct, situation, may_search)._replace(kept=False)
            wait.blockage = blockage
            if blockage.metres_along > wait.began_at_m + _MOVED_ON_M:
                wait.began = situation.now
                wait.began_at_m = blockage.metres_along
        is_fresh = may_search and self._look_for_way_round(wait, situation)
        return self._order(wait, situation, is_fresh)

    def _look_for_way_round(self, wait: _Wait, situation: Situation) -> bool:
        """Renew the alternative, and return whether that was done.

        While the obstacle may yet go, a long search would keep the robot from noticing that.
        """
        is_hurried = not wait.has_searched_fully
        try:
            wait.alternative = self._replanning.search(situation.pose, situation.cancel, is_hurried)
        except PlanningError as error:
            if error.reason == Reason.CANCELLED:
                raise
            if is_hurried and error.reason == Reason.TIMEOUT:
                return False
            wait.alternative = error
        return True

    def _order(self, wait: _Wait, situation: Situation, is_fresh: bool) -> Order:
        """Drive up to the blockage, stand before it, or end the wait and go round.

        `is_fresh` is whether the alternative was planned just now, and so can be driven.
        """
        waited = abs(situation.now - wait.began)
        max_wait = situation.settings.max_wait if wait.blockage.may_leave(situation.pose) else 0.0
        alternative = wait.alternative
        obstacle = wait.blockage.describe()
        wait.has_failed = False
        if isinstance(alternative, Path):
            detour = alternative.length - wait.direct.length_from(situation.pose)
            patience = min(detour / situation.speed, max_wait) if detour > _SHORT_DETOUR_M else 0.0
            why = f"the way round is {detour:.1f} m longer"
        elif alternative.reason == Reason.TIMEOUT and not wait.has_searched_fully:
            patience = max_wait
            why = "no way round was found quickly"
        else:
            return _with_no_way_round(wait, alternative, situation)

        if waited < patience:
            if order := _approach(wait, situation):
                return order
            raise WaitingError(
                f"waiting up to {patience - waited:.0f} s, since {why}, for {obstacle}"
            )
        if isinstance(alternative, Path) and is_fresh:
            self._wait = None
            return Order(alternative, kept=False)
        # Patience has run out, so the matter is decided by a search that takes its time.
        wait.has_searched_fully = True
        self._look_for_way_round(wait, situation)
        return self._order(wait, situation, is_fresh=True)


def _with_no_way_round(wait: _Wait, error: PlanningError, situation: Situation) -> Order:
    """Let a moving robot drive up to the blockage. Otherwise raise the error, with its cause."""
    may_drive_on = situation.path is not None and situation.settings.max_wait > 0
    if may_drive_on and wait.is_moving(situation) and (order := _approach(wait, situation)):
        return order
    wait.has_failed = True
    message = f"{error}; the way is blocked by {wait.blockage.describe()}"
    raise PlanningError(error.reason, message, error.position)


def _approach(wait: _Wait, situation: Situation) -> Order | None:
    """Return the order to drive up to where the robot will wait, or None if it is there."""
    direct = wait.direct
    along = distances_along(direct.poses[:, :2])
    end_m = wait.blockage.metres_along - _STAND_OFF_M
    is_on_approach = wait.approach is not None and situation.path is wait.approach
    if is_on_approach and abs(end_m - wait.approach_m) <= _STAND_OFF_SLACK_M:
        end_m = wait.approach_m
    left_m = end_m - along[direct.nearest(situation.pose).at]
    if situation.path is None:
        near_enough = situation.tolerance + _STAND_OFF_SLACK_M
    else:
        # The robot is left to brake by itself, but its controller may stop short.
        near_enough = _AT_END_M if wait.is_moving(situation) else situation.tolerance
    if left_m <= near_enough:
        return None
    if wait.approach and is_on_approach and end_m == wait.approach_m:
        return Order(wait.approach, kept=True, stops_short=True)
    head = head_of(direct, int(along.searchsorted(end_m)))
    wait.approach = situation.planner.resume(head, situation.pose)
    wait.approach_m = end_m
    if wait.approach is None:
        return None
    message = f"driving up to {wait.blockage.describe()}, to wait there"
    return Order(wait.approach, kept=False, message=message, stops_short=True)
