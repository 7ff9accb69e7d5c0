"""Nav2's costmap, and a planner that follows it."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from astar_planner.maps.costs import INSCRIBED, PUBLISHED_VALUE, Costs
from astar_planner.maps.frame import GridFrame, Point, Window
from astar_planner.maps.occupancy import FREE, OCCUPIED, UNKNOWN, Cells, OccupancyMap
from astar_planner.nav2.parameters import Section
from astar_planner.planner import Planner
from astar_planner.robot import Polygon
from astar_planner.settings import DISTANCE, Settings, setting

# Nav2 draws an outline between the cells of its corners, which can stray by half a cell.
_DRAWING_ERROR_CELLS = 0.501
_BARRED = int(PUBLISHED_VALUE[INSCRIBED])


class Layout(NamedTuple):
    """All about a costmap but its costs. If any of it changes, the planners are built again."""

    rows: int
    columns: int
    resolution: float
    origin: Point
    footprint: Polygon
    """The robot's outline with Nav2's padding. For `robot_radius`, Nav2 gives 16 corners."""
    by_outline: bool
    """Whether Nav2 checks a path by drawing the footprint on the cells, or only by its centre."""


@dataclass(frozen=True)
class CostmapSettings(Settings):
    """The settings of a planner inside Nav2."""

    drawing_error: float = setting(0.0, "What Nav2's own check may add to the body.", **DISTANCE)

    @property
    def margin(self) -> float:
        """The safety margin in metres. If it is automatic, it is at least `drawing_error`."""
        if self.safety_margin is None:
            return max(super().margin, self.drawing_error)
        return self.safety_margin

    @cached_property
    def outline(self) -> Self | None:
        """The settings to plan for the exact footprint where its circle fails, if that applies."""
        falls_back = self.footprint and not self.traits.steers
        return self._for_outline() if falls_back else None

    @property
    def barred_threshold(self) -> int:
        """The occupancy from which a cell is barred. Nav2 refuses a centre in an inscribed cell."""
        return min(_BARRED, self.lethal_threshold)


class CostmapPlanner(Planner[GridFrame]):
    """A planner whose map is a costmap's lethal and unknown cells. Other costs are a layer.

    So the body's clearance is checked exactly, whatever the inflation layer did or left undone.
    """

    def __init__(self, costs: Costs, layout: Layout, settings: CostmapSettings) -> None:
        threshold = settings.barred_threshold
        matters = (threshold <= PUBLISHED_VALUE) | (PUBLISHED_VALUE == UNKNOWN)
        self._to_cells = np.where(matters, PUBLISHED_VALUE, np.int8(FREE)).tobytes()
        self._to_terrain = np.where(matters, 0, np.arange(256)).astype(np.uint8).tobytes()
        self._layout = layout
        whole = slice(0, layout.rows), slice(0, layout.columns)
        grid = OccupancyMap(self._cells_of(costs, whole), layout.resolution, layout.origin)
        super().__init__(grid, settings, map_may_grow=True)
        self.planar = self._in_2d("follow", "")
        self.follow(costs, whole)

    def follow(self, costs: Costs, window: Window) -> None:
        """Update the planner from one window of `costs`, which is the whole costmap."""
        cells = self._cells_of(costs, window)
        terrain = _looked_up(self._to_terrain, costs[window])
        costmap = self.planar.costmap
        with self._lock:
            costmap.layers.set_costs("Nav2's costmap", window, terrain)
            costmap.update(partial(costmap.layers.set_map, window, cells), compare=False)

    def _cells_of(self, costs: Costs, window: Window) -> Cells:
        cells = _looked_up(self._to_cells, costs[window]).view(np.int8)
        if self._layout.by_outline:
            # Nav2 takes a corner of the footprint that is off the map for a collision.
            for lines, part, size in zip((cells, cells.T), window, costs.shape, strict=True):
                if part.start == 0:
                    lines[0] = OCCUPIED
                if part.stop == size:
                    lines[-1] = OCCUPIED
        return cells


def _looked_up(table: bytes, costs: Costs) -> Costs:
    """Return `table[costs]`, several times as fast as NumPy, which first widens each index."""
    values = bytearray(costs.tobytes()).translate(table)
    return np.frombuffer(values, dtype=np.uint8).reshape(costs.shape)


def settings_for(section: Section, layout: Layout) -> CostmapSettings:
    """Return a section's settings, with the costmap's footprint unless the section has a body."""
    drawing_error = _DRAWING_ERROR_CELLS * layout.resolution if layout.by_outline else 0.0
    body: dict[str, Any] = {"drawing_error": drawing_error}
    if not section.has_body and len(layout.footprint) > 2:
        body["footprint"] = layout.footprint
    elif not section.has_body:
        body["robot_radius"] = max(math.hypot(*xy) for xy in layout.footprint)
    return CostmapSettings.from_mapping(body, section.settings)


def describe(planner: CostmapPlanner) -> str:
    """Return a line for the log that names the planner's algorithms and the robot's body."""
    costmap = planner.planar.costmap
    return ", or else ".join(_describe(it.settings) for it in (costmap, costmap.outline) if it)


def _describe(settings: Settings) -> str:
    words = f"{settings.chosen_algorithm} for a circle of radius {settings.robot.radius:.3g} m"
    if settings.footprint and settings.plans_headings:
        words = f"{settings.chosen_algorithm} for a footprint of {len(settings.footprint)} corners"
    if not settings.plans_headings:
        return words
    radius = settings.robot.turning_radius
    if settings.robot.holonomic:
        return f"{words} (omnidirectional)"
    turns = f"turning radius {radius:.3g} m" if radius else "turning on the spot"
    return f"{words} ({turns}, {'may reverse' if settings.allow_reverse else 'forward only'})"
