"""The front door. It checks what callers give it, and lets one of them in at a time."""

import pathlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Protocol
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner import pipeline
from astar_planner.batch import plan_many
from astar_planner.budget import Budget, spare_bytes
from astar_planner.containers import Log
from astar_planner.coverage.cover import cover
from astar_planner.coverage.detours import detoured
from astar_planner.coverage.route import CoveragePath
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError, PlanningError, shown
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.building import backend_for, rebuilt
from astar_planner.grid.recording import BYTES_PER_EVENT, Recording
from astar_planner.maps.costs import Costs
from astar_planner.maps.frame import Floats, Pose, parse_pose, window_at
from astar_planner.maps.occupancy import OccupancyMap, parse_cells
from astar_planner.maps.off_map import refuse_off_map, refuse_zones_off_map
from astar_planner.maps.voxels import VoxelMap
from astar_planner.paths.path import Path, joined
from astar_planner.paths.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.pipeline import Backend, Frame
from astar_planner.settings import Settings, Spec
from astar_planner.tours import Tour, tour
from astar_planner.voxel.backend import VoxelBackend
from astar_planner.voxel.costmap import VoxelCostmap
from astar_planner.voxel.settings import FlightSettings
from astar_planner.zones import Zone, load_zones

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    FrameType = TypeVar("FrameType", bound=Frame, covariant=True, default=Any)
else:
    from typing import TypeVar

    FrameType = TypeVar("FrameType")

_NO_FLOOR = "there is no floor to clean"
_THREADS = Spec(int, "", limits=(1, 1024), automatic=True)
_SPEED = Spec(float, "", unit="m/s", limits=(-100.0, 100.0))


class Map(Protocol[FrameType]):
    """An `OccupancyMap` or a `VoxelMap`."""

    @property
    def frame(self) -> FrameType:
        """Where it lies in the world."""


class WrongMapError(InputError, AttributeError):
    """A member is for the other kind of map. `hasattr` takes that for no."""


class Planner(Generic[FrameType]):
    """Plans on its own copy of one map, in 2-D or 3-D. Its methods may be called from any thread.

    Any setting may be given by keyword, over those of a `Settings`. Raises InputError for a bad
    one, or a map too large for `max_memory`. A pose is (x, y), or in 3-D (x, y, z), and perhaps a
    yaw.

    A mask or a zone that lies wholly off the map is refused too, unless `map_may_grow` says that
    `set_map` may bring a map that reaches it, as under SLAM.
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
        self._lock: threading.Lock = threading.Lock()
        self._routes: WeakSet[Route] = WeakSet()
        backend: Backend
        if isinstance(grid, OccupancyMap):
            settings = Settings.from_mapping(changes, settings)
            backend = backend_for(grid, settings)
        elif isinstance(grid, VoxelMap):
            settings = FlightSettings.from_mapping(changes, settings)
            backend = VoxelBackend(VoxelCostmap(grid, settings))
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

    def _adopt(self, backend: Backend) -> None:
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
    def prepared(self) -> bool:
        """Whether `prepare` has nothing to do. An update that makes a cell cheaper ends that."""
        return self._backend.prepared

    def prepare(self, cancel: threading.Event | None = None) -> None:
        """Build the landmarks, or in 3-D the costs, which make later plans quicker and no dearer.

        Other threads can plan and update meanwhile. Setting `cancel` raises PlanningError.
        """
        self._backend.prepare(self._lock, Budget(cancel=cancel))

    def plan(
        self,
        start: Pose,
        goal: Pose,
        via: Iterable[Pose] = (),
        *,
        goal_tolerance: float | None = None,
        time_limit: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Path:
        """A safe path from `start`, through each of `via` in turn, to `goal`.

        `goal_tolerance` overrides the setting for this call, `time_limit` can lower
        `max_planning_time`, and setting `cancel` from another thread stops it. Raises
        PlanningError if there is no path, and InputError for a malformed pose.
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
        start: Pose,
        goal: Pose,
        via: Iterable[Pose] = (),
        *,
        cancel: threading.Event | None = None,
    ) -> Iterator[Path]:
        """As `plan`, but hands out each of `ara_star`'s paths as it is found.

        It ends with a `bound` of 1, or at the time limit. Other algorithms give their one path.
        """
        budget = Budget(self.settings.plan_time_limit, cancel)
        poses = self._waypoints(start, goal, via, budget)
        rounds: dict[Backend, Iterator[Path]] = {}

        def next_path() -> Path | None:
            with budget.holding(self._lock):
                # A new map or new zones make it begin again.
                fresh = pipeline.improve(self._usual, poses, self.settings.goal_tolerance, budget)
                return next(rounds.setdefault(self._usual, fresh), None)

        return iter(next_path, None)

    def plan_many(
        self,
        queries: Iterable[Sequence[Pose]],
        *,
        threads: int | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Path | PlanningError]:
        """For each (start, goal), what `plan` would return or raise; in 2-D, on every core."""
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
        self, start: Pose, goals: Iterable[Pose], *, cancel: threading.Event | None = None
    ) -> Floats:
        """The grid's least cost to each goal; infinity where there is no path.

        Raises PlanningError if the start is at fault, or the time runs out.
        """
        budget = Budget(self.settings.plan_time_limit, cancel)
        begin, ends = self._pose("start", start), self._poses("goal", goals, budget)
        with budget.holding(self._lock):
            return self._backend.costs_to(begin, ends, budget)

    def route_to(self, goal: Pose) -> "Route":
        """A route that can be planned again and again, repairing only what has changed."""
        goal = self._pose("goal", goal)
        with self._lock:
            self._routes.add(route := Route(self._backend.replanner(), goal, self._lock))
        return route

    def tour(
        self,
        start: Pose,
        stops: Iterable[Pose],
        end: Pose | None = None,
        *,
        cancel: threading.Event | None = None,
    ) -> Tour:
        """A path through all the stops in the best order, and then to `end` if there is one.

        It fails as `plan` does, and names the stop at fault.
        """
        budget = Budget(self.settings.job_time_limit, cancel, wanted="tour")
        first, places = self._pose("start", start), self._poses("stop", stops, budget)
        last = None if end is None else self._pose("end", end)
        with budget.holding(self._lock):
            return tour(self._usual, first, places, last, budget)

    def resume(self, path: Path, pose: Pose) -> Path | None:
        """The rest of an earlier path, from a pose near it and at today's costs. None if unsafe."""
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
        """The quickest way to follow a path and stop at its end.

        Any field of `MotionLimits` may be given by keyword. `start_speed` is along the path, and
        negative in reverse. A drone may give its pose, velocity and acceleration as `start_motion`;
        it raises PlanningError if it cannot get onto the path from there.
        """
        _require_path(path, self.frame.axes)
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
        """Replace a window of the map that begins at [row, column], or [layer, row, column].

        Only what differs is inflated again. Returns whether anything did. Raises InputError, and
        changes nothing, for bad values or a window that reaches past the map's edge.
        """
        if self.frame.axes == 3 or layer:
            with self._lock:
                return self._in_3d("update with a layer").update(cells, row, column, layer)
        values = parse_cells(cells)
        with self._lock:
            costmap = self._in_2d("update", "").costmap
            window = window_at(costmap.frame, values.shape, row, column)
            return costmap.update(partial(costmap.layers.set_map, window, values))

    def mark(self, obstacles: ArrayLike, row: int = 0, column: int = 0) -> bool:
        """Like `update`, for live obstacles: true cells are occupied, the rest as mapped."""
        with self._lock:
            costmap = self._in_2d("mark", "use `update` or `set_map`").costmap
            if self.settings.map_is_costmap:
                raise InputError("with map_is_costmap, live obstacles must come in the costmap")
            marks = parse_cells(obstacles) > 0
            window = window_at(costmap.frame, marks.shape, row, column)
            return costmap.update(partial(costmap.layers.set_marks, window, marks))

    def set_terrain(self, values: ArrayLike, row: int = 0, column: int = 0) -> bool:
        """Like `update`, for the terrain: each value, from 0 to 100, is its cell's least cost."""
        with self._lock:
            costmap = self._in_2d("set_terrain", "a drone does not touch the ground").costmap
            self.settings.require_costs("terrain")
            terrain = parse_cells(values)
            return costmap.set_terrain(
                window_at(costmap.frame, terrain.shape, row, column), terrain
            )

    def set_map(self, grid: Map[FrameType]) -> bool:
        """Like `update`, for a whole map, which may have another size, origin or resolution.

        Routes, live obstacles, terrain and zones stay where they are in the world.
        """
        kind = VoxelMap if self.frame.axes == 3 else OccupancyMap
        if not isinstance(grid, kind):
            raise InputError(f"this planner's set_map needs a {kind.__name__}, not {shown(grid)}")
        with self._lock:
            if isinstance(grid, VoxelMap):
                costmap = self._in_3d("set_map")
                if grid.frame == self.frame:
                    return costmap.set_map(grid)
                self._adopt(VoxelBackend(VoxelCostmap(grid, costmap.settings)))
                return True
            assert isinstance(grid, OccupancyMap)
            backend = self._in_2d("set_map", "")
            layers = backend.costmap.layers
            if grid.frame == self.frame:
                edit = partial(layers.set_map, grid.frame.whole, parse_cells(grid.cells))
                return backend.costmap.update(edit)
            zones: Any = layers.zones
            self._adopt(rebuilt(backend, grid, replace(self.settings, zones=zones)))
            self._map_may_grow = True
        return True

    @property
    def zones(self) -> tuple[Zone, ...]:
        """Those that hold now."""
        backend = self._backend
        return backend.costmap.layers.zones if isinstance(backend, PlanarBackend) else ()

    def set_zones(self, zones: Any) -> bool:
        """Replace all the zones, with a list or a YAML file of one. Returns whether they differed.

        Raises InputError, and changes nothing, for a zone that is malformed or cannot be kept to.
        One that lies wholly off the map is refused too, unless the map may grow or has done so.
        """
        with self._lock:
            settings = replace(self.settings, zones=zones)
            if (wanted := load_zones(settings.zones)) == self.zones:
                return False
            backend = self._in_2d("set_zones", "use keepout_mask")
            if not self._map_may_grow:
                refuse_zones_off_map(backend.costmap.frame, wanted)
            self._adopt(rebuilt(backend, backend.costmap.layers.as_map(), settings))
        return True

    @property
    def voxels(self) -> VoxelMap:
        """A copy of the 3-D map as it is now, with any keep-out zones."""
        costmap = self._in_3d("voxels")
        with self._lock:
            costmap.settle()
            return costmap.voxels.copy()

    @property
    def costmap(self) -> Costs:
        """(rows, columns) of Nav2's costs: 253 too near, 254 obstacle, 255 unknown.

        It is a read-only snapshot, which later updates leave as it is.
        """
        with self._lock:
            costmap = self._in_2d("costmap", "`voxels` is the map").costmap
            if self._snapshot is None or self._snapshot[0] != costmap.version:
                self._snapshot = costmap.version, costmap.costs.copy()
                self._snapshot[1].flags.writeable = False
            return self._snapshot[1]

    def regions(self) -> NDArray[np.intc]:
        """(rows, columns): the same number for cells that can reach each other, 0 if blocked."""
        costmap = self._in_2d("regions", "`costs_to` tells which places can be reached").costmap
        with self._lock:
            return costmap.regions.at(costmap.frame.whole)

    def explored(self) -> NDArray[np.bool_]:
        """(rows, columns): the cells that the latest search reached. `prepare` may forget them."""
        backend = self._in_2d("explored", "a path's `expanded` counts the voxels searched")
        with self._lock:
            latest, shape = backend.workspace.last_user(), backend.costmap.cells.shape
            reached = latest.explored() if latest else None
        return np.zeros(shape, dtype=np.bool_) if reached is None else reached.reshape(shape)

    def record(self, start: Pose, goal: Pose, via: Iterable[Pose] = ()) -> Recording:
        """Plan afresh, and keep each step of the search with the outcome."""
        settings, backend = self.settings, self._in_2d("record", "use `plan`")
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
        start: Pose,
        tool_width: float | None = None,
        zone: ArrayLike | None = None,
        *,
        dock: Pose | None = None,
        cleaned: ArrayLike | None = None,
        cancel: threading.Event | None = None,
        **settings: Any,
    ) -> CoveragePath:
        """One route from `start` over all the floor that the tool can reach, and then to `dock`.

        `zone` is a polygon to keep to, or several, and `cleaned` a (rows, columns) mask of what to
        leave out. The route keeps `safety_margin`, as a path from `plan` does.
        Any other field of `CoverageSettings` may be given by keyword. It fails as `plan` does.
        """
        self._in_2d("cover", _NO_FLOOR)
        job = CoverageSettings.from_mapping(settings | {"tool_width": tool_width, "zone": zone})
        ends = parse_pose("start", start), None if dock is None else parse_pose("dock", dock)
        if dock is not None and self.settings.approach_distance:
            raise InputError("with approach_distance, leave `dock` out, and `plan` the way there")
        budget = Budget(self.settings.job_time_limit, cancel)
        with budget.holding(self._lock):
            return cover(self._in_2d("cover", _NO_FLOOR), job, *ends, cleaned, budget)

    def detour(
        self,
        route: CoveragePath,
        pose: Pose,
        steps: int,
        *,
        rejoin: bool = False,
        cancel: threading.Event | None = None,
    ) -> CoveragePath | None:
        """The rest of a cleaning route, taken round whatever now blocks its first `steps`.

        The robot is at its beginning or, with `rejoin`, anywhere. None if nothing is left to clean.
        """
        pose, budget = parse_pose("pose", pose), Budget(self.settings.plan_time_limit, cancel)
        with budget.holding(self._lock):
            backend = self._in_2d("detour", _NO_FLOOR)
            return detoured(backend, route, pose, steps, rejoin, budget)

    def _in_2d(self, member: str, advice: str) -> PlanarBackend:
        if isinstance(self._backend, PlanarBackend):
            return self._backend
        raise WrongMapError(f"Planner.{member} is for 2-D maps; in 3-D, {advice}")

    def _in_3d(self, member: str) -> VoxelCostmap:
        if isinstance(self._backend, VoxelBackend):
            return self._backend.costmap
        raise WrongMapError(f"Planner.{member} is for 3-D maps")

    def _pose(self, name: str, pose: Any) -> tuple[float, ...]:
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
        poses = [parse_pose("start", start, self.frame.axes)]
        if via is not None and (type(via) is not tuple or via):
            poses += self._poses("via point", via, budget)
        return [*poses, parse_pose("goal", goal, self.frame.axes)]


class Route:
    """The way to one goal. Make one with `Planner.route_to`.

    It keeps the last route, and a D* Lite search where that pays; or, for `hybrid_astar`, the
    grid's costs to the goal.
    """

    def __init__(self, backend: Backend, goal: tuple[float, ...], lock: threading.Lock) -> None:
        self.goal = goal
        self._backend, self._lock = backend, lock

    @property
    def ready(self) -> bool:
        """Whether the next `plan` has something to repair, rather than a search to begin."""
        return self._backend.ready

    def plan(
        self, pose: Pose, *, time_limit: float | None = None, cancel: threading.Event | None = None
    ) -> Path:
        """As `Planner.plan` from `pose` to the goal. `time_limit` can lower `max_planning_time`."""
        budget = Budget(self._backend.settings.plan_time_limit, cancel, time_limit)
        with budget.holding(self._lock):
            return self._plan(self._backend, pose, budget)

    def _plan(self, backend: Backend, pose: Pose, budget: Budget) -> Path:
        poses = parse_pose("start", pose, backend.frame.axes), self.goal
        return pipeline.plan(backend, poses, backend.settings.goal_tolerance, budget, weight=1.0)

    def mend(self, path: Path, pose: Pose, *, cancel: threading.Event | None = None) -> Path | None:
        """Keep a steered path as far as it is safe, and plan the rest anew.

        None if there is nothing to keep, or no way on from there.
        """
        budget = Budget(self._backend.settings.plan_time_limit, cancel)
        try:
            with budget.holding(self._lock):
                head, whole = _safe_part(self._backend, path, pose)
                if head is None or whole:
                    return head
                return joined(
                    head, self._plan(self._backend.maker_of(path), head.poses[-1], budget)
                )
        except PlanningError:
            return None


def _safe_part(backend: Backend, path: Any, pose: Pose) -> tuple[Path | None, bool]:
    _require_path(path, backend.frame.axes)
    return pipeline.resume(backend, path, parse_pose("pose", pose, backend.frame.axes))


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
