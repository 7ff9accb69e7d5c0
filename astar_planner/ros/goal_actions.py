"""Serves Nav2's three actions for goals, so that its clients work with no Nav2 running."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import nav2_msgs.msg
from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import FollowWaypoints, NavigateThroughPoses, NavigateToPose
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.task import Future

from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError
from astar_planner.navigation.outcome import GoalWatch
from astar_planner.navigation.stops import StopsWatch
from astar_planner.ros.ground_node import GroundNode
from astar_planner.ros.messages import fill_in_headers, pose_message

_FEEDBACK_PERIOD_S = 0.2
# Those that bt_navigator would pass on from Nav2's planner and controller.
_UNKNOWN_CODE = 200
_CODES = {
    "no_progress": 105,
    "bad_goal": 202,
    "no_pose": 202,
    "stale_pose": 202,
    "start_outside_map": 203,
    "goal_outside_map": 204,
    "start_blocked": 205,
    "goal_blocked": 206,
    "timeout": 207,
    "unreachable": 208,
}


def requested_poses(request: Any) -> list[PoseStamped]:
    """The poses in the goal of any of the actions, in order, each with its own frame and stamp.

    From Kilted on, `NavigateThroughPoses` has them in a `nav_msgs/Goals`, whose header is the
    default for theirs. On Jazzy they are a bare list.
    """
    if isinstance(request, NavigateToPose.Goal):
        return [request.pose]
    if not hasattr(request.poses, "goals"):
        return list(request.poses)
    fill_in_headers(request.poses.goals, request.poses.header)
    return list(request.poses.goals)


def _code(reason: str) -> int:
    return _CODES.get(reason, _UNKNOWN_CODE)


def _result(kind: Any, reason: str, message: str) -> Any:
    """Return an action's result, which has an error if there is a `reason`."""
    if not reason:
        return kind.Result()
    code = kind.Result.UNKNOWN if kind is FollowWaypoints else _code(reason)
    return kind.Result(error_code=code, error_msg=message)


def _missed(index: int, pose: PoseStamped, why: StopReason) -> Any:
    """Return the record of a missed stop. From Kilted on, that is a `WaypointStatus`."""
    if hasattr(nav2_msgs.msg, "MissedWaypoint"):
        return nav2_msgs.msg.MissedWaypoint(index=index, goal=pose, error_code=_code(why.reason))
    return nav2_msgs.msg.WaypointStatus(
        waypoint_status=nav2_msgs.msg.WaypointStatus.FAILED,
        waypoint_index=index,
        waypoint_pose=pose,
        error_code=_code(why.reason),
        error_msg=why.message,
    )


@dataclass
class _Request:
    handle: Any
    kind: Any
    poses: list[PoseStamped]
    watch: GoalWatch | StopsWatch
    ended: Future
    told_at: float = -math.inf


class GoalActions:
    """One goal at a time. A newer one, from wherever, aborts it."""

    def __init__(self, node: GroundNode) -> None:
        self._node = node
        self._request: _Request | None = None
        self._servers = [
            ActionServer(
                node,
                kind,
                name,
                partial(self._serve, kind),
                callback_group=ReentrantCallbackGroup(),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )
            for kind, name in (
                (NavigateToPose, "navigate_to_pose"),
                (NavigateThroughPoses, "navigate_through_poses"),
                (FollowWaypoints, "follow_waypoints"),
            )
        ]

    def poll(self) -> None:
        """Call this often."""
        if not (request := self._request):
            return
        node, now = self._node, self._node.now()
        if request.handle.is_cancel_requested:
            if request.watch.is_current:
                node.navigator.cancel()
            self._end(request.handle.canceled, "", "")
        elif outcome := request.watch.outcome(now):
            self._end(request.handle.abort if outcome.reason else request.handle.succeed, *outcome)
        elif abs(now - request.told_at) >= _FEEDBACK_PERIOD_S:
            request.told_at = now
            request.handle.publish_feedback(self._feedback(request, now))
        if node.navigator.owes_answer:
            # A list of stops may just have made its next stop the goal.
            node.worker.wake()

    def close(self) -> None:
        """Tell the client of a goal that was cancelled, and stop serving."""
        if self._request and (executor := self._node.executor):
            self.poll()
            for _ in range(10):
                executor.spin_once(timeout_sec=0.02)
        while self._servers:
            self._servers.pop().destroy()

    async def _serve(self, kind: Any, handle: Any) -> Any:
        node, wanted = self._node, handle.request
        if self._request:
            self._end(self._request.handle.abort, "replaced", "a newer goal took its place")
        poses = requested_poses(wanted)
        try:
            watch = self._begin(wanted, poses)
        except InputError as error:
            node.refuse_goal(error)
            handle.abort()
            return _result(kind, "bad_goal", str(error))
        ended = Future(executor=node.executor)
        self._request = _Request(handle, kind, poses, watch, ended)
        return await ended

    def _begin(self, wanted: Any, poses: list[PoseStamped]) -> GoalWatch | StopsWatch:
        """Give the navigator an action's goal. Raises InputError."""
        node = self._node
        if isinstance(wanted, FollowWaypoints.Goal):
            stops = [node.waypoint_from(f"stop {n}", pose) for n, pose in enumerate(poses, 1)]
            node.localisation.poll()
            first, repeats = wanted.goal_index, wanted.number_of_loops
            return StopsWatch(node.navigator, stops, node.now(), first, repeats)
        if wanted.behavior_tree:
            raise InputError("planner_node runs no behavior_tree; leave it empty")
        node.take_waypoints(poses)
        return GoalWatch(node.navigator, node.now())

    def _end(self, finish: Any, reason: str, message: str) -> None:
        request, self._request = self._request, None
        assert request
        finish()
        result = _result(request.kind, reason, message)
        if isinstance(request.watch, StopsWatch):
            result.missed_waypoints = [
                _missed(index, request.poses[index], why) for index, why in request.watch.missed
            ]
        request.ended.set_result(result)

    def _feedback(self, request: _Request, now: float) -> Any:
        node, feedback = self._node, request.kind.Feedback()
        if isinstance(request.watch, StopsWatch):
            feedback.current_waypoint = request.watch.index
            return feedback
        feedback.current_pose.header = node.header()
        if pose := node.navigator.pose:
            feedback.current_pose.pose = pose_message(*(*pose, 0.0)[:3])
        metres, seconds = request.watch.remaining(node.trajectory, node.limits.max_speed)
        feedback.distance_remaining = min(metres, 1e30)
        feedback.estimated_time_remaining = Duration(seconds=min(seconds, 2e9)).to_msg()
        feedback.navigation_time = Duration(seconds=max(now - request.watch.began, 0)).to_msg()
        if request.kind is NavigateThroughPoses:
            feedback.number_of_poses_remaining = len(request.watch.mission.via) + 1
        return feedback
