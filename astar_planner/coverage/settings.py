"""The settings of a cleaning job, beside those of the planner."""

import cmath
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from astar_planner.errors import InputError, shown
from astar_planner.files import parse_yaml
from astar_planner.maps.costs import MAX_REACH_CELLS
from astar_planner.maps.frame import GridFrame, Point, Pose
from astar_planner.robot import TRACKING_ERROR_M, Polygon
from astar_planner.settings import AUTO, DISTANCE, SettingGroup, Settings, Spec, setting
from astar_planner.sites import Site, load_site, parse_rooms
from astar_planner.zones import of_kind

# An automatic overlap takes at most this share of the tool.
_MOST_OVERLAP = 0.25
_OFFSET: dict[str, Any] = {"unit": "m", "limits": (-100.0, 100.0)}


def _polygons(value: Any) -> tuple[Polygon, ...] | None:
    """Parse the `zone` setting, which is one polygon or a list of polygons."""
    parse = partial(Spec(tuple, "").parse, "zone")
    try:
        polygon = parse(value)
        return (polygon,) if polygon else None
    except InputError:
        with suppress(TypeError, ValueError):
            several = tuple(map(parse, json.loads(value) if isinstance(value, str) else value))
            if all(several):
                return several
        raise


class NamedRoom(NamedTuple):
    """A room that the user has named, by points in it or by its outline, in metres."""

    name: str
    points: tuple[Point, ...] = ()
    polygon: Polygon = ()


def _names(value: Any) -> str:
    """Parse the `room_names` setting, and return it as JSON."""
    if isinstance(value, str):
        value = parse_yaml("room_names", value.encode(errors="replace"))
    rooms = parse_rooms("room_names", value)
    return json.dumps(rooms) if rooms else ""


def _rooms(value: Any) -> str:
    """Parse the `rooms` setting, and return its names with commas between them."""
    if value is None:
        return ""
    words = value if isinstance(value, list | tuple) else str(value).split(",")
    return ",".join(filter(None, (str(word).strip(" []\"'") for word in words)))


@dataclass(frozen=True)
class CoverageSettings(SettingGroup):
    """The settings that say what to clean, and with what tool.

    `Planner.cover` takes each of them by name.

    Raises:
        InputError: A value has the wrong form, or is out of range.
    """

    tool_width: float | None = setting(
        None,
        "Width of the strip that the tool cleans. auto is the body's width.",
        float,
        automatic=True,
        unit="m",
        limits=(1e-6, 10_000.0),
    )
    """The width in metres of the strip that the tool cleans. None takes the body's width."""
    tool_ahead: float = setting(
        0.0, "How far the tool's middle is ahead of the robot's; negative if behind.", **_OFFSET
    )
    """How far the tool's middle is ahead of the robot's origin, in metres."""
    tool_left: float = setting(
        0.0, "How far the tool's middle is to the robot's left; negative if right.", **_OFFSET
    )
    """How far the tool's middle is to the left of the robot's origin, in metres."""
    lane_overlap: float | None = setting(
        None,
        "How far each lane overlaps the next, to allow for drift. auto is 0.04 m plus twice "
        "localisation_error, but at most a quarter of the tool.",
        float,
        automatic=True,
        **DISTANCE,
    )
    """How far each lane overlaps the next, in metres. None allows for the robot's errors."""
    lane_angle: float | None = setting(
        None,
        "The direction of every lane, in the map's frame. auto picks a direction for each area.",
        float,
        automatic=True,
        unit="rad",
        limits=(-7.0, 7.0),
    )
    """The direction of every lane in radians, in the map's frame. None gives each area its own."""
    laps: str = setting(
        AUTO,
        "Whether each room's laps along the walls come before its lanes or after them. auto drives "
        "each lap when it is on the way.",
        choices=(AUTO, "first", "last"),
    )
    """When a room's laps are driven: `first`, `last`, or `auto` for whenever is quickest."""
    wall_side: str = setting(
        AUTO,
        "The side of the robot that faces the wall on every lap, for a side brush or a blade. auto "
        "is the tool's side, and lets a round robot with its tool in the middle go either way.",
        choices=(AUTO, "left", "right"),
    )
    """The side of the robot that faces the wall on a lap: `left`, `right` or `auto`."""
    min_work_rate: float = setting(
        0.03,
        "Leave a patch of floor that would be cleaned at less than this share of the rate along a "
        "lane, counting the turn that it takes. 0 visits every cell that the tool can reach.",
        limits=(0.0, 1.0),
    )
    """The share of the full rate of cleaning below which a patch is not worth its time."""
    zone: tuple[Polygon, ...] | None = setting(
        None,
        "Clean only inside this polygon, or list of polygons, in the map's frame.",
        tuple,
        parser=_polygons,
        form="[[x, y], ...] in metres, or a list of such polygons",
    )
    """The polygons to clean inside, with corners in metres. None cleans the whole floor."""
    door_width: float = setting(
        1.6,
        "The floor is split into rooms at gaps up to this wide. 0 makes it all one room.",
        **DISTANCE,
    )
    """The widest gap in metres that counts as a door between rooms. 0 makes one room."""
    room_names: str = setting(
        "",
        "Names for rooms, for use in the rooms setting. Give each name any point in its room. Two "
        "names in one room split it. A name with {points: [...]} merges their rooms, and one with "
        "{polygon: [...]} is the floor inside that.",
        parser=_names,
        form="YAML like {kitchen: [x, y]}",
    )
    """Names for rooms, each with a point, several points or a polygon, as a mapping or as YAML."""
    rooms: str = setting(
        "",
        "Clean only these rooms, in this order.",
        parser=_rooms,
        form="names or numbers, with commas between",
    )
    """The names or numbers of the rooms to clean, in order. If it is empty, all are cleaned."""

    def width(self, planning: Settings) -> float:
        """Return the tool's width.

        Args:
            planning: The planner's settings, whose body gives the width if `tool_width` is None.

        Returns:
            The width in metres. For a footprint, it is twice the reach of its narrower side.
        """
        if self.tool_width is not None:
            return self.tool_width
        if planning.footprint is None:
            return 2 * planning.robot_radius
        sides = [y for _, y in planning.footprint]
        return 2 * max(min(max(sides), -min(sides)), 0.0)

    def tool_at(self, pose: Pose) -> Point:
        """Return where the tool's middle is, in metres, for a robot at a pose."""
        yaw = pose[2] if len(pose) > 2 else 0.0
        offset = complex(self.tool_ahead, self.tool_left) * cmath.rect(1, yaw)
        return pose[0] + offset.real, pose[1] + offset.imag

    def overhangs(self, planning: Settings) -> bool:
        """Tell whether the tool reaches farther to a side than the body of a planner's robot."""
        sides = [abs(y) for _, y in planning.footprint or [(0.0, planning.robot_radius)]]
        return self.width(planning) / 2 + abs(self.tool_left) > max(sides) + 1e-9

    def lane_spacing(self, planning: Settings, resolution: float = 0.0) -> float:
        """Return the metres from one lane to the next.

        Args:
            planning: The planner's settings, which describe the robot and its localisation.
            resolution: The side of a cell. An automatic overlap leaves the lanes a cell apart.
        """
        width = self.width(planning)
        if self.lane_overlap is not None:
            return width - self.lane_overlap
        # Two neighbouring lanes may each be off, away from the other.
        drift = 2 * (TRACKING_ERROR_M + (planning.localisation_error or 0.0))
        return max(width - min(drift, _MOST_OVERLAP * width), min(resolution, width))

    def on_site(self, site: Site) -> "CoverageSettings":
        """Return these settings with a site's rooms among the `room_names`, which come first.

        Args:
            site: The planner's site.
        """
        own = json.loads(self.room_names or "{}")
        taken = {name.lower() for name in own}
        rooms: Any = own | {
            name: at for name, at in site.rooms.items() if name.lower() not in taken
        }
        return replace(self, room_names=rooms) if site.rooms else self

    def named_rooms(self) -> list[NamedRoom]:
        """Return the rooms of `room_names`."""
        rooms = []
        for name, at in json.loads(self.room_names or "{}").items():
            places = at if isinstance(at, dict) else {"points": [at]}
            rooms.append(
                NamedRoom(name, **{key: tuple(map(tuple, it)) for key, it in places.items()})
            )
        return rooms

    def listed_rooms(self) -> list[NamedRoom | int]:
        """Look up the rooms that `rooms` lists.

        Returns:
            Each room of `room_names`, or its number if it is listed by number.

        Raises:
            InputError: A name is neither a number nor in `room_names`.
        """
        named = {room.name.lower(): room for room in self.named_rooms()}
        chosen = [name for name in self.rooms.split(",") if name]
        for name in chosen:
            if not (name.isdecimal() or name.lower() in named):
                known = ", ".join(named) or "none"
                raise InputError(f"there is no room {shown(name)}; room_names has {known}")
        return [int(name) if name.isdecimal() else named[name.lower()] for name in chosen]

    def require_fit(self, planning: Settings, frame: GridFrame | None) -> None:
        """Check that a route could be planned with these settings.

        Args:
            planning: The planner's settings, which describe the robot and the zones.
            frame: The map's frame, or None to leave out the checks that need its resolution.

        Raises:
            InputError: The tool, the overlap, the rooms or a one-way zone rules out any route.
        """
        site = load_site(planning.site)
        self.on_site(site).listed_rooms()
        if one_way := of_kind(planning.all_zones(site), "one_way"):
            raise InputError(
                f"a cleaning route runs its lanes both ways, so it cannot keep to {one_way[0]}"
            )
        width = self.width(planning)
        if width == 0:
            raise InputError("give tool_width: auto takes the body's width, and that is 0 m")
        spacing = self.lane_spacing(planning, frame.resolution if frame else 0.0)
        if spacing <= 0:
            raise InputError(
                f"tool_width {width:g} m must be more than lane_overlap {self.lane_overlap:g} m"
            )
        if frame and spacing < frame.resolution * (1 - 1e-9):
            raise InputError(
                f"lanes would be {spacing:g} m apart, which is less than a cell of "
                f"{frame.resolution:g} m; raise tool_width or lower lane_overlap"
            )
        if frame and width / frame.resolution > MAX_REACH_CELLS:
            raise InputError(
                f"tool_width spans {width / frame.resolution:.0f} cells of {frame.resolution:g} m, "
                f"and the limit is {MAX_REACH_CELLS}; it is in metres"
            )
