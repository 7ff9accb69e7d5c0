"""A whole flight: waiting for the autopilot, lifting off, flying a path, and landing.

The rules come from the autopilots' source. PX4 takes off as soon as a setpoint is above its
estimate, and then ramps up its thrust for seconds. ArduCopter ignores setpoints while it has
landed, and a setpoint cancels its take-off. Each knows that it has landed only while it is told to
descend, and does not.
"""

import math
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from astar_planner.control.settings import FollowerSettings
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.trajectory import Motion, Trajectory
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.scout import Scout
from astar_planner.navigation.setpoints import SetpointGenerator
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.paths.path import Path, forward

# Without word from its autopilot, a drone that is this near the floor is taken to stand on it.
_ON_GROUND_M = 0.1
# A drone lifts off straight up, by this much if there is room. Half-way it takes up its path.
_HOP_M = 0.3
_LEAST_HOP_M = 0.05
# PX4's land detector needs a descent of over 0.3 m/s.
_LANDING_SPEED = 0.4
# On the ground the setpoint is this far under the drone, so that noise starts no take-off.
_PRESS_M = 0.2
# A drone has touched down once it has got no lower by this much for this long.
_SINKING_M = 0.03
_TOUCH_DOWN_S = 1.0
# Before it descends, it waits up to this long to be over its spot, and to face as it is to land.
_SETTLING_S = 3.0
_SETTLED_RAD = 0.05


class Phase(StrEnum):
    """What a drone is doing."""

    WAITING = "waiting"
    """The autopilot is disarmed, or someone else flies it."""
    ON_GROUND = "on_ground"
    TAKING_OFF = "taking_off"
    FLYING = "flying"
    LANDING = "landing"


_IN_THE_AIR = Phase.TAKING_OFF, Phase.FLYING, Phase.LANDING


class AutopilotState(NamedTuple):
    """What an autopilot says of itself."""

    mode: str
    """Its flight mode, as MAVROS names it."""
    is_armed: bool
    has_landed: bool | None
    """None if it does not say."""

    @property
    def is_ardupilot(self) -> bool:
        """Whether it is ArduPilot, in the mode in which that takes setpoints."""
        return self.mode == "GUIDED"

    @property
    def obeys(self) -> bool:
        """Whether it flies by setpoints."""
        return self.is_armed and (self.is_ardupilot or self.mode == "OFFBOARD")

    def describe(self) -> str:
        """Return words such as "disarmed, in mode POSCTL"."""
        return f"{'armed' if self.is_armed else 'disarmed'}, in mode {self.mode}"


class Flight:
    """Turns a navigator's paths into setpoints, from the ground and back to it.

    `work` is for the planning thread, and `follow` for any. One thread calls the other methods.
    Poses are (x, y, z, yaw) on the map.
    """

    def __init__(self, navigator: Navigator, world: VoxelWorld, limits: FollowerSettings) -> None:
        self.generator = SetpointGenerator(limits)
        self.phase = Phase.WAITING
        self.autopilot: AutopilotState | None = None
        """None stands for a drone that always obeys, and says nothing."""
        self._navigator = navigator
        self._world = world
        self._scout = Scout(navigator, world, self.generator)
        self._path: Path | None = None
        self._landed_by: Path | None = None
        """The path by which it has landed, and which must not make it take off again."""
        self._anchor = np.zeros(4)
        """The pose that it stands at, takes off from, or begins to descend from."""
        self._hop = 0.0
        self._is_commanded = False
        """Whether the autopilot has been asked to take off by itself."""
        self._seconds = 0.0
        """The time in this phase or, in flight, at rest over the landing spot."""
        self._lowest = math.inf
        self._lowest_at = 0.0

    @property
    def is_at_rest(self) -> bool:
        """Whether there is nothing left to fly."""
        if self.phase is Phase.FLYING:
            return self.generator.is_at_rest and not self._lands(self._path)
        return self.phase not in _IN_THE_AIR and not self._leaves_ground(self._anchor)

    @property
    def take_off_height(self) -> float | None:
        """The metres by which the autopilot must now be told to take off, or None."""
        autopilot = self.autopilot
        needs_command = autopilot and autopilot.is_ardupilot and autopilot.has_landed
        return self._hop if needs_command and self.phase is Phase.TAKING_OFF else None

    def follow(self, path: Path | None) -> None:
        """Take a path or, with None, stop."""
        self._path = path
        self._scout.follow(path and self._until_descent(path))

    def work(self, now: float) -> Trajectory | None:
        """Time the newest path, and look along it. Returns the trajectory, if that is new."""
        planner = self._world.planner
        if planner is None:
            return None
        if self.phase is Phase.FLYING:
            return self._scout.work(planner, now)
        # This trajectory is only for show. The flight gets another from where it begins.
        return self.generator.join(planner)

    def restart(self, drone: Pose) -> None:
        """Take a drone up afresh, wherever it is."""
        self._enter(Phase.WAITING, np.array(drone))

    def setpoint(self, drone: Pose, period: float) -> Motion | None:
        """Advance by `period` seconds, and return the setpoint, or None if none may be sent."""
        pose = np.array(drone)
        while (phase := self._next_phase(pose)) is not self.phase:
            self._enter(phase, pose)
        self._seconds += period
        self._is_commanded |= self.take_off_height is not None
        if self.phase is Phase.FLYING:
            if not self.generator.is_at_rest:
                self._seconds = 0.0
            return self._scout.turned(self.generator.setpoint(drone, period), period)
        if self._would_disturb():
            return None
        if self.phase is Phase.TAKING_OFF:
            return _vertical(self._anchor, self._anchor[2] + self._hop, 0.0)
        if self.phase is Phase.LANDING:
            return self._descend(pose)
        if self.phase is Phase.ON_GROUND or self._is_on_ground(pose):
            return _vertical(pose, pose[2] - _PRESS_M, -_LANDING_SPEED)
        return _vertical(pose, pose[2], 0.0)

    def _would_disturb(self) -> bool:
        """Tell whether a setpoint could cancel a take-off of ArduPilot's, or of its user's."""
        autopilot = self.autopilot
        if autopilot is None or not autopilot.is_ardupilot:
            return False
        return self.phase is Phase.WAITING or bool(autopilot.has_landed) or self._is_commanded

    def _descend(self, drone: Floats) -> Motion:
        if drone[2] < self._lowest - _SINKING_M:
            self._lowest = drone[2]
            self._lowest_at = self._seconds
        height = self._anchor[2] - _LANDING_SPEED * self._seconds
        return _vertical(self._anchor, max(height, drone[2] - _PRESS_M), -_LANDING_SPEED)

    # The phases

    def _next_phase(self, drone: Floats) -> Phase:
        autopilot = self.autopilot
        if autopilot and not autopilot.obeys:
            return Phase.WAITING
        has_landed = bool(autopilot and autopilot.has_landed)
        risen = drone[2] - self._anchor[2]
        match self.phase:
            case Phase.WAITING if self._is_on_ground(drone):
                return Phase.ON_GROUND
            case Phase.WAITING if self._path or not (autopilot and autopilot.is_ardupilot):
                return Phase.FLYING
            case Phase.ON_GROUND if risen > _HOP_M and not self._is_on_ground(drone):
                return Phase.WAITING
            case Phase.ON_GROUND if self._leaves_ground(drone) and self._has_headroom():
                return Phase.TAKING_OFF
            case Phase.TAKING_OFF if risen > self._hop / 2 and not has_landed:
                return Phase.FLYING
            case Phase.TAKING_OFF if self._path is None:
                return Phase.LANDING
            case Phase.FLYING | Phase.LANDING if has_landed:
                return Phase.ON_GROUND
            case Phase.FLYING if self._is_ready_to_descend(drone):
                return Phase.LANDING
            case Phase.LANDING if self._seconds - self._lowest_at > _TOUCH_DOWN_S:
                return Phase.ON_GROUND
            case Phase.LANDING if self._is_called_off(drone):
                return Phase.FLYING
        return self.phase

    def _enter(self, phase: Phase, drone: Floats) -> None:
        former = self.phase
        self.phase = phase
        self._anchor = drone.copy()
        self._seconds = self._lowest_at = 0.0
        self._lowest = drone[2]
        self._is_commanded = False
        path = self._path
        if phase is Phase.LANDING and path:
            self._anchor[[0, 1, 3]] = path.poses[-1, [0, 1, 3]]
        elif phase is Phase.ON_GROUND and former is Phase.LANDING and path:
            self._landed_by = path
            self._navigator.finish(path)
        elif phase is Phase.FLYING:
            self._scout.set_off(drone)
            self.generator.restart(tuple(drone))
        autopilot = self.autopilot
        if former in _IN_THE_AIR and autopilot and not autopilot.obeys and self._navigator.goal:
            message = f"the autopilot is {autopilot.describe()}, so the goal was dropped"
            self._navigator.cancel("taken_over", message)

    def _is_on_ground(self, drone: Floats) -> bool:
        if self.autopilot and self.autopilot.has_landed is not None:
            return self.autopilot.has_landed
        settings = self._world.settings
        return settings.lands and drone[2] < (settings.floor or 0.0) + _ON_GROUND_M

    def _leaves_ground(self, drone: Floats) -> bool:
        """Tell whether the path leads anywhere from where a drone stands."""
        path = self._path
        if path is None or path is self._landed_by:
            return False
        return not (self._lands(path) and self._is_over(path, drone, self._column_m))

    def _has_headroom(self) -> bool:
        """Work out how far the path rises straight up. If that is too little, drop the goal."""
        path = self._path
        if path is None:
            return False
        offsets = path.poses[:, :3] - path.poses[0, :3]
        is_upright = np.hypot(offsets[:, 0], offsets[:, 1]) <= self._column_m
        rise = offsets[np.logical_and.accumulate(is_upright), 2].max()
        self._hop = min(float(rise), _HOP_M)
        if self._hop < _LEAST_HOP_M:
            remedy = "move the drone into the open"
            if not self._world.settings.lands:
                remedy = "set floor to the ground's height, and land to true"
            message = f"the drone is on the ground, and its path does not begin by rising; {remedy}"
            self._navigator.cancel("start_blocked", message)
        return self._hop >= _LEAST_HOP_M

    def _is_ready_to_descend(self, drone: Floats) -> bool:
        path = self._path
        if not (path and self._lands(path) and self.generator.is_at_rest):
            return False
        if not self._is_over(path, self.generator.place, self._column_m):
            return False
        yaw_error = math.remainder(drone[3] - path.poses[-1, 3], math.tau)
        is_over = self._is_over(path, drone, self._world.settings.margin / 3)
        return (is_over and abs(yaw_error) < _SETTLED_RAD) or self._seconds > _SETTLING_S

    def _is_called_off(self, drone: Floats) -> bool:
        """Tell whether a descent is no longer wanted. One that is all but over goes on."""
        path = self._path
        if path is None:
            return drone[2] > (self._world.settings.floor or 0.0) + _HOP_M
        return not (self._lands(path) and self._is_over(path, self._anchor, self._column_m))

    # The path's ends

    @property
    def _column_m(self) -> float:
        """The radius of the column within which a path counts as straight up or down."""
        planner = self._world.planner
        return self._world.settings.margin + (planner.frame.resolution if planner else 0.0)

    def _lands(self, path: Path | None) -> bool:
        if path is None or not self._world.settings.lands:
            return False
        return bool(path.poses[-1, 2] < self._world.settings.clear_height - 1e-6)

    def _is_over(self, path: Path, place: Floats, tolerance: float) -> bool:
        return math.dist(place[:2], path.poses[-1, :2]) <= tolerance

    def _until_descent(self, path: Path) -> Path:
        """Return a path without the descent by which it lands, if it has one."""
        if not self._lands(path):
            return path
        is_clear = path.poses[:, 2] >= self._world.settings.clear_height - 1e-6
        is_beside = np.hypot(*(path.poses[:, :2] - path.poses[-1, :2]).T) > 1e-6
        last = max(
            np.flatnonzero(is_clear).max(initial=0), np.flatnonzero(is_beside).max(initial=-1) + 1
        )
        poses = path.poses[[*range(max(last, 1)), last]]
        poses[-1, 3] = path.poses[-1, 3]
        return replace(path, poses=poses, directions=forward(len(poses)))


def _vertical(pose: Floats, height: float, speed: float) -> Motion:
    """Return a setpoint over or under a pose, with a speed in m/s that is positive upward."""
    x, y, _, yaw = pose
    return Motion(np.array((x, y, height, yaw)), np.array((0.0, 0.0, speed, 0.0)), np.zeros(4))
