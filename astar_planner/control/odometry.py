"""The robot's motion in a frame that never jumps, from its odometry or else from its poses."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.poses import PlanarPose, Points, TimedPose, compose, position, relative

# A scan or a localiser's pose may be this late, and still find the odometry for its own time.
_HISTORY_S = 2.0
# A lidar's sweep may end after the newest odometry. The motion is carried on for this long at most,
# at the mean velocity of the second figure.
_LONGEST_FORECAST_S = 0.3
_VELOCITY_WINDOW_S = 0.05

# A pose that implies harder acceleration than this has been corrected. In m/s^2 and rad/s^2.
_HARDEST_ACCELERATION = 2.5
_HARDEST_TURN_ACCELERATION = 6.0
# A jump must also be this many times the usual surprise, of which so many are remembered. With
# less of either, noise passes for a jump now and then, and its removal throws the estimate off.
_JUMP_SURPRISES = 8.0
_SURPRISES_KEPT = 60
_FEWEST_SURPRISES = 5
# The median size of a second difference of white noise, in standard deviations: of a position in
# the plane, and of an angle.
_MEDIAN_POSITION_SURPRISE = 2.9
_MEDIAN_YAW_SURPRISE = 1.65


class Deviation(NamedTuple):
    """How far a pose may be off."""

    position: float = 0.0
    """In metres."""
    yaw: float = 0.0
    """In radians."""


class Odometry:
    """The robot's recent poses in the odom frame. Their yaws are unwrapped."""

    def __init__(self) -> None:
        self._samples: deque[TimedPose] = deque()
        self._table: Floats | None = None

    @property
    def newest(self) -> TimedPose | None:
        """The latest pose, or None before the first."""
        return self._samples[-1] if self._samples else None

    def add(self, time: float, pose: Pose) -> None:
        """Add a pose in place of any that are not earlier, and drop those that are too old."""
        samples = self._samples
        x, y, yaw = pose
        if samples:
            last_yaw = samples[-1].pose[2]
            yaw = last_yaw + math.remainder(yaw - last_yaw, math.tau)
        while samples and samples[-1].time >= time:
            samples.pop()
        samples.append(TimedPose(time, (x, y, yaw)))
        while len(samples) > 2 and time - samples[1].time > _HISTORY_S:
            samples.popleft()
        self._table = None

    def pose_at(self, time: float) -> PlanarPose:
        """Return the pose at a time. There must be at least one sample."""
        if time == self._samples[-1].time:
            return self._samples[-1].pose
        points, yaws = self.poses_at(np.array([time]))
        return float(points[0].real), float(points[0].imag), float(yaws[0])

    def poses_at(self, times: Floats) -> tuple[Points, Floats]:
        """Return the positions and the yaws at some times. There must be at least one sample."""
        if self._table is None:
            self._table = self._tabulated()
        known_times, xs, ys, yaws = self._table
        points = np.interp(times, known_times, xs) + 1j * np.interp(times, known_times, ys)
        return points, np.interp(times, known_times, yaws)

    def _tabulated(self) -> Floats:
        """Return rows of the times, xs, ys and yaws, which end with a forecast."""
        rows = [(time, *pose) for time, pose in self._samples]
        last = np.array(rows[-1])
        earlier = (row for row in reversed(rows) if last[0] - row[0] >= _VELOCITY_WINDOW_S)
        change = last - next(earlier, rows[0])
        if change[0] > 0:
            rows.append(tuple(last + change * (_LONGEST_FORECAST_S / change[0])))
        return np.ascontiguousarray(np.transpose(rows))


class JumpRemover:
    """Makes odometry out of a localiser's poses, for a robot that reports none.

    Between its corrections, a localiser such as AMCL follows the wheels. A correction shows as one
    step that no base could have made, and that step is replaced by the one that was expected.
    """

    def __init__(self) -> None:
        self._last: TimedPose | None = None
        self._smooth: PlanarPose = (0.0, 0.0, 0.0)
        self._velocity: PlanarPose = (0.0, 0.0, 0.0)
        self._if_no_jump: PlanarPose | None = None
        """If the last step was taken for a jump, where the robot is if it was none."""
        self._surprises: deque[Deviation] = deque(maxlen=_SURPRISES_KEPT)
        self._usual_surprise = Deviation()

    @property
    def jitter(self) -> Deviation:
        """The standard deviation of the noise that differs from each pose to the next."""
        usual = self._usual_surprise
        return Deviation(
            usual.position / _MEDIAN_POSITION_SURPRISE, usual.yaw / _MEDIAN_YAW_SURPRISE
        )

    def smoothed(self, time: float, pose: PlanarPose) -> PlanarPose:
        """Take the localiser's next pose, and return where the robot is if it never jumps."""
        last = self._last
        self._last = TimedPose(time, pose)
        if last is None or time <= last.time:
            return self._smooth
        seconds = time - last.time
        step = relative(last.pose, pose)
        expected = _scaled(self._velocity, seconds)
        surprise = Deviation(abs(position(step) - position(expected)), abs(step[2] - expected[2]))
        is_sudden = self._is_sudden(surprise, seconds)
        self._remember(surprise)
        if is_sudden and self._if_no_jump is None:
            self._if_no_jump = compose(self._smooth, step)
            self._smooth = compose(self._smooth, expected)
            return self._smooth
        if is_sudden and self._if_no_jump is not None:
            # Twice in a row is a real change of speed, such as an emergency stop.
            self._smooth = self._if_no_jump
        self._if_no_jump = None
        self._velocity = _scaled(step, 1 / seconds)
        self._smooth = compose(self._smooth, step)
        return self._smooth

    def _is_sudden(self, surprise: Deviation, seconds: float) -> bool:
        if len(self._surprises) < _FEWEST_SURPRISES:
            return False
        usual = self._usual_surprise
        most_distance = _HARDEST_ACCELERATION * seconds**2 + _JUMP_SURPRISES * usual.position
        most_angle = _HARDEST_TURN_ACCELERATION * seconds**2 + _JUMP_SURPRISES * usual.yaw
        return surprise.position > most_distance or surprise.yaw > most_angle

    def _remember(self, surprise: Deviation) -> None:
        self._surprises.append(surprise)
        self._usual_surprise = Deviation(
            *map(statistics.median, zip(*self._surprises, strict=True))
        )


def _scaled(step: PlanarPose, factor: float) -> PlanarPose:
    return step[0] * factor, step[1] * factor, step[2] * factor
