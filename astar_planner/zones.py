"""Reads and checks a site's rules as polygons: keep out, one way, a speed limit or a cost."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from astar_planner import polygons
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, parse_yaml, read_yaml
from astar_planner.robot import Polygon

MOST_ZONES = 1000
MOST_CORNERS = 1000
MOST_CORNERS_IN_ALL = 200_000


class _Kind(NamedTuple):
    """What differs between the kinds of zone."""

    in_words: str
    """The kind's name in a sentence."""
    limits: dict[str, tuple[float, float]]
    """The lowest and highest value of the number that this kind needs, by the number's name."""
    colour: str


_KINDS = {
    "keepout": _Kind("keep-out", {}, "#d1121f"),
    "one_way": _Kind("one-way", {"direction": (-math.tau - 0.01, math.tau + 0.01)}, "#0b7f8c"),
    "speed": _Kind("speed", {"max_speed": (0.01, 100.0)}, "#b98500"),
    "cost": _Kind("cost", {"cost": (0.0, 100.0)}, "#7a5c3e"),
}
# Between directions that differ by more than this, a grid may have no step that keeps to both.
_MOST_DIFFERENT_RAD = math.radians(135.01)
_SAMPLES = 200
_TOUCHING_M = 1e-6


@dataclass(frozen=True)
class Zone:
    """A polygon of a 2-D map in which a traffic rule holds.

    Give zones to a planner in the setting `zones`, as these records or as mappings with the same
    keys. They are checked then, not when the record is made. Of `direction`, `max_speed` and
    `cost`, only the one that goes with the zone's kind counts.

    Example:
        >>> ramp = Zone("speed", ((0, 0), (2, 0), (2, 1), (0, 1)), "ramp", max_speed=0.3)
        >>> ramp.label
        'ramp, 0.3 m/s'
    """

    kind: str
    """The rule: "keepout", "one_way", "speed" or "cost"."""
    polygon: Polygon
    """The (x, y) corners in order, in metres in the map's frame. The edges must not cross."""
    name: str
    """The name in messages.

    A zone that is read without one gets its number in the list, from 1.
    """
    direction: float = 0.0
    """For a one-way zone, the direction of travel, in radians anticlockwise from the x axis."""
    max_speed: float = math.inf
    """For a speed zone, the speed limit in m/s."""
    cost: float = 0.0
    """For a cost zone, the least cost of its cells, from 0 to 100."""

    def __str__(self) -> str:
        name = self.name if self.name.isdigit() else shown(self.name)
        return f"{_KINDS[self.kind].in_words} zone {name}"

    @property
    def label(self) -> str:
        """The zone's caption in a picture: any name that it was given, and its speed or cost."""
        parts = []
        if self.name and not self.name.isdigit():
            parts.append(self.name)
        if self.kind == "speed":
            parts.append(f"{self.max_speed:g} m/s")
        elif self.kind == "cost":
            parts.append(f"cost {self.cost:g}")
        return ", ".join(parts)

    @property
    def colour(self) -> str:
        """The colour of this kind of zone in pictures and in RViz, as "#rrggbb"."""
        return _KINDS[self.kind].colour

    @property
    def middle(self) -> tuple[float, float]:
        """An (x, y) in metres that lies well inside the polygon, where a label can go."""
        return middle_of(self.polygon)

    def as_dict(self) -> dict[str, Any]:
        """Return the zone as a mapping, with the keys that it would have in a zones file."""
        keys = "kind", "name", "polygon", *_KINDS[self.kind].limits
        return {key: getattr(self, key) for key in keys}


def middle_of(polygon: Polygon) -> tuple[float, float]:
    """Return an (x, y) that lies well inside a polygon."""
    corners = np.array(polygon)
    shares = np.linspace(0, 1, 11)[1:-1]
    points = np.stack(np.meshgrid(shares, shares), -1).reshape(-1, 2) - 0.5
    # Nearest the centre first, so that the most central of equally deep points is chosen.
    points = points[np.hypot(*points.T).argsort(kind="stable")] + 0.5
    points = corners.min(axis=0) + points * np.ptp(corners, axis=0)
    deepest = polygons.depths(corners, points).round(6).argmax()
    return tuple(points[deepest].tolist())


def zones_setting(value: Any) -> str:
    """Return the stored form of the setting `zones`: a file's name, or a list as checked JSON.

    Raises InputError for a bad list.
    """
    if isinstance(value, str | os.PathLike) and not is_inline(os.fsdecode(value)):
        return os.fsdecode(value)
    return _checked_text(value) if isinstance(value, str) else _as_json(parse_zones(value))


@lru_cache(maxsize=4)
def _checked_text(text: str) -> str:
    """Return zones in YAML as checked JSON. It is cached, as every change of settings asks."""
    return _as_json(_from_text(text))


def _as_json(zones: tuple[Zone, ...]) -> str:
    return json.dumps([zone.as_dict() for zone in zones]) if zones else ""


def is_inline(setting: str) -> bool:
    """Tell whether the setting `zones` holds YAML itself, and not the name of a file."""
    return setting.lstrip().startswith(("[", "{", "- ")) or "\n" in setting


def load_zones(setting: str) -> tuple[Zone, ...]:
    """Return the zones that the setting `zones` holds or names. Raises InputError."""
    if not setting or is_inline(setting):
        return _from_text(setting or "[]")
    file = parse_file("zones", setting)
    document = read_yaml(file)
    if document is None:
        raise InputError(f"{file}: it is empty; for no zones, write []")
    try:
        return parse_zones(document)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


@lru_cache(maxsize=4)
def _from_text(text: str) -> tuple[Zone, ...]:
    return parse_zones(parse_yaml("zones", text.encode(errors="replace")))


def parse_zones(entries: Any) -> tuple[Zone, ...]:
    """Return checked zones from a list of mappings, which may be under the key `zones`."""
    if isinstance(entries, Mapping) and [str(key).lower() for key in entries] == ["zones"]:
        (entries,) = entries.values()
    if entries is None or (isinstance(entries, str) and not entries):
        return ()
    if isinstance(entries, Mapping) and "version" in entries:
        raise InputError("this is a site file, so give it as site, not as zones")
    if not isinstance(entries, list | tuple):
        raise InputError(
            f"zones must be a list, each with a kind and a polygon, not {shown(entries)}"
        )
    if len(entries) > MOST_ZONES:
        raise InputError(f"there are {len(entries)} zones, and the limit is {MOST_ZONES}")
    zones = []
    corners = 0
    for number, entry in enumerate(entries, 1):
        zones.append(_parse_zone(number, entry))
        corners += len(zones[-1].polygon)
        if corners > MOST_CORNERS_IN_ALL:
            raise InputError(
                f"the first {number} zones have {corners:,} corners, and the limit is "
                f"{MOST_CORNERS_IN_ALL:,} in all"
            )
    _require_agreement(of_kind(zones, "one_way"))
    return tuple(zones)


def _require_agreement(lanes: list[Zone]) -> None:
    """Raise InputError for two one-way zones that overlap, and leave no way to keep to both."""
    outlines = [np.array(lane.polygon) for lane in lanes]
    lows = np.array([outline.min(axis=0) for outline in outlines])
    highs = np.array([outline.max(axis=0) for outline in outlines])
    for first, one in enumerate(lanes):
        shared_sizes = np.minimum(highs, highs[first]) - np.maximum(lows, lows[first])
        near = np.flatnonzero(shared_sizes.min(axis=1) >= _TOUCHING_M)
        for second in near[near > first].tolist():
            other = lanes[second]
            angle = abs(math.remainder(one.direction - other.direction, math.tau))
            if angle > _MOST_DIFFERENT_RAD and _overlap(outlines[first], outlines[second]):
                raise InputError(
                    f"{one} and {other} contradict each other: they overlap, and their directions "
                    f"differ by {math.degrees(angle):.0f} degrees"
                )


def of_kind(zones: Iterable[Zone], kind: str) -> list[Zone]:
    """Return the zones of one kind, in their order."""
    return [zone for zone in zones if zone.kind == kind]


def _parse_zone(number: int, entry: Any) -> Zone:
    entry = entry.as_dict() if isinstance(entry, Zone) else entry
    if not isinstance(entry, Mapping):
        raise InputError(f"zone {number} must have a kind and a polygon, but is {shown(entry)}")
    given = {str(key).lower(): value for key, value in entry.items()}
    name = str(given.get("name", number))
    which = f"zone {shown(name) if 'name' in given else number}"
    kind = str(given.get("kind")).lower()
    if kind not in _KINDS:
        raise InputError(
            f"{which}: kind must be one of {', '.join(_KINDS)}, not {shown(given.get('kind'))}"
        )
    limits = _KINDS[kind].limits
    if given.keys() - {"name"} != {"kind", "polygon", *limits} or len(given) < len(entry):
        raise InputError(
            f"{which}: a {kind} zone has {', '.join(('kind', 'polygon', *limits))} and perhaps a "
            f"name, but this has {', '.join(map(str, entry))}"
        )
    numbers = {
        key: parse_number(f"{which}: {key}", given[key], low, high, is_angle=key == "direction")
        for key, (low, high) in limits.items()
    }
    if "direction" in numbers:
        numbers["direction"] = _snapped_direction(numbers["direction"])
    return Zone(kind, parse_polygon(f"{which}: its polygon", given["polygon"]), name, **numbers)


def parse_number(what: str, value: Any, low: float, high: float, is_angle: bool = False) -> float:
    """Return a number within some limits. Raises InputError, which calls it `what`."""
    try:
        if not isinstance(value, bool) and low <= float(value) <= high:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    allowed = "radians, from -2 pi to 2 pi" if is_angle else f"a number from {low:g} to {high:g}"
    raise InputError(f"{what} must be {allowed}, not {shown(value)}")


def _snapped_direction(direction: float) -> float:
    """Return a typed direction as the multiple of 45 degrees that it is very near, if any.

    Whoever typed 1.57 meant a right angle, across which the robot may go both ways.
    """
    exact = round(direction / (math.pi / 4)) * math.pi / 4
    was_typed = round(direction, 5) == direction
    if was_typed and abs(direction - exact) < 0.005:
        return exact
    return direction


def parse_polygon(what: str, value: Any) -> Polygon:
    """Return the corners of a simple polygon. Raises InputError, which calls it `what`."""
    try:
        corners = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError):
        corners = np.empty(0)
    if corners.shape[1:] != (2,) or not 3 <= len(corners) <= MOST_CORNERS:
        raise InputError(
            f"{what} must be 3 to {MOST_CORNERS} corners, as [[x, y], ...], not {shown(value)}"
        )
    if not (np.abs(corners) < 1e9).all():
        raise InputError(f"{what} has a corner that is not a finite number of metres")
    if polygons.crosses_itself(corners):
        raise InputError(f"{what} crosses itself; list the corners in order round it")
    x, y = (corners - corners[0]).T
    if abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) < 1e-9:
        raise InputError(f"{what} has no area")
    return tuple((x, y) for x, y in corners.tolist())


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two polygons, whose bounding boxes overlap, share more than an edge."""
    low = np.maximum(np.min(one, axis=0), np.min(other, axis=0))
    size = np.minimum(np.max(one, axis=0), np.max(other, axis=0)) - low
    rows, columns = polygons.filled((one - low) / size * _SAMPLES, (_SAMPLES,) * 2).nonzero()
    points = low + (np.column_stack((columns, rows)) + 0.5) * size / _SAMPLES
    return bool(polygons.depths(other, points).max(initial=0) > _TOUCHING_M)
