"""A site file, which holds a map's named places, its zones and its rooms."""

import difflib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from astar_planner.docks import Dock
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, parse_yaml, read_yaml
from astar_planner.robot import Polygon
from astar_planner.zones import Zone, is_inline, parse_number, parse_polygon, parse_zones

VERSION = 1
MOST_PLACES = 10_000
PLACE_COLOUR = "#8a4fbf"
ROOM_COLOUR = "#12833b"
_SECTIONS = "version", "places", "zones", "rooms"
# A goal that is this near a place, in metres and in radians, is that place.
_SAME_PLACE = 1e-3
_FARTHEST_M = 1e9


class Place(NamedTuple):
    """A named pose."""

    name: str
    pose: tuple[float, ...]
    """(x, y) or (x, y, yaw), in metres and radians in the map's frame."""
    approach_distance: float = 0.0
    """The metres of the straight line along its yaw with which a path to it ends.

    It is negative if the robot backs in.
    """

    def as_dict(self) -> dict[str, Any]:
        """Return the place's entry in a site file."""
        approach = {"approach_distance": self.approach_distance} if self.approach_distance else {}
        return {"pose": list(self.pose)} | approach


@dataclass(frozen=True)
class Site:
    """What a site file holds. `Planner.site` is the one that the setting `site` names."""

    places: tuple[Place, ...] = ()
    """The places, each with its `name`, `pose` and `approach_distance`."""
    zones: tuple[Zone, ...] = ()
    """The zones."""
    rooms: Mapping[str, Any] = field(default_factory=dict)
    """The rooms by their names, as in the setting `room_names`."""

    def place(self, name: str) -> Place:
        """Find a place.

        Args:
            name: Its name, in any letter case.

        Raises:
            InputError: There is none of that name. The message gives the nearest names.
        """
        by_key = self._places_by_key
        if _key(name) in by_key:
            return by_key[_key(name)]
        if not by_key:
            raise InputError(f"there is no place {shown(name)}; give a site file that has places")
        near = difflib.get_close_matches(_key(name), by_key, n=3, cutoff=0)
        names = ", ".join(shown(by_key[key].name) for key in near)
        raise InputError(f"there is no place {shown(name)}; the nearest names are {names}")

    @cached_property
    def _places_by_key(self) -> dict[str, Place]:
        return {_key(place.name): place for place in self.places}

    def approach_to(self, pose: tuple[float, ...]) -> float:
        """Return the `approach_distance` in metres of the place at a pose, or 0 if there is none.

        Args:
            pose: (x, y) or (x, y, yaw), in metres and radians.
        """
        for dock in self.docks if len(pose) == 3 else ():
            turn = math.remainder(pose[2] - dock.pose[2], math.tau)
            if max(math.dist(pose[:2], dock.pose[:2]), abs(turn)) <= _SAME_PLACE:
                return dock.approach_distance
        return 0.0

    @cached_property
    def docks(self) -> tuple[Dock, ...]:
        """The pose and the `approach_distance` of each place that has one."""
        places = (place for place in self.places if place.approach_distance)
        return tuple(Dock(place.pose, place.approach_distance) for place in places)

    def dock_holding(self, pose: tuple[float, ...]) -> Dock | None:
        """Return the nearest dock on whose line a robot is, or None if it is on none.

        Args:
            pose: (x, y, yaw) in metres and radians, or (x, y) for a robot at any heading.
        """
        near = (it for it in self.docks if math.dist(pose[:2], it.pose[:2]) <= it.length + 1)
        holding = (dock for dock in near if dock.holds(dock.with_yaw(pose)))
        return min(holding, key=lambda dock: math.dist(pose[:2], dock.pose[:2]), default=None)

    def as_dict(self) -> dict[str, Any]:
        """Return what a site file would hold, as new lists and mappings."""
        places = {place.name: place.as_dict() for place in self.places}
        zones = [zone.as_dict() for zone in self.zones]
        document = {"version": VERSION, "places": places, "zones": zones, "rooms": self.rooms}
        return json.loads(json.dumps(document))


def _key(name: str) -> str:
    return name.strip().casefold()


def site_setting(value: Any) -> str:
    """Return the stored form of the setting `site`: a file's name, or a site as checked JSON.

    Raises InputError for a bad site.
    """
    if isinstance(value, str | os.PathLike) and not is_inline(os.fsdecode(value)):
        return os.fsdecode(value)
    if not isinstance(value, Site):
        value = _from_text(value) if isinstance(value, str) else parse_site(value)
    return json.dumps(value.as_dict())


def load_site(setting: str) -> Site:
    """Return the site that the setting `site` holds or names. Raises InputError."""
    if not setting:
        return Site()
    if is_inline(setting):
        return _from_text(setting)
    file = parse_file("site", setting)
    document = read_yaml(file)
    try:
        return parse_site(document)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


@lru_cache(maxsize=4)
def _from_text(text: str) -> Site:
    return parse_site(parse_yaml("site", text.encode(errors="replace")))


def has_version(document: Any) -> bool:
    """Tell whether some YAML is a site file, and not a list of zones or of places alone."""
    if not isinstance(document, Mapping):
        return False
    versions = [value for key, value in document.items() if _key(str(key)) == "version"]
    return bool(versions) and not isinstance(versions[0], list | tuple)


def parse_site(document: Any) -> Site:
    """Return the site in a site file, a zones file or a places file. Raises InputError."""
    if document is None:
        raise InputError(f"it is empty; for an empty site, write `version: {VERSION}`")
    if not has_version(document):
        return _unversioned(document)
    sections = _by_key("the site", document)
    version = str(sections["version"]).strip()
    if version not in (str(VERSION), f"{VERSION}.0"):
        raise InputError(f"its version is {shown(version)}, and this release reads {VERSION}")
    if strange := sections.keys() - set(_SECTIONS):
        raise InputError(f"a site has {', '.join(_SECTIONS)}, but no {shown(min(strange))}")
    places, zones, rooms = (sections.get(name) for name in _SECTIONS[1:])
    return Site(parse_places(places or {}), parse_zones(zones), parse_rooms("rooms", rooms))


def _unversioned(document: Any) -> Site:
    if not isinstance(document, Mapping) or [_key(str(key)) for key in document] == ["zones"]:
        return Site(zones=parse_zones(document))
    for key, value in document.items():
        if _key(str(key)) in _SECTIONS and isinstance(value, Mapping):
            raise InputError(f"a site file needs the line `version: {VERSION}`")
    return Site(parse_places(document))


def _by_key(what: str, mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a mapping with its keys in lower case. Raises InputError if two are then the same."""
    values: dict[str, Any] = {}
    for key, value in mapping.items():
        if values.setdefault(_key(str(key)), value) != value:
            raise InputError(f"{what} has {shown(key)} twice; names ignore letter case")
    return values


def parse_places(entries: Any) -> tuple[Place, ...]:
    """Return the places in a mapping from names to poses, or to mappings with a `pose`."""
    if not isinstance(entries, Mapping):
        raise InputError(f"places must be like {{desk: {{pose: [x, y]}}}}, not {shown(entries)}")
    if len(entries) > MOST_PLACES:
        raise InputError(f"there are {len(entries):,} places, and the limit is {MOST_PLACES:,}")
    places: dict[str, Place] = {}
    for name, entry in entries.items():
        place = _parse_place(str(name).strip(), entry)
        if places.setdefault(_key(place.name), place)[1:] != place[1:]:
            raise InputError(f"the place {shown(name)} is given twice; names ignore letter case")
    return tuple(places.values())


def _parse_place(name: str, entry: Any) -> Place:
    which = f"the place {shown(name)}"
    given = _by_key(which, entry) if isinstance(entry, Mapping) else {"pose": entry}
    if not name or given.keys() - {"approach_distance"} != {"pose"}:
        raise InputError(
            f"{which} needs a name, a pose and perhaps an approach_distance, but has "
            f"{', '.join(given) or 'nothing'}"
        )
    pose = _numbers(which, given["pose"])
    approach = parse_number(
        f"{which}: approach_distance", given.get("approach_distance", 0), -1000, 1000
    )
    if approach and len(pose) < 3:
        raise InputError(f"{which} needs a yaw, for its approach_distance to run along")
    return Place(name, pose, approach)


def _numbers(what: str, value: Any) -> tuple[float, ...]:
    try:
        numbers = () if isinstance(value, str | bytes | Mapping) else tuple(map(float, value))
    except (TypeError, ValueError, OverflowError):
        numbers = ()
    if len(numbers) not in (2, 3) or not all(abs(each) < _FARTHEST_M for each in numbers):
        raise InputError(
            f"{what} must be the finite numbers [x, y] or [x, y, yaw], not {shown(value)}"
        )
    return numbers


def parse_rooms(what: str, entries: Any) -> dict[str, Any]:
    """Return where each named room is: a point, or a mapping with `points` or with a `polygon`."""
    if entries and not isinstance(entries, Mapping):
        raise InputError(f"{what} must be like {{kitchen: [x, y]}}, not {shown(entries)}")
    rooms = {str(name).strip(): _room(f"room {name}", at) for name, at in (entries or {}).items()}
    for name in rooms:
        if not name or name.isdigit() or "," in name:
            raise InputError(f"{what}: {shown(name)} must not be a number, or have a comma")
    if len({name.lower() for name in rooms}) < len(entries or ()):
        raise InputError(f"{what} has a name twice")
    return rooms


def points_of_room(room: Any) -> Polygon:
    """Return the points or the corners of one of the rooms that `parse_rooms` returns."""
    return next(iter(room.values())) if isinstance(room, Mapping) else (room,)


def _room(what: str, value: Any) -> Any:
    if not isinstance(value, Mapping):
        return _numbers(what, value)[:2]
    given = _by_key(what, value)
    if given.keys() == {"polygon"}:
        return {"polygon": parse_polygon(f"{what}: its polygon", given["polygon"])}
    points = given.get("points")
    if given.keys() == {"points"} and points and isinstance(points, list | tuple):
        return {"points": [_numbers(what, point)[:2] for point in points]}
    raise InputError(
        f"{what} must be [x, y], {{points: [[x, y], ...]}} or {{polygon: [[x, y], ...]}}, not "
        f"{shown(value)}"
    )
