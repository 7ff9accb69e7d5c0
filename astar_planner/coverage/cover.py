"""One cleaning job, from a start to a `CoveragePath`: laps, lanes, order, links and check."""

import math
from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.budget import Budget, require_room
from astar_planner.coverage.drive import Drive
from astar_planner.coverage.fields import fenced, field_of, work_areas
from astar_planner.coverage.floor import Floor
from astar_planner.coverage.lanes import lanes_of, patch_lanes, spots_of
from astar_planner.coverage.laps import Lap, Laps
from astar_planner.coverage.links import Links, joined
from astar_planner.coverage.machine import Body
from astar_planner.coverage.route import CoveragePath, patches_of
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.coverage.unreached import unreached_parts
from astar_planner.coverage.visits import entered, laps_on_the_way, middle_of, room_order, toured
from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats, GridFrame, Point, Pose
from astar_planner.maps.geojson import WorkArea
from astar_planner.maps.occupancy import parse_cells
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.paths import polyline
from astar_planner.pipeline import failed_check

# The bytes for each cell of the masks and the searches.
_WORK_BYTES = 80
# The bytes for each cell of the poses, if lanes are one cell apart.
_POSE_BYTES = 200


class Order(NamedTuple):
    """What a route is asked for."""

    job: CoverageSettings
    limits: MotionLimits
    start: Pose
    dock: Pose | None
    cleaned: ArrayLike | None
    map_areas: tuple[WorkArea, ...]
    """The areas that the map itself gives to be worked, if it is made of polygons."""


def cover(planar: PlanarBackend, order: Order, budget: Budget) -> CoveragePath:
    """Plan a checked route over the floor that is not yet cleaned, and on to any dock."""
    job = order.job
    frame = planar.frame
    settings = planar.settings
    job.require_fit(settings, frame)
    poses_bytes = _POSE_BYTES * frame.resolution / job.lane_spacing(settings, frame.resolution)
    require_room(frame.rows, frame.columns, settings.max_memory, _WORK_BYTES + int(poses_bytes))
    cleaned = _parse_cleaned(order.cleaned, frame)
    body = Body(planar, budget)
    if body.steers and len(order.start) == 2:
        order = order._replace(start=(*order.start, 0.0))
    start = np.array(frame.pose_to_grid(tuple(order.start)))
    dock = None if order.dock is None else np.array(frame.pose_to_grid(tuple(order.dock)))
    if dock is not None and settings.use_final_approach_orientation:
        dock = dock[:2]

    with body.grid.body_cleared(order.start):
        links = Links(body)
        escape = links.set_off(start, start if dock is None else dock)
        if dock is not None:
            links.require_dock(escape[-1], dock)
        floor = _floor(body, order, escape[-1], cleaned)
        drive = Drive(floor, links, Links(floor.body), escape)
        visits = _Visits(floor, drive, job)
        visits.make_all(None if dock is None else (dock[0], dock[1]))
        poses, gears, cleaning = joined(drive.finish(dock), body.steers)
        fault = body.first_fault(poses, gears, links.start_moved / frame.resolution)
        if fault >= 0:
            raise failed_check(frame.to_world(*poses[fault, :2]))
        left = _left_by(floor, poses, cleaning)
        unreached = unreached_parts(floor, left, job, work_areas(job, order.map_areas))
        cost = body.grid.cost_along(poses[:, :2].copy())

    notes = [*links.notes, *(part.note for part in unreached)]
    if visits.left_out:
        notes.append(f"no turn fits to {visits.left_out} of the lanes and laps")
    missed = np.zeros_like(left)
    for part in unreached:
        missed[part.cells[:, 0], part.cells[:, 1]] = True
    world = _in_world(poses, order, body, dock)
    cleaning[-1] &= dock is None
    goal_moved = math.dist(world[-1, :2], order.dock[:2]) if order.dock else 0.0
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
    )
    duration = planar.trajectory(route, order.limits, 0.0, budget).duration
    return replace(route, duration=duration, planning_time=budget.elapsed)


class _Visits:
    """Cleans room after room: first by laps and lanes, and then what their turns have left."""

    def __init__(self, floor: Floor, drive: Drive, job: CoverageSettings) -> None:
        self._floor = floor
        self._drive = drive
        self._job = job
        turned = floor.grid.frame.origin[2]
        self._lane_angle = None if job.lane_angle is None else job.lane_angle - turned
        on_the_left = job.tool_left > 0 if job.wall_side == "auto" else job.wall_side == "left"
        self._laps = Laps(floor, -1 if on_the_left else 1)
        self._is_symmetric = not (floor.body.steers or floor.tool_offset)
        """Whether the robot is round, with its tool in the middle."""
        self.left_out = 0
        """The number of strokes to which no way was found."""

    @property
    def _here(self) -> Point:
        u, v, _ = self._drive.pose.tolist()
        return u, v

    def make_all(self, finish: Point | None) -> None:
        """Visit every room that has floor to clean, in an order that ends near `finish`."""
        floor = self._floor
        numbers = np.flatnonzero(np.bincount(floor.rooms[floor.in_job])).tolist()
        numbers = room_order(floor, numbers, self._here, finish)
        onward = [*(middle_of(floor, number) for number in numbers[1:]), finish]
        for number, after in zip(numbers, onward, strict=False):
            self._make(number, after)
        # A tool may reach some cells only from the next room, and the last turns may leave a few.
        if self._is_symmetric:
            floor.enter(None)
            spots = toured(floor, None, spots_of(floor), self._here, finish)
            self._drive_lanes(spots, are_extra=True)

    def _make(self, room: int, onward: Point | None) -> None:
        floor = self._floor
        floor.enter(room)
        if not floor.dirty[floor.window].any():
            return
        edges = floor.edges()
        laps = self._laps.along(edges)
        lanes = self._with_spots(lanes_of(floor, edges, self._lane_angle))
        if self._job.laps == "first":
            self._drive_laps(laps)
        lanes = toured(floor, room, lanes, self._here, onward)
        if self._job.laps == "auto":
            for index, due in enumerate(laps_on_the_way(laps, lanes, self._here)):
                self._drive_laps(due)
                self._drive_lanes(lanes[index : index + 1])
        else:
            self._drive_lanes(lanes)
        due_last = laps if self._job.laps == "last" else []
        self._mop_up(room, onward, due_last)
        self._drive_laps(due_last)

    def _mop_up(self, room: int, onward: Point | None, due: list[Lap]) -> None:
        """Clean what the turns have left of a room, but for what some laps are still to do."""
        floor = self._floor
        self._drive.settle()
        floor.enter(room)
        for lap in due:
            for stroke in lap.strokes:
                floor.plan(stroke)
        lanes = self._with_spots(patch_lanes(floor, self._lane_angle))
        lanes = toured(floor, room, lanes, self._here, onward)
        self._drive_lanes(lanes, are_extra=True)
        self._drive.settle()

    def _with_spots(self, lanes: list[Floats]) -> list[Floats]:
        return lanes + spots_of(self._floor) if self._is_symmetric else lanes

    def _drive_lanes(self, lanes: list[Floats], are_extra: bool = False) -> None:
        """Drive some lanes in order. One that the robot cannot turn onto is tried the other way."""
        for lane in lanes:
            if not (self._drive_lane(lane, are_extra) or self._drive_lane(lane[::-1], are_extra)):
                self.left_out += 1

    def _drive_lane(self, lane: Floats, is_extra: bool) -> bool:
        """Drive the tool along a line, where the body fits. Return False if a part had no way."""
        floor = self._floor
        du, dv = lane[-1] - lane[0]
        poses = np.column_stack((lane, np.full(len(lane), math.atan2(dv, du))))
        poses[:, :2] += lane - floor.tool_line(poses)
        strokes = [poses] if self._is_symmetric else floor.safe_parts(poses)
        results = [self._drive.add(stroke, is_extra=is_extra) for stroke in strokes]
        return all(results)

    def _drive_laps(self, laps: list[Lap]) -> None:
        """Drive some laps, always the one that is easiest to get to next."""
        is_reversible = self._is_symmetric and self._job.wall_side == "auto"
        size = self._drive.turn_size
        laps = list(laps)
        while laps:
            entries = [entered(lap, self._drive.pose, size, is_reversible) for lap in laps]
            easiest = min(range(len(laps)), key=lambda index: entries[index].effort)
            for stroke in entries[easiest].strokes:
                self.left_out += not self._drive.add(stroke, is_lap=True)
            del laps[easiest]


def _floor(body: Body, order: Order, start: Floats, cleaned: Mask) -> Floor:
    """Return a job's floor for a robot that is clear at a grid pose. Raises if there is none."""
    job = order.job
    field = field_of(body.grid, job.zone, order.map_areas)
    working = body
    if job.zone and body.turning_radius:
        fence = fenced(body.grid, job.zone)
        working = Body(resolve_name(fence.settings.traits.backend)(fence), body.budget)
    cell = Links(body).cell_of(start)
    floor = Floor(body.backend, working, cell, job, order.limits, field, cleaned)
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


def _in_world(poses: Floats, order: Order, body: Body, dock: Floats | None) -> Floats:
    """Return a route's poses in the map's frame, with exactly the ends that were asked for."""
    world = body.grid.frame.poses_to_world(poses)
    world[0, :2] = order.start[:2]
    if not np.ptp(poses, axis=0).any():
        world[:] = (*order.start, 0.0)[:3]
    elif body.steers:
        world[0, 2] = order.start[2]
    if order.dock and dock is not None:
        if math.dist(poses[-1, :2], dock[:2]) < 1e-6:
            world[-1, :2] = order.dock[:2]
        if len(dock) == 3 and not body.steers:
            world[-1, 2] = order.dock[2]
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
