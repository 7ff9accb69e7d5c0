"""What is published for RViz alone. A display that nobody subscribes to is never worked out."""

import textwrap
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from astar_planner.maps.frame import GridFrame, Pose
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.states import Report, State
from astar_planner.paths.path import Path, cusps
from astar_planner.planner import Planner
from astar_planner.robot import placed_outline
from astar_planner.ros.base_node import LATCHED
from astar_planner.ros.messages import grid_message
from astar_planner.settings import Settings
from astar_planner.zones import Zone

# In RViz's costmap colours 0 is transparent, and this is green.
_EXPLORED = 110
_MOST_OUTLINES = 200
_CIRCLE = tuple((np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 17)[:-1])
_ARROW = ((0, 0), (1, 0), (1, 0), (0.7, 0.2), (1, 0), (0.7, -0.2))
_FORWARD = ColorRGBA(r=0.1, g=0.35, b=0.8, a=0.8)
_REVERSE = ColorRGBA(r=0.8, g=0.1, b=0.55, a=0.8)
_START = ColorRGBA(r=0.0, g=0.55, b=0.2, a=1.0)
_GOAL = ColorRGBA(r=0.95, g=0.45, b=0.0, a=1.0)
_VIA = ColorRGBA(r=0.55, g=0.3, b=0.75, a=1.0)
_PLATE = ColorRGBA(r=0.45, g=0.04, b=0.04, a=1.0)
_LETTERS = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
_LINE_LETTERS = 48
# With the whole map in view, this many lines of text fill its width, or its height.
_LINES_ACROSS = 60
_LINES_DOWN = 42


class Displays:
    """Publishes `explored` and `plan_markers`. Call `show` often, off the executor's thread."""

    def __init__(self, node: Node) -> None:
        self._explored = node.create_publisher(OccupancyGrid, "explored", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "plan_markers", LATCHED)
        self._explored_for: Report | None = None
        self._markers_for: tuple[object, ...] = ()

    def show(self, header: Header, navigator: Navigator) -> None:
        """Publish what has changed since someone last listened."""
        planner = navigator.world.planner
        report = navigator.report
        goal = navigator.goal
        if planner is None:
            return
        if report is not self._explored_for and self._explored.get_subscription_count():
            self._explored_for = report
            cells = planner.explored() * np.int8(_EXPLORED if report.path else 0)
            self._explored.publish(grid_message(header, planner.frame, cells))
        start = tuple(report.path.poses[0]) if report.path else navigator.pose
        via = navigator.mission.via if navigator.mission else ()
        rough_start = np.round(start, 1).tolist() if start else None
        shown = (report, goal, via, planner.zones, planner.frame, rough_start)
        if shown != self._markers_for and self._markers.get_subscription_count():
            self._markers_for = shown
            self._markers.publish(_plan_markers(header, planner, report, start, via, goal))


def _plan_markers(
    header: Header,
    planner: Planner,
    report: Report,
    start: Pose | None,
    via: Sequence[Pose],
    goal: Pose | None,
) -> MarkerArray:
    """Return the markers of a trip and of the zones, which replace all earlier markers."""
    settings = planner.settings
    size = _letter_height(planner.frame)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    if start:
        markers.append(_end(header, "start", start, _START, settings, size))
    if goal:
        markers.append(_end(header, "goal", goal, _GOAL, settings, size))
    for number, zone in enumerate(planner.zones):
        markers += _zone(header, number, zone, size)
    if via:
        waypoints = Marker(header=header, ns="waypoints", type=Marker.SPHERE_LIST, color=_VIA)
        waypoints.scale = Vector3(x=size / 2, y=size / 2, z=size / 2)
        waypoints.points = [Point(x=x, y=y, z=0.1) for x, y, *_ in via]
        markers.append(waypoints)
    if report.path and report.path.turning_radius is not None:
        markers.append(_footprints(header, settings, report.path))
    if goal and report.state == State.BLOCKED:
        markers += _failure(header, planner.frame, goal, report.message)
    return MarkerArray(markers=markers)


def _letter_height(frame: GridFrame) -> float:
    width, height = np.ptp(frame.corners(), axis=0).tolist()
    return max(width / _LINES_ACROSS, height / _LINES_DOWN)


def _edges(settings: Settings, pose: Pose, height: float = 0.0) -> list[Point]:
    """Return the body's outline at a pose, as the pairs of points of a LINE_LIST."""
    radius = settings.robot.radius
    outline = settings.footprint or tuple((radius * x, radius * y) for x, y in _CIRCLE)
    ends = np.roll(placed_outline(outline, pose).repeat(2, axis=0), 1, axis=0)
    return [Point(x=x, y=y, z=height) for x, y in ends.tolist()]


def _end(
    header: Header, name: str, pose: Pose, colour: ColorRGBA, settings: Settings, size: float
) -> Marker:
    """Return a marker of the body at a start or goal, with an arrow along its yaw."""
    marker = Marker(header=header, ns=name, type=Marker.LINE_LIST, color=colour)
    marker.scale.x = size / 6
    if len(pose) == 2:
        pose = (*pose, 0.0)
    length = max(1.6 * settings.robot.radius, 1.5 * size)
    arrow = tuple((length * x, length * y) for x, y in _ARROW)
    marker.points = _edges(settings, pose, 0.1) + [
        Point(x=x, y=y, z=0.1) for x, y in placed_outline(arrow, pose).tolist()
    ]
    return marker


def _zone(header: Header, number: int, zone: Zone, size: float) -> list[Marker]:
    """Return the markers of a zone: its outline, an arrow if it is one-way, and its label."""
    red, green, blue = (part / 255 for part in bytes.fromhex(zone.colour[1:]))
    colour = ColorRGBA(r=red, g=green, b=blue, a=1.0)
    (x, y) = zone.middle
    outline = Marker(header=header, ns="zones", id=2 * number, type=Marker.LINE_LIST, color=colour)
    ends = np.roll(np.repeat(zone.polygon, 2, axis=0), 1, axis=0).tolist()
    if zone.kind == "one_way":
        arrow = tuple((2 * size * (ahead - 0.5), 2 * size * left) for ahead, left in _ARROW)
        ends += placed_outline(arrow, (x, y, zone.direction)).tolist()
    outline.scale.x = size / 8
    outline.points = [Point(x=u, y=v, z=0.05) for u, v in ends]
    text = Marker(header=header, ns="zones", id=2 * number + 1, type=Marker.TEXT_VIEW_FACING)
    text.text = zone.label
    text.color = colour
    text.pose.position = Point(x=x, y=y + size, z=0.2)
    text.scale.x = 0.4 * size
    text.scale.z = 0.7 * size
    return [outline, text] if zone.label else [outline]


def _footprints(header: Header, settings: Settings, path: Path) -> Marker:
    """Return a marker of the body at intervals along a path, at each cusp, and at the end."""
    marker = Marker(header=header, ns="footprints", type=Marker.LINE_LIST)
    marker.scale.x = 0.01
    count = min(int(path.length / max(settings.robot.radius, 0.1)) + 2, _MOST_OUTLINES)
    shown = np.linspace(0, len(path.poses) - 1, count).astype(int).tolist()
    for index in sorted({*shown, *cusps(path.directions)}):
        edges = _edges(settings, path.poses[index])
        marker.points.extend(edges)
        marker.colors.extend([_FORWARD if path.directions[index] > 0 else _REVERSE] * len(edges))
    return marker


def _failure(header: Header, frame: GridFrame, goal: Pose, message: str) -> list[Marker]:
    """Return markers that show why planning failed, on a plate near the goal and within the map."""
    lines = textwrap.wrap(message, _LINE_LETTERS)
    size = _letter_height(frame)
    half = size / 2 * np.array((0.5 * max(map(len, lines)) + 1, len(lines) + 0.8))
    low, high = np.min(frame.corners(), axis=0), np.max(frame.corners(), axis=0)
    side = 1 if goal[1] < (low[1] + high[1]) / 2 else -1
    wanted = goal[0], goal[1] + side * (half[1] + 2.5 * size)
    x, y = np.clip(wanted, low + half, high - half).tolist()
    plate = Marker(header=header, ns="failure", id=1, type=Marker.CUBE, color=_PLATE)
    plate.pose.position = Point(x=x, y=y, z=0.3)
    plate.scale.x, plate.scale.y = (2 * half).tolist()
    plate.scale.z = 0.01
    text = Marker(header=header, ns="failure", type=Marker.TEXT_VIEW_FACING, color=_LETTERS)
    text.text = "\n".join(lines)
    text.pose.position = Point(x=x, y=y, z=0.5)
    # RViz takes the width of a space from x, and left to itself makes it a metre or so.
    text.scale.x = 0.6 * size
    text.scale.z = size
    return [plate, text]
