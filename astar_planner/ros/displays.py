"""What is published for RViz alone. A display that nobody subscribes to is never worked out."""

import textwrap

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from astar_planner.maps.footprint import placed_outline
from astar_planner.navigation.navigator import Report, State
from astar_planner.paths.path import Path, cusps
from astar_planner.planner import Planner, Pose
from astar_planner.ros.messages import grid_message
from astar_planner.ros.outputs import LATCHED
from astar_planner.settings import Settings

# In RViz's costmap colours 0 is transparent, and this is green.
_EXPLORED = 110
_MOST_OUTLINES = 200
_CIRCLE = tuple((np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 17)[:-1])
_FORWARD = ColorRGBA(r=0.1, g=0.35, b=0.8, a=0.8)
_REVERSE = ColorRGBA(r=0.8, g=0.1, b=0.55, a=0.8)
_FAILURE = ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0)


class Displays:
    """Call `show` often, off the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._explored = node.create_publisher(OccupancyGrid, "explored", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "plan_markers", LATCHED)
        self._explored_for: Report | None = None
        self._markers_for: Report | None = None

    def show(
        self, header: Header, planner: Planner | None, report: Report, goal: Pose | None
    ) -> None:
        """Publish what has changed since someone last listened."""
        if planner and report is not self._explored_for and self._explored.get_subscription_count():
            self._explored_for = report
            cells = planner.explored() * np.int8(_EXPLORED if report.path else 0)
            self._explored.publish(grid_message(header, planner.frame, cells))
        if report is not self._markers_for and self._markers.get_subscription_count():
            self._markers_for = report
            markers = [Marker(header=header, action=Marker.DELETEALL)]
            if planner and report.path and planner.settings.steers:
                markers.append(_footprints(header, planner.settings, report.path))
            if goal and report.state == State.BLOCKED:
                markers.append(_failure(header, goal, report.message))
            self._markers.publish(MarkerArray(markers=markers))


def _footprints(header: Header, settings: Settings, path: Path) -> Marker:
    """The body every so often along a path, at each cusp, and at the end."""
    marker = Marker(header=header, ns="footprints", type=Marker.LINE_LIST)
    marker.scale.x = 0.01
    radius = settings.body_radius
    outline = settings.footprint or tuple((radius * x, radius * y) for x, y in _CIRCLE)
    count = min(int(path.length / max(radius, 0.1)) + 2, _MOST_OUTLINES)
    shown = np.linspace(0, len(path.poses) - 1, count).astype(int).tolist()
    for index in sorted({*shown, *cusps(path.directions)}):
        ends = np.roll(placed_outline(outline, path.poses[index]).repeat(2, axis=0), 1, axis=0)
        marker.points.extend(Point(x=x, y=y) for x, y in ends.tolist())
        marker.colors.extend([_FORWARD if path.directions[index] > 0 else _REVERSE] * len(ends))
    return marker


def _failure(header: Header, goal: Pose, message: str) -> Marker:
    text = textwrap.fill(message, 40)
    marker = Marker(header=header, ns="failure", type=Marker.TEXT_VIEW_FACING, text=text)
    marker.pose.position = Point(x=float(goal[0]), y=float(goal[1]), z=0.5)
    marker.scale.z, marker.color = 0.3, _FAILURE
    return marker
