"""One request, from poses to a `Path`: snap the ends, search, smooth, check.

The pipeline owns via points, tolerances, notes and the wording of failures. A `Backend` does each
step in its own space: cells, poses or voxels.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Floats, GridFrame, Pose, describe_point
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.paths.blending import bent_to
from astar_planner.paths.path import Path, forward, joined
from astar_planner.paths.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.settings import Settings
from astar_planner.zones import Zone

Frame = GridFrame | VoxelFrame
Poses = Sequence[tuple[float, ...]]
"""The start, any via points and the goal."""

# A robot that takes up an old path joins it this many times farther along than it is off it.
_REJOIN_SLOPE = 3
_BENDING_SHARES, _BENDING_PRICE_M = (4, 1.5), 0.05
# ARA*'s weights. Below the least, a round takes longer than plain A*, which makes the last.
_FIRST_WEIGHT, _LEAST_WEIGHT = 3.0, 1.4
_ROUNDING_RAD = 1e-9
_SHUT_IN = Reason.START_BLOCKED, Reason.UNREACHABLE


@dataclass(slots=True)
class Waypoint:
    """The start, a via point or the goal. Once snapped, a search can begin or end at `cell`."""

    name: str
    world: tuple[float, ...]
    point: Any
    """The same position on the grid."""
    cell: Any
    yaw: tuple[float, ...] = ()
    """Empty if any will do."""
    moved: float = 0.0
    """Metres that a start travels to get clear, or that another waypoint was moved."""
    turned: float = 0.0
    problem: str = ""
    """Why it was moved. It completes "the goal ..."."""
    escape: Any = ()
    """How a start gets clear, if not in a straight line."""

    @property
    def is_goal(self) -> bool:
        """Whether the last search ends here: at the goal, or where its approach begins."""
        return self.name.startswith("goal")

    @property
    def note(self) -> str:
        """How it departs from the request, if it does."""
        if not self.problem:
            return ""
        subject, metres = f"the {self.name} {self.problem}", f"{self.moved:.3g} m"
        if self.name == "start":
            return f"{subject}; the path first moves {metres} to get clear"
        turned = f" and turned {self.turned:.2g} rad" if self.turned > _ROUNDING_RAD else ""
        return f"{subject}; it was moved {metres}{turned} to {describe_point(self.world)}"

    def failure(self, reason: Reason, problem: str) -> PlanningError:
        """An error whose message begins with this waypoint."""
        message = f"{self.name} {describe_point(self.world)} {problem}"
        return PlanningError(reason, message, self.world)


class RawRoute(NamedTuple):
    """What a search found: cells, voxels or motions. It costs at most `bound` times the optimum."""

    states: Any
    bound: float = math.inf
    note: str = ""
    algorithm: str = ""
    """The name of the search that found it, if that can differ from the one in the settings."""


class Segment(NamedTuple):
    """The part of a path between two waypoints, on the grid."""

    points: Floats
    cost: float
    smoothed: bool
    gears: Any = None
    motions: Any = None


class Space(Protocol):
    """What the pipeline needs of a costmap, in 2-D or in 3-D."""

    settings: Any
    frame: Any
    version: int
    files: tuple[Any, ...]

    def is_occupied(self, cell: Any) -> bool:
        """Whether a cell is an obstacle."""

    def body_cleared(self, pose: Pose) -> AbstractContextManager[None]:
        """For a while, the unknown cells under a robot at a world pose are free."""


class Backend(ABC):
    """The steps of a request in one kind of space, for one thread at a time."""

    backs_out_of_unknown = False
    """Whether a start that is shut in by unknown space may leave it as it would an obstacle."""

    def __init__(self, costmap: Space) -> None:
        self.costmap = costmap
        self.frame: Frame = costmap.frame
        self.settings: Settings = costmap.settings
        self.smooths = self.settings.smooth
        self.expanded = 0
        """States, since the request began."""

    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> None:
        """Get ready for a request. A `weight` is that of one of ARA*'s rounds."""
        self.expanded = 0

    @abstractmethod
    def covers_unknown(self, point: Any) -> bool:
        """Whether a robot at a grid point may have unknown cells under it."""

    @abstractmethod
    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        """The start, snapped. One that is too near gets clear without nearing anything."""

    @abstractmethod
    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        """A route to a waypoint or, failing that, to the best candidate within the tolerance."""

    @abstractmethod
    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        """Forms of a route to try, from the smoothest down to the raw one."""

    @abstractmethod
    def check(self, segment: Segment, begin: Waypoint, budget: Budget) -> int:
        """The index of the first unsafe step, or -1."""

    @abstractmethod
    def place(
        self, segments: list[Segment], start: Waypoint, end: Waypoint
    ) -> tuple[Floats, NDArray[np.int8], float, float]:
        """The world poses, directions, length and cost of some segments in a row."""

    @abstractmethod
    def why_blocked(self, waypoint: Waypoint) -> str:
        """Completes "the goal is ..."."""

    @abstractmethod
    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        """Completes "the goal cannot be reached: ...". None if there is no room near it at all."""

    @abstractmethod
    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        """A path from the robot on, as far as it is worth keeping, and whether that is all."""

    @abstractmethod
    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        """The quickest way to follow a path, from a speed along it or from some other motion."""

    @abstractmethod
    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        """The grid's least cost to each goal; infinity where a plan would fail."""

    @abstractmethod
    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        """Do now what makes later plans quicker, holding the lock as little as it can."""

    @property
    def prepared(self) -> bool:
        """Whether nobody needs to call `prepare`."""
        return True

    def on_cells(self) -> "Backend":
        """One that plans from cell to cell on the same map, whatever the algorithm."""
        return self

    @property
    def is_two_way(self) -> bool:
        """Whether every route is known to cost the same in both directions."""
        return False

    def replanner(self) -> "Backend":
        """One for a single goal, which keeps what work it can between requests."""
        return self

    @property
    def ready(self) -> bool:
        """Whether it has such work."""
        return False

    def workers(self, wanted: int) -> list["Backend"]:
        """Itself, and as many more as may search beside it."""
        return [self]

    def caveats(self) -> list[str]:
        """Notes for every path."""
        return []

    def choose(self, attempt: "Attempt", poses: Poses, tolerance: float, budget: Budget) -> Path:
        """The path from this backend, or from one that it falls back on."""
        return attempt(self)

    def maker_of(self, path: Path) -> "Backend":
        """Which of those a path is from."""
        return self

    def approach(self, start: Waypoint, goal: Waypoint, budget: Budget) -> Waypoint | None:
        """Where a last, straight line to the goal must begin; the start, if it is on that line.

        Raises PlanningError if the line is not safe.
        """
        return None

    def way_out(self, start: Pose, budget: Budget) -> tuple[Path, Zone] | None:
        """For a blocked start: a path out of the keep-out zone that holds it, if one does."""
        return None

    def lifted(self, start: tuple[float, ...]) -> tuple[float, ...]:
        """A start that reads as a little below the ground, on the ground."""
        return start

    def straight(self, begin: Waypoint, end: Waypoint) -> Segment:
        """That line."""
        raise NotImplementedError

    def blend(
        self, segments: list[Segment], stops: list[Waypoint], budget: Budget
    ) -> list[Segment]:
        """The same way with continuous curvature, wherever the checker passes that.

        `stops` are the start, and where each segment ends.
        """
        return segments

    def with_via_yaws(self, path: Path, segments: list[Segment], stops: list[Waypoint]) -> Path:
        """The path with each via point's yaw, for a robot whose search does not see to that.

        `stops` are the start, and where each segment ends.
        """
        return path

    def finish(self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget) -> Segment:
        """The smoothest form of a route that the checker passes."""
        for segment in self.smooth(route, begin, end, budget):
            if (fault := self.check(segment, begin, budget)) < 0:
                return segment
        raise failed_check(self.frame.position_of(segment.points[fault]))


Attempt = Callable[[Backend], Path]
"""Runs a request on one backend."""


def plan(
    backend: Backend, poses: Poses, tolerance: float, budget: Budget, weight: float | None = None
) -> Path:
    """The best path that there is time for."""
    attempt = partial(_plan, poses=poses, tolerance=tolerance, budget=budget, weight=weight)
    return backend.choose(attempt, poses, tolerance, budget)


def _plan(
    backend: Backend, poses: Poses, tolerance: float, budget: Budget, weight: float | None
) -> Path:
    if weight is None and backend.settings.traits.anytime:
        *_, best = improve(backend, poses, tolerance, budget)
        return replace(best, planning_time=budget.elapsed)
    if (lifted := backend.lifted(poses[0])) is not poses[0]:
        return _from_below(
            _plan(backend, (lifted, *poses[1:]), tolerance, budget, weight), poses[0], backend
        )
    try:
        return _through(backend, poses, tolerance, budget, weight)
    except PlanningError as error:
        if error.reason != Reason.START_BLOCKED:
            raise
        if not (out := backend.way_out(poses[0], budget)):
            raise
    head, zone = out
    tail = _through(backend, (tuple(head.poses[-1]), *poses[1:]), tolerance, budget, weight)
    note = f"the start is in {zone}; the path first moves {head.length:.3g} m to leave it"
    return replace(joined(head, tail), start_moved=head.length, notes=(note, *tail.notes))


def _through(
    backend: Backend, poses: Poses, tolerance: float, budget: Budget, weight: float | None
) -> Path:
    waypoints = [locate(backend.frame, "start", poses[0])]
    for number in range(1, len(poses) - 1):
        budget.check()
        waypoints.append(locate(backend.frame, f"via point {number}", poses[number]))
        if backend.settings.free_via_headings:
            waypoints[-1].yaw = ()
    waypoints.append(locate(backend.frame, "goal", poses[-1]))
    start = waypoints[0]
    backend.begin(start, waypoints[1], weight)
    if not backend.covers_unknown(start.point):
        return _join(backend, waypoints, tolerance, budget)
    try:
        with backend.costmap.body_cleared(start.world + start.yaw):
            return _join(backend, waypoints, tolerance, budget)
    except PlanningError as error:
        if error.reason not in _SHUT_IN or not backend.backs_out_of_unknown:
            raise
        try:
            return _join(backend, waypoints, tolerance, budget)
        except PlanningError as second:
            raise error if second.reason == Reason.START_BLOCKED else second from None


def _from_below(path: Path, start: Pose, backend: Backend) -> Path:
    """The path, after a climb straight up to its first pose."""
    rise = path.poses[0, 2] - start[2]
    climb = np.tile(path.poses[0], (math.ceil(rise / backend.frame.resolution) + 1, 1))
    climb[:, 2] = np.linspace(start[2], path.poses[0, 2], len(climb))
    head = replace(path, poses=climb, directions=forward(len(climb)), length=rise, cost=rise)
    note = f"the start is {rise:.3g} m below the ground, and is taken to be on it"
    return replace(
        joined(head, path), start_moved=path.start_moved + rise, notes=(note, *path.notes)
    )


def _join(backend: Backend, waypoints: list[Waypoint], tolerance: float, budget: Budget) -> Path:
    first, *stops, goal = waypoints
    approach = backend.approach(stops[-1] if stops else first, goal, budget)
    stops += [] if approach is (stops[-1] if stops else first) else [approach or goal]
    here = start = snap_start(backend, first, (*stops, goal)[0], tolerance, budget)
    notes: list[str] = []
    segments, reached, bound, smoothed = [], [start], 1.0, True
    algorithm = backend.settings.chosen_algorithm
    for stop in stops:
        budget.check()
        leeway = 0.0 if stop is approach else tolerance
        found = backend.search(here, stop, leeway, budget)
        if found is None:
            raise no_way(backend, here, stop, leeway, budget)
        there, route = found
        algorithm = route.algorithm or algorithm
        reached.append(there)
        segments.append(backend.finish(route, here, there, budget))
        notes += there.note, route.note
        here, bound, smoothed = there, max(bound, route.bound), smoothed and segments[-1].smoothed
    if approach:
        segments.append(backend.straight(here, goal))
        reached.append(here := goal)
    if backend.smooths:
        segments = backend.blend(segments, reached, budget)
    if backend.smooths and not smoothed:
        notes.append("smoothing failed the safety check, so the path is the search's own")
    poses, directions, length, cost = backend.place(segments, start, here)
    robot = backend.settings.robot
    path = Path(
        poses=poses,
        directions=directions,
        turning_radius=robot.turning_radius if robot.steers else None,
        length=length,
        cost=cost,
        expanded=backend.expanded,
        planning_time=budget.elapsed,
        smoothed=smoothed,
        start_moved=start.moved,
        goal_moved=here.moved,
        notes=tuple(filter(None, (start.note, *notes, *backend.caveats()))),
        bound=bound,
        holonomic=robot.holonomic,
        algorithm=algorithm,
    )
    return backend.with_via_yaws(path, segments, reached)


def improve(backend: Backend, poses: Poses, tolerance: float, budget: Budget) -> Iterator[Path]:
    """ARA*'s paths; for any other search, its one.

    Each has a tighter bound than the last and, unless the map changed, costs no more. Running out
    of time is an error only if there is no path yet.
    """
    if not backend.settings.traits.anytime:
        yield plan(backend, poses, tolerance, budget)
        return
    costmap, given = backend.costmap, backend.settings.heuristic_weight
    weights = [given if given > 1 else _FIRST_WEIGHT]
    while (weight := (weights[-1] + 1) / 2) >= _LEAST_WEIGHT:
        weights.append(weight)
    best, planned_on, expanded = None, costmap.version, 0
    for weight in (*weights, 1.0):
        try:
            path = _plan(backend, poses, tolerance, budget, weight)
        except PlanningError as error:
            if best is None or planned_on != costmap.version or error.reason != Reason.TIMEOUT:
                raise
            return
        expanded += path.expanded
        if best is None or planned_on != costmap.version or path.cost <= best.cost:
            best, planned_on = path, costmap.version
        yield replace(best, bound=path.bound, expanded=expanded, planning_time=path.planning_time)


def locate(frame: Frame, name: str, pose: Pose) -> Waypoint:
    """Raises PlanningError for a pose that is off the map."""
    point, cell = frame.locate(pose)
    waypoint = Waypoint(name, tuple(pose[: frame.axes]), point, cell, tuple(pose[frame.axes :]))
    if cell is None:
        reason = Reason.START_OUTSIDE_MAP if name == "start" else Reason.GOAL_OUTSIDE_MAP
        raise waypoint.failure(reason, f"is outside the map ({frame.describe_extent()})")
    return waypoint


def snap_start(
    backend: Backend, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
) -> Waypoint:
    """Raises PlanningError if it cannot get clear."""
    if snapped := backend.leave(start, toward, tolerance, budget):
        return snapped
    ending = (
        f", and no move within start_tolerance {backend.settings.start_tolerance:g} m gets it clear"
    )
    if backend.costmap.is_occupied(start.cell):
        ending = "; check the robot's localisation"
    raise start.failure(Reason.START_BLOCKED, f"is {backend.why_blocked(start)}{ending}")


def no_way(
    backend: Backend, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
) -> PlanningError:
    """Why no candidate for a waypoint can be reached."""
    if (why := backend.why_apart(here, stop, tolerance, budget)) is not None:
        return stop.failure(Reason.UNREACHABLE, f"cannot be reached: {why}")
    ending = f"nowhere within goal_tolerance {tolerance:g} m can be reached"
    return stop.failure(Reason.GOAL_BLOCKED, f"is {backend.why_blocked(stop)}, and {ending}")


def failed_check(where: tuple[float, ...]) -> PlanningError:
    """For a path that a search found and the checker refused."""
    message = (
        f"the route failed the safety check at {describe_point(where)}; this is a fault in "
        "astar_planner, so please report it"
    )
    return PlanningError(Reason.UNREACHABLE, message, where)


def resume(backend: Backend, path: Path, pose: Pose) -> tuple[Path | None, bool]:
    """An earlier path from a pose on, as far as it is safe, and whether that is to its end."""
    budget, backend = Budget(), backend.maker_of(path)
    if backend.frame.locate(pose)[1] is None:
        return None, False
    part, whole = backend.safe_part(path, locate(backend.frame, "start", pose), budget)
    return part and replace(part, expanded=0, planning_time=budget.elapsed), whole


def rejoined(
    backend: Backend,
    path: Path,
    start: Waypoint,
    along: Callable[[Floats], Segment],
    budget: Budget,
) -> Path | None:
    """All the rest of a path, with a way onto it. `along` spaces and prices a line."""
    frame, (nearest, distance) = backend.frame, path.nearest(start.world)
    ahead = math.ceil(_REJOIN_SLOPE * distance / frame.resolution) + 1
    start.moved, last = path.start_moved, path.poses[-1]
    rest = frame.points_to_grid(path.poses[nearest:])
    # It may have been planned on another map, from which the steps would be countless.
    if not ((rest > -1) & (rest < np.add(frame.size, 1))).all():
        return None

    def segments() -> Iterator[Segment]:
        """The path itself, bent to begin at the robot, if that is about as cheap as a line."""
        skips = dict.fromkeys((ahead, 1, 0))
        lines = (np.vstack((start.point, rest[min(skip, len(rest) - 1) :])) for skip in skips)
        straight = along(next(lines))
        for share in _BENDING_SHARES if path.smoothed and len(rest) > 2 * ahead else ():
            bent = along(bent_to(rest, start.point, share * ahead))
            if bent.cost < straight.cost + _BENDING_PRICE_M / frame.resolution:
                yield bent
        yield straight
        yield from map(along, lines)

    for segment in segments():
        if backend.check(segment, start, budget) < 0:
            end = Waypoint("goal", tuple(last[:-1]), rest[-1], None, (last[-1],))
            poses, directions, length, cost = backend.place([segment], start, end)
            poses[-1] = last
            path = replace(path, poses=poses, directions=directions, length=length, cost=cost)
            return replace(path, start_moved=start.moved)
    return None
