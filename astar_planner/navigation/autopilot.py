"""Streams setpoints to an autopilot, in that autopilot's own frame.

An autopilot flies in its local frame, whatever frame a message names. Localisation may shift and
turn that frame against the map at any time. Transforms here are 4 x 4 matrices.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.trajectory import Motion
from astar_planner.navigation.flight import Flight, Phase

# Two estimates of one drone's pose that differ by more than this are not in the same frame.
_MOST_DISAGREEMENT_M = 0.5
_MOST_DISAGREEMENT_RAD = 0.35
# Autopilots read setpoints best effort, so the last one is sent this many times.
_LAST_REPEATS = 5
# A drone that takes velocities is steered so as to close the gap to its setpoint in this time.
_CLOSING_S = 0.7
# With their default gains, autopilots let drag put a drone 15 cm behind at 1 m/s, and as far past
# its next stop. So the velocity also closes the gap in this time, but by no more than this speed.
_STIFFENING_S = 0.8
_MOST_STIFFENING = 0.2
_STIFFENED_AXES = {Phase.FLYING: (1, 1, 1), Phase.LANDING: (1, 1, 0)}


class Fix(NamedTuple):
    """Where a drone and its autopilot's frame are, at one moment."""

    drone: Pose
    """The drone's (x, y, z, yaw) on the map."""
    frame: str
    """The name of the autopilot's frame."""
    from_map: Floats
    """The transform that takes a point on the map into that frame."""


class Setpoint(NamedTuple):
    """A motion in the autopilot's frame, and the name of that frame."""

    frame: str
    motion: Motion
    twist: Floats
    """The forward, left and upward speeds and the yaw rate with which the drone tracks it."""


def transformed(motion: Motion, transform: Floats) -> Motion:
    """Return a drone's pose, velocity and acceleration in another frame.

    The frame counts as standing still: a correction of the localisation is no motion of the drone.
    """
    rotation = transform[:3, :3]
    yaw = motion.pose[3]
    heading = rotation @ (math.cos(yaw), math.sin(yaw), 0.0)
    position = rotation @ motion.pose[:3] + transform[:3, 3]

    def rotated(derivative: Floats) -> Floats:
        return np.append(rotation @ derivative[:3], rotation[2, 2] * derivative[3])

    pose = np.append(position, math.atan2(heading[1], heading[0]))
    return Motion(pose, rotated(motion.velocity), rotated(motion.acceleration))


def twist_toward(motion: Motion, drone: Pose) -> Floats:
    """Return the velocity, in a drone's own level frame, that tracks a motion on the map."""
    gap = motion.pose - drone
    gap[3] = math.remainder(gap[3], math.tau)
    east, north, up, yaw_rate = motion.velocity + gap / _CLOSING_S
    level = complex(east, north) * cmath.rect(1, -drone[3])
    return np.array((level.real, level.imag, up, yaw_rate))


def _stiffened(motion: Motion, gap: Floats) -> Motion:
    """Return a motion with more velocity along a gap, which runs from the drone to its setpoint."""
    seconds = max(_STIFFENING_S, math.hypot(*gap) / _MOST_STIFFENING)
    return motion._replace(velocity=motion.velocity + np.append(gap / seconds, 0.0))


def alignment(located: Pose, reported: Pose) -> Floats:
    """Return the level transform that takes one estimate of a drone's pose to another.

    `located` is where the localisation has the drone, and `reported` is where the autopilot had it
    at the same time. Both are (x, y, z, yaw) on the map. Raises InputError if they differ by more
    than noise and drift explain.
    """
    distance = math.dist(located[:3], reported[:3])
    turn = math.remainder(reported[3] - located[3], math.tau)
    if distance > _MOST_DISAGREEMENT_M or abs(turn) > _MOST_DISAGREEMENT_RAD:
        raise InputError(
            f"the autopilot's pose is {distance:.2f} m and {abs(turn):.2f} rad from the drone's "
            "pose on the map; give its odometry a frame of its own (MAVROS's "
            "local_position.frame_id), and publish the TF transform from the map to that frame"
        )
    transform = np.eye(4)
    transform[:2, :2] = (math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))
    transform[:3, 3] = reported[:3] - transform[:3, :3] @ located[:3]
    return transform


class SetpointStream:
    """Decides what an autopilot is sent. The stream begins and ends with a position to hold.

    An autopilot may keep the last velocity that it was sent for seconds. So when the fix is lost,
    or the stream is closed, the drone first brakes. Then nothing more is sent, and the autopilot's
    failsafe can act.
    """

    def __init__(self, flight: Flight) -> None:
        self.is_closed = False
        self._flight = flight
        self._fix: Fix | None = None
        """The newest fix, or None while no setpoints are being sent."""
        self._motion: Motion | None = None
        """The newest setpoint, on the map."""
        self._holds_sent = 0
        self._is_braking = False

    @property
    def is_sending(self) -> bool:
        """Whether the stream has begun, and has not yet ended."""
        return self._fix is not None

    @property
    def needs_path(self) -> bool:
        """Whether the drone could fly on, but must first be given its path from where it is."""
        return self._flight.generator.needs_path and not (self._is_braking or self.is_closed)

    def close(self) -> None:
        """Brake, and end the stream for good."""
        self.is_closed = True

    def next(self, fix: Fix | None, period: float) -> Setpoint | None:
        """Return the setpoint to send, `period` seconds after the last call, or None for none.

        `fix` is None while the drone's pose or the autopilot's frame is not known.
        """
        self._is_braking = self.is_sending and (fix is None or self.is_closed)
        if self._is_braking:
            return self._brake(fix, period)
        if fix is None or self.is_closed:
            return None
        if not self.is_sending:
            self._flight.restart(fix.drone)
        return self._sent(self._flight.setpoint(fix.drone, period), fix)

    def cut_off(self) -> Setpoint | None:
        """End the stream with no time to brake. Returns a position to hold, if one must be sent."""
        self._is_braking = True
        last = self._fix and self._sent(self._at_rest(), self._fix)
        self._fix = None
        return last

    def _brake(self, fix: Fix | None, period: float) -> Setpoint | None:
        assert self._fix is not None
        generator = self._flight.generator
        generator.brake()
        is_under_way = self._flight.phase is Phase.FLYING and not generator.is_at_rest
        if self._motion is None or (not is_under_way and self._holds_sent >= _LAST_REPEATS):
            self._fix = None
            return None
        # Without a fix, the drone is taken to keep up, in the frame as it was last known.
        fix = fix or self._fix._replace(drone=self._motion.pose.tolist())
        motion = self._flight.setpoint(fix.drone, period) if is_under_way else self._at_rest()
        return self._sent(motion, fix)

    def _at_rest(self) -> Motion | None:
        return self._motion and Motion(self._motion.pose, np.zeros(4), np.zeros(4))

    def _sent(self, motion: Motion | None, fix: Fix) -> Setpoint | None:
        """Note what is sent, and return it in the autopilot's frame."""
        before = self._motion if self.is_sending else None
        self._fix = fix
        self._motion = motion
        if motion is None:
            return None
        is_holding = not (motion.velocity.any() or motion.acceleration.any())
        self._holds_sent = self._holds_sent + 1 if is_holding else 0
        is_last = is_holding and self._is_braking
        twist = np.zeros(4) if is_last else twist_toward(motion, fix.drone)
        axes = _STIFFENED_AXES.get(self._flight.phase)
        if before and axes and not is_last:
            motion = _stiffened(motion, (before.pose[:3] - fix.drone[:3]) * axes)
        return Setpoint(fix.frame, transformed(motion, fix.from_map), twist)
