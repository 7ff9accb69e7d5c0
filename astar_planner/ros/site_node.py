"""`site_node`: a site file that is drawn in RViz, and published on `site`."""

import json
import math
import sys
from typing import Any

from geometry_msgs.msg import PointStamped
from interactive_markers import InteractiveMarkerServer
from std_msgs.msg import String
from visualization_msgs.msg import InteractiveMarkerFeedback

from astar_planner.errors import InputError
from astar_planner.files import parse_file
from astar_planner.navigation.settings import NodeSettings
from astar_planner.navigation.site_editor import TEMPLATES, Item, SiteEditor
from astar_planner.ros.base_node import LATCHED, BaseNode, Values
from astar_planner.ros.messages import frame_of, matrix_of, pose_of
from astar_planner.ros.site_markers import ADD_CORNER, DELETE, Handle, handles_of, marker_of
from astar_planner.settings import Settings
from astar_planner.zones import is_inline

_ADD = "Add a "
_NEW_COLOUR = "#d1121f"


class SiteNode(BaseNode):
    """Shows a site as interactive markers, and saves and publishes each change."""

    NAME = "site_node"
    GROUPS = NodeSettings, Settings
    TICK_S = 0.5

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        if not self.planning.site or is_inline(self.planning.site):
            raise InputError("set site to the name of the file to edit, which may be a new one")
        self._editor = SiteEditor(parse_file("site", self.planning.site))
        self._server = InteractiveMarkerServer(self, "site_editor")
        self._publisher = self.create_publisher(String, "site", LATCHED)
        self._handles: dict[str, Handle] = {}
        self._new: Handle | None = None
        """The handle at the last click, whose menu adds things."""
        self._redraws = 0
        self.create_subscription(PointStamped, "clicked_point", self._hear_click, 5)
        self.begin()
        self._publish()

    def check(self, values: Values) -> None:
        if Settings.picked_from(values).site != self.planning.site:
            raise InputError("site is only read when site_node starts")

    def tick(self) -> None:
        """Take up what has been typed into the file."""
        self.diagnostics.guard("site", self._reload)

    def _reload(self) -> None:
        if self._editor.reload():
            self._publish()

    def _hear_click(self, message: PointStamped) -> None:
        self.diagnostics.guard("clicked_point", self._offer_at, message)

    def _offer_at(self, message: PointStamped) -> None:
        self._require_map_frame(message.header)
        pose = message.point.x, message.point.y, 0.0
        menu = tuple(_ADD + name for name in TEMPLATES)
        self._new = Handle(Item("", ""), None, pose, _NEW_COLOUR, menu, "right-click to add")
        self._redraw()

    def _hear_feedback(self, feedback: InteractiveMarkerFeedback) -> None:
        handle = self._handles.get(feedback.marker_name)
        if handle and feedback.event_type in (feedback.MENU_SELECT, feedback.MOUSE_UP):
            self.diagnostics.guard("the change", self._change, handle, feedback)

    def _change(self, handle: Handle, feedback: InteractiveMarkerFeedback) -> None:
        """Make a change. One that is refused snaps back."""
        self._require_map_frame(feedback.header)
        pose = pose_of(matrix_of("its pose", feedback.pose.position, feedback.pose.orientation), 2)
        is_choice = feedback.event_type == feedback.MENU_SELECT
        if not is_choice and (handle is self._new or math.dist(pose, handle.pose) < 1e-3):
            return
        try:
            if not is_choice:
                self._drag(handle, pose)
            elif 1 <= feedback.menu_entry_id <= len(handle.menu):
                self._choose(handle, handle.menu[feedback.menu_entry_id - 1], pose)
        finally:
            self._publish()

    def _drag(self, handle: Handle, pose: tuple[float, ...]) -> None:
        x, y, yaw = pose
        if handle.corner is None:
            shift = x - handle.pose[0], y - handle.pose[1]
            self._editor.move(handle.item, shift, yaw - handle.pose[2])
        else:
            self._editor.move_corner(handle.item, handle.corner, (x, y))

    def _choose(self, handle: Handle, title: str, pose: tuple[float, ...]) -> None:
        if handle is self._new:
            self._editor.add(title.removeprefix(_ADD), (pose[0], pose[1]))
            self._new = None
        elif title == DELETE or handle.corner is None:
            self._editor.delete(handle.item)
        elif title == ADD_CORNER:
            self._editor.add_corner(handle.item, handle.corner)
        else:
            self._editor.delete_corner(handle.item, handle.corner)

    def _require_map_frame(self, header: Any) -> None:
        if frame_of(header) not in ("", self.settings.map_frame):
            raise InputError(f"set RViz's Fixed Frame to '{self.settings.map_frame}'")

    def _publish(self) -> None:
        self._publisher.publish(String(data=json.dumps(self._editor.site.as_dict())))
        self._redraw()

    def _redraw(self) -> None:
        """Replace all markers. They get new names, so that feedback on old ones is ignored."""
        self._redraws += 1
        handles = [*handles_of(self._editor.site), *filter(None, [self._new])]
        self._handles = {f"{self._redraws}.{index}": it for index, it in enumerate(handles)}
        self._server.clear()
        for name, handle in self._handles.items():
            marker = marker_of(handle, name, self.settings.map_frame)
            self._server.insert(marker, feedback_callback=self._hear_feedback)
        self._server.applyChanges()


if __name__ == "__main__":
    sys.exit(SiteNode.main())
