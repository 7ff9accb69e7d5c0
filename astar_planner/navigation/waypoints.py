"""A mission to pass some waypoints in turn, on the way to a goal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from astar_planner.errors import PlanningError, Reason, ViaPointError
from astar_planner.maps.frame import Pose
from astar_planner.motion.lines import norms
from astar_planner.motion.tracker import PathTracker
from astar_planner.navigation.mission import GoTo
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.situation import Order, Situation
from astar_planner.paths.path import Path
from astar_planner.planner import Planner

_SKIPPABLE = Reason.GOAL_BLOCKED, Reason.GOAL_OUTSIDE_MAP, Reason.UNREACHABLE
# A drone that is this many arrival tolerances from a waypoint has flown on from it.
_LEFT_BEHIND = 2


class _Turn(NamedTuple):
    """A drone's waypoint that has a yaw, and its place on the path, which may have been moved."""

    waypoint: Pose
    place: Pose


class _Course:
    """One path through the waypoints, and how far along it the robot is.

    The path may cross itself, so the robot is looked for only on the leg to the next waypoint.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tracker: PathTracker = path.tracker()
        self.last = len(path.poses) - 1
        self.waypoint_indices: list[int | None] = []
        """Where on the path each waypoint that is still ahead lies; None if it was left out."""

    @property
    def rest(self) -> Path:
        """The path from the robot on."""
        part = self._between(self.tracker.at, self.last)
        return replace(
            self.path, poses=self.path.poses[part], directions=self.path.directions[part]
        )

    def distance_to_rest(self, pose: Pose) -> float:
        """Return the metres from a pose to the path from the robot on."""
        return self.tracker.nearest(pose, self._between(self.tracker.at, self.last)).distance

    def move_toward(self, index: int, pose: Pose) -> float:
        """Follow the robot on the leg that ends at an index. Returns its distance from that leg."""
        match = self.tracker.nearest(pose, self._between(self.tracker.at, index))
        self.tracker.at = min(match.at, index)
        return match.distance

    def is_past(self, index: int, pose: Pose, distance: float, tolerance: float) -> bool:
        """Tell whether a robot, `distance` metres from its leg, has got to that leg's end."""
        along = self.tracker.along
        if along[index] - along[self.tracker.at] > tolerance:
            return False
        onward = next((each for each in self.waypoint_indices[1:] if each is not None), self.last)
        to_next_leg = self.tracker.nearest(pose, self._between(index, onward)).distance
        return min(distance, to_next_leg) <= tolerance

    def _between(self, first: int, last: int) -> slice:
        """Return the poses from one index to another: two at least."""
        return slice(min(first, self.last - 1), max(last, first + 1) + 1)


class GoThrough(GoTo):
    """Passes some waypoints on one path, without stopping, and then goes to the goal.

    A waypoint that is left out of the path, since it is blocked, is tried again when its turn
    comes.
    """

    def __init__(
        self, goal: Pose, via: Sequence[Pose], replan_budget_s: float, arrive: Callable[[], str]
    ) -> None:
        super().__init__(goal, replan_budget_s, arrive)
        self.via = tuple(via)
        self.skipped: list[str] = []
        """What was wrong with each waypoint that has been given up."""
        self._count = len(via)
        self._course: _Course | None = None
        self._ends_at_edge_of: Planner | None = None
        """The planner at whose map's edge the course ends, if a waypoint lies beyond that."""
        self._handed_over: WeakSet[Path] = WeakSet()
        self._turning_at: list[_Turn] = []
        """Waypoints that a drone has got to, and may still be turning at. A new path keeps them."""

    def steer(self, situation: Situation) -> Order | None:
        pose = situation.pose
        settings = situation.settings
        is_on_course = self._advance(pose, settings.arrival_tolerance) <= settings.stray_distance
        self._turning_at = [it for it in self._turning_at if not self._is_over(it, pose, settings)]
        # The course counts only while the robot holds a path that was cut from it.
        course = self._course if situation.held in self._handed_over else None
        if not (self.via or self._turning_at):
            return self._steer_to_goal(situation, course, is_on_course)
        if course and is_on_course and self._can_keep(course, situation.planner):
            if not situation.due:
                return None
            rest = course.rest
            if safe := situation.planner.resume(rest, rest.poses[0]):
                return self._order(safe, kept=True)
        if situation.due or course:
            return self._order(self._plan(situation), kept=False)
        return None

    def metres_left(self, path: Path, pose: Pose) -> float:
        if not (self.via and self._course):
            return path.length_from(pose)
        tracker = self._course.tracker
        return float(tracker.along[-1] - tracker.along[tracker.at])

    def arrive(self) -> str:
        return "; ".join(("arrived", *self.skipped)) if self.skipped else super().arrive()

    def _steer_to_goal(
        self, situation: Situation, course: _Course | None, is_on_course: bool
    ) -> Order | None:
        """After the last waypoint, go on as for a plain goal, beginning with the course's rest."""
        if course is None:
            return super().steer(situation)
        held = course.rest if is_on_course and not self._ends_at_edge_of else None
        order = super().steer(replace(situation, held=held, due=True))
        return order._replace(kept=False) if order else None

    def _can_keep(self, course: _Course, planner: Planner) -> bool:
        is_next_left_out = course.waypoint_indices[:1] == [None]
        return not is_next_left_out and self._ends_at_edge_of in (None, planner)

    def _order(self, path: Path, kept: bool) -> Order:
        self._handed_over.add(path)
        first = min(self._count - len(self.via) + 1, self._count)
        message = (
            f"following a path of {path.length:.2f} m, from waypoint {first} of {self._count} on"
        )
        return Order(path, kept, "; ".join((message, *path.notes)))

    def _advance(self, pose: Pose, tolerance: float) -> float:
        """Drop the waypoints that were passed, and return the robot's distance from the course."""
        course = self._course
        if course is None:
            return math.inf
        while course.waypoint_indices and (index := course.waypoint_indices[0]) is not None:
            distance = course.move_toward(index, pose)
            if not course.is_past(index, pose, distance, tolerance):
                return distance
            if course.path.via_poses and len(self.via[0]) == 4:
                self._turning_at.append(_Turn(self.via[0], tuple(course.path.poses[index, :3])))
            self.via = self.via[1:]
            del course.waypoint_indices[0]
        return course.distance_to_rest(pose)

    def _is_over(self, turn: _Turn, pose: Pose, settings: NavigationSettings) -> bool:
        """Tell whether a drone has flown on from a waypoint at which it was to turn.

        It never leaves one that is beside the goal, so there it is enough to have the yaw.
        """
        assert self._course
        near = settings.arrival_tolerance
        if math.dist(pose[:3], turn.place) > _LEFT_BEHIND * near:
            return True
        if math.dist(turn.place, self._course.path.poses[-1, :3]) > (_LEFT_BEHIND + 1) * near:
            return False
        if len(pose) == 3:
            return True
        yaw_error = math.remainder(pose[3] - turn.waypoint[3], math.tau)
        return abs(yaw_error) <= settings.arrival_yaw_tolerance

    def _plan(self, situation: Situation) -> Path:
        """Plan a new course from the robot, through the waypoints that are on the map."""
        self._take_up_turns_again()
        stops = (*self.via, self.goal)
        beyond = [place for place, it in enumerate(stops) if self._is_beyond(situation, it)]
        on_the_map = beyond[0] if beyond else len(self.via)
        end = self._target(situation, stops[on_the_map])
        wanted = list(range(on_the_map))
        path, skipped = self._plan_through(wanted, end, situation)
        self._adopt(path, wanted, skipped)
        self._ends_at_edge_of = situation.planner if beyond else None
        return replace(path, notes=(*skipped.values(), *path.notes))

    def _take_up_turns_again(self) -> None:
        """Put the waypoints at which a drone may still be turning back among those ahead."""
        self.via = (*(turn.waypoint for turn in self._turning_at), *self.via)
        if self._course:
            self._course.waypoint_indices[:0] = [None] * len(self._turning_at)
        self._turning_at = []

    def _plan_through(
        self, wanted: list[int], end: Pose, situation: Situation
    ) -> tuple[Path, dict[int, str]]:
        """Plan through the waypoints at some places of `via`, and drop any that may be skipped.

        Returns the path, and by its place in `via`, why each waypoint was dropped from `wanted`.
        """
        passed = self._count - len(self.via)
        skipped: dict[int, str] = {}
        while True:
            via = [self.via[place] for place in wanted]
            try:
                path = situation.planner.plan(situation.pose, end, via, cancel=situation.cancel)
            except ViaPointError as error:
                if error.reason not in _SKIPPABLE:
                    raise
                place = wanted.pop(error.number - 1)
                problem = f"waypoint {passed + place + 1} {error.problem}"
                if not situation.settings.skip_blocked_waypoints:
                    raise PlanningError(error.reason, problem, error.position) from error
                skipped[place] = f"skipped: {problem}"
            else:
                return path, skipped

    def _adopt(self, path: Path, on_path: list[int], skipped: dict[int, str]) -> None:
        """Make a path the course, and give up the waypoints at its head that were skipped."""
        course = _Course(path)
        points = course.tracker.points
        longest_step = np.diff(course.tracker.along).max()
        index = 0
        for place, waypoint in enumerate(self.via):
            if place in on_path:
                # A path may pass a waypoint twice, and the first pass is the one that counts.
                distances = norms(points[index:] - waypoint[: points.shape[1]])
                index += int((distances <= distances.min() + longest_step).argmax())
                course.waypoint_indices.append(index)
            elif place in skipped:
                course.waypoint_indices.append(None)
            else:
                # It lies beyond the map, and so farther on than the path goes.
                course.waypoint_indices.append(course.last)
        given_up = 0
        while given_up in skipped:
            self.skipped.append(skipped[given_up])
            given_up += 1
        self.via = self.via[given_up:]
        del course.waypoint_indices[:given_up]
        self._course = course
