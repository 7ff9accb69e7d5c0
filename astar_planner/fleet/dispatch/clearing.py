"""Decides how much more of its route a robot may drive, and makes the path that tells it so."""

import numpy as np

from astar_planner.fleet.dispatch.robots import NEAR_END_M, Robot
from astar_planner.fleet.dispatch.traffic import Traffic
from astar_planner.maps.frame import Floats
from astar_planner.motion.tracker import steps_before_turning_back
from astar_planner.paths.path import Path, path_through

# A stretch is extended once only this share of `cleared_distance` is left.
_REFILL_SHARE = 0.6
# To spare the controller, a new stretch is sent only for this much more, or after this long.
_LEAST_GAIN_M = 0.5
_LEAST_PERIOD_S = 0.5


def clear_further(
    robot: Robot, traffic: Traffic, reach: float, now: float, ends_at_yaw: bool
) -> Path | None:
    """Extend a robot's cleared stretch if that is due, and return the path to send it, if any.

    Args:
        robot: The robot, whose `cleared` this may advance.
        traffic: Says who goes first where routes meet.
        reach: The most metres by which it is cleared ahead.
        now: The time, in seconds.
        ends_at_yaw: Whether the last pose of a route takes the goal's yaw.
    """
    limit = _clearable(robot, traffic, reach)
    reaches_end = limit == robot.last
    if robot.is_owed_path and robot.aim is not None:
        is_due = limit > robot.at or reaches_end
    else:
        gains_enough = robot.along[limit] - robot.along[robot.cleared] >= _LEAST_GAIN_M
        has_waited = now - robot.sent_at >= _LEAST_PERIOD_S
        is_due = limit > robot.cleared and (gains_enough or reaches_end or has_waited)
    if not is_due:
        return None
    robot.cleared = limit
    robot.sent_at = now
    robot.is_owed_path = False
    return _cleared_path(robot, ends_at_yaw)


def _clearable(robot: Robot, traffic: Traffic, reach: float) -> int:
    """Return the index up to which a robot could be cleared now."""
    if robot.cleared == robot.last or robot.metres_clear >= _REFILL_SHARE * reach:
        return robot.cleared
    here = robot.along[robot.at]
    within_reach = min(int(robot.along.searchsorted(here + reach)), robot.last)
    limit = traffic.next_wait(robot, within_reach).last_free
    if limit == robot.cleared:
        return limit
    # A turn right at the robot does not count, or a route that begins with one could not be sent.
    first = min(int(robot.along.searchsorted(here + NEAR_END_M)), limit)
    steps = steps_before_turning_back(_headings(robot.points[first : limit + 1]))
    return max(first + steps, robot.cleared)


def _cleared_path(robot: Robot, ends_at_yaw: bool) -> Path:
    points = robot.points[robot.at : robot.cleared + 1]
    if len(points) > 1:
        headings = _headings(points)
        yaws = np.append(headings, headings[-1])
    else:
        points = points.repeat(2, axis=0)
        yaws = np.full(2, robot.pose[2] if robot.pose and len(robot.pose) == 3 else 0.0)
    goal = robot.aim.goal if robot.aim and robot.aim.reaches else None
    if ends_at_yaw and robot.cleared == robot.last and goal and len(goal) == 3:
        yaws[-1] = goal[2]
    return path_through(np.column_stack((points, yaws)))


def _headings(points: Floats) -> Floats:
    return np.angle(np.diff(points @ (1, 1j)))
