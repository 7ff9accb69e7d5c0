"""Round robots on a map in metres, which keep their distance at every instant."""

import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from astar_planner.budget import Budget
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.fleet.budget import FleetBudget, FleetError, failure, listed
from astar_planner.fleet.constraint_table import FOREVER
from astar_planner.fleet.constraints import Constraints
from astar_planner.fleet.lattice import Lattice
from astar_planner.fleet.placing import (
    ROUNDING_CELLS,
    Journey,
    Placed,
    journey_of,
    place,
    require_apart,
    require_on_map,
)
from astar_planner.fleet.queries import Queries, Trip, parse_settings, parse_trips
from astar_planner.fleet.reservations import ReservationTable
from astar_planner.fleet.roadmap import BYTES_PER_MOVE, Steps
from astar_planner.fleet.schedule import Schedule, check_apart, step_times, track_of
from astar_planner.fleet.solver import Solution, Solver, constraints_for
from astar_planner.fleet.workspace import MapfWorkspace
from astar_planner.grid.backend import GridBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.off_map import refuse_off_map
from astar_planner.paths.path import Path, spans
from astar_planner.paths.polyline import subdivide
from astar_planner.paths.trajectory import MotionLimits, Trajectory
from astar_planner.pipeline import failed_check

# Work, in moves tried: before another lattice is tried, and to improve a first schedule.
_FIRST_PATIENCE = 3_000_000
_SHORT_SEARCH = 5_000_000
_TOLL_PER_PITCH = 64
_HIGHEST_WEIGHT = 16.0


class Fleet:
    """Plans for equal robots on its own copy of one map, for one caller at a time.

    Any field of `Settings` or `FleetSettings` may be given by keyword. Raises InputError for a bad
    setting, or a map too large for `max_memory`. `map_may_grow` is as for `Planner`.
    """

    def __init__(self, grid: OccupancyMap, *, map_may_grow: bool = False, **settings: Any) -> None:
        self.settings, self.fleet_settings = parse_settings(grid, settings)
        if not map_may_grow:
            refuse_off_map(grid.frame, self.settings)
        self.frame = grid.frame
        self._grid = Costmap(grid, self.settings)
        self.backend = GridBackend(self._grid)
        self.files = self._grid.files
        """The files that the map and the keep-out mask were read from."""
        # Even points must not run through each other.
        self._bodies = max(2 * self.settings.robot.radius, self.frame.resolution / 100)
        self.separation = self._bodies + self.fleet_settings.gap(self.settings)
        """Metres that the centres of two robots keep between them."""
        self._lattices: dict[int, Lattice] = {}
        self._lattice_cells = self._grid.cells.copy()
        self._lock = threading.Lock()

    def plan(
        self,
        trips: Queries,
        *,
        time_limit: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Schedule:
        """A schedule for each robot's (start, goal), which are (x, y) or (x, y, yaw).

        A goal of None leaves that robot standing. Setting `cancel` from another thread stops the
        call. Raises PlanningError if there is no schedule, and InputError for a malformed trip.
        """
        robots, budget = (
            parse_trips(trips),
            FleetBudget(self.settings, self._grid.cells.size, cancel, time_limit),
        )
        moving = [robot for robot in robots if robot.goal]
        standing = [robot for robot in robots if not robot.goal]
        require_on_map(self.frame, robots)
        paths = {robot: np.array([robot.start[:2]]) for robot in standing}
        notes, lower_bound = [], 0
        # The search may use up the time, and still have a schedule to check.
        checks = Budget(cancel=cancel)
        with budget.holding(self._lock), ExitStack() as cleared:
            for robot in moving:
                cleared.enter_context(self._grid.body_cleared(robot.start))
            journeys = [journey_of(self.backend, robot, budget) for robot in moving]
            if journeys:
                require_apart(journeys, standing, self._bodies, self.separation)
                placed, (steps, lower_bound) = self._solve(journeys, standing, budget)
                for (robot, *ends), vertices in zip(journeys, steps, strict=True):
                    paths[robot] = placed.world[vertices.tolist()]
                    if (fault := self._first_fault(paths[robot], checks)) is not None:
                        raise failed_check(fault)
                    notes += [f"robot {robot.name}: {end.note}" for end in ends if end.note]

        ordered, spacing = [paths[robot] for robot in robots], self.frame.resolution
        speed = self.fleet_settings.fleet_speed
        times = step_times([self._seconds(path) for path in ordered], spacing / speed)
        tracks = tuple(track_of(paths[it], times, spacing, self._yaws(it)) for it in robots)
        names = tuple(robot.name for robot in robots)
        schedule = Schedule(
            names, tuple(ordered), times, lower_bound, budget.elapsed, tuple(notes), tracks
        )
        check_apart(schedule, self.separation, checks)
        return schedule

    def is_safe(self, line: Floats) -> bool:
        """Whether a robot that follows some (N, 2) points keeps clear of the map's obstacles."""
        start = tuple(line[0].tolist())
        if not self.frame.cell_at(*start):
            return False
        with self._lock, self._grid.body_cleared(start):
            return self._first_fault(line, Budget()) is None

    def timing(self, path: Path, limits: MotionLimits) -> Trajectory | None:
        """One robot's speeds along a path, if any zone or mask limits them."""
        if not self._grid.layers.speeds:
            return None
        return self.backend.trajectory(path, limits, 0.0, Budget())

    def _first_fault(self, line: Floats, budget: Budget) -> tuple[float, float] | None:
        points = subdivide(np.column_stack(self.frame.to_grid(*line.T)), 1.0)
        escape = self.settings.start_tolerance / self.frame.resolution
        fault = self._grid.first_fault(points, escape, budget)
        return None if fault < 0 else self.frame.to_world(*points[fault])

    def _seconds(self, path: Floats) -> Floats:
        """What each move takes at the lowest limit along it."""
        speeds, top = self._grid.layers.speeds, self.fleet_settings.fleet_speed
        if not speeds:
            return spans(path) / top
        points = self.frame.points_to_grid(path)
        moves = (subdivide(points[at : at + 2], 1.0) for at in range(len(path) - 1))
        return spans(path) / [speeds.along(move, top).min(initial=top) for move in moves]

    def _yaws(self, robot: Trip) -> tuple[float, ...]:
        goal = () if self.settings.use_final_approach_orientation else robot.goal or ()
        return (*robot.start[2:], 0.0)[0], *goal[2:]

    def _solve(
        self, journeys: Sequence[Journey], standing: Sequence[Trip], budget: FleetBudget
    ) -> tuple[Placed, Solution]:
        """Tries each lattice in turn, ever more patiently, and drops one that will not do."""
        if not np.array_equal(self._grid.cells, self._lattice_cells):
            self._lattices, self._lattice_cells = {}, self._grid.cells.copy()
        given, longest = self.fleet_settings.lattice_spacing, max(self._grid.cells.shape)
        spacings = [given] if given else [self.separation / parts for parts in (1, 2, 4)]
        cells = [min(math.ceil(each / self.frame.resolution - 1e-6), longest) for each in spacings]
        patience = {max(pitch, 1): _FIRST_PATIENCE * 4**at for at, pitch in enumerate(cells)}
        refusal: Exception | None = None
        while patience:
            for pitch in list(patience):
                try:
                    work = patience[pitch] if len(patience) > 1 else math.inf
                    if found := self._solve_on(pitch, journeys, standing, work, budget):
                        return found
                    patience[pitch] *= 4
                except (FleetError, InputError) as error:
                    if isinstance(error, FleetError) and error.reason != Reason.UNREACHABLE:
                        raise
                    # If a finer lattice does not fit in memory, the coarser one's reason stands.
                    refusal = error if isinstance(error, FleetError) else refusal or error
                    del patience[pitch]
        assert refusal
        raise refusal

    def _solve_on(
        self,
        pitch: int,
        journeys: Sequence[Journey],
        standing: Sequence[Trip],
        patience: float,
        budget: FleetBudget,
    ) -> tuple[Placed, Solution] | None:
        grid, names = self._grid, [journey.trip.name for journey in journeys]
        budget.start_afresh()
        blocks = int(np.count_nonzero(grid.model.passable(grid.costs))) // pitch**2
        size = 3 * 9 * BYTES_PER_MOVE * blocks
        budget.require(size, f"a lattice of {pitch * self.frame.resolution:g} m on this map")
        if pitch not in self._lattices:
            self._lattices[pitch] = Lattice(grid, pitch, budget)
        separation = self.separation / self.frame.resolution - ROUNDING_CELLS
        placed = place(grid, self._lattices[pitch], journeys, standing, separation, budget)
        robots = constraints_for(placed.roadmap, names, placed.ends, budget)
        for name, constraints in zip(names, robots, strict=True):
            if constraints.distance == FOREVER:
                others = listed([robot.name for robot in standing])
                problem = f": it cannot get past those that stand without a goal ({others})"
                if grid.one_way_checker:
                    problem = f"{problem}, or round" * bool(standing) or ": it has no way through"
                    problem += " the one-way zones"
                raise failure(Reason.UNREACHABLE, [name], problem)
        workspace = MapfWorkspace(placed.roadmap, budget)
        # Where a step is a whole robot long, pushing sends a crowd on very long ways round.
        pushes = pitch < separation or patience > _FIRST_PATIENCE
        solver, factor = Solver(workspace, names, robots, pushes), self.fleet_settings.suboptimality
        if not solver.find(patience):
            return None
        solution = solver.solve(factor) if factor else solver.settle(_SHORT_SEARCH)
        self._straighten(workspace, robots, solution.paths, pitch)
        return placed, solution

    def _straighten(
        self,
        workspace: MapfWorkspace,
        robots: Sequence[Constraints],
        paths: list[Steps],
        pitch: int,
    ) -> None:
        """Of the paths that are no later, give each robot a short one that keeps off the walls."""
        roadmap, grid = workspace.roadmap, self._grid
        columns, rows = np.clip(roadmap.points, 0, np.subtract(grid.cells.shape[::-1], 1)).T
        costs = grid.costs[rows.astype(int), columns.astype(int)]
        weights = np.minimum(grid.model.weights[costs], _HIGHEST_WEIGHT)[roadmap.moves].mean(axis=1)
        tolls = (_TOLL_PER_PITCH / pitch * roadmap.lengths * weights).astype(np.intc)
        reservations = ReservationTable(roadmap, len(paths), sum(map(len, paths)))
        reservations.show(paths)
        try:
            for robot, constraints in enumerate(robots):
                latest = len(paths[robot]) - 1
                paths[robot] = workspace.search.clear(
                    constraints, reservations, robot, latest, tolls
                )
                reservations.place(robot, paths[robot])
        except PlanningError as error:
            # The schedule is sound as it is.
            if error.reason != Reason.TIMEOUT:
                raise
