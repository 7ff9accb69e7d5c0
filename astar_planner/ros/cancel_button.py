"""A button in RViz that cancels the goal, since that of Nav2's panel needs Nav2 itself."""

from collections.abc import Callable

from interactive_markers import InteractiveMarkerServer
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import (
    InteractiveMarker,
    InteractiveMarkerControl,
    InteractiveMarkerFeedback,
    Marker,
)

from astar_planner.maps.frame import Pose
from astar_planner.ros.base_node import BaseNode
from astar_planner.ros.messages import pose_message

_RED = ColorRGBA(r=0.82, g=0.07, b=0.12, a=1.0)
_SIZE_M = 0.3
# The button stands this far from the goal, so that it hides no place that is drawn there.
_BESIDE_M = 0.45


class CancelButton:
    """An interactive marker beside the goal. A click on it calls `cancel`."""

    def __init__(self, node: BaseNode, cancel: Callable[[], object]) -> None:
        self._node = node
        self._cancel = cancel
        self._server = InteractiveMarkerServer(node, "cancel_button")
        self._goal: Pose | None = None

    def show_at(self, goal: Pose | None) -> None:
        """Put the button beside a goal, or with None, take it away."""
        if goal == self._goal:
            return
        self._goal = goal
        self._server.clear()
        if goal:
            self._server.insert(self._marker(goal), feedback_callback=self._hear)
        self._server.applyChanges()

    def _hear(self, feedback: InteractiveMarkerFeedback) -> None:
        if feedback.event_type == InteractiveMarkerFeedback.BUTTON_CLICK:
            self._cancel()

    def _marker(self, goal: Pose) -> InteractiveMarker:
        header = Header(frame_id=self._node.frames.map_frame)
        marker = InteractiveMarker(header=header, name="cancel", scale=_SIZE_M)
        marker.pose = pose_message(goal[0], goal[1] - _BESIDE_M, 0.0)
        marker.pose.position.z = _SIZE_M
        box = Marker(type=Marker.CUBE, color=_RED)
        box.scale.x = box.scale.y = box.scale.z = _SIZE_M
        label = Marker(type=Marker.TEXT_VIEW_FACING, color=_RED, text="cancel")
        label.pose.position.y = -_SIZE_M
        label.scale.z = _SIZE_M
        mode = InteractiveMarkerControl.BUTTON
        marker.controls = [
            InteractiveMarkerControl(
                name="cancel", interaction_mode=mode, markers=[box, label], always_visible=True
            )
        ]
        return marker
