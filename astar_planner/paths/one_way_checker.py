"""The checker for one-way zones. It reads their polygons, and knows nothing of cells."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from astar_planner import polygons
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.zones import Zone, of_kind

_ROUNDING_CELLS = 1e-7


class OneWayChecker:
    """Finds steps that go against a one-way zone. It tests false if there are no such zones."""

    def __init__(self, zones: Iterable[Zone], frame: GridFrame) -> None:
        self._zones = of_kind(zones, "one_way")
        self._corners = [frame.points_to_grid(np.array(zone.polygon)) for zone in self._zones]
        angles = [zone.direction - frame.origin[2] for zone in self._zones]
        self._ways = np.reshape([(math.cos(it), math.sin(it)) for it in angles], (-1, 2))

    def __bool__(self) -> bool:
        return bool(self._zones)

    def against(self, steps: Floats) -> NDArray[np.intp]:
        """Return the index of the zone that each step goes against, or -1 where there is none.

        A step is a row of the grid points at both of its ends.
        """
        found = np.full(len(steps), -1)
        opposed = self._ways @ (steps[:, 2:] - steps[:, :2]).T < -_ROUNDING_CELLS
        for index in np.flatnonzero(opposed.any(axis=1)):
            some = np.flatnonzero(opposed[index])
            found[some[polygons.entered(self._corners[index], steps[some])]] = index
        return found

    def first_fault(self, points: Floats) -> tuple[int, Zone | None]:
        """Return the index of a polyline's first step against a zone, and that zone.

        If there is none, return (-1, None).
        """
        if self._zones:
            found = self.against(np.hstack((points[:-1, :2], points[1:, :2])))
            faults = np.flatnonzero(found >= 0)
            if len(faults):
                step = int(faults[0])
                return step, self._zones[found[step]]
        return -1, None
