"""Changes a site file, one checked and saved step at a time."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from astar_planner.errors import InputError
from astar_planner.files import read_yaml, write_atomically
from astar_planner.maps.frame import Point
from astar_planner.sites import VERSION, Site, has_version, load_site, parse_site

_DECIMALS = 3
_SQUARE = np.array(((-1, -1), (1, -1), (1, 1), (-1, 1))) * 0.75


class _Template(NamedTuple):
    """A thing that can be added: the section that it goes in, and its entry apart from where."""

    section: str
    entry: dict[str, Any]


TEMPLATES = {
    "place": _Template("places", {}),
    "dock": _Template("places", {"approach_distance": 0.8}),
    "reverse dock": _Template("places", {"approach_distance": -0.8}),
    "keep-out zone": _Template("zones", {"kind": "keepout"}),
    "one-way zone": _Template("zones", {"kind": "one_way", "direction": 0.0}),
    "slow zone": _Template("zones", {"kind": "speed", "max_speed": 0.3}),
    "costly zone": _Template("zones", {"kind": "cost", "cost": 50.0}),
    "room": _Template("rooms", {}),
}


class Item(NamedTuple):
    """One place, zone or room of a site."""

    section: str
    key: str | int
    """Its name or, for a zone, its index."""


class SiteEditor:
    """Edits one site file, which need not exist yet. Lengths are in metres, in the map's frame.

    A method raises InputError, and changes nothing, if the site would be bad or the file is. The
    file may be edited by hand meanwhile.
    """

    def __init__(self, file: Path) -> None:
        self.site = Site()
        self._file = file
        self._stamp: object = None
        self.reload()

    def reload(self) -> bool:
        """Read the file again if it has changed, and return whether it had."""
        stamp = self._stamp_now()
        if stamp is None or stamp == self._stamp:
            return False
        site = load_site(str(self._file))
        if not has_version(read_yaml(self._file)):
            raise InputError(
                f"{self._file} has only zones or only places; to edit it, put them under `zones` "
                f"or `places`, after the line `version: {VERSION}`"
            )
        self.site = site
        self._stamp = stamp
        return True

    def add(self, template: str, point: Point) -> None:
        """Add one of `TEMPLATES` at a point, with a name that is not yet taken."""
        section, entry = TEMPLATES[template]
        with self._editing() as document:
            entries = document[section]
            names = [it["name"] for it in entries] if section == "zones" else entries
            taken = {name.casefold() for name in names}
            numbered = (f"{template} {number}" for number in itertools.count(1))
            name = next(each for each in numbered if each not in taken)
            if section == "places":
                entries[name] = {"pose": _rounded((*point, 0.0))} | entry
            elif section == "zones":
                entries.append(entry | {"name": name, "polygon": _rounded(point + _SQUARE)})
            else:
                entries[name] = {"polygon": _rounded(point + _SQUARE)}

    def delete(self, item: Item) -> None:
        """Remove a place, a zone or a room."""
        with self._editing(item) as document:
            del document[item.section][item.key]

    def move(self, item: Item, shift: Point, turn: float = 0.0) -> None:
        """Shift a whole item. A place or a one-way zone's direction also turns, by some radians."""
        with self._editing(item) as document:
            entry = document[item.section][item.key]
            if item.section == "places":
                x, y, *yaws = entry["pose"]
                # A place that has no yaw gets one only by being turned.
                if yaws or round(turn, _DECIMALS):
                    yaws = [math.remainder(sum(yaws) + turn, math.tau)]
                entry["pose"] = _rounded((x + shift[0], y + shift[1], *yaws))
            elif isinstance(entry, list):
                entry[:] = _rounded(np.add(entry, shift))
            else:
                key = "polygon" if "polygon" in entry else "points"
                entry[key] = _rounded(np.add(entry[key], shift))
                if "direction" in entry:
                    direction = math.remainder(entry["direction"] + turn, math.tau)
                    entry["direction"] = round(direction, _DECIMALS)

    def move_corner(self, item: Item, corner: int, point: Point) -> None:
        """Put one corner of a polygon at a point."""
        with self._editing(item) as document:
            document[item.section][item.key]["polygon"][corner] = _rounded(point)

    def add_corner(self, item: Item, after: int) -> None:
        """Add a corner in the middle of the edge that begins at another."""
        with self._editing(item) as document:
            corners = document[item.section][item.key]["polygon"]
            middle = np.add(corners[after], corners[(after + 1) % len(corners)]) / 2
            corners.insert(after + 1, _rounded(middle))

    def delete_corner(self, item: Item, corner: int) -> None:
        """Remove one corner of a polygon."""
        with self._editing(item) as document:
            del document[item.section][item.key]["polygon"][corner]

    @contextmanager
    def _editing(self, item: Item | None = None) -> Iterator[dict[str, Any]]:
        """Give the site's document to be changed, and then check and save it."""
        if self.reload() and item:
            raise InputError(f"{self._file} has just changed, so try again")
        document = self.site.as_dict()
        yield document
        site = parse_site(document)
        text = yaml.safe_dump(
            site.as_dict(), default_flow_style=None, sort_keys=False, allow_unicode=True
        )
        write_atomically(self._file, text.encode())
        self.site = site
        self._stamp = self._stamp_now()

    def _stamp_now(self) -> object:
        """Return something that changes whenever the file does, or None if there is no file."""
        if not self._file.exists():
            return None
        status = self._file.stat()
        return status.st_mtime_ns, status.st_size


def _rounded(numbers: Any) -> list[Any]:
    return np.round(np.array(numbers, dtype=float), _DECIMALS).tolist()
