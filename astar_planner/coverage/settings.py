"""The settings of a cleaning job, beside those of the planner."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from astar_planner.errors import InputError, shown
from astar_planner.files import parse_yaml
from astar_planner.maps.costs import MAX_REACH_CELLS
from astar_planner.maps.frame import GridFrame, Pose, parse_pose
from astar_planner.robot import Polygon
from astar_planner.settings import DISTANCE, SettingGroup, Settings, Spec, setting
from astar_planner.zones import load_zones, of_kind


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


def _names(value: Any) -> str:
    """Parse the `room_names` setting, and return it as JSON."""
    if isinstance(value, str):
        value = parse_yaml("room_names", value.encode(errors="replace"))
    if value and not isinstance(value, Mapping):
        raise InputError(f"room_names must be like {{kitchen: [x, y]}}, not {shown(value)}")
    places = {
        str(name).strip(): parse_pose(f"room {name}", at)[:2] for name, at in (value or {}).items()
    }
    for name in places:
        if not name or name.isdigit() or "," in name:
            raise InputError(f"room_names: {shown(name)} must not be a number, or have a comma")
    if len({name.lower() for name in places}) < len(value or ()):
        raise InputError("room_names has a name twice")
    return json.dumps(places) if places else ""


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
        "Width of the strip that the tool cleans, centred on the robot. auto is the body's width.",
        float,
        automatic=True,
        unit="m",
        limits=(1e-6, 10_000.0),
    )
    """The width in metres of the strip that the tool cleans. None takes the body's width."""
    lane_overlap: float = setting(
        0.0, "How far each lane overlaps the next, to allow for drift.", **DISTANCE
    )
    """How far each lane overlaps the next, in metres."""
    lane_angle: float | None = setting(
        None,
        "The direction of every lane, in the map's frame. auto picks a direction for each area.",
        float,
        automatic=True,
        unit="rad",
        limits=(-7.0, 7.0),
    )
    """The direction of every lane in radians, in the map's frame. None gives each area its own."""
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
        "Names for rooms, for use in the rooms setting. Give each name any point in its room.",
        parser=_names,
        form="YAML like {kitchen: [x, y]}",
    )
    """Names for rooms, each with a point in the room. It is given as a mapping or as YAML."""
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

    def places(self) -> list[tuple[str, Pose | None]]:
        """Look up the rooms that `rooms` lists.

        Returns:
            Each room's name with its point in metres, or with None if the name is a number.

        Raises:
            InputError: A name is neither a number nor in `room_names`.
        """
        named = {name.lower(): at for name, at in json.loads(self.room_names or "{}").items()}
        chosen = [name for name in self.rooms.split(",") if name]
        for name in chosen:
            if not (name.isdecimal() or name.lower() in named):
                known = ", ".join(named) or "none"
                raise InputError(f"there is no room {shown(name)}; room_names has {known}")
        return [(name, named.get(name.lower())) for name in chosen]

    def require_fit(self, planning: Settings, frame: GridFrame | None) -> None:
        """Check that a route could be planned with these settings.

        Args:
            planning: The planner's settings, which describe the robot and the zones.
            frame: The map's frame, or None to leave out the checks that need its resolution.

        Raises:
            InputError: The tool, the overlap, the rooms, the algorithm or a one-way zone rules out
                any route.
        """
        if planning.plans_headings and not planning.robot.turning_radius:
            raise InputError(
                "a robot that turns on the spot is not planned for with hybrid_astar when it "
                "cleans; set algorithm to auto"
            )
        self.places()
        if one_way := of_kind(load_zones(planning.zones), "one_way"):
            raise InputError(
                f"a cleaning route runs its lanes both ways, so it cannot keep to {one_way[0]}"
            )
        width = self.width(planning)
        if width == 0:
            raise InputError("give tool_width: auto takes the body's width, and that is 0 m")
        if self.lane_overlap >= width:
            raise InputError(
                f"tool_width {width:g} m must be more than lane_overlap {self.lane_overlap:g} m"
            )
        if frame and width - self.lane_overlap < frame.resolution * (1 - 1e-9):
            raise InputError(
                f"lanes would be {width - self.lane_overlap:g} m apart, which is less than a cell "
                f"of {frame.resolution:g} m; raise tool_width or lower lane_overlap"
            )
        if frame and width / frame.resolution > MAX_REACH_CELLS:
            raise InputError(
                f"tool_width spans {width / frame.resolution:.0f} cells of {frame.resolution:g} m, "
                f"and the limit is {MAX_REACH_CELLS}; it is in metres"
            )
