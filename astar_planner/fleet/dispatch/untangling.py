"""Plans together for robots that stand in each other's way, as two that must swap in an aisle."""

import math
from collections.abc import Sequence
from itertools import pairwise
from threading import Event

import numpy as np

from astar_planner.errors import InputError, PlanningError
from astar_planner.fleet.dispatch.robots import Place, Robot
from astar_planner.fleet.dispatch.routing import Router, Timed
from astar_planner.maps.frame import Floats
from astar_planner.paths.polyline import subdivide

_LIMIT_S = 2.0


def untangled(
    router: Router, goals: dict[Robot, Place], idle: Sequence[Robot], cancel: Event
) -> dict[Robot, tuple[Timed, bool]]:
    """Plan the robots in `goals` together, with routes that begin after all the others' end.

    Return, for each robot that moves, its route and whether that reaches its goal. An `idle` robot,
    or one whose goal stays taken, may make way, and then comes back.
    """
    waiting = [*goals, *idle]
    if len(waiting) < 2:
        return {}
    fleet = router.fleet
    traffic = router.traffic
    points, owners = traffic.parked()
    standing = [
        (owner, at)
        for owner, at in zip(owners, points.tolist(), strict=True)
        if owner not in waiting
    ]
    wanted = dict(goals)
    while True:
        wanted = _free_goals(wanted, waiting, standing, fleet.separation)
        if not wanted:
            return {}
        trips: dict[str, tuple[Sequence[float], Sequence[float] | None]] = {
            robot.name: (robot.points[-1], wanted.get(robot, robot.points[-1])) for robot in waiting
        }
        trips |= {f"{owner.name} {n}": (at, None) for n, (owner, at) in enumerate(standing)}
        try:
            schedule = fleet.plan(trips, time_limit=_LIMIT_S, cancel=cancel)
        except (InputError, PlanningError) as error:
            blamed = [robot for robot in wanted if robot.name in getattr(error, "robots", ())]
            if not blamed:
                return {}
            del wanted[blamed[-1]]
            continue
        times = schedule.times + traffic.horizon + 1
        moves = zip(waiting, schedule.paths, strict=False)
        return {
            robot: (_dense(path, times, router.spacing), robot in wanted)
            for robot, path in moves
            if len(path) > 1
        }


def _free_goals(
    goals: dict[Robot, Place],
    waiting: Sequence[Robot],
    standing: list[tuple[Robot, list[float]]],
    separation: float,
) -> dict[Robot, Place]:
    """Return the goals, less those at which another robot stays or that an earlier robot has."""
    taken = [at for _, at in standing] + [it.points[-1] for it in waiting if it not in goals]
    free: dict[Robot, Place] = {}
    for robot, goal in goals.items():
        if all(math.dist(goal[:2], at[:2]) >= separation for at in (*taken, *free.values())):
            free[robot] = goal
    return free if free == goals else _free_goals(free, waiting, standing, separation)


def _dense(path: Floats, times: Floats, spacing: float) -> Timed:
    """Return a timed path with a point every `spacing` metres, and the times interpolated."""
    points = [path[:1]]
    arrivals = [times[:1]]
    for step, (begin, end) in enumerate(pairwise(times[: len(path)])):
        points.append(subdivide(path[step : step + 2].copy(), spacing)[1:])
        arrivals.append(np.linspace(begin, end, len(points[-1]) + 1)[1:])
    return Timed(np.concatenate(points), np.concatenate(arrivals))
