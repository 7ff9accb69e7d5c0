"""One cleaning job, from a start to a `CoveragePath`: laps, lanes, order, links and check."""

import math
from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.budget import Budget, require_room
from astar_planner.coverage.docked import into_dock
from astar_planner.coverage.drive import Drive
from astar_planner.coverage.fields import fenced, field_of, work_areas
from astar_planner.coverage.floor import Floor
from astar_planner.coverage.links import Links, joined
from astar_planner.coverage.machine import Body
from astar_planner.coverage.route import CoveragePath, patches_of
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.coverage.unreached import unreached_parts
from astar_planner.coverage.visits import Visits
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Pose
from astar_planner.maps.geojson import WorkArea
from astar_planner.maps.occupancy import parse_cells
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.paths import polyline
from astar_planner.pipeline import failed_check

# The bytes for each cell of the masks and the searches.
_WORK_BYTES = 80
# The bytes for each cell of the poses, if lanes are one cell apart.
_POSE_BYTES = 200


class JobRequest(NamedTuple):
    """What a route is asked for."""

    job: CoverageSettings
    limits: MotionLimits
    start: Pose
    dock: Pose | None
    cleaned: ArrayLike | None
    map_areas: tuple[WorkArea, ...]
    """The areas that the map itself gives to be worked, if it is made of polygons."""


def cover(planar: PlanarBackend, request: JobRequest, budget: Budget) -> CoveragePath:
    """Plan a checked route over the floor that is not yet cleaned, and on to any dock."""
    job = request.job
    frame = planar.frame
    settings = planar.settings
    job.require_fit(settings, frame)
    poses_bytes = _POSE_BYTES * frame.resolution / job.lane_spacing(settings, frame.resolution)
    require_room(frame.rows, frame.columns, settings.max_memory, _WORK_BYTES + int(poses_bytes))
    cleaned = _parse_cleaned(request.cleaned, frame)
    body = Body(planar, budget)
    if body.steers and len(request.start) == 2:
        request = request._replace(start=(*request.start, 0.0))
    entered = body.backend.docking.dock_at(request.dock) if request.dock else None
    if entered:
        body.backend.docking.require_room(entered, budget)
        request = request._replace(dock=entered.entry)
    start = np.array(frame.pose_to_grid(tuple(request.start)))
    dock = None if request.dock is None else np.array(frame.pose_to_grid(tuple(request.dock)))
    if dock is not None and settings.use_final_approach_orientation:
        dock = dock[:2]

    with body.grid.body_cleared(request.start):
        links = Links(body)
        escape = links.set_off(start, start if dock is None else dock)
        if dock is not None:
            links.require_dock(escape[-1], dock)
        floor = _floor(body, request, escape[-1], cleaned)
        drive = Drive(floor, links, Links(floor.body), escape)
        visits = Visits(floor, drive, job)
        visits.make_all(None if dock is None else (dock[0], dock[1]))
        poses, gears, cleaning = joined(drive.finish(dock), body.steers)
        fault = body.first_fault(poses, gears, links.start_moved / frame.resolution)
        if fault >= 0:
            raise failed_check(frame.to_world(*poses[fault, :2]))
        left = _left_by(floor, poses, cleaning)
        unreached = unreached_parts(floor, left, job, work_areas(job, request.map_areas))
        cost = body.grid.cost_along(poses[:, :2].copy())

    notes = [*links.notes, *(part.note for part in unreached)]
    if visits.left_out:
        notes.append(f"no turn fits to {visits.left_out} of the lanes and laps")
    missed = np.zeros_like(left)
    for part in unreached:
        missed[part.cells[:, 0], part.cells[:, 1]] = True
    world = _in_world(poses, request, body, dock)
    cleaning[-1] &= dock is None
    goal_moved = math.dist(world[-1, :2], request.dock[:2]) if request.dock else 0.0
    route = CoveragePath(
        poses=world,
        directions=gears,
        turning_radius=settings.robot.turning_radius if body.steers else None,
        holonomic=settings.robot.holonomic,
        length=polyline.length(poses[:, :2].copy()) * frame.resolution,
        cost=cost * frame.resolution,
        expanded=links.expanded,
        smoothed=links.smoothed,
        start_moved=links.start_moved,
        goal_moved=goal_moved,
        notes=tuple(notes),
        cleaning=cleaning,
        rooms=floor.rooms,
        free=floor.free | missed,
        covered_of_free=_share_done(floor.free | missed, left | missed & ~floor.free),
        floor=floor.cells,
        covered=_share_done(floor.cells | missed, left | missed & ~floor.free),
        patches=patches_of(left & floor.cells, frame),
        unreached=tuple(part.name for part in unreached),
        duration=0.0,
        planning_time=0.0,
        docks=links.docks,
    )
    if entered:
        route = into_dock(body.backend, route, entered, budget)
    duration = planar.trajectory(route, request.limits, 0.0, budget).duration
    return replace(route, duration=duration, planning_time=budget.elapsed)


def _floor(body: Body, request: JobRequest, start: Floats, cleaned: Mask) -> Floor:
    """Return a job's floor for a robot that is clear at a grid pose. Raises if there is none."""
    job = request.job
    field = field_of(body.grid, job.zone, request.map_areas)
    working = body
    if job.zone and body.turning_radius:
        fence = fenced(body.grid, job.zone)
        working = Body(resolve_name(fence.settings.traits.backend)(fence), body.budget)
    cell = Links(body).cell_of(start)
    floor = Floor(body.backend, working, cell, job, request.limits, field, cleaned)
    if not floor.cells.any():
        raise _no_floor(job, field, body.grid.frame)
    return floor


def _left_by(floor: Floor, poses: Floats, cleaning: Mask) -> Mask:
    """Return the free cells that a whole route leaves, counted afresh from its poses."""
    left = floor.free & ~floor.cleaned
    points = floor.tool_line(poses)
    working = cleaning[:-1]
    floor.tool.sweep(left, points[:-1][working], points[1:][working], floor.budget)
    # A wall may hide a cell from the nearest point of a step, but not from the spot before it.
    floor.tool.sweep(left, points[cleaning], points[cleaning], floor.budget)
    return left


def _share_done(wanted: Mask, left: Mask) -> float:
    return float(1 - np.count_nonzero(left & wanted) / np.count_nonzero(wanted))


def _in_world(poses: Floats, request: JobRequest, body: Body, dock: Floats | None) -> Floats:
    """Return a route's poses in the map's frame, with exactly the ends that were asked for."""
    world = body.grid.frame.poses_to_world(poses)
    world[0, :2] = request.start[:2]
    if not np.ptp(poses, axis=0).any():
        world[:] = (*request.start, 0.0)[:3]
    elif body.steers:
        world[0, 2] = request.start[2]
    if request.dock and dock is not None:
        if math.dist(poses[-1, :2], dock[:2]) < 1e-6:
            world[-1, :2] = request.dock[:2]
        if len(dock) == 3 and not body.steers:
            world[-1, 2] = request.dock[2]
    return world


def _parse_cleaned(cleaned: ArrayLike | None, frame: GridFrame) -> Mask:
    shape = frame.rows, frame.columns
    done = np.zeros(shape, dtype=np.bool_) if cleaned is None else parse_cells(cleaned) > 0
    if done.shape != shape:
        raise InputError(f"cleaned must have the map's shape {shape}, not {done.shape}")
    return done


def _no_floor(job: CoverageSettings, field: Mask | None, frame: GridFrame) -> PlanningError:
    if job.zone and field is not None and not field.any():
        message = f"the zone holds no cell of the map ({frame.describe_extent()})"
        return PlanningError(Reason.GOAL_OUTSIDE_MAP, message, job.zone[0][0])
    where = ""
    if job.zone:
        where = " in the zone"
    elif job.rooms:
        where = " in those rooms"
    elif field is not None:
        where = " of the ground to be worked"
    return PlanningError(Reason.UNREACHABLE, f"no free cell{where} can be reached from the start")
