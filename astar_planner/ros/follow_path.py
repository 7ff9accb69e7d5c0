"""Hands a node's paths to a Nav2 controller, which never reads `plan`."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from nav_msgs.msg import Path as PathMessage
from rclpy.action import ActionClient
from rclpy.serialization import deserialize_message

from astar_planner.errors import InputError
from astar_planner.maps.layers import refuse_speed_limits
from astar_planner.paths.path import Path
from astar_planner.ros import require_installed
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.messages import serialized_path
from astar_planner.settings import Settings

_RETRY_S = 1.0
_ANSWER_S = 2.0


def require_controller_fits(settings: Settings) -> None:
    """Raise InputError unless paths that are planned with these settings can go to a controller."""
    if not find_spec("nav2_msgs"):
        require_installed("follow_path", ["nav2_msgs"])
    refuse_speed_limits(settings)


class Controller:
    """Keeps the action `name` on the newest path, while the setting `follow_path` is on.

    One request is under way at a time, since a goal cannot be cancelled before it is accepted. The
    first cancels every goal, since the controller may still have one from a planner that died.
    """

    def __init__(
        self,
        node: BaseNode,
        name: str,
        send_again: Callable[[], None],
        finish: Callable[[Path], None],
    ) -> None:
        self._node = node
        self._name = name
        self._send_again = send_again
        self._finish = finish
        self._action: Any = None
        self._client: Any = None
        self._cancel_all: Any = None
        self._woken = node.create_guard_condition(self.poll)
        self._newest: Path | None = None
        self._sent: Path | None = None
        self._goal: Any = None
        self._answer_by = 0.0
        self._retry_at = math.inf
        self._closed = False

    def configure(self) -> None:
        """Create the action client, if the setting `follow_path` is on and there is none yet."""
        if self._node.settings.follow_path and self._client is None:
            from nav2_msgs.action import FollowPath

            self._action = FollowPath
            self._client = ActionClient(self._node, FollowPath, self._name)
            self._cancel_all = self._node.create_client(
                CancelGoal, f"{self._name}/_action/cancel_goal"
            )

    def poll(self) -> None:
        """Send, cancel or retry a goal, unless an answer is still awaited. Call this often."""
        if self._client is None or time.monotonic() < self._answer_by:
            return
        wanted = self._newest if self._node.settings.follow_path and not self._closed else None
        if self._cancel_all is not None and self._client.server_is_ready():
            self._answer_by = time.monotonic() + _ANSWER_S
            self._cancel_all.call_async(CancelGoal.Request()).add_done_callback(self._on_cleared)
        elif wanted is None:
            self._withdraw()
        elif not self._client.server_is_ready():
            # One that comes back will have forgotten its goal.
            self._report_and_retry("no controller serves the action; is controller_server running?")
        elif wanted is not self._sent:
            self._send(wanted)
        elif time.monotonic() >= self._retry_at:
            # A controller looks for the robot only near the start of a path, so it needs a new one.
            self._retry_at = math.inf
            self._send_again()

    def close(self) -> None:
        """Cancel the goal, and wait a little for the controller to hear of it."""
        self._closed = True
        executor = self._node.executor
        give_up = time.monotonic() + _ANSWER_S
        self.poll()
        while executor and time.monotonic() < min(give_up, self._answer_by):
            executor.spin_once(timeout_sec=0.02)

    def hear(self, path: Path | None) -> None:
        """Take the newest path, on any thread."""
        self._newest = path
        if self._client is not None:
            self._woken.trigger()

    def _send(self, path: Path) -> None:
        request = self._action.Goal(
            path=deserialize_message(serialized_path(self._node.header(), path.poses), PathMessage),
            controller_id=self._node.settings.controller_id,
        )
        self._sent = path
        self._retry_at = math.inf
        self._answer_by = time.monotonic() + _ANSWER_S
        self._client.send_goal_async(request).add_done_callback(partial(self._on_answer, path))

    def _withdraw(self) -> None:
        goal = self._goal
        self._goal = None
        self._sent = None
        self._node.diagnostics.note_input(self._name, None)
        if goal is not None:
            self._answer_by = time.monotonic() + _ANSWER_S
            goal.cancel_goal_async().add_done_callback(lambda _: self._carry_on())

    def _on_cleared(self, _: Any) -> None:
        self._cancel_all = None
        self._carry_on()

    def _on_answer(self, path: Path, answer: Any) -> None:
        goal = answer.result()
        if goal.accepted:
            self._goal = goal
            goal.get_result_async().add_done_callback(
                lambda end: self._on_end(goal, path, end.result())
            )
            self._node.diagnostics.note_input(self._name, None)
        else:
            self._report_and_retry("the controller rejected the path; is controller_server active?")
        self._carry_on()

    def _on_end(self, goal: Any, path: Path, end: Any) -> None:
        if goal is not self._goal:
            return
        self._goal = None
        if end.status == GoalStatus.STATUS_SUCCEEDED:
            self._finish(path)
        # A goal is also aborted when its successor, which may not be answered yet, takes over.
        if end.status == GoalStatus.STATUS_ABORTED and time.monotonic() >= self._answer_by:
            code = end.result.error_code
            why = end.result.error_msg
            self._report_and_retry(f"the controller gave up, with error code {code} {why}".strip())

    def _carry_on(self) -> None:
        self._answer_by = 0.0
        self.poll()

    def _report_and_retry(self, problem: str) -> None:
        self._retry_at = min(self._retry_at, time.monotonic() + _RETRY_S)
        self._node.diagnostics.note_input(self._name, InputError(problem))
