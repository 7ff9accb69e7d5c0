"""The interactive markers by which a site is drawn in RViz."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point, Quaternion
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import InteractiveMarker, InteractiveMarkerControl, Marker, MenuEntry

from astar_planner.docks import Dock
from astar_planner.maps.frame import Pose
from astar_planner.navigation.site_editor import Item
from astar_planner.ros.messages import pose_message
from astar_planner.sites import PLACE_COLOUR, ROOM_COLOUR, Site, points_of_room
from astar_planner.zones import middle_of

DELETE, ADD_CORNER, DELETE_CORNER = "Delete", "Add a corner", "Delete this corner"

_KNOB_M = 0.25
_RING_M = 0.7
_LETTERS_M = 0.28
# The markers lie above the map and the costmap.
_HEIGHT_M = 0.3
# A control acts about its x axis, which this points up.
_LEVEL = Quaternion(w=math.sqrt(0.5), y=-math.sqrt(0.5))


class Handle(NamedTuple):
    """Something to drag: a whole item, or one corner of its polygon."""

    item: Item
    corner: int | None
    pose: Pose
    """(x, y, yaw) in the map's frame."""
    colour: str
    menu: tuple[str, ...] = (DELETE,)
    label: str = ""
    turns: bool = False
    lines: Any = ()
    """The (x, y) ends of the lines that are drawn with it, in pairs, in the map's frame."""


def handles_of(site: Site) -> Iterator[Handle]:
    """Yield every handle of a site."""
    for place in site.places:
        x, y, yaw = (*place.pose, 0.0)[:3]
        entry = Dock((x, y, yaw), place.approach_distance).entry
        handle = Handle(Item("places", place.name), None, (x, y, yaw), PLACE_COLOUR)
        approach = entry[:2], (x, y)
        yield handle._replace(label=place.name, turns=True, lines=approach)
    for index, zone in enumerate(site.zones):
        whole = Handle(Item("zones", index), None, (*zone.middle, zone.direction), zone.colour)
        whole = whole._replace(turns=zone.kind == "one_way")
        yield from _with_corners(whole, zone.polygon)
    for name, room in site.rooms.items():
        points = points_of_room(room)
        is_drawn = "polygon" in room
        middle = middle_of(points) if is_drawn else points[0]
        whole = Handle(Item("rooms", name), None, (*middle, 0.0), ROOM_COLOUR, label=name)
        yield from _with_corners(whole, points) if is_drawn else [whole]


def _with_corners(whole: Handle, polygon: Any) -> Iterator[Handle]:
    yield whole._replace(lines=np.roll(np.repeat(polygon, 2, axis=0), 1, axis=0).tolist())
    for corner, point in enumerate(polygon):
        yield Handle(whole.item, corner, (*point, 0.0), whole.colour, (ADD_CORNER, DELETE_CORNER))


def marker_of(handle: Handle, name: str, frame: str) -> InteractiveMarker:
    """Return a handle's marker. Its menu entries are numbered from 1."""
    x, y, yaw = handle.pose
    marker = InteractiveMarker(header=Header(frame_id=frame), name=name, scale=_RING_M)
    marker.pose = pose_message(x, y, yaw)
    marker.pose.position.z = _HEIGHT_M
    marker.menu_entries = [
        MenuEntry(id=number, title=title) for number, title in enumerate(handle.menu, 1)
    ]
    red, green, blue = (part / 255 for part in bytes.fromhex(handle.colour[1:]))
    colour = ColorRGBA(r=red, g=green, b=blue, a=1.0)
    knob = Marker(type=Marker.SPHERE if handle.corner is None else Marker.CUBE, color=colour)
    knob.scale.x = knob.scale.y = knob.scale.z = _KNOB_M
    marker.controls = [
        _control("move", InteractiveMarkerControl.MOVE_PLANE, [knob]),
        _control("", InteractiveMarkerControl.NONE, list(_decorations(handle, colour))),
    ]
    if handle.turns:
        marker.controls.append(_control("turn", InteractiveMarkerControl.ROTATE_AXIS, []))
    return marker


def _control(name: str, mode: int, markers: list[Marker]) -> InteractiveMarkerControl:
    return InteractiveMarkerControl(
        name=name,
        interaction_mode=mode,
        orientation=_LEVEL,
        markers=markers,
        always_visible=bool(markers),
    )


def _decorations(handle: Handle, colour: ColorRGBA) -> Iterator[Marker]:
    """Yield a handle's lines, arrow and label, in its own frame."""
    x, y, yaw = handle.pose
    ends = [(complex(*end) - complex(x, y)) * np.exp(-1j * yaw) for end in handle.lines]
    if handle.turns:
        ends += [0, _RING_M, _RING_M, _RING_M * (0.8 + 0.15j), _RING_M, _RING_M * (0.8 - 0.15j)]
    if ends:
        lines = Marker(type=Marker.LINE_LIST, color=colour)
        lines.scale.x = 0.04
        lines.points = [Point(x=float(end.real), y=float(end.imag)) for end in ends]
        yield lines
    if handle.label:
        text = Marker(type=Marker.TEXT_VIEW_FACING, color=colour, text=handle.label)
        above = 0.75j * _RING_M * np.exp(-1j * yaw)
        text.pose.position = Point(x=float(above.real), y=float(above.imag))
        # RViz takes the width of a space from x.
        text.scale.x = _LETTERS_M / 2
        text.scale.z = _LETTERS_M
        yield text
