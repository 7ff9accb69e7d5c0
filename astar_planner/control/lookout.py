"""What the sensors have to say about the command that the follower wants to give."""

from typing import NamedTuple

import numpy as np

from astar_planner.control.blind_spots import BLIND_MANOEUVRE_M, BLIND_SPEED, BlindSpots
from astar_planner.control.command import Command
from astar_planner.control.follower import Follower
from astar_planner.control.obstacle_stop import ObstacleStop
from astar_planner.control.passers_by import PassersBy
from astar_planner.control.pose_filter import PoseFilter
from astar_planner.control.settings import DrivingRules
from astar_planner.control.side_room import LOOKOUT_M, SideRoom
from astar_planner.control.watchdog import StopReason
from astar_planner.errors import shown
from astar_planner.maps.frame import Floats, Pose, describe_point
from astar_planner.motion.poses import position
from astar_planner.sensing.scans import GroundScan

OBSTRUCTED = "obstructed"
UNSEEN = "unseen"
# The gap that is kept beside the body grows by this many standard deviations of the pose.
_GAP_DEVIATIONS = 1.0
# The returns must reach this much farther than the robot looks, since it moves between two scans.
_SPARE_REACH_M = 0.7


class Advice(NamedTuple):
    """How the robot may go on."""

    command: Command
    """The wanted command, slowed down if need be."""
    stop: StopReason | None = None
    """Why the robot must brake instead, if it must."""
    is_urgent: bool = False
    """Whether it must stop at once, without waiting for the limit on acceleration."""


class Lookout:
    """Joins the obstacle stop, the room beside the path, the blind spots and the passers-by."""

    def __init__(self, rules: DrivingRules) -> None:
        robot = rules.planning.robot
        limits = rules.limits
        braking_distance = limits.max_speed**2 / (2 * limits.max_acceleration)
        self._sight = rules.driver.stop_distance + braking_distance
        """How many metres ahead the way must be clear."""
        self._rules = rules
        self._obstacle_stop = ObstacleStop(robot, max(self._sight, LOOKOUT_M) + _SPARE_REACH_M)
        self._side_room = SideRoom(robot, self._sight)
        self._blind_spots = BlindSpots(robot)
        self._passers_by = PassersBy(robot, limits.max_speed)

    @property
    def has_sensors(self) -> bool:
        """Whether any sensor guards the robot."""
        return bool(self._obstacle_stop.returns)

    @property
    def room(self) -> float:
        """The least gap in metres between the body and what it sees, on the path just ahead."""
        return self._side_room.room

    def see(self, scan: GroundScan) -> None:
        """Take a scan that is placed on the map, in place of the same sensor's last."""
        self._obstacle_stop.see(scan)
        self._blind_spots.see(scan)
        self._passers_by.see(scan)

    def on_shifted_map(self, pose: Pose) -> Pose:
        """Return the pose that the follower is to steer by, so that it drives the shifted path."""
        shift = self._side_room.shift
        return pose[0] - shift.real, pose[1] - shift.imag, pose[2]

    def survey(self, follower: Follower | None, pose_filter: PoseFilter, pose_error: float) -> None:
        """Take in the new scans. `pose_error` is the pose's standard deviation in metres."""
        if not self._obstacle_stop.place_new_scans(pose_filter):
            return
        scans = self._obstacle_stop.returns.values()
        poses = follower.path_ahead(max(LOOKOUT_M, self._sight)) if follower else np.empty((0, 3))
        if len(poses):
            wanted_gap = self._rules.driver.precision / 2 + _GAP_DEVIATIONS * pose_error
            self._side_room.measure(self._shifted(poses), scans, wanted_gap, pose_error)
        else:
            self._side_room.measure_round(position(pose_filter.pose), scans)

    def advise(self, follower: Follower, pose: Pose, wanted: Command, travelled: float) -> Advice:
        """Judge a command for a robot at a pose, which has gone `travelled` m since the last."""
        if follower.is_through or not self.has_sensors:
            return Advice(wanted)
        sweep = self._shifted(follower.sweep(self.on_shifted_map(pose), wanted, self._sight))
        if len(sweep) and (found := self._obstacle_stop.obstruction(sweep)):
            message = f"there is an obstacle just ahead, {_seen_at(found.point, found.sensor)}"
            return Advice(wanted, StopReason(OBSTRUCTED, message), found.is_certain)

        speed_limit = self._side_room.speed_limit
        if blind_move := self._blind_spots.judge(pose, wanted, travelled):
            speed_limit = min(speed_limit, BLIND_SPEED)
            # A robot that cannot see behind itself has no other way into a dock, or out of one.
            if not (blind_move.is_allowed or follower.is_at_dock):
                return Advice(wanted, _unseen(blind_move.place))
        speed = abs(wanted.velocity)
        if speed > speed_limit:
            wanted = wanted.scaled(speed_limit / speed)
        return self._mind_people(wanted)

    def _mind_people(self, wanted: Command) -> Advice:
        robot = self._rules.planning.robot
        speed = abs(wanted.velocity)
        if robot.footprint and not speed:
            speed = abs(wanted.turn_rate) * robot.radius
        mover = self._passers_by.nearest(wanted.velocity) if speed else None
        if mover is None or speed <= mover.speed_limit:
            return Advice(wanted)
        if mover.speed_limit > 0:
            return Advice(wanted.scaled(mover.speed_limit / speed))
        message = f"something is moving close by, {_seen_at(mover.point, mover.sensor)}"
        return Advice(wanted, StopReason(OBSTRUCTED, message))

    def _shifted(self, poses: Floats) -> Floats:
        shift = self._side_room.shift
        return poses + np.array((shift.real, shift.imag, 0.0))


def _seen_at(point: complex, sensor: str) -> str:
    return f"at {describe_point((point.real, point.imag))}, seen by the sensor {shown(sensor)}"


def _unseen(place: complex) -> StopReason:
    return StopReason(
        UNSEEN,
        f"no sensor has seen the floor at {describe_point((place.real, place.imag))}, and the "
        f"robot has already gone {BLIND_MANOEUVRE_M:g} m that way blind; give it a path that it "
        "can drive forward, or a sensor that looks there",
    )
