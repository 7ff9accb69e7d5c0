"""Nav2's costmap, and a planner that follows it."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from astar_planner.maps.costs import INSCRIBED, PUBLISHED_VALUE, Costs
from astar_planner.maps.frame import GridFrame, Window
from astar_planner.maps.occupancy import FREE, UNKNOWN, OccupancyMap
from astar_planner.nav2.canvas import Canvas, Layout
from astar_planner.nav2.parameters import Section
from astar_planner.planner import Planner
from astar_planner.settings import DISTANCE, Settings, setting

# Nav2 draws an outline between the cells of its corners, which can stray by half a cell.
_DRAWING_ERROR_CELLS = 0.501
_BARRED = int(PUBLISHED_VALUE[INSCRIBED])
_CORNERS_OF_A_CIRCLE = 16


@dataclass(frozen=True)
class CostmapSettings(Settings):
    """The settings of a planner inside Nav2.

    There the footprint has the user's padding already, and the controller makes its own checks. So
    the automatic margin is only a preference. A grid search keeps it, and where that leaves no way,
    Hybrid A* gives up as little of it as it can.
    """

    drawing_error: float = setting(0.0, "What Nav2's own check may add to the body.", **DISTANCE)

    @property
    def margin(self) -> float:
        """Metres that the body always keeps from obstacles."""
        if self.safety_margin is None and self.plans_headings:
            return self.localisation_error or 0.0
        return self.preferred_margin

    @property
    def preferred_margin(self) -> float:
        """Metres that the body keeps where there is room."""
        if self.safety_margin is None:
            return max(super().margin, self.drawing_error)
        return self.safety_margin

    @cached_property
    def outline(self) -> Self | None:
        """The settings to plan with where a grid search has no room, if they could find any."""
        could_fit = self.footprint or self.safety_margin is None
        return self._for_outline() if could_fit and not self.traits.steers else None

    @property
    def barred_threshold(self) -> int:
        """The occupancy from which a cell is barred. Nav2 refuses a centre in an inscribed cell."""
        return min(_BARRED, self.lethal_threshold)


class CostmapPlanner(Planner[GridFrame]):
    """A planner whose map is a costmap's lethal and unknown cells. Other costs are a layer.

    So the body's clearance is checked exactly, whatever the inflation layer did or left undone.
    """

    def __init__(self, canvas: Canvas, settings: CostmapSettings) -> None:
        threshold = settings.barred_threshold
        matters = (threshold <= PUBLISHED_VALUE) | (PUBLISHED_VALUE == UNKNOWN)
        self._to_cells = np.where(matters, PUBLISHED_VALUE, np.int8(FREE)).tobytes()
        self._to_terrain = np.where(matters, 0, np.arange(256)).astype(np.uint8).tobytes()
        self.canvas = canvas
        frame = canvas.frame
        cells = _looked_up(self._to_cells, canvas.costs).view(np.int8)
        grid = OccupancyMap(cells, frame.resolution, frame.origin)
        super().__init__(grid, settings, map_may_grow=True)
        self.planar = self._in_2d("follow", "")
        self.follow(frame.whole)

    def follow(self, window: Window) -> None:
        """Update the planner from one window of its canvas."""
        costs = self.canvas.costs[window]
        cells = _looked_up(self._to_cells, costs).view(np.int8)
        terrain = _looked_up(self._to_terrain, costs)
        self.canvas.raise_rim(terrain, window)
        costmap = self.planar.costmap
        with self._lock:
            costmap.layers.set_costs("Nav2's costmap", window, terrain)
            costmap.update(partial(costmap.layers.set_map, window, cells), compare=False)


def _looked_up(table: bytes, costs: Costs) -> Costs:
    """Return `table[costs]`, several times as fast as NumPy, which first widens each index."""
    values = bytearray(costs.tobytes()).translate(table)
    return np.frombuffer(values, dtype=np.uint8).reshape(costs.shape)


def settings_for(section: Section, layout: Layout) -> CostmapSettings:
    """Return a section's settings, with the costmap's footprint unless the section has a body."""
    drawing_error = _DRAWING_ERROR_CELLS * layout.resolution if layout.by_outline else 0.0
    body = {} if section.has_body else _body_of(layout)
    return CostmapSettings.from_mapping(body | {"drawing_error": drawing_error}, section.settings)


def _body_of(layout: Layout) -> dict[str, Any]:
    """Return the setting for the costmap's padded body: a footprint, or a radius."""
    radii = [math.hypot(x, y) for x, y in layout.footprint]
    if len(radii) < 3:
        return {"robot_radius": max(radii)}
    # Nav2 pads along x and y. So of a circle's corners, those on the axes have the padded radius.
    is_circle = len(radii) == _CORNERS_OF_A_CIRCLE and np.ptp(radii) < layout.resolution / 2
    if is_circle and not layout.by_outline:
        return {"robot_radius": radii[0]}
    return {"footprint": layout.footprint}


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
