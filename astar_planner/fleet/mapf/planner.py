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
from astar_planner.fleet.mapf.constraint_table import FOREVER
from astar_planner.fleet.mapf.constraints import Constraints
from astar_planner.fleet.mapf.lattice import Lattice
from astar_planner.fleet.mapf.placing import (
    ROUNDING_CELLS,
    Journey,
    Placed,
    journey_of,
    place,
    require_apart,
    require_on_map,
)
from astar_planner.fleet.mapf.reservations import ReservationTable
from astar_planner.fleet.mapf.roadmap import BYTES_PER_MOVE, Steps
from astar_planner.fleet.mapf.schedule import Schedule, check_apart, step_times, track_of
from astar_planner.fleet.mapf.solver import Solution, Solver, constraints_for
from astar_planner.fleet.mapf.workspace import MapfWorkspace
from astar_planner.fleet.queries import Queries, Trip, parse_settings, parse_trips, require_round
from astar_planner.fleet.settings import FleetSettings
from astar_planner.grid.backend import GridBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.frame import Floats
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.off_map import refuse_off_map
from astar_planner.motion.lines import spans
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.paths.path import Path
from astar_planner.paths.polyline import subdivide
from astar_planner.pipeline import failed_check
from astar_planner.planner import Planner

# The work, in moves tried, that the first lattice gets before another is tried.
_FIRST_PATIENCE = 3_000_000
# The work that is spent on improving a first schedule when suboptimality is auto.
_SHORT_SEARCH = 5_000_000
_TOLL_PER_PITCH = 64
_HIGHEST_WEIGHT = 16.0


class Fleet:
    """Plans schedules for equal, round robots on one map, for one caller at a time.

    Args:
        grid: The map, which is copied. In its place, a `Planner` shares its map and its settings
            with the fleet, and must then not be used while the fleet plans.
        **settings: Any of the planner's settings and the fleet's own. With a `Planner`, only the
            fleet's own.

    Raises:
        InputError: For a bad setting, or a map that is too large for `max_memory`.
    """

    def __init__(self, grid: OccupancyMap | Planner, **settings: Any) -> None:
        if isinstance(grid, Planner):
            require_round(grid.settings)
            if not isinstance(grid.backend, GridBackend):
                raise InputError("a fleet needs a planner with a 2-D map")
            self.settings = grid.settings
            self.fleet_settings = FleetSettings.from_mapping(settings)
            self.backend = grid.backend
        else:
            self.settings, self.fleet_settings = parse_settings(grid, settings)
            refuse_off_map(grid.frame, self.settings)
            self.backend = GridBackend(Costmap(grid, self.settings))
        self.frame = grid.frame
        self._grid = self.backend.costmap
        self.files = self._grid.files
        """The files that the map and the keep-out mask were read from."""
        self.site = self._grid.layers.site
        """The places, zones and rooms of the setting `site`."""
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
        """Plan a schedule in which the robots keep `separation` between their centres.

        Robots that start nearer than that get no nearer.

        Args:
            trips: A (start, goal) for each robot, in a dict by name or in a list. Each pose is (x,
                y) or (x, y, yaw), in metres and radians in the map's frame, or the name of one of
                the `site`'s places. A goal of None leaves that robot standing.
            time_limit: A limit in seconds for this call, if it is below `max_planning_time`.
            cancel: An event that stops the call when another thread sets it.

        Returns:
            The schedule, with its paths in metres and a timed track for each robot.

        Raises:
            PlanningError: There is no schedule, time or memory ran out, or the call was cancelled.
                It is a `FleetError` if it can name the robots at fault.
            InputError: A trip is malformed, a name is unknown, a goal is a place with an
                `approach_distance`, or no lattice fits in `max_memory`.
        """
        robots = parse_trips(trips, self.site)
        budget = FleetBudget(self.settings, self._grid.cells.size, cancel, time_limit)
        moving = [robot for robot in robots if robot.goal]
        standing = [robot for robot in robots if not robot.goal]
        require_on_map(self.frame, robots)
        paths = {robot: np.array([robot.start[:2]]) for robot in standing}
        notes = []
        lower_bound = 0
        # The search may use up the time, and still have a schedule to check.
        checks = Budget(cancel=cancel)
        with budget.holding(self._lock), ExitStack() as cleared:
            for robot in moving:
                cleared.enter_context(self._grid.body_cleared(robot.start))
            journeys = [journey_of(self.backend, robot, budget) for robot in moving]
            if journeys:
                require_apart(journeys, standing, self._bodies, self.separation)
                placed, solution = self._solve(journeys, standing, budget)
                lower_bound = solution.lower_bound
                for (robot, *ends), vertices in zip(journeys, solution.paths, strict=True):
                    paths[robot] = placed.world[vertices.tolist()]
                    fault = self._first_fault(paths[robot], checks)
                    if fault is not None:
                        raise failed_check(fault)
                    notes += [f"robot {robot.name}: {end.note}" for end in ends if end.note]

        schedule = self._timed(robots, paths, lower_bound, notes, budget)
        check_apart(schedule, self.separation, checks)
        return schedule

    def _timed(
        self,
        robots: Sequence[Trip],
        paths: dict[Trip, Floats],
        lower_bound: int,
        notes: Sequence[str],
        budget: Budget,
    ) -> Schedule:
        """Return the schedule of the robots' paths, with a time for each step and the tracks."""
        ordered = tuple(paths[robot] for robot in robots)
        spacing = self.frame.resolution
        shortest_step = spacing / self.fleet_settings.fleet_speed
        times = step_times([self._seconds(path) for path in ordered], shortest_step)
        tracks = tuple(
            track_of(paths[robot], times, spacing, *self._yaws(robot)) for robot in robots
        )
        names = tuple(robot.name for robot in robots)
        return Schedule(names, ordered, times, lower_bound, budget.elapsed, tuple(notes), tracks)

    def is_safe(self, line: Floats) -> bool:
        """Check one robot's line against the map's obstacles. Other robots are not considered.

        Args:
            line: The (N, 2) points that the robot follows, in metres in the map's frame.

        Returns:
            Whether the line begins on the map and keeps clear of its obstacles.
        """
        start = tuple(line[0].tolist())
        if not self.frame.cell_at(*start):
            return False
        with self._lock, self._grid.body_cleared(start):
            return self._first_fault(line, Budget()) is None

    def timing(self, path: Path, limits: MotionLimits) -> Trajectory | None:
        """Return one robot's speeds along a path, if the map has speed limits.

        Args:
            path: The path that the robot follows, from rest.
            limits: The robot's limits on speed and acceleration.

        Returns:
            The trajectory, or None if no zone or mask limits the speed anywhere.
        """
        if not self._grid.layers.speeds:
            return None
        return self.backend.trajectory(path, limits, 0.0, Budget())

    def _first_fault(self, line: Floats, budget: Budget) -> tuple[float, float] | None:
        points = subdivide(np.column_stack(self.frame.to_grid(*line.T)), 1.0)
        escape = self.settings.start_tolerance / self.frame.resolution
        fault = self._grid.first_fault(points, escape, budget)
        return None if fault < 0 else self.frame.to_world(*points[fault])

    def _seconds(self, path: Floats) -> Floats:
        """Return the seconds that each move of a path takes at the lowest speed limit along it."""
        speeds = self._grid.layers.speeds
        top = self.fleet_settings.fleet_speed
        if not speeds:
            return spans(path) / top
        points = self.frame.points_to_grid(path)
        moves = (subdivide(points[at : at + 2], 1.0) for at in range(len(path) - 1))
        return spans(path) / [speeds.along(move, top).min(initial=top) for move in moves]

    def _yaws(self, robot: Trip) -> tuple[float, float | None]:
        """Return a robot's yaw at its start, and the yaw that it must end on, if there is one."""
        start_yaw = robot.start[2] if len(robot.start) > 2 else 0.0
        if self.settings.use_final_approach_orientation or not robot.goal or len(robot.goal) < 3:
            return start_yaw, None
        return start_yaw, robot.goal[2]

    def _first_patience(self) -> dict[int, int]:
        """Return each lattice's first allowance of work by its pitch in cells, coarsest first."""
        given = self.fleet_settings.lattice_spacing
        spacings = [given] if given else [self.separation / parts for parts in (1, 2, 4)]
        longest_side = max(self._grid.cells.shape)
        patience = {}
        for number, spacing in enumerate(spacings):
            cells = math.ceil(spacing / self.frame.resolution - 1e-6)
            pitch = max(min(cells, longest_side), 1)
            patience[pitch] = _FIRST_PATIENCE * 4**number
        return patience

    def _solve(
        self, journeys: Sequence[Journey], standing: Sequence[Trip], budget: FleetBudget
    ) -> tuple[Placed, Solution]:
        """Try each lattice in turn, with ever more work, and drop any that has no schedule."""
        if not np.array_equal(self._grid.cells, self._lattice_cells):
            self._lattices = {}
            self._lattice_cells = self._grid.cells.copy()
        patience = self._first_patience()
        refusal: Exception | None = None
        while patience:
            for pitch in list(patience):
                try:
                    work = patience[pitch] if len(patience) > 1 else math.inf
                    found = self._solve_on(pitch, journeys, standing, work, budget)
                    if found:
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
        """Solve on the lattice of one pitch. Return None if `patience` runs out first."""
        grid = self._grid
        names = [journey.trip.name for journey in journeys]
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
                raise failure(Reason.UNREACHABLE, [name], self._why_cut_off(standing))
        workspace = MapfWorkspace(placed.roadmap, budget)
        # Where a step is a whole robot long, pushing sends a crowd on very long ways round.
        pushes = pitch < separation or patience > _FIRST_PATIENCE
        solver = Solver(workspace, names, robots, pushes)
        factor = self.fleet_settings.suboptimality
        if not solver.find(patience):
            return None
        solution = solver.solve(factor) if factor else solver.settle(_SHORT_SEARCH)
        self._straighten(workspace, robots, solution.paths, pitch)
        return placed, solution

    def _why_cut_off(self, standing: Sequence[Trip]) -> str:
        """Return the rest of a message for a robot whose goal the roadmap does not reach."""
        if self._grid.one_way_checker and not standing:
            return ": it has no way through the one-way zones"
        others = listed([robot.name for robot in standing])
        problem = f": it cannot get past those that stand without a goal ({others})"
        if self._grid.one_way_checker:
            problem += ", or round the one-way zones"
        return problem

    def _straighten(
        self,
        workspace: MapfWorkspace,
        robots: Sequence[Constraints],
        paths: list[Steps],
        pitch: int,
    ) -> None:
        """Give each robot a short path that keeps off the walls, and arrives no later."""
        roadmap = workspace.roadmap
        grid = self._grid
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
