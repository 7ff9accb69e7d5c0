"""What callers ask of a fleet: checks it, and reads it from a MovingAI `.scen` or from YAML."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from astar_planner.budget import MAX_CELLS
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, read_mapping
from astar_planner.fleet.settings import FleetSettings
from astar_planner.maps.frame import GridFrame, parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.registry import Cell
from astar_planner.settings import Settings, require_known
from astar_planner.sites import Site

Queries = Mapping[str, Sequence[Any]] | Iterable[Sequence[Any]]
"""(start, goal) for each robot: by name, or in a list, whose robots are named 0, 1 and so on."""

_COLUMNS = "bucket, map, width, height, start x, start y, goal x, goal y, length"
_NULLS = ("", "~", "null", "Null", "NULL")


class Trip(NamedTuple):
    """One robot's request. Without a goal it stands where it is, and never makes way."""

    name: str
    start: tuple[float, ...]
    goal: tuple[float, ...] | None


def pose_on(site: Site, what: str, given: Any) -> tuple[float, ...]:
    """Return a pose, or the pose of a named place. Raise InputError, which calls it `what`."""
    if not isinstance(given, str):
        return parse_pose(what, given)
    try:
        return site.place(given).pose
    except InputError as error:
        raise InputError(f"{what}: {error}") from error


def require_no_approach(site: Site, what: str, goal: tuple[float, ...]) -> None:
    """Raise InputError, which calls the goal `what`, if it is a place with a straight approach."""
    if site.approach_to(goal):
        docks = (place for place in site.places if place.approach_distance)
        dock = min(docks, key=lambda place: math.dist(place.pose[:2], goal[:2]))
        raise InputError(
            f"{what} is the place {shown(dock.name)}, which has an approach_distance, but a "
            "fleet's schedule has no straight approach; send the robot to a place in front of it"
        )


def parse_trips(trips: Queries, site: Site, cells_of: GridFrame | None = None) -> list[Trip]:
    """Return the caller's trips as `Trip` records. Raise InputError if any is malformed.

    A name stands for one of the site's places. If the trips are in the `cells_of` a map, it stands
    for the (column, row) that the place is in.
    """

    def parse_end(end: str, robot: Any, given: Any) -> tuple[float, ...]:
        what = f"the {end} of robot {robot}"
        if cells_of is not None and not isinstance(given, str):
            return parse_pose(what, given)
        pose = pose_on(site, what, given)
        if end == "goal":
            require_no_approach(site, what, pose)
        return pose if cells_of is None else tuple(map(math.floor, cells_of.to_grid(*pose[:2])))

    if not np.iterable(trips):
        raise InputError(
            f"the robots must be a list or a dict of (start, goal), not {shown(trips)}"
        )
    parsed = []
    for name, trip in trips.items() if isinstance(trips, Mapping) else enumerate(trips):
        try:
            start, goal = () if isinstance(trip, str) else trip
        except (TypeError, ValueError):
            raise InputError(f"robot {name} must be a (start, goal), not {shown(trip)}") from None
        goal = None if goal is None else parse_end("goal", name, goal)
        parsed.append(Trip(str(name), parse_end("start", name, start), goal))
    if len({trip.name for trip in parsed}) < len(parsed):
        raise InputError("two robots have names that read the same, as 1 and '1' do")
    if not parsed:
        raise InputError("a fleet needs at least one robot")
    return parsed


def parse_settings(grid: OccupancyMap, values: Mapping[str, Any]) -> tuple[Settings, FleetSettings]:
    """Return the planner's and the fleet's settings. Raise InputError for a bad one, or map."""
    if not isinstance(grid, OccupancyMap):
        raise InputError(
            f"a fleet needs an OccupancyMap, not {type(grid).__name__}; make one with "
            "load_map(path) or OccupancyMap(cells, resolution)"
        )
    require_known(values, Settings, FleetSettings)
    settings = Settings.picked_from(values)
    require_round(settings)
    return settings, FleetSettings.picked_from(values)


def require_round(settings: Settings) -> None:
    """Raise InputError for a robot that must steer."""
    if settings.plans_headings:
        raise InputError(
            "a fleet is planned for robots that can turn on the spot, so not with hybrid_astar"
        )
    if settings.approach_distance:
        raise InputError("a fleet's schedule has no straight approach; leave approach_distance out")


def read_scen(
    path: str | os.PathLike[str], shape: tuple[int, ...] | None = None
) -> list[tuple[Cell, Cell]]:
    """Read the robots' starts and goals from a MovingAI `.scen` file.

    Args:
        path: The path of the file.
        shape: The (rows, columns) of the map. If it is given, the file must be for that size.

    Returns:
        A (start, goal) for each robot. Each is a cell (x, y): the column, and the row from the top.

    Raises:
        InputError: The file is unreadable, empty or malformed, or is for a map of another size.
    """
    file = parse_file("a scenario", path)
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if any("\0" in "".join(words) for _, words in rows):
        raise InputError(f"{file}: not UTF-8 text")
    if rows:
        _, first_words = rows[0]
        if len(first_words) == 2 and first_words[0].lower() == "version":
            del rows[0]
    if not rows:
        raise InputError(f"{file}: it has no robots")
    return [_read_row(f"{file}, line {number}", words, shape) for number, words in rows]


def _read_row(where: str, words: list[str], shape: tuple[int, ...] | None) -> tuple[Cell, Cell]:
    # Counted from the end, since a map's name may have spaces in it.
    try:
        width, height, x, y, goal_x, goal_y = map(int, words[2:][-7:-1])
        float(words[-1])
    except ValueError:
        line = shown(" ".join(words)[:80])
        raise InputError(f"{where}: expected {_COLUMNS}, with whole cells, not {line}") from None
    if min(width, height) < 1 or max(map(abs, (width * height, x, y, goal_x, goal_y))) > MAX_CELLS:
        raise InputError(f"{where}: no map has such a size or cell: {shown(' '.join(words))}")
    if shape and shape != (height, width):
        raise InputError(
            f"{where}: it is for a map of {width} x {height} cells, not {shape[1]} x {shape[0]}"
        )
    return (x, y), (goal_x, goal_y)


def read_trips(path: str | os.PathLike[str]) -> dict[str, tuple[Any, Any]]:
    """Read the robots' names, starts and goals from a YAML file.

    Args:
        path: The path of a file with a line such as `ada: {start: [0, 0], goal: [4, 2, 1.57]}` for
            each robot, in metres and radians. A place's name may stand for a pose. A robot that
            stands has no goal.

    Returns:
        Each robot's (start, goal) by its name, for `Fleet.plan`, which looks up the places. A
        missing goal is None.

    Raises:
        InputError: The file is unreadable, or an entry or a pose is malformed.
    """
    file = parse_file("a scenario", path)
    trips = {}
    for name, entry in read_mapping(file).items():
        ends = {key.lower(): pose for key, pose in entry.items()} if isinstance(entry, dict) else {}
        if set(ends) - {"goal"} != {"start"} or len(ends) != len(entry):
            raise InputError(
                f"{file}: robot {name} must have `start: [x, y]` and, unless it stands, "
                "`goal: [x, y]`, and nothing else"
            )
        poses = {
            end: _pose_or_name(f"{file}: the {end} of robot {name}", pose)
            for end, pose in ends.items()
            if end == "start" or pose not in _NULLS
        }
        trips[name] = poses["start"], poses.get("goal")
    return trips


def _pose_or_name(what: str, given: Any) -> tuple[float, ...] | str:
    is_name = isinstance(given, str) and given not in _NULLS
    return given if is_name else parse_pose(what, given)
