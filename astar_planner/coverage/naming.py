"""The rooms that a user has named, and so split, merged or drawn."""

import numpy as np

from astar_planner import polygons
from astar_planner.budget import Budget
from astar_planner.coverage.raster import territories
from astar_planner.coverage.rooms import Labels, renumbered
from astar_planner.coverage.settings import CoverageSettings, NamedRoom
from astar_planner.errors import InputError, shown
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import GridFrame, describe_point


def corrected(rooms: Labels, job: CoverageSettings, frame: GridFrame, budget: Budget) -> Labels:
    """Return the rooms that were found, with each name of the job's as one room.

    A name with a polygon takes the floor inside that. A name with points takes the rooms that they
    are in. Where points of several names are in one room, each cell goes to the nearest.
    """
    named = job.named_rooms()
    if not named:
        return rooms
    first_number = int(rooms.max()) + 1
    result = rooms.copy()
    is_drawn = np.zeros(rooms.shape, dtype=np.bool_)
    sites: dict[int, list[tuple[int, int]]] = {}
    for number, room in enumerate(named, first_number):
        if room.polygon:
            cells = _drawn(room, rooms, frame) & ~is_drawn
            result[cells] = number
            is_drawn |= cells
        for cell in _cells_at(room, rooms, frame):
            sites.setdefault(int(rooms.flat[cell]), []).append((cell, number))
    for found, own in sites.items():
        is_own = (rooms == found) & ~is_drawn
        cells, numbers = np.array(own).T
        owners, _ = territories(is_own, cells, budget)
        result[is_own] = numbers[owners[is_own]]
    return renumbered(result)


def names_by_number(rooms: Labels, job: CoverageSettings, frame: GridFrame) -> dict[int, str]:
    """Return the name of each room that has one."""
    numbers = ((_number_of(room, rooms, frame), room.name) for room in job.named_rooms())
    return {number: name for number, name in numbers if number}


def chosen_rooms(rooms: Labels, job: CoverageSettings, frame: GridFrame) -> list[int]:
    """Return the numbers of the rooms that the job lists, in its order. Raises InputError."""
    numbers = []
    for room in job.listed_rooms():
        if isinstance(room, int):
            if not 1 <= room <= rooms.max():
                raise InputError(f"there is no room {room}; the floor has rooms 1 to {rooms.max()}")
            numbers.append(room)
        elif number := _number_of(room, rooms, frame):
            numbers.append(number)
        else:
            where = describe_point((room.points or room.polygon)[0])
            raise InputError(
                f"room {shown(room.name)} is at {where}, which is not on free floor that is joined "
                "to the robot's"
            )
    return list(dict.fromkeys(numbers))


def _number_of(room: NamedRoom, rooms: Labels, frame: GridFrame) -> int:
    """Return the number that most of a named room's cells have, or 0 if it is off the floor."""
    own = (
        rooms[_drawn(room, rooms, frame)]
        if room.polygon
        else rooms.flat[_cells_at(room, rooms, frame)]
    )
    return int(np.bincount(own, minlength=1).argmax())


def _drawn(room: NamedRoom, rooms: Labels, frame: GridFrame) -> Mask:
    corners = frame.points_to_grid(np.array(room.polygon))
    return polygons.filled(corners, rooms.shape) & (rooms > 0)


def _cells_at(room: NamedRoom, rooms: Labels, frame: GridFrame) -> list[int]:
    """Return the numbers of the cells that a room's points are in, of those that are on floor."""
    cells = (frame.cell_at(*point) for point in room.points)
    return [frame.number_of(cell) for cell in cells if cell and rooms[cell]]
