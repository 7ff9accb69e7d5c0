"""Finds where a path is blocked, and by what."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from astar_planner.errors import shown
from astar_planner.maps.frame import Point, Pose, describe_point
from astar_planner.motion.lines import distances_along
from astar_planner.navigation.situation import Situation
from astar_planner.paths.path import Path
from astar_planner.sensing.marks import LiveObstacle

# The mark that blocks a path is looked for within this of the body.
_BESIDE_BODY_M = 0.5
# From farther than this, too few beams meet an obstacle to tell how thin it is.
_CLEAR_VIEW_M = 3.0
_THINNEST_LEG_M = 0.07
_WIDEST_GROUP_M = 1.8


class Blockage(NamedTuple):
    """Where a path first cannot be driven."""

    metres_along: float
    obstacle: LiveObstacle | None
    """The live obstacle that is there, if any is."""

    def may_leave(self, pose: Pose) -> bool:
        """Tell whether it could be a person, as far as a robot at a pose can see."""
        obstacle = self.obstacle
        if obstacle is None or obstacle.width > _WIDEST_GROUP_M:
            return False
        if math.dist(obstacle.point, pose[:2]) > _CLEAR_VIEW_M:
            return True
        return obstacle.width >= _THINNEST_LEG_M and not obstacle.is_flat_on_wall

    def describe(self) -> str:
        """Return the words for it in a message, with its place and its sensor."""
        obstacle = self.obstacle
        if obstacle is None:
            return "an obstacle"
        place = describe_point(obstacle.point)
        return f"an obstacle at {place}, seen by the sensor {shown(obstacle.sensor)}"


def first_blockage(path: Path, situation: Situation) -> Blockage | None:
    """Find where a path is first blocked ahead of the robot. None means that all of it is safe."""
    planner = situation.planner
    pose = situation.pose

    def is_blocked_up_to(last: int) -> bool:
        return planner.resume(head_of(path, last), pose) is None

    end = len(path.poses) - 1
    if not is_blocked_up_to(end):
        return None
    ahead = range(min(path.nearest(pose).at + 1, end), end)
    index = ahead.start + bisect_left(ahead, True, key=is_blocked_up_to)
    place: Point = tuple(path.poses[index, :2].tolist())
    reach = planner.settings.robot.radius + planner.settings.margin + _BESIDE_BODY_M
    return Blockage(head_of(path, index).length, situation.world.obstacle_near(place, reach))


def head_of(path: Path, last: int) -> Path:
    """Return a path up to the pose of index `last`."""
    poses = path.poses[: last + 1]
    length = float(distances_along(poses[:, :2])[-1])
    return replace(path, poses=poses, directions=path.directions[: last + 1], length=length)
