"""One request, from poses to a `Path`: snap the ends, search, smooth, check.

The pipeline owns via points, tolerances, notes and the wording of failures. A `Backend` does each
step in its own space: cells, poses or voxels.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from astar_planner.backend import (
    Backend,
    Frame,
    Poses,
    RawRoute,
    Request,
    Role,
    Segment,
    Waypoint,
)
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.maps.frame import Floats, Pose, describe_point
from astar_planner.paths.blending import bent_to
from astar_planner.paths.path import Path

# A robot that takes up an old path joins it this many times farther along than it is off it.
_REJOIN_SLOPE = 3
# The old path may be bent toward the robot over these multiples of that distance, if that costs no
# more than this on top of a straight line.
_BENDING_LENGTHS = 4, 1.5
_BENDING_COST_M = 0.05
# ARA* begins with this weight, unless one is set.
_FIRST_WEIGHT = 3.0
# Below this weight, a round of ARA* takes longer than plain A*, which makes the last round.
_LEAST_WEIGHT = 1.4


def plan(
    backend: Backend, poses: Poses, tolerance: float, budget: Budget, weight: float | None = None
) -> Path:
    """Return the best path that there is time for. The arguments are those of `Request`."""
    return backend.plan(Request(poses, tolerance, budget, weight))


def through(backend: Backend, request: Request) -> Path:
    """Take a backend's steps for a request, once. Raises PlanningError."""
    waypoints = _waypoints(backend, request)
    start = waypoints[0] = backend.begin(waypoints[0], waypoints[1], request.weight)
    if not request.frees_start:
        return _join(backend, waypoints, request)
    with backend.costmap.body_cleared(start.world + start.yaw):
        return _join(backend, waypoints, request)


def _waypoints(backend: Backend, request: Request) -> list[Waypoint]:
    frame = backend.frame
    start, *via, goal = request.poses
    waypoints = [locate(frame, Role.START, start)]
    for number, pose in enumerate(via, 1):
        request.budget.check()
        if backend.settings.free_via_headings:
            pose = pose[: frame.axes]
        waypoints.append(locate(frame, Role.VIA, pose, number))
    waypoints.append(locate(frame, Role.GOAL, goal))
    return waypoints


def _join(backend: Backend, waypoints: list[Waypoint], request: Request) -> Path:
    """Snap the start; search, smooth and check each segment; and put the segments together."""
    budget = request.budget
    settings = backend.settings
    *leading, goal = waypoints
    approach = backend.approach(leading[-1], goal, budget) if request.uses_docks else None
    targets = leading[1:]
    if approach is None:
        targets.append(goal)
    elif approach.begin:
        targets.append(approach.begin)

    first_target = targets[0] if targets else goal
    here = snap_start(backend, leading[0], first_target, request.tolerance, budget)
    stops = [here]
    segments = []
    notes = []
    bound = 1.0
    algorithm = settings.chosen_algorithm
    for target in targets:
        budget.check()
        tolerance = 0.0 if target.role is Role.APPROACH else request.tolerance
        found = backend.search(here, target, tolerance, budget)
        if found is None:
            raise no_way(backend, here, target, tolerance, budget)
        there, route = found
        segment = first_safe(backend, route, here, there, budget)
        here = replace(there, point=segment.end_pose) if segment.end_pose else there
        stops.append(here)
        segments.append(segment)
        notes += [there.note, route.note]
        bound = max(bound, route.bound)
        algorithm = route.algorithm or algorithm

    smoothed = all(segment.smoothed for segment in segments)
    if backend.smooths and not smoothed:
        notes.append("smoothing failed the safety check, so the path is the search's own")
    if approach:
        segments.append(approach.line_from(here))
        stops.append(goal)
    whole = backend.assemble(segments, stops, budget)
    return Path(
        poses=whole.poses,
        directions=whole.directions,
        turning_radius=settings.robot.turning_radius if settings.plans_headings else None,
        length=whole.length,
        cost=whole.cost,
        expanded=backend.expanded,
        planning_time=budget.elapsed,
        smoothed=smoothed,
        start_moved=whole.start.moved,
        goal_moved=stops[-1].moved,
        notes=tuple(filter(None, (whole.start.note, *notes))),
        bound=bound,
        holonomic=settings.robot.holonomic,
        via_poses=whole.via_poses,
        algorithm=algorithm,
    )


def first_safe(
    backend: Backend, route: RawRoute, begin: Waypoint, end: Waypoint, budget: Budget
) -> Segment:
    """Return the smoothest form of a route that the checker passes."""
    for segment in backend.smooth(route, begin, end, budget):
        if (fault := backend.check(segment, begin, budget)) < 0:
            return segment
    raise failed_check(backend.frame.position_of(segment.points[fault]))


def improve(
    backend: Backend, request: Request, plan_round: Callable[[Request], Path]
) -> Iterator[Path]:
    """Yield each of ARA*'s paths, or the one path of any other search.

    Each path has a tighter bound than the last and, unless the map changed, costs no more. Running
    out of time is an error only if there is no path yet. `plan_round` answers one round's request.
    """
    if not backend.settings.traits.anytime:
        yield plan_round(request)
        return
    costmap = backend.costmap
    best = None
    planned_on = costmap.version
    expanded = 0
    for weight in _falling_weights(backend.settings.heuristic_weight):
        if planned_on != costmap.version:
            best = None
        try:
            path = plan_round(request._replace(weight=weight))
        except PlanningError as error:
            if best is None or error.reason != Reason.TIMEOUT:
                raise
            return
        expanded += path.expanded
        if best is None or path.cost <= best.cost:
            best = path
            planned_on = costmap.version
        yield replace(best, bound=path.bound, expanded=expanded, planning_time=path.planning_time)


def _falling_weights(given: float) -> list[float]:
    """Return the weight of each round of ARA*. Each is halfway from the one before to 1."""
    weights = [given if given > 1 else _FIRST_WEIGHT]
    while (weight := (weights[-1] + 1) / 2) >= _LEAST_WEIGHT:
        weights.append(weight)
    return [*weights, 1.0]


def locate(frame: Frame, role: Role, pose: Pose, number: int = 0) -> Waypoint:
    """Make a waypoint of a world pose. Raises PlanningError if that is off the map."""
    point, cell = frame.locate(pose)
    axes = frame.axes
    waypoint = Waypoint(role, tuple(pose[:axes]), point, cell, tuple(pose[axes:]), number)
    if cell is None:
        reason = Reason.START_OUTSIDE_MAP if role is Role.START else Reason.GOAL_OUTSIDE_MAP
        raise waypoint.failure(reason, f"is outside the map ({frame.describe_extent()})")
    return waypoint


def snap_start(
    backend: Backend, start: Waypoint, toward: Waypoint, tolerance: float, budget: Budget
) -> Waypoint:
    """Return the start, tied to a cell. Raises PlanningError if it cannot get clear."""
    if snapped := backend.leave(start, toward, tolerance, budget):
        return snapped
    reach = backend.settings.start_tolerance
    ending = f", and no move within start_tolerance {reach:g} m gets it clear"
    if backend.costmap.is_occupied(start.cell):
        ending = "; check the robot's localisation"
    raise start.failure(Reason.START_BLOCKED, f"is {backend.why_blocked(start)}{ending}")


def no_way(
    backend: Backend, here: Waypoint, stop: Waypoint, tolerance: float, budget: Budget
) -> PlanningError:
    """Return the error that says why neither a waypoint nor a place near it can be reached."""
    if (why := backend.why_apart(here, stop, tolerance, budget)) is not None:
        return stop.failure(Reason.UNREACHABLE, f"cannot be reached: {why}")
    ending = f"nowhere within goal_tolerance {tolerance:g} m can be reached"
    return stop.failure(Reason.GOAL_BLOCKED, f"is {backend.why_blocked(stop)}, and {ending}")


def failed_check(where: tuple[float, ...]) -> PlanningError:
    """Return the error for a path that a search found and the checker refused at a position."""
    message = (
        f"the route failed the safety check at {describe_point(where)}; this is a fault in "
        "astar_planner, so please report it"
    )
    return PlanningError(Reason.UNREACHABLE, message, where)


def rejoined(
    backend: Backend,
    path: Path,
    start: Waypoint,
    along: Callable[[Floats], Segment],
    budget: Budget,
) -> Path | None:
    """Return all the rest of a path, with a way onto it from `start`, or None if that is unsafe.

    `along` makes a segment of a line of grid points, with its spacing and its cost.
    """
    frame = backend.frame
    match = path.nearest(start.world)
    rest = frame.points_to_grid(path.poses[match.at :])
    # It may have been planned on another map, from which the steps would be countless.
    if not ((rest > -1) & (rest < np.add(frame.size, 1))).all():
        return None
    start = replace(start, moved=path.start_moved)
    last = path.poses[-1]
    end = Waypoint(Role.GOAL, tuple(last[:-1]), rest[-1], None, (last[-1],))
    ahead = math.ceil(_REJOIN_SLOPE * match.distance / frame.resolution) + 1

    def straight_to(index: int) -> Segment:
        return along(np.vstack((start.point, rest[min(index, len(rest) - 1) :])))

    # Best is the path itself, bent to begin at the robot, if that is about as cheap as a line.
    straight = straight_to(ahead)
    most_cost = straight.cost + _BENDING_COST_M / frame.resolution
    lengths = _BENDING_LENGTHS if path.smoothed and len(rest) > 2 * ahead else ()
    bent = (along(bent_to(rest, start.point, length * ahead)) for length in lengths)
    cheap_enough = (segment for segment in bent if segment.cost < most_cost)
    sharper = (straight_to(index) for index in (1, 0) if index < ahead)
    for segment in chain(cheap_enough, [straight], sharper):
        if backend.check(segment, start, budget) < 0:
            whole = backend.assemble([segment], [start, end], budget)
            whole.poses[-1] = last
            return replace(
                path,
                poses=whole.poses,
                directions=whole.directions,
                length=whole.length,
                cost=whole.cost,
                start_moved=whole.start.moved,
            )
    return None
