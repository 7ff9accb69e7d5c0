"""Takes a cleaning route round what has come to block it, and back onto the same lane."""

import math

import numpy as np

from astar_planner.budget import Budget
from astar_planner.coverage.body import body_cleared, first_fault
from astar_planner.coverage.links import Links, Part, SteeredLinks, joined
from astar_planner.coverage.raster import open_lines
from astar_planner.coverage.route import CoveragePath
from astar_planner.errors import InputError
from astar_planner.grid.backend import PlanarBackend
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.settings import Spec

_STEPS = Spec(int, "", limits=(0, math.inf))
_SWERVE_RADII = 3


def detoured(
    backend: PlanarBackend,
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
    grid = backend.costmap
    frame = backend.frame
    escape = grid.settings.start_tolerance / frame.resolution
    # The checker wants a line to end clear, which it may not do while the robot is getting clear.
    steps = max(_STEPS.parse("steps", steps), 4 * math.ceil(escape) + 1)
    mended: CoveragePath | None = route
    past = _steered_past if grid.settings.plans_headings else _past
    if grid.settings.plans_headings and len(pose) == 2:
        pose = (*pose, 0.0)
    with body_cleared(grid, pose):
        if rejoin:
            mended = past(backend, route, pose, -1, budget)
        while mended:
            ahead = _on_grid(mended.poses[: steps + 1], frame)
            if not (grid.outline or grid.settings.plans_headings):
                ahead[0, :2] = frame.to_grid(pose[0], pose[1])
            fault = first_fault(grid, ahead, mended.directions[: steps + 1], budget)
            if fault < 0:
                break
            mended = past(backend, mended, pose, fault, budget)
    return mended


def _past(
    planar: PlanarBackend,
    route: CoveragePath,
    pose: tuple[float, ...],
    fault: int,
    budget: Budget,
) -> CoveragePath | None:
    """Link the last cleaning step before a fault, or else the robot, to the first one after it."""
    backend = planar.on_cells()
    frame = backend.frame
    links = Links(backend, budget)
    head, robot = links.set_off(pose, pose, planar.outline)
    points = frame.points_to_grid(route.poses)
    usable = open_lines(backend.costmap.regions.holding(robot.cell), points[:-1], points[1:])
    steps = np.flatnonzero(usable & route.cleaning[:-1])
    before, after = steps[steps < fault], steps[steps > fault]
    leaves = int(before[-1]) + 1 if len(before) else 0
    begin = links.anchor(points[leaves]) if leaves else robot
    if leaves:
        head = []
    elif head:
        # The robot is under way along a wall, and needs some of what is left to stop in.
        leaves = max(fault - math.ceil(2 * backend.costmap.body_reach), fault // 2, 0)
        if leaves:
            there = tuple(route.poses[leaves])
            head, begin = links.set_off(there, there, planar.outline)
    if len(after):
        joins = int(after[0])
        end = links.anchor(points[after[0]])
    elif route.cleaning[-1]:
        return route.part(0, leaves) if leaves else None
    else:
        joins = len(points)
        end = links.dock(tuple(route.poses[-1]), robot)
    way = links.between(begin, end)
    if len(way) == 1 and joins == len(points):
        return route.part(0, leaves) if leaves else None
    return _spliced(route, leaves, [*head, (way, False)], joins, frame)


def _steered_past(
    backend: PlanarBackend, route: CoveragePath, pose: tuple[float, ...], fault: int, budget: Budget
) -> CoveragePath | None:
    """Link a route past a fault, for a machine that needs room to swerve before and after it."""
    frame = backend.frame
    links = SteeredLinks(backend, budget)
    poses = _on_grid(route.poses, frame)
    robot = np.array(frame.pose_to_grid(pose))
    radius = math.ceil(backend.settings.robot.turning_radius / frame.resolution)
    leaves = max(fault - _SWERVE_RADII * radius, 0)
    begin = poses[leaves] if leaves else robot
    steps = np.flatnonzero(route.cleaning[:-1])
    # Behind an obstacle, the machine needs a turning radius to get back onto its lane.
    skipped = radius if fault >= 0 else 0
    for joins in steps[steps > fault][skipped::radius].tolist():
        ahead = slice(joins, joins + radius + 1)
        if first_fault(backend.costmap, poses[ahead], route.directions[ahead], budget) >= 0:
            continue
        if (way := links.find(begin, poses[joins])) is not None:
            return _spliced(route, leaves, [(way, False)], joins, frame)
    if route.cleaning[-1]:
        return route.part(0, leaves) if leaves else None
    return _spliced(route, leaves, [(links.to_dock(begin, poses[-1]), False)], len(poses), frame)


def _spliced(
    route: CoveragePath, leaves: int, way: list[Part], joins: int, frame: GridFrame
) -> CoveragePath:
    """Return a route with `way` in place of the steps from pose `leaves` to pose `joins`.

    If `joins` is the number of poses, the way replaces all the rest of the route.
    """
    _, poses, gears, _ = joined(way, frame)
    ends_route = joins == len(route.poses)
    if ends_route and not route.turning_radius:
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
