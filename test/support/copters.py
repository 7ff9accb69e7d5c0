"""RotorPy's quadrotor under the rules of PX4 and of ArduCopter, as their source states them.

The gains, the delays and the timeouts are those autopilots' defaults. Vectors are east, north, up.
"""

import math
from typing import NamedTuple

import numpy as np

from support.quadrotor import Quadrotor

STEP_S = 0.0125
POSITION_GAINS = np.array((0.95, 0.95, 1.0))
VELOCITY_GAINS = np.array((1.8, 1.8, 4.0))
INTEGRAL_GAINS = np.array((0.4, 0.4, 2.0))
ZERO = np.zeros(3)
# Autopilots turn gently. RotorPy's own yaw loop would saturate the motors, and so add thrust.
YAW_GAIN, MOST_YAW_ACCELERATION = 2.8, 4.7


class Target(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    yaw: float


class Copter:
    """It starts disarmed on the ground at the origin, in its pilot's mode."""

    Target = Target

    def __init__(self, yaw=0.0):
        self._quadrotor = Quadrotor(ZERO, yaw)
        self.mode = self.PILOTS_MODE
        self.is_armed, self.has_landed = False, True
        self.time, self.trail = 0.0, []
        self.commands = []
        """The names of the commands that it has been given."""
        self._target, self._target_time = self._hold(), -math.inf
        self._integral = np.zeros(3)
        self._pressed_s = self._idle_s = self._yaw_rate = 0.0

    @property
    def position(self):
        return self._quadrotor.state["x"]

    @property
    def yaw(self):
        x, y, z, w = self._quadrotor.state["q"]
        return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))

    def arm(self):
        self.commands.append("arm")
        self.is_armed, self._idle_s = True, 0.0
        return True

    def set_mode(self, mode):
        self.commands.append(mode)
        self.mode, self._held = mode, self._hold()
        return True

    def take_off(self, _altitude):
        self.commands.append("take off")
        return False

    def run(self, seconds):
        end = self.time + seconds
        while self.time < end - STEP_S / 2:
            self.time += STEP_S
            self._idle_s = self._idle_s + STEP_S if self.has_landed else 0.0
            if self._idle_s > self.disarms_after:
                self.is_armed = False
            if self.is_armed:
                self._step()
            self.trail.append(self.position)

    def _hold(self):
        """Where it would come to a stop."""
        velocity = self._quadrotor.state["v"]
        return Target(self.position + velocity / 2, ZERO, ZERO, self.yaw)

    def _track(self, target, fastest_climb=math.inf):
        """Both have a proportional loop on position, round a PI loop on velocity."""
        wanted = target.velocity + POSITION_GAINS * (target.position - self.position)
        wanted[2] = min(wanted[2], fastest_climb)
        error = wanted - self._quadrotor.state["v"]
        acceleration = target.acceleration + VELOCITY_GAINS * error + self._integral
        is_pressed = self.position[2] <= 0 and acceleration[2] <= 0
        if not is_pressed:
            self._integral += INTEGRAL_GAINS * error * STEP_S
            most = MOST_YAW_ACCELERATION * STEP_S
            wanted_rate = YAW_GAIN * math.remainder(target.yaw - self.yaw, math.tau)
            self._yaw_rate += np.clip(wanted_rate - self._yaw_rate, -most, most)
            self._quadrotor.accelerate(acceleration, self.yaw, self._yaw_rate, STEP_S)
        if self.position[2] <= 0 and self._quadrotor.state["v"][2] <= 0:
            self._quadrotor.stand(self.yaw)
            self._integral[:] = 0
        is_descending = target.velocity[2] < -self.LEAST_DESCENT
        self._pressed_s = self._pressed_s + STEP_S if is_pressed and is_descending else 0.0
        return self._pressed_s > 1.0


class Px4(Copter):
    PILOTS_MODE, OUR_MODE = "POSCTL", "OFFBOARD"
    LEAST_DESCENT = 0.3
    disarms_after = 10.0
    _ramp_s = None

    def arm(self):
        self.disarms_after, self._ramp_s = 10.0, None
        return super().arm()

    def set_mode(self, mode):
        is_streaming = self.time - self._target_time < 1.0
        return (mode != self.OUR_MODE or is_streaming) and super().set_mode(mode)

    def take(self, target):
        self._target, self._target_time = target, self.time

    def _step(self):
        if self.mode == self.OUR_MODE and self.time - self._target_time > 1.0:
            self.mode, self._held = self.PILOTS_MODE, self._hold()
        target = self._target if self.mode == self.OUR_MODE else None
        if self._ramp_s is None:
            rises = target and max(target.position[2] - self.position[2], target.velocity[2]) > 0
            if not (rises and self._idle_s > 1.0):
                return
            self._ramp_s, self.has_landed = 0.0, False
        self._ramp_s += STEP_S
        # The ramp lifts the limit on the climb from that for no thrust, in three seconds.
        if self._track(target or self._held, np.interp(self._ramp_s, (0, 3), (-2.45, 3))):
            self.has_landed, self._ramp_s, self.disarms_after = True, None, 2.0


class ArduCopter(Copter):
    PILOTS_MODE, OUR_MODE = "LOITER", "GUIDED"
    LEAST_DESCENT = 0.0
    disarms_after = 10.0
    _spooling_s = None
    _home = 0.0

    def arm(self):
        self._home = self.position[2]
        return super().arm()

    def set_mode(self, mode):
        self._target, self._spooling_s = self._hold(), None
        return super().set_mode(mode)

    def take_off(self, altitude):
        super().take_off(altitude)
        height = self._home + altitude
        is_ready = self.is_armed and self.has_landed and self.mode == self.OUR_MODE
        if not (is_ready and height > self.position[2]):
            return False
        self._target = Target(np.append(self.position[:2], height), ZERO, ZERO, self.yaw)
        self._spooling_s = self._idle_s = 0.0
        return True

    def take(self, target):
        if self.mode == self.OUR_MODE:
            self._target, self._target_time, self._spooling_s = target, self.time, None

    def _step(self):
        if self._spooling_s is not None:
            self._spooling_s += STEP_S
            self.has_landed &= self._spooling_s < 2.0
        if self.has_landed:
            return
        position, velocity, _, yaw = self._target
        if self.time - self._target_time > 3.0:
            self._target = Target(position, ZERO, ZERO, yaw)
        else:
            self._target = self._target._replace(position=position + velocity * STEP_S)
        self.has_landed = self._track(self._target if self.mode == self.OUR_MODE else self._held)
