"""One cleaning job, from a start to a `CoveragePath`: laps, lanes, spots, order, links, check."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.backend import Role, Waypoint
from astar_planner.budget import Budget, require_room
from astar_planner.coverage.areas import split, wall_angles
from astar_planner.coverage.body import WallPasses, body_cleared, first_fault, outline_of
from astar_planner.coverage.contours import outlines
from astar_planner.coverage.field import Turns, fenced, keep_clear
from astar_planner.coverage.floor import Floor, inside
from astar_planner.coverage.links import Links, Part, SteeredLinks, joined
from astar_planner.coverage.route import CoveragePath, patches_of
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.coverage.strokes import (
    chords,
    lane_strokes,
    lap_strokes,
    spot_strokes,
    straight,
    wall_sides,
    wall_strokes,
)
from astar_planner.coverage.visits import by_room, ordered, room_at, room_order
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.backend import GridBackend, PlanarBackend
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Pose, centre_of
from astar_planner.maps.occupancy import parse_cells
from astar_planner.paths import polyline
from astar_planner.pipeline import failed_check, locate, snap_start
from astar_planner.registry import Cell

# The bytes for each cell of the masks and the searches.
_WORK_BYTES = 80
# The bytes for each cell of the poses, if lanes are one cell apart.
_POSE_BYTES = 200
_LONGEST_TURN_LANES = 3


class _Drive(NamedTuple):
    """The parts of a route before they are joined and checked, and how they were found."""

    floor: Floor
    parts: list[Part]
    notes: list[str]
    expanded: int
    smoothed: bool
    start_moved: float = 0.0
    dock: Waypoint | None = None


def cover(
    backend: PlanarBackend,
    job: CoverageSettings,
    start: tuple[float, ...],
    dock: tuple[float, ...] | None,
    cleaned: ArrayLike | None,
    budget: Budget,
) -> CoveragePath:
    """Plan a checked route over the floor that is not `cleaned`, and on to `dock` if given."""
    grid = backend.costmap
    frame = backend.frame
    settings = backend.settings
    job.require_fit(settings, frame)
    poses_bytes = _POSE_BYTES * frame.resolution / (job.width(settings) - job.lane_overlap)
    require_room(frame.rows, frame.columns, settings.max_memory, _WORK_BYTES + int(poses_bytes))
    done = _parse_cleaned(cleaned, frame)
    steers = settings.plans_headings
    locate(frame, Role.START, start)
    if steers and len(start) == 2:
        start = (*start, 0.0)
    with body_cleared(grid, start):
        if steers:
            drive = _steered(backend, job, start, dock, done, budget)
        else:
            drive = _pivoting(backend, job, start, dock, done, budget)
        floor = drive.floor
        points, poses, gears, cleaning = joined(drive.parts, frame)
        on_grid = np.column_stack((points, poses[:, 2] - frame.origin[2]))
        fault = first_fault(grid, on_grid, gears, budget)
        if fault >= 0:
            raise failed_check(tuple(poses[fault, :2]))
        left = floor.free & ~done
        working = cleaning[:-1]
        floor.tool.sweep(left, points[:-1][working], points[1:][working], budget)
        # A wall may hide a cell from the nearest point of a step, but not from the spot before it.
        floor.tool.sweep(left, points[cleaning], points[cleaning], budget)
        cost = floor.grid.cost_along(points)

    length = polyline.length(points)
    poses[0, :2] = start[:2]
    if length == 0:
        poses[:] = start if len(start) == 3 else (*start, 0.0)
    if dock:
        cleaning[-1] = False
    if drive.dock and dock:
        poses[-1, :2] = drive.dock.world
        if len(dock) == 3 and not settings.use_final_approach_orientation:
            poses[-1, 2] = dock[2]
    moved = math.dist(poses[-1, :2], dock[:2]) if dock else 0.0
    return CoveragePath(
        poses=poses,
        directions=gears,
        turning_radius=settings.robot.turning_radius if steers else None,
        holonomic=settings.robot.holonomic,
        length=length * frame.resolution,
        cost=cost * frame.resolution,
        expanded=drive.expanded,
        smoothed=drive.smoothed,
        start_moved=drive.start_moved,
        goal_moved=moved if moved > 1e-6 else 0.0,
        notes=tuple(drive.notes),
        cleaning=cleaning,
        rooms=floor.rooms,
        free=floor.free,
        covered_of_free=float(1 - left.sum() / floor.free.sum()),
        floor=floor.cells,
        covered=float(1 - (left & floor.cells).sum() / floor.cells.sum()),
        patches=patches_of(left & floor.cells, frame),
        planning_time=budget.elapsed,
    )


def _pivoting(
    planar: PlanarBackend,
    job: CoverageSettings,
    start: Pose,
    dock: Pose | None,
    done: Mask,
    budget: Budget,
) -> _Drive:
    """Plan the route of a robot that turns on the spot: wall passes, laps, lanes and spots."""
    backend = planar.on_cells()
    grid = planar.costmap
    exact = outline_of(planar.costmap)
    links = Links(backend, budget)
    parts, first = links.set_off(start, dock or start, planar.outline)
    last = links.dock(dock, first) if dock else None
    floor = _floor(backend, first.cell, job, done, budget)
    edges = outlines(floor.workable, budget)
    passes = []
    if exact:
        walls = chords(floor, edges, 3 * grid.body_reach)
        passes = wall_strokes(floor, walls, WallPasses(grid, exact, budget))
    strokes = [poses[:, :2].copy() for poses in passes] + lap_strokes(floor, edges)
    strokes += _lanes(floor, edges, job) + spot_strokes(floor)
    finish = centre_of(last.cell) if last else None
    here = first
    for visit in ordered(floor, by_room(floor.rooms, strokes), centre_of(first.cell), finish):
        parts.append((links.between(here, links.anchor(visit[0][0])), False))
        own = floor.workable & (floor.rooms == room_at(floor.rooms, visit[0])[0])
        parts += links.through(visit, own, _LONGEST_TURN_LANES * floor.spacing)
        here = links.anchor(visit[-1][-1])
    # With nothing to clean and no dock, a start that is too near an obstacle still gets clear.
    if last or here.moved:
        end = last or links.anchor(np.array(centre_of(here.cell)))
        parts.append((links.between(here, end), False))
    else:
        parts.append((np.array([here.point]), False))
    notes = [anchor.note for anchor in (first, last) if anchor and anchor.note]
    return _Drive(floor, parts, notes, links.expanded, links.smoothed, first.moved, last)


def _steered(
    backend: PlanarBackend,
    job: CoverageSettings,
    start: Pose,
    dock: Pose | None,
    done: Mask,
    budget: Budget,
) -> _Drive:
    """Plan the route of a robot with a turning radius: in each room, headlands and then lanes."""
    grid = backend.costmap
    frame = backend.frame
    links = SteeredLinks(backend, budget)
    here = locate(frame, Role.START, start)
    snap_start(backend, here, here, 0.0, budget)
    cell = backend.on_cells().snap_start(here, here, budget).cell
    floor = _floor(backend.on_cells(), cell, job, done, budget)
    fence = fenced(grid, job)
    keep_clear(floor, fence)
    edges = outlines(floor.workable, budget)
    shortest = floor.radius + 3
    passes = WallPasses(fence, fence, budget) if grid.settings.footprint else None
    headlands = wall_strokes(floor, chords(floor, edges, shortest), passes)
    floor.unlaned &= floor.workable
    lanes = [straight(it) for it in _lanes(floor, edges, job) if len(it) > shortest]
    turns = Turns(floor, fence, links, np.array(frame.pose_to_grid(tuple(start))))
    headlands_in = _by_middle_room(floor, headlands)
    lanes_in = _by_middle_room(floor, lanes)
    numbers = sorted(headlands_in.keys() | lanes_in.keys())
    for room in room_order(floor, numbers, centre_of(cell), None):
        turns.drive(headlands_in.get(room, []))
        turns.drive(lanes_in.get(room, []))
    parts = turns.finish(None if dock is None else np.array(frame.pose_to_grid(tuple(dock))))
    notes = []
    if turns.left_out:
        notes.append(f"no turn fits to {turns.left_out} of the lanes and headlands")
    return _Drive(floor, parts, notes, links.expanded, grid.settings.smooth)


def _by_middle_room(floor: Floor, strokes: list[Floats]) -> dict[int, list[Floats]]:
    """Group whole strokes by the number of the room that each one's middle is in."""
    found: dict[int, list[Floats]] = {}
    for stroke in strokes:
        room = int(room_at(floor.rooms, stroke)[len(stroke) // 2])
        found.setdefault(room, []).append(stroke)
    return found


def _floor(
    backend: GridBackend, start: Cell, job: CoverageSettings, done: Mask, budget: Budget
) -> Floor:
    floor = Floor(backend, start, job, done, budget)
    if not floor.cells.any():
        raise _no_floor(job, backend.frame)
    return floor


def _parse_cleaned(cleaned: ArrayLike | None, frame: GridFrame) -> Mask:
    shape = frame.rows, frame.columns
    done = np.zeros(shape, dtype=np.bool_) if cleaned is None else parse_cells(cleaned) > 0
    if done.shape != shape:
        raise InputError(f"cleaned must have the map's shape {shape}, not {done.shape}")
    return done


def _no_floor(job: CoverageSettings, frame: GridFrame) -> PlanningError:
    if job.zone and not inside(job.zone, frame).any():
        message = f"the zone holds no cell of the map ({frame.describe_extent()})"
        return PlanningError(Reason.GOAL_OUTSIDE_MAP, message, job.zone[0][0])
    where = ""
    if job.zone:
        where = " in the zone"
    elif job.rooms:
        where = " in those rooms"
    return PlanningError(Reason.UNREACHABLE, f"no free cell{where} can be reached from the start")


def _lanes(floor: Floor, edges: list[Floats], job: CoverageSettings) -> list[Floats]:
    """Split the floor that is left into areas, and return the lanes of them all."""
    fixed = job.lane_angle
    strokes = []
    angles = (
        wall_angles(wall_sides(floor, edges))
        if fixed is None
        else [fixed - floor.grid.frame.origin[2]]
    )
    for area in split(floor.unlaned, angles, floor.spacing, floor.budget):
        floor.budget.check()
        strokes += lane_strokes(floor, area, fixed is not None)
    return strokes
