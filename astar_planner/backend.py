"""The steps that a planner takes in one kind of space, and the records that pass between them."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason, ViaPointError
from astar_planner.maps.frame import Floats, GridFrame, Pose, describe_point
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.motion.trajectory import Motion, MotionLimits, Trajectory
from astar_planner.paths.path import Path
from astar_planner.settings import Settings

Frame = GridFrame | VoxelFrame
Poses = Sequence[tuple[float, ...]]
"""The start, any via points and the goal."""

_ROUNDING_RAD = 1e-9


class Request(NamedTuple):
    """One call for a path."""

    poses: Poses
    tolerance: float
    """How many metres the goal or a via point may be moved."""
    budget: Budget
    weight: float | None = None
    """The weight on the heuristic, in place of the one in the settings."""
    frees_start: bool = True
    """Whether the unknown cells under the body at the start count as free."""
    uses_docks: bool = True
    """Whether a start or a goal that is at a dock gets the dock's straight line."""


class Role(StrEnum):
    """What a waypoint is to its path. Each value is what messages call such a waypoint."""

    START = "start"
    VIA = "via point"
    APPROACH = "goal's approach"
    """The place where a last, straight line to the goal begins."""
    GOAL = "goal"
    DOCK = "dock"
    """The place where a cleaning route ends."""


@dataclass(slots=True)
class Waypoint:
    """The start, a via point or the goal. Once it is snapped, a search can begin or end at `cell`.

    No step changes a waypoint that it is given. It returns a new one instead.
    """

    role: Role
    world: tuple[float, ...]
    """The position on the map, in metres."""
    point: Any
    """The same position on the grid, in cells."""
    cell: Any
    yaw: tuple[float, ...] = ()
    """The heading, in radians. It is empty if any heading will do."""
    number: int = 0
    """Which via point it is, counted from 1."""
    moved: float = 0.0
    """The metres that a start travels to get clear, or by which another waypoint was moved."""
    turned: float = 0.0
    """The radians by which it was turned."""
    problem: str = ""
    """Why it was moved, in words that complete "the goal ..."."""
    escape: Any = ()
    """How a start gets clear, if not in a straight line."""

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.role} {self.number}" if self.number else self.role.value

    @property
    def ends_last_search(self) -> bool:
        """Whether it is the goal, or the place where the goal's approach begins."""
        return self.role is Role.GOAL or self.role is Role.APPROACH

    @property
    def note(self) -> str:
        """How it departs from the request, in words; empty if it does not."""
        if not self.problem:
            return ""
        subject = f"the {self.name} {self.problem}"
        if self.role is Role.START:
            return f"{subject}; the path first moves {self.moved:.3g} m to get clear"
        turned = f" and turned {self.turned:.2g} rad" if self.turned > _ROUNDING_RAD else ""
        return f"{subject}; it was moved {self.moved:.3g} m{turned} to {describe_point(self.world)}"

    def failure(self, reason: Reason, problem: str) -> PlanningError:
        """Return an error whose message names this waypoint, and then gives the `problem`."""
        problem = f"{describe_point(self.world)} {problem}"
        if self.number:
            return ViaPointError(reason, self.number, problem, self.world)
        return PlanningError(reason, f"{self.name} {problem}", self.world)


class RawRoute(NamedTuple):
    """What a search found."""

    states: Any
    """Its cells, voxels or motions."""
    bound: float = math.inf
    """It costs at most this many times the optimum."""
    note: str = ""
    algorithm: str = ""
    """The name of the search that found it, if that can differ from the one in the settings."""


class Segment(NamedTuple):
    """The part of a path between two waypoints, on the grid."""

    points: Floats
    cost: float
    smoothed: bool
    gears: Any = None
    """For a steered path, the gear in which each point is reached."""
    motions: Any = None
    """For a steered path, the arcs and straights that the points lie on."""
    end_pose: tuple[float, ...] | None = None
    """For a steered path, the pose from which the next segment has to go on."""


class Approach(NamedTuple):
    """A last, straight line to the goal, as onto a dock or down to a landing."""

    begin: Waypoint | None
    """Where the line begins. It is None if the robot is on the line already."""
    line_from: Callable[[Waypoint], Segment]
    """Returns the line from where the robot has got to."""


class Assembly(NamedTuple):
    """Some segments in a row, on the map. The fields are those of `Path`."""

    poses: Floats
    directions: NDArray[np.int8]
    length: float
    cost: float
    start: Waypoint
    """The start, with how far it travels to get clear."""
    via_poses: tuple[tuple[float, ...], ...] = ()


class Space(Protocol):
    """What the pipeline needs of a costmap, in 2-D or in 3-D."""

    settings: Any
    frame: Any
    version: int
    files: tuple[Any, ...]

    def is_occupied(self, cell: Any) -> bool:
        """Tell whether a cell is an obstacle."""

    def body_cleared(self, pose: Pose) -> AbstractContextManager[None]:
        """Make the unknown cells under a robot at a world pose free, within this context."""


class Backend(ABC):
    """The steps of a request in one kind of space: cells, poses or voxels.

    They are listed in the order in which `pipeline.through` takes them. One backend serves one
    thread at a time.
    """

    def __init__(self, costmap: Space) -> None:
        self.costmap = costmap
        self.frame: Frame = costmap.frame
        self.settings: Settings = costmap.settings
        self.smooths = self.settings.smooth
        self.expanded = 0
        """The states that have been expanded since the request began."""

    @abstractmethod
    def plan(self, request: Request) -> Path:
        """Answer a request by `pipeline.through`, with any fallback that this space has."""

    @abstractmethod
    def begin(self, start: Waypoint, toward: Waypoint, weight: float | None) -> Waypoint:
        """Get ready for a request, and return its start, with a heading if the search needs one."""

    @abstractmethod
    def approach(self, before: Waypoint, goal: Waypoint, budget: Budget) -> Approach | None:
        """Return the straight line with which the path must end, if it must.

        `before` is the waypoint before the goal. Raises PlanningError if the line is not safe.
        """

    @abstractmethod
    def leave(
        self, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
    ) -> Waypoint | None:
        """Snap the start. One that is too near something must get clear without nearing anything.

        Returns None if it cannot.
        """

    @abstractmethod
    def search(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> tuple[Waypoint, RawRoute] | None:
        """Find a route to a waypoint or, failing that, to the best place within the tolerance.

        Returns the waypoint as it was snapped, and the route; or None if there is none.
        """

    @abstractmethod
    def smooth(
        self, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
    ) -> Iterator[Segment]:
        """Yield the forms of a route to try, from the smoothest down to the raw one."""

    @abstractmethod
    def check(self, segment: Segment, begin: Waypoint, budget: Budget) -> int:
        """Return the index of a segment's first unsafe step, or -1 if it is safe."""

    @abstractmethod
    def assemble(self, segments: list[Segment], stops: list[Waypoint], budget: Budget) -> Assembly:
        """Join checked segments, smoothly where that is safe, and put them on the map.

        `stops` are the start, and then the waypoint at which each segment ends.
        """

    @abstractmethod
    def why_blocked(self, waypoint: Waypoint) -> str:
        """Say why the robot cannot be at a waypoint, in words that complete "the goal is ..."."""

    @abstractmethod
    def why_apart(
        self, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
    ) -> str | None:
        """Say why there is no route, in words that complete "the goal cannot be reached: ...".

        Returns None if the robot has no room near `stop` at all.
        """


class PlannerBackend(Backend):
    """A backend with what `Planner` offers besides new paths."""

    @abstractmethod
    def safe_part(self, path: Path, start: Waypoint, budget: Budget) -> tuple[Path | None, bool]:
        """Return the safe part of an earlier path from the robot on, and whether that is all."""

    @abstractmethod
    def trajectory(
        self, path: Path, limits: MotionLimits, start: float | Motion, budget: Budget
    ) -> Trajectory:
        """Return the quickest way to follow a path, from a speed along it or a whole motion."""

    @abstractmethod
    def costs_to(self, start: tuple[float, ...], goals: Poses, budget: Budget) -> Floats:
        """Return the grid's least cost to each goal, or infinity where a plan would fail."""

    @abstractmethod
    def prepare(self, lock: threading.Lock, budget: Budget) -> None:
        """Do now what makes later plans quicker, holding the planner's lock as little as can be."""

    @property
    def prepared(self) -> bool:
        """Whether `prepare` has nothing to do."""
        return True

    def replanner(self) -> "PlannerBackend":
        """Return a backend for a single goal, which keeps what work it can between requests."""
        return self

    @property
    def ready(self) -> bool:
        """Whether this is such a replanner, and has work to reuse."""
        return False
