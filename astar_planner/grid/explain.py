"""Puts into words why a point is blocked or cannot be reached, and what to change."""

from collections import deque
from dataclasses import replace

import numpy as np

from astar_planner.budget import Budget
from astar_planner.grid.astar import AStar
from astar_planner.grid.bottleneck import Gap, Passage, needed_width, widest_gap, widest_passage
from astar_planner.grid.costmap import Costmap
from astar_planner.grid.graph import Graph, graph_of
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.costs import LETHAL, CostModel, Costs
from astar_planner.maps.frame import Floats, Point, Window, centre_of, gaps
from astar_planner.maps.occupancy import FREE
from astar_planner.maps.zoning import depth_in
from astar_planner.paths.polyline import cell_centres
from astar_planner.registry import Cell
from astar_planner.settings import Settings
from astar_planner.zones import Zone, of_kind

_INFLATED_FOR = "the robot that the costmap was inflated for"
_MOST_PASSAGES = 2


def why_blocked(grid: Costmap, point: Point, cell: Cell) -> str:
    """Complete the sentence "the goal is ...", for a grid point where the robot may not be."""
    settings = grid.settings
    for name, keepout in grid.layers.keepouts.items():
        if keepout[cell] < settings.lethal_threshold:
            continue
        if name == "zones":
            return f"in {_nearest_keepout(grid, cell)}"
        if name in settings.layers:
            return f"in a keep-out zone of layer {name}"
        return "in a keep-out zone"
    if grid.costs[cell] == LETHAL:
        return f"inside {_obstacle(grid, cell)}"
    if grid.cells[cell] < FREE and not settings.crosses_unknown:
        return f"in unknown space ({unknown_advice(settings)})"
    if settings.map_is_costmap:
        return f"too near an obstacle for {describe_body(grid)}"
    return _why_too_near(grid, point, cell)


def _why_too_near(grid: Costmap, point: Point, cell: Cell) -> str:
    """Complete the sentence "the goal is ...", for a free point where the body has no room."""
    settings = grid.settings
    frame = grid.frame
    window = frame.around(point, grid.model.clearance_cells + 2)
    cells = grid.cells[window]
    distances = gaps(window, point) * frame.resolution
    to_obstacle = distances.min(where=cells >= settings.lethal_threshold, initial=np.inf)
    to_unknown = distances.min(where=cells < FREE, initial=np.inf)
    to_edge = (
        max(min(*point, frame.columns - point[0], frame.rows - point[1]), 0) * frame.resolution
    )
    if grid.cells[cell] >= settings.barred_threshold and to_obstacle == np.inf:
        return "in a cell that the costmap bars to the robot's centre"
    if settings.avoids_unknown and to_edge < min(to_obstacle, to_unknown):
        return f"{to_edge:.3g} m from the edge of the map, too near for {describe_body(grid)}"
    if to_unknown < to_obstacle and (settings.avoids_unknown or to_obstacle == np.inf):
        return f"{to_unknown:.3g} m from unknown space ({unknown_advice(settings)})"
    if to_obstacle == np.inf:
        return "on the very edge of the map"
    nearest = (distances == to_obstacle) & (cells >= settings.lethal_threshold)
    row, column = np.argwhere(nearest)[0] + (window[0].start, window[1].start)
    obstacle = _obstacle(grid, (row, column))
    return f"{to_obstacle:.3g} m from {obstacle}, too near for {describe_body(grid)}"


class UnreachableDiagnosis:
    """Says what lies between two regions, or hinders a steered robot within one.

    Finding out takes a pass over the map, so answers are kept.
    """

    def __init__(self, grid: Costmap) -> None:
        self._grid = grid
        self._known: dict[tuple[int, int], str] = {}
        self._passages: deque[Passage] = deque(maxlen=_MOST_PASSAGES)
        grid.watchers.add(self)

    def costs_changed(self, window: Window, before: Costs | None) -> None:
        """Forget every answer."""
        self._known.clear()
        self._passages.clear()

    def why_apart(self, start: Cell, goal: Cell, budget: Budget) -> str:
        """Complete the sentence "the goal cannot be reached: ..."."""
        key = self._grid.regions.at(start), self._grid.regions.at(goal)
        if key[0] == key[1]:
            return self._against_a_zone(start, goal, budget)
        if key not in self._known:
            self._known[key] = self._diagnose(start, goal, budget)
        return self._known[key]

    def narrowest_place(self, start: Cell, goal: Cell, budget: Budget) -> str:
        """Return a clause on the narrowest place within a region, if the body may not fit there."""
        grid = self._grid
        passage = next((each for each in self._passages if each.joins(start, goal)), None)
        if passage is None and (passage := widest_passage(grid, start, goal, budget)):
            self._passages.append(passage)
        roomy = grid.settings.robot.radius + (grid.model.margin_cells + 1) * grid.frame.resolution
        if passage is None or passage.gap.width >= 2 * roomy:
            return ""
        return f"; the narrowest place on the widest way is {passage.gap}"

    def _against_a_zone(self, start: Cell, goal: Cell, budget: Budget) -> str:
        grid = self._grid
        search = AStar(grid.graph)
        search.flood(np.array([grid.frame.number_of(start)], dtype=np.intc), budget)
        two_way = graph_of(grid.costs, grid.model, grid.graph.connectivity)
        step = _last_step_out(two_way, start, goal, search.reached(), budget)
        inside = of_kind(grid.layers.zones, "one_way")
        zone = grid.one_way_checker.first_fault(step)[1] or max(
            inside, key=lambda zone: depth_in(zone, step.mean(axis=0), grid.frame)
        )
        return f"every way goes against a one-way zone; the shortest, against {zone}"

    def _across_a_zone(self, start: Cell, goal: Cell, budget: Budget) -> str:
        grid = self._grid
        if not of_kind(grid.layers.zones, "keepout"):
            return ""
        relaxed = grid.without(grid.layers.zones)
        if relaxed.regions.of(start) != relaxed.regions.of(goal):
            return ""
        step = _last_step_out(relaxed.graph, start, goal, grid.regions.holding(start), budget)
        return f"{_nearest_keepout(grid, (int(step[1, 1]), int(step[1, 0])))} closes the way"

    def _diagnose(self, start: Cell, goal: Cell, budget: Budget) -> str:
        def joins(passable: Mask) -> bool:
            budget.check()
            labels, _ = label(passable)
            return labels[start] == labels[goal]

        grid = self._grid
        settings = self._grid.settings
        unmarked = grid.layers.unmarked
        if unmarked is not grid.cells and joins(grid.model.passable(grid.model.costs(unmarked))):
            return "live obstacles are in the way; if they are gone, call clear_obstacles"
        if why := self._across_a_zone(start, goal, budget):
            return why
        gap = widest_gap(grid, start, goal, budget)
        unknown = ""
        if not settings.crosses_unknown and (gap or grid.cells.min() < FREE):
            bold = CostModel(
                replace(settings, allow_unknown=True, inflate_unknown=None), grid.frame
            )
            if joins(bold.passable(bold.costs(grid.cells))):
                unknown = f"unknown space ({unknown_advice(settings)})"
        if gap:
            return _why_impassable(grid, gap, unknown)
        if unknown:
            return f"the only way is through {unknown}"
        walls = "obstacles or keep-out zones" if grid.layers.keepouts else "obstacles"
        return f"{walls} close every way to it"


def _why_impassable(grid: Costmap, gap: Gap, unknown: str) -> str:
    """Say why the body cannot pass a gap. `unknown` names another way, if there is one."""
    body = describe_body(grid)
    if grid.settings.map_is_costmap and not gap.width < needed_width(grid):
        body = _INFLATED_FOR
    if not gap.fits:
        why = f"every way is too narrow for {body}; the widest is {gap}"
        return f"{why}, unless the body overlaps {unknown}" if unknown else why
    why = too_coarse("cells", grid.frame.resolution, gap, needed_width(grid), body)
    return f"{why}, or let the body overlap {unknown}" if unknown else why


def too_coarse(cells: str, resolution: float, gap: Gap, needed: float, body: str) -> str:
    """Say why a body that needs only `needed` metres finds no path through a wider gap.

    `cells` is what the map's cells are called, and `body` describes the robot.
    """
    return (
        f"the map's {cells} of {resolution:g} m are too coarse for a gap that is {gap}: "
        f"{needed:.3g} m is enough for {body}, but a path runs through the {cells}' centres, and "
        f"those are off the gap's middle; use smaller {cells} or a smaller safety_margin"
    )


def _last_step_out(graph: Graph, start: Cell, goal: Cell, reached: Mask, budget: Budget) -> Floats:
    """Return the two grid points between which a graph's route leaves `reached` for good."""
    columns = graph.costs.shape[1]
    source, target = (row * columns + column for row, column in (start, goal))
    route = AStar(graph).search(source, target, 1.0, None, budget)
    assert route is not None
    last = min(np.flatnonzero(reached.flat[route])[-1], len(route) - 2)
    return cell_centres(route[last : last + 2], columns)


def _nearest_keepout(grid: Costmap, cell: Cell) -> Zone:
    zones = of_kind(grid.layers.zones, "keepout")
    return max(zones, key=lambda zone: depth_in(zone, centre_of(cell), grid.frame))


def _obstacle(grid: Costmap, cell: Cell) -> str:
    if "zones" in grid.layers.keepouts and grid.layers.keepouts["zones"][cell]:
        return str(_nearest_keepout(grid, cell))
    is_mapped = grid.layers.unmarked[cell] >= grid.settings.lethal_threshold
    return "an obstacle" if is_mapped else "a live obstacle"


def describe_body(grid: Costmap) -> str:
    """Describe the robot and its margin, to complete the words "too near for ..."."""
    if grid.settings.map_is_costmap and not grid.model.clearance_cells:
        return _INFLATED_FOR
    margin = grid.model.margin_cells * grid.frame.resolution
    radius = grid.settings.robot.radius
    if grid.settings.footprint is None:
        return f"robot_radius {radius:.3g} m plus safety_margin {margin:.3g} m"
    if grid.settings.plans_headings:
        return f"the footprint plus safety_margin {margin:.3g} m"
    return (
        f"the footprint, which a grid search treats as a circle of radius {radius:.3g} m, plus "
        f"safety_margin {margin:.3g} m (algorithm auto or hybrid_astar checks the polygon itself)"
    )


def unknown_advice(settings: Settings) -> str:
    """Return the advice on how to let a path into unknown space."""
    if settings.inflate_unknown:
        return "to go there, turn inflate_unknown off and set allow_unknown"
    return "to go there, set allow_unknown"
