"""One 3-D map under one set of settings: occupancy, costs and the checker, kept in step."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from astar_planner.budget import Budget, spare_bytes
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.layers import load_mask
from astar_planner.maps.occupancy import OCCUPIED
from astar_planner.maps.voxel_frame import BRICK, Box, Voxel
from astar_planner.maps.voxels import Bits, VoxelMap
from astar_planner.maps.walls import columns_over
from astar_planner.paths.flight_checker import FlightChecker
from astar_planner.paths.polyline import subdivided
from astar_planner.voxel.bricks import Bricks
from astar_planner.voxel.model import BLOCKED_COST, FlightModel
from astar_planner.voxel.settings import FlightSettings
from astar_planner.voxel.specks import Specks

_GRAZE = 1e-6
# On a mask that is a copy of the map, the grey of unmapped space reads as this at most.
_UNMAPPED_SHADE = 30


class VoxelCostmap:
    """The occupancy, the costs and the checker of one 3-D map.

    The map's bits change in place and are never replaced, so kernels may hold on to them. Each
    change is one assignment to them. Should Ctrl-C cut short what goes with it, `settle` finishes
    that.
    """

    def __init__(self, voxels: VoxelMap, settings: FlightSettings) -> None:
        self.version = 0
        self.frame = voxels.frame
        self.frame.require_room(settings.max_memory)
        model = FlightModel(settings, self.frame)
        self.voxels = voxels.copy()
        self.files = voxels.files
        self._keepout: Bits = np.zeros(voxels.bits.shape[2:], np.uint8)
        if mask := load_mask("keepout_mask", settings):
            self.files += mask.files
            shaded = (mask.cells > _UNMAPPED_SHADE) & (mask.cells < settings.lethal_threshold)
            if ndimage.binary_erosion(shaded).any():
                raise InputError(
                    f"keepout_mask {settings.keepout_mask} has shaded areas, which are costs in "
                    "2-D and would not keep a drone out; paint them black, or use mode: trinary"
                )
            self._keepout = columns_over(mask, mask.cells >= settings.lethal_threshold, self.frame)
            self._apply_keepout(self.voxels.bits)
        overlooks = settings.avoids_unknown and settings.inflate_unknown is None
        self._specks = Specks(self.voxels, overlooks)
        self._unsettled: list[Box] = []
        self._borrowed: tuple[Box, Bits] | None = None
        self.spare_bytes = spare_bytes(0, settings.max_memory) - self.frame.planner_bytes
        if self._specks.side:
            self.spare_bytes -= self._specks.plane.nbytes
        self._adopt(settings, model)

    def _adopt(self, settings: FlightSettings, model: FlightModel) -> None:
        self.settings = settings
        self.model = model
        specks = self._specks.plane
        heights = (model.floor, model.ceiling)
        self.bricks = Bricks(self.voxels, specks, model)
        self.checker = FlightChecker(
            self.voxels, specks, self._keepout, settings, settings.margin, heights
        )

    def under(self, settings: FlightSettings) -> "VoxelCostmap":
        """Return a view of the map under other settings, valid until the map changes."""
        other = copy.copy(self)
        other.spare_bytes -= self.bricks.held_bytes
        other._adopt(settings, FlightModel(settings, self.frame))
        return other

    def update(self, cells: ArrayLike, row: int, column: int, layer: int) -> bool:
        """Give a window new values. Returns whether any differed."""
        self.settle()
        box, rows = self.voxels.updated_rows(cells, row, column, layer)
        self._apply_keepout(rows, slice(box[0][1], box[1][1]))
        if np.array_equal(rows, self.voxels.rows(box)):
            return False
        self._write([box], self.voxels.rows(box), rows)
        return True

    def set_map(self, voxels: VoxelMap) -> bool:
        """Take the values of a map with the same frame. Returns whether any differed."""
        self.settle()
        boxes: list[Box] = []
        first_rows = np.arange(0, self.frame.size[1], BRICK)
        for z in range(0, self.frame.size[2], BRICK):
            ours = self.voxels.bits[:, z : z + BRICK]
            theirs = self._layers_of(voxels, z, z + BRICK)
            differences = (ours.view(np.uint16) != theirs.view(np.uint16)).any(axis=(0, 1))
            patches, _ = ndimage.label(np.logical_or.reduceat(differences, first_rows, axis=0))
            for y, x in ndimage.find_objects(patches):
                low = BRICK * x.start, BRICK * y.start, z
                boxes.append((low, (BRICK * x.stop, BRICK * y.stop, z + BRICK)))
        if boxes:
            (_, _, bottom), _ = boxes[0]
            _, (_, _, top) = boxes[-1]
            layers = self._layers_of(voxels, bottom, top)
            self._write(boxes, self.voxels.bits[:, bottom:top], layers)
        return bool(boxes)

    def settle(self) -> None:
        """Bring the specks and the costs into step with the map."""
        if self._borrowed:
            box, unknown = self._borrowed
            self.voxels.rows(box)[1] = unknown
            self._forget(box)
            self._borrowed = None
        while self._unsettled:
            box = self._widened(self._unsettled[-1], self._specks.side)
            self._specks.find(box)
            self._forget(box)
            self._unsettled.pop()

    def occupancy_at(self, voxel: Voxel) -> int:
        """Return a voxel's occupancy: 100 if occupied, 0 if free, or -1 if unknown."""
        return int(self.voxels.values_at(np.array([voxel])).item())

    def is_occupied(self, voxel: Voxel) -> bool:
        """Return whether a voxel is an obstacle."""
        return self.occupancy_at(voxel) == OCCUPIED

    def is_over_unknown(self, point: Floats) -> bool:
        """Return whether the body, at a grid point, overlaps any unknown voxel."""
        return self.checker.gap(point, self._body, True) < self._body

    @contextmanager
    def body_cleared(self, pose: Pose) -> Iterator[None]:
        """Treat the unknown voxels that the body overlaps at a world pose as free, for a while."""
        point = self.frame.to_grid(pose[:3])
        if not self.is_over_unknown(point):
            yield
            return
        box = low, high = self.frame.around(point, self._body)
        x, y, z = (
            np.maximum(np.abs(np.arange(first, stop) + 0.5 - at) - 0.5, 0) ** 2
            for first, stop, at in zip(low, high, point, strict=True)
        )
        under = z[:, None, None] + y[:, None] + x < self._body**2
        # The padding lines the mask up with the map's bytes, which hold 8 voxels along x.
        aligned = np.pad(under, [(0, 0), (0, 0), (low[0] % 8, 0)])
        mask = np.packbits(aligned, axis=2, bitorder="little")
        unknown = self.voxels.rows(box)[1]
        try:
            self._borrowed = box, unknown.copy()
            unknown[..., low[0] // 8 :][..., : mask.shape[2]] &= ~mask
            self._forget(box)
            yield
        finally:
            self.settle()

    @property
    def _body(self) -> float:
        """The body's radius in voxels, with a little more so that a touch counts."""
        return self.settings.robot.radius / self.frame.resolution + _GRAZE

    def passable(self, voxels: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return for each of some (N, 3) voxels whether the robot may be at its centre."""
        return self.bricks.costs_at(voxels) != BLOCKED_COST

    def links(self, begin: ArrayLike, end: ArrayLike, escape: bool, budget: Budget) -> bool:
        """Return whether the checker passes a straight line between two grid points."""
        return self.checker.first_fault(subdivided(np.array((begin, end))), escape, budget) < 0

    def grazes(self, point: Floats) -> bool:
        """Return whether a grid point touches a voxel that the robot's centre may not enter."""
        kinds = (False,) if self.settings.crosses_unknown else (False, True)
        return any(self.checker.gap(point, _GRAZE, unknown) < _GRAZE for unknown in kinds)

    def poll(self, budget: Budget, held_bytes: int) -> None:
        """Raise PlanningError if time is up, or if a search of `held_bytes` is out of memory."""
        budget.check()
        if self.bricks.out_of_memory:
            self.forget_costs()
            raise MemoryError("the costs of the voxels ran out of memory")
        if held_bytes + self.bricks.held_bytes > self.spare_bytes:
            self.forget_costs()
            budget.advice = ", or heuristic_weight for a smaller search"
            raise budget.out_of_memory()

    def coarser(self, held_bytes: int) -> "VoxelCostmap | None":
        """Return a costmap with voxels twice the size, or None if there is no room for one.

        It may lack the memory, or leave no room between the floor and the ceiling.
        """
        memory = self.spare_bytes - held_bytes - self.bricks.held_bytes
        try:
            settings = replace(self.settings, keepout_mask="", max_memory=memory)
            return VoxelCostmap(self.voxels.coarsened(), settings)
        except InputError:
            return None

    def make_room(self) -> None:
        """Forget the costs before a request, if earlier ones have left it too little memory."""
        if self.bricks.held_bytes > 0.75 * self.spare_bytes:
            self.forget_costs()

    def forget_costs(self) -> None:
        """Free the memory of the costs. They are worked out again when they are needed."""
        self.bricks.forget(np.arange(math.prod(self.frame.bricks)))

    def _write(self, boxes: list[Box], ours: Bits, theirs: Bits) -> None:
        self._unsettled = boxes.copy()
        ours[:] = theirs
        self.version += 1
        self.settle()

    def _widened(self, box: Box, voxels: int) -> Box:
        low, high = np.clip(np.add(box, [[-voxels], [voxels]]), 0, self.frame.size).tolist()
        return tuple(low), tuple(high)

    def _forget(self, box: Box) -> None:
        """Drop the costs of every brick that a change within a box may affect."""
        counts = self.frame.bricks
        low, high = np.array(self._widened(box, self.model.reach + 1))
        bricks = voxels_in((low // BRICK, (high - 1) // BRICK + 1))
        self.bricks.forget(bricks @ (1, counts[0], counts[0] * counts[1]))

    def _layers_of(self, voxels: VoxelMap, bottom: int, top: int) -> Bits:
        layers = voxels.bits[:, bottom:top]
        if self.settings.keepout_mask:
            layers = layers.copy()
            self._apply_keepout(layers)
        return layers

    def _apply_keepout(self, bits: Bits, rows: slice = slice(None)) -> None:
        bits[0] |= self._keepout[rows]
        bits[1] &= ~self._keepout[rows]


def voxels_in(box: Box) -> NDArray[np.intp]:
    """Return the (N, 3) x, y and z of a box's voxels, in the order of a [z, y, x] array."""
    low, high = box
    offsets = np.indices(np.subtract(high, low)[::-1].tolist(), dtype=np.intp).reshape(3, -1)
    return np.ascontiguousarray(offsets[::-1].T + low)
