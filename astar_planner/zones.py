"""A site's rules as polygons: keep out, one way, a speed limit or a cost. Reads and checks them."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from astar_planner import polygons
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, parse_yaml, read_yaml
from astar_planner.robot import Polygon

MOST_ZONES, MOST_CORNERS = 1000, 1000
MOST_CORNERS_IN_ALL = 200_000

# By kind: its name in a sentence, and its number with that one's limits.
_KINDS: dict[str, tuple[str, dict[str, tuple[float, float]]]] = {
    "keepout": ("keep-out", {}),
    "one_way": ("one-way", {"direction": (-math.tau - 0.01, math.tau + 0.01)}),
    "speed": ("speed", {"max_speed": (0.01, 100.0)}),
    "cost": ("cost", {"cost": (0.0, 100.0)}),
}
_COLOURS = {"keepout": "#d1121f", "one_way": "#0b7f8c", "speed": "#b98500", "cost": "#7a5c3e"}
# Between directions that differ by more than this, a grid may have no step that keeps to both.
_MOST_DIFFERENT_RAD = math.radians(135.01)
_SAMPLES = 200
_TOUCHING_M = 1e-6


@dataclass(frozen=True)
class Zone:
    """Of its three numbers, only the one that goes with its kind counts."""

    kind: str
    polygon: Polygon
    name: str
    """As it was given; by default, its place in the list."""
    direction: float = 0.0
    max_speed: float = math.inf
    cost: float = 0.0

    def __str__(self) -> str:
        return (
            f"{_KINDS[self.kind][0]} zone {self.name if self.name.isdigit() else shown(self.name)}"
        )

    @property
    def label(self) -> str:
        """For a picture: any name that it was given, and its limit."""
        limits = {"speed": f"{self.max_speed:g} m/s", "cost": f"cost {self.cost:g}"}
        return ", ".join(
            filter(None, (self.name * (not self.name.isdigit()), limits.get(self.kind)))
        )

    @property
    def colour(self) -> str:
        """That of its kind, in pictures and in RViz."""
        return _COLOURS[self.kind]

    @property
    def middle(self) -> tuple[float, float]:
        """A point that lies well inside it."""
        corners, shares = np.array(self.polygon), np.linspace(0, 1, 11)[1:-1]
        points = np.stack(np.meshgrid(shares, shares), -1).reshape(-1, 2) - 0.5
        points = points[np.hypot(*points.T).argsort(kind="stable")] + 0.5
        points = corners.min(axis=0) + points * np.ptp(corners, axis=0)
        return tuple(points[polygons.depths(corners, points).round(6).argmax()].tolist())

    def as_dict(self) -> dict[str, Any]:
        """As a user would write it."""
        keys = "kind", "name", "polygon", *_KINDS[self.kind][1]
        return {key: getattr(self, key) for key in keys}


def zones_setting(value: Any) -> str:
    """The name of a file as it is, and a list as checked JSON. Raises InputError."""
    if isinstance(value, str | os.PathLike) and not is_inline(os.fsdecode(value)):
        return os.fsdecode(value)
    return _checked_text(value) if isinstance(value, str) else _as_json(parse_zones(value))


@lru_cache(maxsize=4)
def _checked_text(text: str) -> str:
    """Every change of any setting asks for this again."""
    return _as_json(_from_text(text))


def _as_json(zones: tuple[Zone, ...]) -> str:
    return json.dumps([zone.as_dict() for zone in zones]) if zones else ""


def is_inline(setting: str) -> bool:
    """Whether some text is YAML, and not the name of a file."""
    return setting.lstrip().startswith(("[", "{", "- ")) or "\n" in setting


def load_zones(setting: str) -> tuple[Zone, ...]:
    """Those that the setting `zones` holds or names. Raises InputError."""
    if not setting or is_inline(setting):
        return _from_text(setting or "[]")
    document = read_yaml(file := parse_file("zones", setting))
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
    """From a list of mappings, which may be under the key `zones`."""
    if isinstance(entries, Mapping) and [str(key).lower() for key in entries] == ["zones"]:
        (entries,) = entries.values()
    if entries is None or (isinstance(entries, str) and not entries):
        return ()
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
    """In their order."""
    return [zone for zone in zones if zone.kind == kind]


def _parse_zone(number: int, entry: Any) -> Zone:
    entry = entry.as_dict() if isinstance(entry, Zone) else entry
    if not isinstance(entry, Mapping):
        raise InputError(f"zone {number} must have a kind and a polygon, but is {shown(entry)}")
    given = {str(key).lower(): value for key, value in entry.items()}
    name = str(given.get("name", number))
    which = f"zone {shown(name) if 'name' in given else number}"
    if (kind := str(given.get("kind")).lower()) not in _KINDS:
        raise InputError(
            f"{which}: kind must be one of {', '.join(_KINDS)}, not {shown(given.get('kind'))}"
        )
    limits = _KINDS[kind][1]
    if given.keys() - {"name"} != {"kind", "polygon", *limits} or len(given) < len(entry):
        raise InputError(
            f"{which}: a {kind} zone has {', '.join(('kind', 'polygon', *limits))} and perhaps a "
            f"name, but this has {', '.join(map(str, entry))}"
        )
    numbers = {key: _number(f"{which}: {key}", given[key], *limits[key]) for key in limits}
    if "direction" in numbers:
        numbers["direction"] = _squared(numbers["direction"])
    return Zone(kind, _polygon(f"{which}: its polygon", given["polygon"]), name, **numbers)


def _number(what: str, value: Any, low: float, high: float) -> float:
    try:
        if not isinstance(value, bool) and low <= float(value) <= high:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    allowed = "radians, from -2 pi to 2 pi" if low < 0 else f"a number from {low:g} to {high:g}"
    raise InputError(f"{what} must be {allowed}, not {shown(value)}")


def _squared(direction: float) -> float:
    """Whoever typed 1.57 meant a right angle, across which the robot may go both ways."""
    exact = round(direction / (math.pi / 4)) * math.pi / 4
    return (
        exact if abs(direction - exact) < 0.005 and round(direction, 5) == direction else direction
    )


def _polygon(what: str, value: Any) -> Polygon:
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
    """Whether two polygons, whose bounding boxes overlap, share more than an edge."""
    low = np.maximum(np.min(one, axis=0), np.min(other, axis=0))
    size = np.minimum(np.max(one, axis=0), np.max(other, axis=0)) - low
    rows, columns = polygons.filled((one - low) / size * _SAMPLES, (_SAMPLES,) * 2).nonzero()
    points = low + (np.column_stack((columns, rows)) + 0.5) * size / _SAMPLES
    return bool(polygons.depths(other, points).max(initial=0) > _TOUCHING_M)
