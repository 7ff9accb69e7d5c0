"""The library's front door, which checks what callers give it and lets one in at a time.

Coverage and flight are imported where they are first used, so that a program without them, such as
the Nav2 plugin, does not load them.
"""

import pathlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Protocol, cast
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner import pipeline
from astar_planner.backend import Frame, PlannerBackend, Request, Role
from astar_planner.batch import plan_many
from astar_planner.budget import Budget, spare_bytes
from astar_planner.containers import Log
from astar_planner.errors import InputError, PlanningError, shown
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.building import backend_for, rebuilt
from astar_planner.grid.halo import mark_politely
from astar_planner.grid.recording import BYTES_PER_EVENT, Recording
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, Pose, parse_pose, window_at
from astar_planner.maps.geojson import PolygonMap
from astar_planner.maps.occupancy import OccupancyMap, parse_cells
from astar_planner.maps.off_map import refuse_off_map, refuse_zones_off_map
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.paths.path import Path, joined
from astar_planner.settings import Settings, Spec, require_known
from astar_planner.sites import Site
from astar_planner.tours import Tour, tour
from astar_planner.zones import Zone

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from astar_planner.coverage.route import CoveragePath
    from astar_planner.voxel.costmap import VoxelCostmap

    FrameType = TypeVar("FrameType", bound=Frame, covariant=True, default=Any)
else:
    from typing import TypeVar

    FrameType = TypeVar("FrameType")

Where = Pose | str
"""A pose, or the name of a place."""

_NO_FLOOR = "there is no floor to clean"
_THREADS = Spec(int, "", limits=(1, 1024), automatic=True)
_POLITE_DISTANCE = Spec(float, "", unit="m", limits=(0.0, 5.0))
_SPEED = Spec(float, "", unit="m/s", limits=(-100.0, 100.0))


class Map(Protocol[FrameType]):
    """An `OccupancyMap` or a `VoxelMap`."""

    @property
    def frame(self) -> FrameType:
        """Where the map lies in the world: its origin, resolution and size."""


class WrongMapError(InputError, AttributeError):
    """Raised when a member for 2-D maps is used on a 3-D one, or the other way round.

    It is an AttributeError too, so that `hasattr` tells whether a planner has the member.
    """


class Planner(Generic[FrameType]):
    """Plans paths on its own copy of one map, in 2-D or in 3-D.

    Its methods may be called from any thread. A pose is `(x, y)` or `(x, y, yaw)` in metres and
    radians, in the map's frame. On a 3-D map it is `(x, y, z)` or `(x, y, z, yaw)`. The name of one
    of the `site`'s places can stand for a start, a via point, a stop, a goal or a dock.

    Args:
        grid: An `OccupancyMap` or a `VoxelMap`.
        settings: The settings to begin from. The defaults are used if it is left out.
        map_may_grow: Whether `set_map` may bring a larger map later, as under SLAM. If not, a mask
            or a zone that lies wholly off the map is refused.
        **changes: Any setting by name, such as `robot_radius=0.3`.

    Raises:
        InputError: A setting is wrong, or the map is too large for `max_memory`.

    Example:
        >>> planner = Planner(OccupancyMap(np.zeros((100, 100)), 0.05), robot_radius=0.2)
        >>> round(planner.plan((1.0, 1.0), (4.0, 1.0)).length, 1)
        3.0
    """

    def __init__(
        self,
        grid: Map[FrameType],
        settings: Settings | None = None,
        *,
        map_may_grow: bool = False,
        **changes: Any,
    ) -> None:
        self._map_may_grow = map_may_grow
        self._work_areas = grid.areas if isinstance(grid, PolygonMap) else ()
        self._lock: threading.Lock = threading.Lock()
        self._routes: WeakSet[Route] = WeakSet()
        backend: PlannerBackend
        if isinstance(grid, OccupancyMap):
            settings = Settings.from_mapping(changes, settings)
            backend = backend_for(grid, settings)
        elif isinstance(grid, VoxelMap):
            backend = _flight_backend(grid, settings, changes)
            settings = backend.settings
        else:
            raise InputError(
                f"a planner needs an OccupancyMap or a VoxelMap, not {type(grid).__name__}; make "
                "one with load_map(path) or OccupancyMap(cells, resolution)"
            )
        if not map_may_grow:
            refuse_off_map(grid.frame, settings)
        self._adopt(backend)
        if settings.heuristic == "landmarks":
            self.prepare()

    def _adopt(self, backend: PlannerBackend) -> None:
        replanners = [(route, backend.replanner()) for route in self._routes]
        self._usual = backend.replanner() if backend.settings.traits.incremental else backend
        self._backend = backend
        self.settings: Settings = backend.settings
        self.frame: FrameType = backend.costmap.frame
        self.files: tuple[pathlib.Path, ...] = backend.costmap.files
        """The files that the map, the masks and the zones were read from."""
        self._snapshot: tuple[int, Costs] | None = None
        for route, replanner in replanners:
            route._backend = replanner

    @property
    def backend(self) -> PlannerBackend:
        """The object that does the planning. It is for this package's own use, and may change."""
        return self._backend

    @property
    def prepared(self) -> bool:
        """Whether `prepare` has nothing to do. An update that lowers a cell's cost ends that."""
        return self._backend.prepared

    def prepare(self, cancel: threading.Event | None = None) -> None:
        """Do work now that makes later plans quicker, without changing what they cost.

        On a 2-D map it builds landmarks for the A* heuristic, and on a 3-D map the costs. Other
        threads can plan and update meanwhile.

        Args:
            cancel: An event that another thread sets to stop the work.

        Raises:
            PlanningError: It was cancelled.
        """
        self._backend.prepare(self._lock, Budget(cancel=cancel))

    def plan(
        self,
        start: Where,
        goal: Where,
        via: Iterable[Where] = (),
        *,
        goal_tolerance: float | None = None,
        time_limit: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Path:
        """Find a safe path from a start, through some via points in turn, to a goal.

        Args:
            start: The robot's pose.
            goal: The pose to reach. Without a yaw, any heading will do.
            via: The poses to pass on the way.
            goal_tolerance: How many metres a blocked goal or via point may be moved. It overrides
                the setting for this call.
            time_limit: Seconds after which to give up, if that is less than `max_planning_time`.
            cancel: An event that another thread sets to stop the search.

        Returns:
            A path that has passed the collision check.

        Raises:
            PlanningError: There is no path, or none was found in time. Its `reason` says which.
            InputError: A pose is malformed.
        """
        settings = self.settings
        if goal_tolerance is not None:
            settings = replace(settings, goal_tolerance=goal_tolerance)
        budget = Budget(settings.plan_time_limit, cancel, time_limit)
        poses = self._waypoints(start, goal, via, budget)
        with budget.holding(self._lock):
            return pipeline.plan(self._usual, poses, settings.goal_tolerance, budget)

    def improve(
        self,
        start: Where,
        goal: Where,
        via: Iterable[Where] = (),
        *,
        cancel: threading.Event | None = None,
    ) -> Iterator[Path]:
        """Yield ever better paths from `ara_star`, each as soon as it is found.

        It ends with a path whose `bound` is 1, or at the time limit. Any other algorithm yields its
        one path.

        Args:
            start: The robot's pose.
            goal: The pose to reach.
            via: The poses to pass on the way.
            cancel: An event that another thread sets to stop the search.

        Raises:
            PlanningError: There is no path, or the time ran out before the first.
            InputError: A pose is malformed.
        """
        budget = Budget(self.settings.plan_time_limit, cancel)
        poses = self._waypoints(start, goal, via, budget)
        rounds: dict[PlannerBackend, Iterator[Path]] = {}

        def next_path() -> Path | None:
            with budget.holding(self._lock):
                # A new map or new zones make it begin again.
                backend = self._usual
                if backend not in rounds:
                    request = Request(poses, self.settings.goal_tolerance, budget)
                    rounds[backend] = pipeline.improve(backend, request, backend.plan)
                return next(rounds[backend], None)

        return iter(next_path, None)

    def plan_many(
        self,
        queries: Iterable[Sequence[Where]],
        *,
        threads: int | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Path | PlanningError]:
        """Plan many paths in one call. On a 2-D map, they are planned on all cores.

        Args:
            queries: Pairs of a start pose and a goal pose.
            threads: The most threads to use. By default there is one for each core.
            cancel: An event that another thread sets to stop the batch.

        Returns:
            For each query in order, its path, or the error that `plan` would have raised.

        Raises:
            InputError: A query is malformed.
        """
        requests = []
        for number, query in _numbered("queries", queries):
            try:
                start, goal = query
            except (TypeError, ValueError):
                raise InputError(
                    f"query {number} must be (start, goal), not {shown(query)}"
                ) from None
            requests.append(
                [self._pose(f"start {number}", start), self._pose(f"goal {number}", goal)]
            )
        threads = _THREADS.parse("threads", threads)
        try:
            with Budget(self.settings.plan_time_limit, cancel).holding(self._lock):
                return plan_many(self._backend, requests, threads, cancel)
        except PlanningError as error:
            return [error] * len(requests)

    def costs_to(
        self, start: Where, goals: Iterable[Where], *, cancel: threading.Event | None = None
    ) -> Floats:
        """Find the least cost from one start to each of many goals, with a single search.

        Args:
            start: The robot's pose.
            goals: The poses to reach.
            cancel: An event that another thread sets to stop the search.

        Returns:
            The cost of the best route over the grid to each goal, in metres of open floor. It is
                infinity where there is no path.

        Raises:
            PlanningError: The start is blocked or off the map, or the time ran out.
            InputError: A pose is malformed.
        """
        budget = Budget(self.settings.plan_time_limit, cancel)
        begin = self._pose("start", start)
        ends = self._poses("goal", goals, budget)
        with budget.holding(self._lock):
            return self._backend.costs_to(begin, ends, budget)

    def route_to(self, goal: Where) -> "Route":
        """Make a `Route`, which plans to one goal again and again and repairs only what changed.

        Args:
            goal: The pose to reach.

        Raises:
            InputError: The pose is malformed.
        """
        goal = self._pose("goal", goal)
        with self._lock:
            self._routes.add(route := Route(self._backend.replanner(), goal, self._lock))
        return route

    def tour(
        self,
        start: Where,
        stops: Iterable[Where],
        end: Where | None = None,
        *,
        cancel: threading.Event | None = None,
    ) -> Tour:
        """Find a path through some stops in the order that costs least.

        Args:
            start: The robot's pose.
            stops: The poses to visit, in any order.
            end: The pose to finish at. Without one, the tour ends at its last stop.
            cancel: An event that another thread sets to stop the work.

        Returns:
            The path, with the order of the stops.

        Raises:
            PlanningError: A stop cannot be reached, which the message names, or the time ran out.
            InputError: A pose is malformed, or there are no stops or too many.
        """
        budget = Budget(self.settings.job_time_limit, cancel, wanted="tour")
        first = self._pose("start", start)
        places = self._poses("stop", stops, budget)
        last = None if end is None else self._pose("end", end)
        with budget.holding(self._lock):
            return tour(self._usual, first, places, last, budget)

    def resume(self, path: Path, pose: Pose) -> Path | None:
        """Take up an earlier path again, if it is still safe, without a search.

        Args:
            path: A path from this planner.
            pose: The robot's pose, which is on or near the path.

        Returns:
            The rest of the path from `pose`, costed on the map as it is now; or None if that is no
                longer safe.

        Raises:
            InputError: The path or the pose is malformed.
        """
        with self._lock:
            rest, whole = _safe_part(self._backend, path, pose)
        return rest if whole else None

    def trajectory(
        self,
        path: Path,
        limits: MotionLimits | None = None,
        *,
        start_speed: float = 0.0,
        start_motion: Sequence[ArrayLike] | None = None,
        **changes: Any,
    ) -> Trajectory:
        """Find the quickest way to follow a path within a robot's limits, and stop at its end.

        Args:
            path: A path from this planner.
            limits: The limits on speed and acceleration. If it is left out, they are the
                defaults with the planner's own `max_speed`.
            start_speed: The robot's speed along the path, in m/s. It is negative in reverse.
            start_motion: For a drone that is moving, its pose, velocity (m/s) and acceleration
                (m/s²), in place of `start_speed`.
            **changes: Any field of `MotionLimits` by name, such as `max_speed=1.0`.

        Returns:
            The poses with their times and speeds.

        Raises:
            InputError: An argument or a limit is wrong.
            PlanningError: A drone cannot get onto the path safely from `start_motion`.
        """
        _require_path(path, self.frame.axes)
        limits = limits or MotionLimits(max_speed=self.settings.max_speed)
        limits = MotionLimits.from_mapping(changes, limits)
        start: float | Motion = _SPEED.parse("start_speed", start_speed)
        if start_motion is not None:
            if start:
                raise InputError("give start_speed or start_motion, not both")
            start = _parse_motion(start_motion)
        budget = Budget(self.settings.plan_time_limit)
        with budget.holding(self._lock):
            return self._backend.trajectory(path, limits, start, budget)

    def update(self, cells: ArrayLike, row: int = 0, column: int = 0, layer: int = 0) -> bool:
        """Replace a window of the map. Only the cells that differ are inflated again.

        Args:
            cells: The new values, as in the map: `(rows, columns)`, or `(layers, rows, columns)`.
            row: The first row of the window.
            column: The first column of the window.
            layer: The first layer of the window, on a 3-D map.

        Returns:
            Whether anything changed.

        Raises:
            InputError: A value is wrong, or the window reaches past the map's edge. Nothing is
                changed.
        """
        if self.frame.axes == 3 or layer:
            with self._lock:
                return self._in_3d("update with a layer").update(cells, row, column, layer)
        values = parse_cells(cells)
        with self._lock:
            costmap = self._in_2d("update", "").costmap
            window = window_at(costmap.frame, values.shape, row, column)
            return costmap.update(partial(costmap.layers.set_map, window, values))

    def mark(
        self, obstacles: ArrayLike, row: int = 0, column: int = 0, *, polite_distance: float = 0.0
    ) -> bool:
        """Replace the live obstacles, such as those that a sensor sees, in a window of a 2-D map.

        Args:
            obstacles: A `(rows, columns)` array. A true cell is occupied, and a false one is as the
                map has it.
            row: The first row of the window.
            column: The first column of the window.
            polite_distance: Where there is room, paths keep the body this many metres from the
                obstacles. Give the same figure in every call, or 0 to leave those costs alone.

        Returns:
            Whether anything changed.

        Raises:
            InputError: The window reaches past the map's edge, or `map_is_costmap` is set.
        """
        with self._lock:
            costmap = self._in_2d("mark", "use `update` or `set_map`").costmap
            if self.settings.map_is_costmap:
                raise InputError("with map_is_costmap, live obstacles must come in the costmap")
            marks = parse_cells(obstacles) > 0
            window = window_at(costmap.frame, marks.shape, row, column)
            distance = _POLITE_DISTANCE.parse("polite_distance", polite_distance)
            return mark_politely(costmap, window, marks, distance)

    def set_terrain(self, values: ArrayLike, row: int = 0, column: int = 0) -> bool:
        """Replace the cost of the ground, such as gravel or grass, in a window of a 2-D map.

        Args:
            values: A `(rows, columns)` array from 0 to 100. Each value is its cell's least cost.
            row: The first row of the window.
            column: The first column of the window.

        Returns:
            Whether anything changed.

        Raises:
            InputError: A value or the window is wrong, or the settings make the search ignore
                costs.
        """
        with self._lock:
            costmap = self._in_2d("set_terrain", "a drone does not touch the ground").costmap
            self.settings.require_costs("terrain")
            terrain = parse_cells(values)
            return costmap.set_terrain(
                window_at(costmap.frame, terrain.shape, row, column), terrain
            )

    def set_map(self, grid: Map[FrameType]) -> bool:
        """Replace the whole map, with one that may have another size, origin or resolution.

        Routes, live obstacles, terrain and zones stay where they are in the world.

        Args:
            grid: The new map, which is of the same kind as the old.

        Returns:
            Whether anything changed.

        Raises:
            InputError: The map is of the other kind, or too large for `max_memory`.
        """
        kind = VoxelMap if self.frame.axes == 3 else OccupancyMap
        if not isinstance(grid, kind):
            raise InputError(f"this planner's set_map needs a {kind.__name__}, not {shown(grid)}")
        with self._lock:
            if isinstance(grid, VoxelMap):
                costmap = self._in_3d("set_map")
                if grid.frame == self.frame:
                    return costmap.set_map(grid)
                self._adopt(_flight_backend(grid, self.settings, {}))
                return True
            assert isinstance(grid, OccupancyMap)
            backend = self._in_2d("set_map", "")
            layers = backend.costmap.layers
            if grid.frame == self.frame:
                edit = partial(layers.set_map, grid.frame.whole, parse_cells(grid.cells))
                return backend.costmap.update(edit)
            # The files are not read again, since they may have changed or gone.
            kept: dict[str, Any] = {"zones": layers.zones[len(layers.site.zones) :]}
            kept["site"] = layers.site if self.settings.site else ""
            self._adopt(rebuilt(backend, grid, replace(self.settings, **kept)))
            self._map_may_grow = True
        return True

    @property
    def site(self) -> Site:
        """The places, zones and rooms of the setting `site`. It is empty if that is not set."""
        backend = self._backend
        return backend.costmap.layers.site if isinstance(backend, PlanarBackend) else Site()

    @property
    def zones(self) -> tuple[Zone, ...]:
        """The keep-out, speed, cost and one-way zones that are in force."""
        backend = self._backend
        return backend.costmap.layers.zones if isinstance(backend, PlanarBackend) else ()

    def set_zones(self, zones: Any) -> bool:
        """Replace all the zones of a 2-D map, apart from those of its `site`.

        Args:
            zones: A list of `Zone` objects or mappings with their fields, or a zones file's path.

        Returns:
            Whether they differ from the old zones.

        Raises:
            InputError: A zone is malformed, cannot be kept to with these settings, or lies wholly
                off a map that may not grow. Nothing is changed.
        """
        with self._lock:
            settings = replace(self.settings, zones=zones)
            if (wanted := settings.all_zones()) == self.zones:
                return False
            backend = self._in_2d("set_zones", "use keepout_mask")
            if not self._map_may_grow:
                refuse_zones_off_map(backend.costmap.frame, wanted)
            self._adopt(rebuilt(backend, backend.costmap.layers.as_map(), settings))
        return True

    @property
    def voxels(self) -> VoxelMap:
        """A copy of the 3-D map as it is now, in which keep-out zones are occupied."""
        costmap = self._in_3d("voxels")
        with self._lock:
            costmap.settle()
            return costmap.voxels.copy()

    @property
    def costmap(self) -> Costs:
        """The 2-D map as a `(rows, columns)` array of Nav2's costs.

        253 is too near an obstacle, 254 is an obstacle and 255 is unknown. The array is a read-only
        snapshot, which later updates leave as it is.
        """
        with self._lock:
            costmap = self._in_2d("costmap", "`voxels` is the map").costmap
            if self._snapshot is None or self._snapshot[0] != costmap.version:
                self._snapshot = costmap.version, costmap.costs.copy()
                self._snapshot[1].flags.writeable = False
            return self._snapshot[1]

    def regions(self) -> NDArray[np.intc]:
        """Label the connected parts of a 2-D map.

        Returns:
            A `(rows, columns)` array. Cells between which the robot can drive have the same number,
                and blocked cells have 0.
        """
        costmap = self._in_2d("regions", "`costs_to` tells which places can be reached").costmap
        with self._lock:
            return costmap.regions.at(costmap.frame.whole)

    def explored(self) -> NDArray[np.bool_]:
        """Show which cells of a 2-D map the latest search reached.

        Returns:
            A `(rows, columns)` mask. It may be empty after `prepare`, which reuses the memory.
        """
        backend = self._in_2d("explored", "a path's `expanded` counts the voxels searched")
        with self._lock:
            latest = backend.workspace.last_user()
            shape = backend.costmap.cells.shape
            reached = latest.explored() if latest else None
        return np.zeros(shape, dtype=np.bool_) if reached is None else reached.reshape(shape)

    def record(self, start: Where, goal: Where, via: Iterable[Where] = ()) -> Recording:
        """Plan on a 2-D map as `plan` does, and keep each step of the search for playing back.

        Args:
            start: The robot's pose.
            goal: The pose to reach.
            via: The poses to pass on the way.

        Returns:
            The steps, with the path or the PlanningError that they ended in.

        Raises:
            InputError: A pose is malformed.
        """
        settings = self.settings
        backend = self._in_2d("record", "use `plan`")
        budget = Budget(settings.plan_time_limit)
        workspaces = [each.workspace for each in (backend, backend.outline) if each]
        log = Log(
            int(spare_bytes(backend.costmap.cells.size, settings.max_memory) / BYTES_PER_EVENT)
        )
        outcome: Path | PlanningError
        try:
            poses = self._waypoints(start, goal, via, budget)
            with budget.holding(self._lock):
                try:
                    for workspace in workspaces:
                        workspace.log = log
                    fresh = backend.replanner() if settings.traits.incremental else backend
                    outcome = pipeline.plan(fresh, poses, settings.goal_tolerance, budget)
                finally:
                    for workspace in workspaces:
                        workspace.log = None
        except PlanningError as error:
            outcome = error
        return Recording(backend.frame, log, outcome)

    def cover(
        self,
        start: Where,
        tool_width: float | None = None,
        zone: ArrayLike | None = None,
        *,
        dock: Where | None = None,
        cleaned: ArrayLike | None = None,
        cancel: threading.Event | None = None,
        **settings: Any,
    ) -> "CoveragePath":
        """Find one route over all the floor of a 2-D map that a cleaning tool can reach.

        The route keeps `safety_margin`, as a path from `plan` does.

        Args:
            start: The robot's pose.
            tool_width: The width that the tool cleans, in metres. By default it is the robot's.
            zone: A polygon of `(x, y)` points in metres to keep to, or a list of polygons.
            dock: The pose to end at.
            cleaned: A `(rows, columns)` mask of the floor to leave out.
            cancel: An event that another thread sets to stop the work.
            **settings: Any other field of `CoverageSettings` by name, or of `MotionLimits`, such as
                `max_speed=0.9`. The route is made to be quick within those limits.

        Returns:
            The route, with how much of the floor it cleans.

        Raises:
            PlanningError: The start or the dock is blocked, or the time ran out.
            InputError: An argument is wrong.
        """
        from astar_planner.coverage.cover import JobRequest, cover
        from astar_planner.coverage.settings import CoverageSettings

        self._in_2d("cover", _NO_FLOOR)
        require_known(settings, CoverageSettings, MotionLimits)
        job = CoverageSettings.picked_from(settings | {"tool_width": tool_width, "zone": zone})
        limits = MotionLimits.picked_from({"max_speed": self.settings.max_speed} | settings)
        job = job.on_site(self.site)
        first = self._pose("start", start)
        last = None if dock is None else self._pose("dock", dock)
        budget = Budget(self.settings.job_time_limit, cancel)
        with budget.holding(self._lock):
            request = JobRequest(job, limits, first, last, cleaned, self._work_areas)
            return cover(self._in_2d("cover", _NO_FLOOR), request, budget)

    def detour(
        self,
        route: "CoveragePath",
        pose: Pose,
        steps: int,
        *,
        rejoin: bool = False,
        cancel: threading.Event | None = None,
    ) -> "CoveragePath | None":
        """Take a cleaning route round whatever now blocks it.

        Args:
            route: What is left of a route from `cover`.
            pose: The robot's pose, which is at the beginning of `route` unless `rejoin` is set.
            steps: How many of the route's first steps to check and mend.
            rejoin: Whether the robot is elsewhere, and needs a way back to the route.
            cancel: An event that another thread sets to stop the work.

        Returns:
            The mended route, or None if nothing is left to clean.

        Raises:
            PlanningError: The robot cannot get clear, or the time ran out.
        """
        from astar_planner.coverage.detours import detoured

        pose = parse_pose("pose", pose)
        budget = Budget(self.settings.plan_time_limit, cancel)
        with budget.holding(self._lock):
            backend = self._in_2d("detour", _NO_FLOOR)
            return detoured(backend, route, pose, steps, rejoin, budget)

    def _in_2d(self, member: str, advice: str) -> PlanarBackend:
        if isinstance(self._backend, PlanarBackend):
            return self._backend
        raise WrongMapError(f"Planner.{member} is for 2-D maps; in 3-D, {advice}")

    def _in_3d(self, member: str) -> "VoxelCostmap":
        if self.frame.axes == 3:
            return cast("VoxelCostmap", self._backend.costmap)
        raise WrongMapError(f"Planner.{member} is for 3-D maps")

    def _pose(self, name: str, pose: Any) -> tuple[float, ...]:
        if isinstance(pose, str) and self.settings.site:
            return self.site.place(pose).pose
        return parse_pose(name, pose, self.frame.axes)

    def _poses(self, name: str, poses: Any, budget: Budget) -> list[tuple[float, ...]]:
        parsed = []
        for number, pose in _numbered(f"the {name}s", poses):
            budget.check()
            parsed.append(self._pose(f"{name} {number}", pose))
        return parsed

    def _waypoints(
        self, start: Any, goal: Any, via: Any, budget: Budget
    ) -> list[tuple[float, ...]]:
        poses = [self._pose("start", start)]
        if via is not None and (type(via) is not tuple or via):
            poses += self._poses("via point", via, budget)
        return [*poses, self._pose("goal", goal)]


class Route:
    """The way to one goal, for a robot that replans as it drives. `Planner.route_to` makes one.

    Between plans it keeps the last route, and a D* Lite search where that pays. For `hybrid_astar`
    it keeps the grid's costs to the goal.
    """

    def __init__(
        self, backend: PlannerBackend, goal: tuple[float, ...], lock: threading.Lock
    ) -> None:
        self.goal = goal
        self._backend = backend
        self._lock = lock

    @property
    def ready(self) -> bool:
        """Whether the next `plan` has something to repair, rather than a search to begin."""
        return self._backend.ready

    def plan(
        self, pose: Pose, *, time_limit: float | None = None, cancel: threading.Event | None = None
    ) -> Path:
        """Find a safe path from the robot to the goal, on the map as it is now.

        Args:
            pose: The robot's pose.
            time_limit: Seconds after which to give up, if that is less than `max_planning_time`.
            cancel: An event that another thread sets to stop the search.

        Raises:
            PlanningError: There is no path, or none was found in time.
            InputError: The pose is malformed.
        """
        budget = Budget(self._backend.settings.plan_time_limit, cancel, time_limit)
        with budget.holding(self._lock):
            return self._plan(self._backend, pose, budget)

    def _plan(self, backend: PlannerBackend, pose: Pose, budget: Budget) -> Path:
        poses = parse_pose("start", pose, backend.frame.axes), self.goal
        return pipeline.plan(backend, poses, backend.settings.goal_tolerance, budget, weight=1.0)

    def mend(
        self,
        path: Path,
        pose: Pose,
        *,
        time_limit: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Path | None:
        """Keep a path from `hybrid_astar` as far as it is safe, and plan the rest anew.

        Args:
            path: The path that the robot is on.
            pose: The robot's pose.
            time_limit: The most seconds that this call may take, if less than `max_planning_time`.
            cancel: An event that another thread sets to stop the search.

        Returns:
            The mended path, or None if nothing can be kept or there is no way on from there.

        Raises:
            InputError: The path or the pose is malformed.
        """
        budget = Budget(self._backend.settings.plan_time_limit, cancel, time_limit)
        try:
            with budget.holding(self._lock):
                head, whole = _safe_part(self._backend, path, pose)
                if head is None or whole:
                    return head
                # Only a steered path has a part that is safe, and those are all in 2-D.
                maker = cast(PlanarBackend, self._backend).maker_of(path)
                return joined(head, self._plan(maker, head.poses[-1], budget))
        except PlanningError:
            return None


def _flight_backend(
    voxels: VoxelMap, settings: Settings | None, changes: dict[str, Any]
) -> PlannerBackend:
    from astar_planner.voxel.backend import VoxelBackend
    from astar_planner.voxel.costmap import VoxelCostmap
    from astar_planner.voxel.settings import FlightSettings

    return VoxelBackend(VoxelCostmap(voxels, FlightSettings.from_mapping(changes, settings)))


def _safe_part(backend: PlannerBackend, path: Any, pose: Pose) -> tuple[Path | None, bool]:
    _require_path(path, backend.frame.axes)
    pose = parse_pose("pose", pose, backend.frame.axes)
    _, cell = backend.frame.locate(pose)
    if cell is None:
        return None, False
    budget = Budget()
    start = pipeline.locate(backend.frame, Role.START, pose)
    part, is_whole = backend.safe_part(path, start, budget)
    if part is None:
        return None, False
    return replace(part, expanded=0, planning_time=budget.elapsed), is_whole


def _require_path(path: Any, axes: int) -> None:
    if not isinstance(path, Path) or path.poses.shape[1] != axes + 1:
        raise InputError(f"path must be a Path from a {axes}-D planner, not {type(path).__name__}")


def _parse_motion(motion: Any) -> Motion:
    parts = [part for _, part in _numbered("start_motion", motion)]
    if len(parts) != len(Motion._fields):
        raise InputError("start_motion must be a pose, a velocity and an acceleration")
    named = zip(Motion._fields, parts, strict=True)
    return Motion(*(np.array(parse_pose(f"the start's {name}", it, 3)) for name, it in named))


def _numbered(name: str, items: Any) -> Iterator[tuple[int, Any]]:
    try:
        return enumerate(items, 1)
    except TypeError:
        raise InputError(f"{name} must be a list, not {shown(items)}") from None
