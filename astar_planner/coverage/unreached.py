"""Names the rooms and the zones of a job that its route does not get into."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.coverage.floor import Floor
from astar_planner.coverage.naming import names_by_number
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Window, describe_point
from astar_planner.maps.geojson import WorkArea

# A tool may reach a little way in through a door. Below this share, a part counts as not reached.
_LEAST_SHARE = 0.1


class Unreached(NamedTuple):
    """A room or a zone that is left."""

    name: str
    note: str
    cells: NDArray[np.intp]
    """The rows and columns of its free cells that are left, as an (N, 2) array."""


def unreached_parts(
    floor: Floor, left: Mask, job: CoverageSettings, areas: tuple[WorkArea, ...]
) -> list[Unreached]:
    """Return the job's areas or, if it has none, its rooms, of which next to nothing is cleaned."""
    frame = floor.grid.frame
    found = []
    for name, window, own in _areas(floor, areas) if areas else _rooms(floor, job):
        is_done = floor.cleaned[window] | floor.free[window] & ~left[window]
        if np.count_nonzero(own & is_done) >= _LEAST_SHARE * np.count_nonzero(own):
            continue
        cells = np.argwhere(own & ~is_done) + np.array((window[0].start, window[1].start))
        middle = cells[np.hypot(*(cells - cells.mean(axis=0)).T).argmin()]
        area = len(cells) * frame.resolution**2
        where = describe_point(frame.centre(*middle.tolist()))
        why = "the robot cannot get there, or has no room to work there"
        note = f"{name}, with {area:.3g} m^2 round {where}, is not covered: {why}"
        found.append(Unreached(name, note, cells))
    return found


def _areas(floor: Floor, areas: tuple[WorkArea, ...]) -> Iterator[tuple[str, Window, Mask]]:
    """Yield each area's name, its window and its free cells there."""
    for area in areas:
        window, inside = area.cells(floor.grid.frame)
        own = inside & floor.is_open[window]
        if floor.order:
            own &= floor.free[window]
        yield area.name, window, own


def _rooms(floor: Floor, job: CoverageSettings) -> Iterator[tuple[str, Window, Mask]]:
    """Yield the name of each room of the job, its window and its free cells there."""
    names = names_by_number(floor.rooms, job, floor.grid.frame)
    for number, window in enumerate(floor.windows, 1):
        if window:
            own = (floor.rooms[window] == number) & floor.free[window]
            yield f"room {names.get(number, number)}", window, own
