"""The ways from one pose to another, which go wherever `Planner.plan` goes."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from astar_planner import pipeline
from astar_planner.backend import Request, Role, Waypoint
from astar_planner.coverage.machine import Body
from astar_planner.coverage.route import step_lengths
from astar_planner.docks import Dock
from astar_planner.errors import PlanningError
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, centre_of
from astar_planner.paths.path import Path
from astar_planner.pipeline import locate
from astar_planner.registry import Cell

Line = Floats
"""Rows of (u, v, yaw, gear) on the grid."""
Part = tuple[Line, bool]
"""A line, and whether the tool works along it."""

_NO_LENGTH_CELLS = 1e-7
_NO_TURN_RAD = 1e-9
_FARTHEST_TIE_CELLS = 2.5


class Links:
    """Plans links between grid poses. An end may be a point with no yaw.

    A body that steers gets Hybrid A*. A circle gets the cheapest way over the cells, whatever the
    algorithm and the heuristic weight.
    """

    def __init__(self, body: Body) -> None:
        self.expanded = 0
        self.notes: list[str] = []
        """What there is to say of the start and the dock."""
        self.start_moved = 0.0
        """The metres that the start had to move to get clear."""
        self.docks: tuple[Dock, ...] = ()
        """The dock that the start had to leave, if any."""
        self._body = body
        self._budget = body.budget
        self._backend = copy.copy(body.backend) if body.steers else body.backend.on_cells()
        self._backend.settings = replace(
            self._backend.settings, use_final_approach_orientation=False
        )
        self.smoothed = self._backend.smooths

    def set_off(self, start: Floats, toward: Floats) -> Line:
        """Return the line on which a start gets clear, which may be just the start itself.

        A start at a dock leaves along its line. Raises PlanningError if it cannot get clear.
        """
        backend = self._backend
        if way := backend.docking.way_out(_in_world(backend.frame, start), self._budget):
            self.start_moved = way.length
            self.docks = way.docks
            return _as_line(backend.frame, way)
        here = self._waypoint(Role.START, start)
        snapped = pipeline.snap_start(
            backend, here, self._waypoint(Role.DOCK, toward), 0.0, self._budget
        )
        self.start_moved = snapped.moved
        self.notes += filter(None, [snapped.note])
        return line_of(*backend.escape_of(snapped))

    def cell_of(self, pose: Floats) -> Cell:
        """Return a cell in the region of a pose that is clear."""
        return (int(pose[1]), int(pose[0])) if self._body.steers else self._tied(pose).cell

    def find(self, begin: Floats, end: Floats) -> Line | None:
        """Return a way between two poses that are clear, or None if a short search finds none."""
        try:
            if not self._body.steers:
                return self._over_cells(begin, self._tied(end))
            with self._backend.hurried(True):
                return self._steered(begin, end, 0.0)
        except PlanningError:
            self._budget.check()
            return None

    def require_dock(self, begin: Floats, dock: Floats) -> None:
        """Raise PlanningError if there is no way to the dock."""
        Links(self._body).to_dock(begin, dock)

    def to_dock(self, begin: Floats, dock: Floats) -> Line:
        """Return a way to the dock by a full search, or raise PlanningError.

        Like any goal, the dock may be moved by `goal_tolerance`.
        """
        backend = self._backend
        if self._body.steers:
            return self._steered(begin, dock, backend.settings.goal_tolerance)
        end = backend.snap_goal(self._tied(begin), self._waypoint(Role.DOCK, dock), self._budget)
        self.notes += filter(None, [end.note])
        way = self._over_cells(begin, end)
        assert way is not None
        return way

    def _steered(self, begin: Floats, end: Floats, tolerance: float) -> Line:
        frame = self._backend.frame
        ends = [_in_world(frame, pose) for pose in (begin, end)]
        # The robot has not been where a link begins, so no unknown cell there counts as free.
        request = Request(ends, tolerance, self._budget, frees_start=False, uses_docks=False)
        path = self._backend.plan(request)
        self.expanded += path.expanded
        if tolerance:
            self.notes += (note.replace("the goal", "the dock") for note in path.notes)
        return _as_line(frame, path)

    def _over_cells(self, begin: Floats, end: Waypoint) -> Line | None:
        backend = self._backend
        here = self._tied(begin)
        regions = backend.costmap.regions
        if regions.of(here.cell) != regions.of(end.cell):
            return None
        source, target = (backend.frame.number_of(each.cell) for each in (here, end))
        route = backend.workspace.cheapest(source, target, self._budget)
        segment = pipeline.first_safe(backend, route, here, end, self._budget)
        self.expanded += backend.workspace.expanded
        self.smoothed &= segment.smoothed
        return line_of(_headed(segment.points))

    def _tied(self, pose: Floats) -> Waypoint:
        """Return a circle's waypoint, with a cell that it can go straight to."""
        u, v = pose[:2].tolist()
        frame = self._backend.frame
        grid = self._body.grid
        for cell, _ in grid.nearest_cells((u, v), _FARTHEST_TIE_CELLS, 0, self._budget):
            if grid.checker.passes((u, v), centre_of(cell), self._budget):
                return Waypoint(Role.VIA, frame.to_world(u, v), (u, v), cell)
        here = self._waypoint(Role.START, pose)
        return self._backend.snap_start(here, here, self._budget)

    def _waypoint(self, role: Role, pose: Floats) -> Waypoint:
        frame = self._backend.frame
        return locate(frame, role, _in_world(frame, pose))


def _in_world(frame: GridFrame, pose: Floats) -> tuple[float, ...]:
    u, v, *yaw = pose[:3].tolist()
    return *frame.to_world(u, v), *(each + frame.origin[2] for each in yaw)


def _as_line(frame: GridFrame, path: Path) -> Line:
    return np.column_stack((*frame.pose_to_grid(tuple(path.poses.T)), path.directions))


def line_of(poses: Floats, gears: NDArray[np.int8] | None = None) -> Line:
    """Return some poses as a line, by default all forward."""
    return np.column_stack((poses, np.ones(len(poses)) if gears is None else gears))


def _headed(points: Floats) -> Floats:
    """Return the poses of a robot that faces along a polyline of grid points."""
    if len(points) == 1:
        return np.column_stack((points, [0.0]))
    du, dv = np.gradient(points, axis=0).T
    return np.column_stack((points, np.arctan2(dv, du)))


def joined(parts: list[Part], steers: bool) -> tuple[Floats, NDArray[np.int8], Mask]:
    """Join parts into grid poses, the gear that reaches each, and whether each step cleans.

    A robot that `steers` keeps its yaws, and the poses that are repeated within a part. Any other
    faces along each step, and repeats none.
    """
    lines = [line for line, _ in parts]
    rows = np.concatenate(lines)
    counts = [len(line) for line in lines]
    cleaning = np.repeat([flag for _, flag in parts], counts)
    is_kept = np.append(step_lengths(rows) > _NO_LENGTH_CELLS, True)
    if steers:
        rows[:, 2] = np.unwrap(rows[:, 2])
        is_last = np.zeros(len(rows), dtype=np.bool_)
        is_last[np.cumsum(counts) - 1] = True
        is_kept |= ~is_last | np.append(abs(np.diff(rows[:, 2])) > _NO_TURN_RAD, True)
    kept = np.flatnonzero(is_kept)
    # A spot has no length of its own, so the tool stays on for the step that leaves it.
    spots = [flag and not step_lengths(line).any() for line, flag in parts]
    gears = rows[np.append(0, kept[:-1] + 1), 3].astype(np.int8)
    poses = rows[kept, :3]
    cleaning = cleaning[kept]
    cleaning[np.searchsorted(kept, np.flatnonzero(np.repeat(spots, counts)))] = True
    if len(poses) == 1:
        return poses.repeat(2, axis=0), gears.repeat(2), cleaning.repeat(2)
    # The last step and the last pose clean if either does, and the first pose has the next's gear.
    cleaning[-2:] = cleaning[-2:].any()
    gears[0] = gears[1]
    if not steers:
        du, dv = np.diff(poses[:, :2], axis=0).T
        poses[:-1, 2] = np.arctan2(dv * gears[1:], du * gears[1:])
        poses[-1, 2] = poses[-2, 2]
    return poses, gears, cleaning
