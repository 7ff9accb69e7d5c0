"""The classic problem (Stern et al. 2019): each robot fills a cell, and steps to one of four."""

import math
import threading
from collections import defaultdict
from typing import Any

import numpy as np

from astar_planner.budget import require_room
from astar_planner.errors import InputError, Reason
from astar_planner.fleet.budget import FleetBudget, failure
from astar_planner.fleet.mapf.passing import stuck_robots
from astar_planner.fleet.mapf.roadmap import BYTES_PER_MOVE, cell_roadmap
from astar_planner.fleet.mapf.schedule import Schedule, check_apart
from astar_planner.fleet.mapf.solver import Solver, constraints_for
from astar_planner.fleet.mapf.workspace import MapfWorkspace
from astar_planner.fleet.queries import Queries, Trip, parse_settings, parse_trips
from astar_planner.grid.regions import Mask, label
from astar_planner.maps.layers import Layers
from astar_planner.maps.occupancy import FREE, OccupancyMap
from astar_planner.maps.off_map import refuse_off_map
from astar_planner.registry import Cell
from astar_planner.sites import load_site

NEAREST_ON_CELLS = math.sqrt(0.5)
"""A robot that follows another round a corner gets this near to it."""

_REASONS = {
    "start": (Reason.START_OUTSIDE_MAP, Reason.START_BLOCKED),
    "goal": (Reason.GOAL_OUTSIDE_MAP, Reason.GOAL_BLOCKED),
}


def plan_on_cells(
    grid: OccupancyMap, trips: Queries, *, cancel: threading.Event | None = None, **settings: Any
) -> Schedule:
    """Plan a schedule in which no two robots share a cell, or swap two.

    Each robot fills one cell, and in each step waits or moves to one of four neighbours. The sum of
    costs is the least possible, unless `suboptimality` allows more.

    Args:
        grid: The map.
        trips: A (start, goal) for each robot, in a dict by name or in a list. Each is a whole cell
            (column, row), or the name of one of the `site`'s places, which stands for the cell that
            it is in. A goal of None leaves that robot standing.
        cancel: An event that stops the call when another thread sets it.
        **settings: Any field of `Settings` or `FleetSettings`. The robot's size is ignored.

    Returns:
        The schedule, with its paths in cells.

    Raises:
        PlanningError: There is no schedule, time or memory ran out, or the call was cancelled. It
            is a `FleetError` if it can name the robots at fault.
        InputError: A setting or a trip is wrong, or the map is too large for `max_memory`.
    """
    planning, fleet = parse_settings(grid, settings)
    budget = FleetBudget(planning, grid.cells.size, cancel)
    robots = parse_trips(trips, load_site(planning.site), cells_of=grid.frame)
    require_room(grid.frame.rows, grid.frame.columns, planning.max_memory)
    refuse_off_map(grid.frame, planning)
    cells = Layers(grid, planning).merged
    free = (cells < planning.barred_threshold) & (planning.crosses_unknown | (cells >= FREE))
    starts, goals = (_cells_of(robots, end, free) for end in ("start", "goal"))
    for robot, start in zip(robots, starts, strict=True):
        free[start] = robot.goal is not None
    regions, _ = label(free)
    groups = _by_region(robots, starts, goals, regions)

    budget.require(5 * BYTES_PER_MOVE * int(free.sum()), "a fleet on this map")
    roadmap, vertices = cell_roadmap(free, budget)
    ends = [
        (int(vertices[start]), int(vertices[goal]))
        for start, goal in zip(starts, goals, strict=True)
    ]
    for region, group in groups.items():
        budget.spend()
        inside = vertices[regions == region]
        stuck = stuck_robots(roadmap, inside, [ends[robot] for robot in group], budget)
        if stuck:
            names = [robots[group[robot]].name for robot in stuck]
            raise failure(Reason.UNREACHABLE, names, " cannot get by: there is no room to pass")

    workspace = MapfWorkspace(roadmap, budget)
    lower_bound = 0
    areas = np.bincount(regions.ravel())
    paths = [np.array([start[::-1]]) for start in starts]
    # A small region is quickly settled, and may show that the others need not be.
    for region in sorted(groups, key=lambda region: areas[region]):
        group = groups[region]
        names = [robots[robot].name for robot in group]
        constraints = constraints_for(roadmap, names, [ends[robot] for robot in group], budget)
        solution = Solver(workspace, names, constraints).solve(fleet.suboptimality or 1.0)
        lower_bound += solution.lower_bound
        for number, steps in zip(group, solution.paths, strict=True):
            paths[number] = roadmap.points[steps.tolist()].astype(int)
    times = np.arange(max(map(len, paths)), dtype=float)
    everyone = tuple(robot.name for robot in robots)
    schedule = Schedule(everyone, tuple(paths), times, lower_bound, budget.elapsed)
    check_apart(schedule, NEAREST_ON_CELLS, budget)
    return schedule


def _cells_of(robots: list[Trip], end: str, free: Mask) -> list[Cell]:
    """Return each robot's start or goal as (row, column). A standing robot's goal is its start."""
    outside, blocked = _REASONS[end]
    rows, columns = free.shape
    taken: dict[Cell, str] = {}
    for robot in robots:
        x, y, *_ = getattr(robot, end) or robot.start
        place = f"({x:.12g}, {y:.12g})"
        if x % 1 or y % 1:
            raise InputError(f"the {end} of robot {robot.name} must be a whole cell, not {place}")
        if not (0 <= x < columns and 0 <= y < rows):
            problem = f": its {end} {place} is outside the map of {columns} x {rows} cells"
            raise failure(outside, [robot.name], problem)
        cell = int(y), int(x)
        if not free[cell]:
            raise failure(blocked, [robot.name], f": its {end} {place} is not a free cell")
        if cell in taken:
            raise failure(blocked, [taken[cell], robot.name], f" share the {end} {place}")
        taken[cell] = robot.name
    return list(taken)


def _by_region(
    robots: list[Trip], starts: list[Cell], goals: list[Cell], regions: Any
) -> dict[int, list[int]]:
    """Return the numbers of the moving robots by region. Robots of two regions never meet."""
    groups = defaultdict(list)
    standing = any(robot.goal is None for robot in robots)
    for number, (robot, start, goal) in enumerate(zip(robots, starts, goals, strict=True)):
        if regions[start] != regions[goal]:
            walls = "obstacles or standing robots" if standing else "obstacles"
            problem = f": {walls} close every way from {start[::-1]} to its goal {goal[::-1]}"
            raise failure(Reason.UNREACHABLE, [robot.name], problem)
        if robot.goal is not None:
            groups[int(regions[start])].append(number)
    return groups
