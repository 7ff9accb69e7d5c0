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
    parse = partial(Spec(tuple, "").parse, "zone")
    try:
        return (polygon,) if (polygon := parse(value)) else None
    except InputError:
        with suppress(TypeError, ValueError):
            several = tuple(map(parse, json.loads(value) if isinstance(value, str) else value))
            if all(several):
                return several
        raise


def _names(value: Any) -> str:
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
    words = (
        value if isinstance(value, list | tuple) else str("" if value is None else value).split(",")
    )
    return ",".join(filter(None, (str(word).strip(" []\"'") for word in words)))


@dataclass(frozen=True)
class CoverageSettings(SettingGroup):
    """What to clean, and with what."""

    tool_width: float | None = setting(
        None,
        "Width of the strip that the tool cleans, centred on the robot. auto is the body's width.",
        float,
        automatic=True,
        unit="m",
        limits=(1e-6, 10_000.0),
    )
    lane_overlap: float = setting(
        0.0, "How far each lane overlaps the next, to allow for drift.", **DISTANCE
    )
    lane_angle: float | None = setting(
        None,
        "The direction of every lane, in the map's frame. auto gives each area its own.",
        float,
        automatic=True,
        unit="rad",
        limits=(-7.0, 7.0),
    )
    zone: tuple[Polygon, ...] | None = setting(
        None,
        "Clean only inside this polygon, or these, in the map's frame.",
        tuple,
        parser=_polygons,
        form="[[x, y], ...] in metres, or a list of such polygons",
    )
    door_width: float = setting(
        1.6,
        "The floor is split into rooms at gaps up to this wide. 0 makes it all one room.",
        **DISTANCE,
    )
    room_names: str = setting(
        "",
        "A name for each room that needs one, with any point in it.",
        parser=_names,
        form="YAML like {kitchen: [x, y]}",
    )
    rooms: str = setting(
        "",
        "Clean only these rooms, in this order.",
        parser=_rooms,
        form="names or numbers, with commas between",
    )

    def width(self, planning: Settings) -> float:
        """The tool's width in metres."""
        if self.tool_width is not None:
            return self.tool_width
        if planning.footprint is None:
            return 2 * planning.robot_radius
        sides = [y for _, y in planning.footprint]
        return 2 * max(min(max(sides), -min(sides)), 0.0)

    def places(self) -> list[tuple[str, Pose | None]]:
        """Each of `rooms`, with its point unless it is a number. Raises InputError."""
        named = {name.lower(): at for name, at in json.loads(self.room_names or "{}").items()}
        chosen = [name for name in self.rooms.split(",") if name]
        for name in chosen:
            if not (name.isdecimal() or name.lower() in named):
                known = ", ".join(named) or "none"
                raise InputError(f"there is no room {shown(name)}; room_names has {known}")
        return [(name, named.get(name.lower())) for name in chosen]

    def require_fit(self, planning: Settings, frame: GridFrame | None) -> None:
        """Raise InputError if no route could be planned for this robot or, if given, this map."""
        if planning.plans_headings and not planning.robot.turning_radius:
            raise InputError(
                "a robot that turns on the spot is not planned for with hybrid_astar when it "
                "cleans; set algorithm to auto"
            )
        self.places()
        for zone in of_kind(load_zones(planning.zones), "one_way"):
            raise InputError(
                f"a cleaning route runs its lanes both ways, so it cannot keep to {zone}"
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
