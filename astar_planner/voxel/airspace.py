"""One 3-D map under one set of settings: occupancy, costs and the checker, kept in step."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from astar_planner.deadline import Deadline
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.maps.frame import Floats
from astar_planner.maps.layers import load_mask
from astar_planner.maps.occupancy import FREE, UNKNOWN
from astar_planner.maps.voxel_frame import BRICK, Box
from astar_planner.maps.voxels import Bits, VoxelMap, parse_layers
from astar_planner.maps.walls import columns_over
from astar_planner.memory import spare_bytes
from astar_planner.paths.flight_checker import FlightChecker, subdivided
from astar_planner.settings import Settings
from astar_planner.voxel.bricks import Bricks
from astar_planner.voxel.model import BLOCKED_COST, FlightModel
from astar_planner.voxel.settings import FlightSettings

_GRAZE = 1e-6


class Airspace:
    """The map's bits change in place and are never replaced, so kernels may hold on to them."""

    def __init__(self, voxels: VoxelMap, settings: Settings, flight: FlightSettings) -> None:
        self.frame, self.settings, self.flight = voxels.frame, settings, flight
        self.frame.require_room(settings.max_memory)
        self.model = FlightModel(settings, flight, self.frame)
        self.voxels = voxels.copy()
        self.files = voxels.files
        self._keepout: Bits | None = None
        if mask := load_mask("keepout_mask", settings):
            self.files += mask.files
            self._keepout = columns_over(mask, mask.cells >= settings.lethal_threshold, self.frame)
            self._apply_keepout(self.voxels.bits)
        self.bricks = Bricks(self.voxels, self.model)
        self.checker = FlightChecker(self.voxels, settings, self.model.floor, self.model.ceiling)
        self.escape = settings.start_tolerance / self.frame.resolution
        """The voxels of travel for which a start that is too near is excused."""
        self.spare_bytes = spare_bytes(0, settings.max_memory) - self.frame.planner_bytes

    def update(self, cells: ArrayLike, row: int, column: int, layer: int) -> bool:
        """Give a window new values. Returns whether any differed."""
        values = parse_layers(cells)
        box = self.voxels.box_at(values.shape, row, column, layer)
        rows = self.voxels.bits[:, box[0][2] : box[1][2], box[0][1] : box[1][1]]
        before = rows.copy()
        self.voxels.update(values, row, column, layer)
        self._apply_keepout(rows, slice(box[0][1], box[1][1]))
        changed = not np.array_equal(rows, before)
        if changed:
            self._forget(box)
        return changed

    def set_map(self, voxels: VoxelMap) -> bool:
        """Take the values of a map with the same frame. Returns whether any differed."""
        changed = np.zeros(self.frame.bricks[::-1], dtype=np.bool_)
        first_rows = np.arange(0, self.frame.size[1], BRICK)
        for number, slab in enumerate(changed):
            layers = slice(BRICK * number, BRICK * (number + 1))
            ours, theirs = self.voxels.bits[:, layers], voxels.bits[:, layers].copy()
            self._apply_keepout(theirs)
            differences = (ours.view(np.uint16) != theirs.view(np.uint16)).any(axis=(0, 1))
            if differences.any():
                slab[:] = np.logical_or.reduceat(differences, first_rows, axis=0)
                ours[:] = theirs
        side = 2 * math.ceil((self.model.reach + 1) / BRICK) + 1
        self.bricks.forget(np.flatnonzero(ndimage.maximum_filter(changed, side, mode="constant")))
        return bool(changed.any())

    @contextmanager
    def body_cleared(self, point: Floats) -> Iterator[None]:
        """For a while, the unknown voxels that a robot at a grid point is in are free."""
        radius = self.settings.body_radius / self.frame.resolution + 1e-6
        if self.checker.gap(point, radius, True) >= radius:
            yield
            return
        box = (x, y, z), _ = self.frame.around(point, radius)
        original = self.voxels.window(box)
        gaps = np.maximum(np.abs(voxels_in(box) + 0.5 - point) - 0.5, 0)
        under = (np.linalg.norm(gaps, axis=1) < radius).reshape(original.shape)
        try:
            self.update(np.where(under & (original == UNKNOWN), np.int8(FREE), original), y, x, z)
            yield
        finally:
            self.update(original, y, x, z)

    def passable(self, voxels: NDArray[np.intp]) -> NDArray[np.bool_]:
        """For (N, 3) voxels of the map, whether the robot may be at their centres."""
        return self.bricks.costs_at(voxels) != BLOCKED_COST

    def links(self, begin: ArrayLike, end: ArrayLike, escape: float, deadline: Deadline) -> bool:
        """Whether the checker passes a straight line between two grid points."""
        return self.checker.first_fault(subdivided(np.array((begin, end))), escape, deadline) < 0

    def grazes(self, point: Floats) -> bool:
        """Whether a grid point is on a voxel that the centre may not enter. Only an end may be."""
        kinds = (False,) if self.settings.crosses_unknown else (False, True)
        return any(self.checker.gap(point, _GRAZE, unknown) < _GRAZE for unknown in kinds)

    def poll(self, deadline: Deadline, held_bytes: int) -> None:
        """Raise PlanningError if it is time to stop, or a search that holds so much has to."""
        deadline.check()
        if self.bricks.out_of_memory:
            self.forget_costs()
            raise MemoryError("the costs of the voxels ran out of memory")
        if (held := held_bytes + self.bricks.held_bytes) > self.spare_bytes:
            self.forget_costs()
            raise PlanningError(
                Reason.TIMEOUT,
                f"the search filled max_memory with {held:,} bytes beside the map, though a path "
                "may exist; raise max_memory, or heuristic_weight for a smaller search",
            )

    def coarser(self, held_bytes: int) -> "Airspace | None":
        """The same with voxels twice the size, if it fits and leaves room between the limits."""
        memory = self.spare_bytes - held_bytes - self.bricks.held_bytes
        try:
            settings = replace(self.settings, keepout_mask="", max_memory=memory)
            return Airspace(self.voxels.coarsened(), settings, self.flight)
        except InputError:
            return None

    def make_room(self) -> None:
        """Before a request: earlier ones must not have left it too little memory."""
        if self.bricks.held_bytes > 0.75 * self.spare_bytes:
            self.forget_costs()

    def forget_costs(self) -> None:
        """Give back their memory. They are worked out again when they are needed."""
        self.bricks.forget(np.arange(math.prod(self.frame.bricks)))

    def _forget(self, box: Box) -> None:
        counts, reach = self.frame.bricks, self.model.reach + 1
        low = np.maximum(np.subtract(box[0], reach) // BRICK, 0)
        high = np.minimum((np.add(box[1], reach) - 1) // BRICK + 1, counts)
        self.bricks.forget(voxels_in((low, high)) @ (1, counts[0], counts[0] * counts[1]))

    def _apply_keepout(self, bits: Bits, rows: slice = slice(None)) -> None:
        if self._keepout is not None:
            bits[0] |= self._keepout[rows]
            bits[1] &= ~self._keepout[rows]


def voxels_in(box: Box) -> NDArray[np.intp]:
    """(N, 3): the x, y and z of each voxel, in the order of a [z, y, x] array."""
    low, high = box
    offsets = np.indices(np.subtract(high, low)[::-1].tolist(), dtype=np.intp).reshape(3, -1)
    return np.ascontiguousarray(offsets[::-1].T + low)
