"""Takes a cleaning route round what has come to block it, and back onto the same lane."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from astar_planner.budget import Budget
from astar_planner.coverage.docked import into_dock
from astar_planner.coverage.floor import values_at
from astar_planner.coverage.links import Line, Links, joined
from astar_planner.coverage.machine import Body
from astar_planner.coverage.route import CoveragePath
from astar_planner.errors import InputError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.grid.docking import entering_row
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.paths.path import forward
from astar_planner.settings import Spec

_STEPS = Spec(int, "", limits=(0, math.inf))
# A body that steers leaves its lane this many of its sizes before an obstacle.
_SWERVE_SIZES = 3


def detoured(
    planar: PlanarBackend,
    route: CoveragePath,
    pose: tuple[float, ...],
    steps: int,
    rejoin: bool,
    budget: Budget,
) -> CoveragePath | None:
    """Return a route whose first `steps` are safe. It is `route` itself if they are already.

    With `rejoin` the robot is elsewhere, and gets a link to the route. Cleaning poses that are
    blocked or cut off are left out, and None says that this leaves nothing. A route that ends in
    transit still goes to its dock.
    """
    if not isinstance(route, CoveragePath):
        raise InputError(f"a detour needs a route from cover, not {type(route).__name__}")
    steps = _STEPS.parse("steps", steps)
    body = Body(planar, budget)
    if body.steers and len(pose) == 2:
        pose = (*pose, 0.0)
    dock = route.entered_dock
    if dock is None:
        return _mended(body, route, pose, steps, rejoin)
    entry = entering_row(route, dock)
    if entry == 0:
        if not rejoin and body.backend.docking.lets_in(route, dock, budget):
            return route
        standing = route.along(np.array([dock.with_yaw(pose)]), route.cleaning[:1], forward(1))
        return into_dock(body.backend, standing, dock, budget)
    before = route.part(0, entry)
    mended = _mended(body, before, pose, steps, rejoin)
    if steps > entry:
        body.backend.docking.require_room(dock, budget)
    if mended is before:
        return route
    return mended and into_dock(body.backend, mended, dock, budget)


def _mended(
    body: Body, route: CoveragePath, pose: tuple[float, ...], steps: int, rejoin: bool
) -> CoveragePath | None:
    """Do as `detoured` does, for a route that does not end with a dock's line."""
    frame = body.grid.frame
    robot = np.array(frame.pose_to_grid(pose))
    mended: CoveragePath | None = route
    with body.grid.body_cleared(pose):
        if rejoin:
            mended = _past(body, route, robot, -1)
        while mended:
            escape = max(body.grid.settings.start_tolerance, mended.start_moved) / frame.resolution
            # The checker wants a line to end clear, which it may not do during an escape.
            count = max(steps, 4 * math.ceil(escape) + 1) + 1
            ahead = _on_grid(mended.poses[:count], frame)
            if not body.steers:
                ahead[0, :2] = robot[:2]
            fault = body.first_fault(ahead, mended.directions[:count], escape)
            if fault < 0:
                break
            mended = _past(body, mended, robot, fault)
    return mended


def _past(body: Body, route: CoveragePath, robot: Floats, fault: int) -> CoveragePath | None:
    """Link the last cleaning step before a fault, or else the robot, to the first one after it."""
    frame = body.grid.frame
    links = Links(body)
    poses = _on_grid(route.poses, frame)
    # A body that steers needs about its own size to get back onto its lane.
    size = math.ceil(max(body.turning_radius, body.grid.body_reach)) if body.steers else 0
    cleaning_steps = np.flatnonzero(route.cleaning[:-1])
    before = cleaning_steps[cleaning_steps < fault - _SWERVE_SIZES * size]
    leaves = int(before[-1]) + 1 if len(before) else 0
    head = []
    if leaves:
        begin = poses[leaves]
    else:
        head = [links.set_off(robot, robot)]
        begin = head[0][-1]
        others = tuple(dock for dock in route.docks if dock not in links.docks)
        route = replace(route, start_moved=links.start_moved, docks=links.docks + others)

    # A pose may lie in a cell beside its region.
    region = ndimage.binary_dilation(body.grid.regions.holding(links.cell_of(begin)))
    is_joined = values_at(region, poses)
    after = cleaning_steps[(cleaning_steps > fault) & is_joined[cleaning_steps]]
    for joins in after[size if fault >= 0 else 0 :: max(size, 1)].tolist():
        ahead = slice(joins, joins + size + 2)
        if body.first_fault(poses[ahead], route.directions[ahead]) >= 0:
            continue
        if (way := links.find(begin, poses[joins])) is not None:
            return _spliced(body, route, leaves, [*head, way], joins)
    if route.cleaning[-1]:
        return route.part(0, leaves) if leaves else None
    way = links.to_dock(begin, poses[-1])
    if len(way) == 1:
        return route.part(0, leaves) if leaves else None
    return _spliced(body, route, leaves, [*head, way], len(poses))


def _spliced(
    body: Body, route: CoveragePath, leaves: int, way: list[Line], joins: int
) -> CoveragePath:
    """Return a route with `way` in place of the steps from pose `leaves` to pose `joins`.

    If `joins` is the number of poses, the way replaces all the rest of the route.
    """
    on_grid, gears, _ = joined([(line, False) for line in way], body.steers)
    poses = body.grid.frame.poses_to_world(on_grid)
    ends_route = joins == len(route.poses)
    if ends_route and math.dist(poses[-1, :2], route.poses[-1, :2]) < 1e-9:
        poses[-1, :2] = route.poses[-1, :2]
    if ends_route and not body.steers:
        poses[-1, 2] = route.poses[-1, 2]
    if leaves:
        gears[0] = route.directions[leaves]
    # Where the way joins the route, the route's own pose is kept.
    count = len(poses) if ends_route else len(poses) - 1
    return route.along(
        np.concatenate((route.poses[:leaves], poses[:count], route.poses[joins:])),
        np.concatenate(
            (route.cleaning[:leaves], np.zeros(count, np.bool_), route.cleaning[joins:])
        ),
        np.concatenate((route.directions[:leaves], gears, route.directions[joins + 1 :])),
    )


def _on_grid(poses: Floats, frame: GridFrame) -> Floats:
    return np.column_stack(frame.pose_to_grid(tuple(poses.T)))
