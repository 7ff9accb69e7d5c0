"""Where the robot is on the map, from its localiser, its odometry and its lidars.

A localiser such as AMCL is some centimetres off, and corrects itself in steps. The estimate moves
with the odometry, which never jumps, and an extended Kalman filter draws it toward two things:

- The localiser's pose, gently: over about a second, or half a metre.
- The pose at which each scan fits the walls of the map. That is good to about a centimetre, so it
  prevails in every direction that the walls in view pin down.

The localiser still has the last word on which place this is. If the two part by more than it is
ever likely to be off, the estimate starts afresh from the localiser's pose.
"""

import cmath
import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from astar_planner.control.odometry import Deviation, JumpRemover, Odometry
from astar_planner.control.scan_matching import (
    COMMON_STATES,
    DISTANCE_GAIN,
    POSE,
    SCAN_ERROR,
    TURN_GAIN,
    WALL_DEPTH,
    YAW,
    Belief,
    Fit,
    Sweep,
    X,
    Y,
    fit_to_walls,
)
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.poses import PlanarPose, TimedPose, compose, position, relative
from astar_planner.sensing.walls import Walls

# Odometry drifts. Farther than this from the localiser's last pose, it gives no pose on the map.
_LONGEST_RECKONING_M = 1.0
# Odometry that is this much older than the localiser's pose has stopped.
_SILENT_ODOMETRY_S = 1.0
# The localiser's error until it has been measured, and the least that it is ever taken to be.
_USUAL_ERROR = Deviation(0.05, 0.02)
_LEAST_ERROR = Deviation(0.005, 0.002)
# Where its position's error is given, its yaw is taken to be off by this many radians per metre.
_YAW_ERROR_PER_METRE = 0.4
# A fresh estimate may be off by this much. A localiser that is farther off than the second figure,
# and than so many times its error, has moved the robot to another place.
_FIRST_DOUBT = Deviation(0.12, 0.06)
_ANOTHER_PLACE = Deviation(0.75, 0.35)
_ANOTHER_PLACE_ERRORS = 4.0
# The localiser's error lasts. Each of these seconds, metres and radians brings one new sample of
# it.
_SAMPLE_S = 1.5
_SAMPLE_M = 0.6
_SAMPLE_RAD = 0.5
_SAMPLES_REMEMBERED = 10.0

# The variance that the odometry adds to the position and the yaw, and to its own two gains.
_DRIFT_PER_SECOND = np.array([4e-6, 4e-6, 4e-6, 1e-7, 1e-7])
_DRIFT_PER_METRE = np.array([4e-4, 4e-4, 1e-3, 1e-6, 0.0])
_DRIFT_PER_RADIAN = np.array([2e-5, 2e-5, 3e-4, 0.0, 4e-6])
_GAIN_DEVIATIONS = 0.02, 0.04
_MOST_GAIN_ERROR = 0.2
_WALL_DEPTH_DEVIATION_M = 0.01
_LEAST_SCAN_ERROR = Deviation(0.006, 0.003)
# What each scan adds to the variance of its lidar's timing, and of the walls' depth.
_TIMING_DRIFT = 1e-7
_WALL_DEPTH_DRIFT = 1e-8
_LEAST_TIMING_DOUBT_S = 0.05
_MOST_TIMING_ERROR_S = 0.5

# A fit is used if this many returns lie on walls. Unless the last one was used, chance could have
# put them there, so they must also be this share of all.
_FEWEST_ON_WALLS = 15
_LEAST_FIRST_SHARE = 0.25
# The estimate is held by the walls for this long after a fit.
_HELD_S = 1.0
# A fit with less than this share on walls may be a false one. Another is then tried from the
# localiser's pose, and taken if its share is so much larger.
_GOOD_SHARE = 0.8
_BETTER_SHARE = 0.12
_RETRY_PERIOD_S = 0.5
# Successive retries start from these offsets to the localiser's pose, in units of `_FIRST_DOUBT`.
_RETRY_OFFSETS = (0, 0, 0), (1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1)


class PoseEstimator:
    """Keeps a smooth estimate of the robot's (x, y, yaw) on the map. Times are in seconds.

    Args:
        given_error: The setting `localisation_error` in metres, or None to measure it.
    """

    def __init__(self, given_error: float | None = None) -> None:
        self.given_error = given_error
        self.odometry = Odometry()
        self._has_wheel_odometry = False
        self._remover = JumpRemover()
        """It stands in for the odometry of a robot that reports none."""
        self._fix: TimedPose | None = None
        """The localiser's newest pose."""
        self._odometry_at_fix: PlanarPose | None = None
        self._reckoned_m = 0.0
        self._known_until = -math.inf
        self._anchor: TimedPose | None = None
        """The odometry at the time of the state's pose, or None if the state has no pose."""
        self._is_up_to_date = False

        self._state = np.zeros(COMMON_STATES)
        self._state[[DISTANCE_GAIN, TURN_GAIN]] = 1.0
        deviations = np.ones(COMMON_STATES)
        deviations[[DISTANCE_GAIN, TURN_GAIN]] = _GAIN_DEVIATIONS
        deviations[WALL_DEPTH] = _WALL_DEPTH_DEVIATION_M
        self._covariance = np.diag(deviations**2)
        self._squared_errors = np.square(_USUAL_ERROR)
        self._samples = 1.0
        self._fitted_at = -math.inf
        self._open_direction = 0j
        self._retried_at = -math.inf
        self._retry_offsets: Iterator[tuple[int, int, int]] = cycle(_RETRY_OFFSETS)

    def add_odometry(self, time: float, pose: Pose) -> None:
        """Take the robot's pose in the odom frame. One that comes out of order is dropped."""
        newest = self.odometry.newest
        if not self._has_wheel_odometry:
            if self._fix and self._fix.time - time > _SILENT_ODOMETRY_S:
                return
            self._restart(has_wheel_odometry=True)
        elif newest and time > newest.time:
            self._reckoned_m += math.dist(pose[:2], newest.pose[:2])
        elif newest and newest.time - time <= _SILENT_ODOMETRY_S:
            return
        elif newest:
            # The clock was set back, so the localiser's last pose is from another time.
            self._restart(has_wheel_odometry=True)
            if self._fix and self._fix.time > time + _SILENT_ODOMETRY_S:
                self._fix = None
        self.odometry.add(time, pose)
        if self._reckoned_m <= _LONGEST_RECKONING_M:
            self._known_until = time
        self._is_up_to_date = False

    def add_fix(self, time: float, pose: Pose) -> None:
        """Take the localiser's pose for a time, which may be earlier than the newest odometry."""
        fix = TimedPose(time, (pose[0], pose[1], pose[2]))
        if fix == self._fix:
            return
        newest = self.odometry.newest
        if self._has_wheel_odometry:
            must_restart = newest is None or time - newest.time > _SILENT_ODOMETRY_S
        else:
            must_restart = newest is not None and time <= newest.time
        if must_restart:
            self._restart(has_wheel_odometry=False)
        if not self._has_wheel_odometry:
            self.odometry.add(time, self._remover.smoothed(*fix))
        self._fix = fix
        self._odometry_at_fix = None
        self._reckoned_m = 0.0
        self._known_until = newest.time if self._has_wheel_odometry and newest else time
        self._is_up_to_date = False

    @property
    def newest(self) -> TimedPose | None:
        """The latest estimate, if there is one, and the time up to which it can be trusted."""
        if not self._catch_up():
            return None
        x, y, yaw = self._state[POSE].tolist()
        return TimedPose(self._known_until, (x, y, math.remainder(yaw, math.tau)))

    def pose_at(self, time: float) -> PlanarPose | None:
        """Return the estimate for a recent time, or None if there is none."""
        if not self._catch_up():
            return None
        assert self._anchor is not None
        step = relative(self._anchor.pose, self.odometry.pose_at(time))
        return compose(self._state[POSE].tolist(), self._with_gains(step))

    @property
    def localisation_error(self) -> Deviation:
        """The root mean square of the localiser's error, as given or as measured."""
        if self.given_error is not None:
            return Deviation(self.given_error, _YAW_ERROR_PER_METRE * self.given_error)
        distance, angle = np.sqrt(self._squared_errors).tolist()
        return Deviation(max(distance, _LEAST_ERROR.position), max(angle, _LEAST_ERROR.yaw))

    @property
    def error(self) -> Deviation:
        """The standard deviation of the estimate itself, toward any walls that hold it."""
        if not self._is_held:
            return self.localisation_error
        least_variance = min(self._covariance[X, X], self._covariance[Y, Y])
        return Deviation(math.sqrt(least_variance), math.sqrt(self._covariance[YAW, YAW]))

    def add_lidar(self, stamp: float, sweep_time: float) -> int:
        """Make room in the state for a lidar's timing, and return its `Sweep.timing_entry`.

        A driver may stamp a sweep's start or its end, and may list the beams against the order in
        which they were measured. So the middle may be off by a sweep, and the length by two.
        """
        entry = len(self._state)
        doubt = max(abs(sweep_time), _LEAST_TIMING_DOUBT_S)
        self._state = np.pad(self._state, (0, 2))
        if newest := self.odometry.newest:
            # No sweep ends in the future.
            self._state[entry] = -min(max(stamp + sweep_time - newest.time, 0.0), abs(sweep_time))
        self._covariance = np.pad(self._covariance, (0, 2))
        self._covariance[entry, entry] = doubt**2
        self._covariance[entry + 1, entry + 1] = (2 * doubt) ** 2
        return entry

    @property
    def anchor(self) -> PlanarPose:
        """The odometry at the time of the state's pose. There must be an estimate."""
        self._catch_up()
        assert self._anchor is not None
        return self._anchor.pose

    def prior(self) -> Belief:
        """Return the belief with which to place a new scan, before it has been fitted."""
        state = self._state.copy()
        covariance = self._covariance.copy()
        state[SCAN_ERROR] = 0.0
        own_error = Deviation(*np.hypot(_LEAST_SCAN_ERROR, 2 * np.array(self._remover.jitter)))
        _forget(covariance, SCAN_ERROR, own_error)
        return Belief(state, covariance)

    def fit(self, sweep: Sweep, walls: Walls) -> Fit | None:
        """Fit some returns to the walls, and correct the estimate by that if enough lie on them."""
        if self.given_error == 0 or len(sweep.ends) < _FEWEST_ON_WALLS:
            return None
        assert self._anchor is not None
        now = self._anchor.time
        prior = self.prior()
        if not self._is_held:
            doubt = Deviation(*np.maximum(self.localisation_error, _FIRST_DOUBT))
            _forget(prior.covariance, POSE, doubt)
        fit = fit_to_walls(sweep, walls, prior)
        if fit.share < _GOOD_SHARE and abs(now - self._retried_at) >= _RETRY_PERIOD_S:
            self._retried_at = now
            other = fit_to_walls(sweep, walls, self._prior_at_fix())
            if other.share > max(fit.share + _BETTER_SHARE, _LEAST_FIRST_SHARE):
                fit = other
        is_used = (
            fit.is_on_wall.sum() >= _FEWEST_ON_WALLS
            and (self._is_held or fit.share >= _LEAST_FIRST_SHARE)
            and not self._is_elsewhere(self._gap_to_fix(fit.belief.state))
        )
        if is_used:
            self._adopt(fit.belief, sweep.timing_entry, walls.grid.resolution)
            self._fitted_at = now
            self._open_direction = fit.open_direction
        return fit._replace(is_used=is_used)

    @property
    def _is_held(self) -> bool:
        """Whether a scan has fitted the walls lately."""
        return self._anchor is not None and abs(self._anchor.time - self._fitted_at) <= _HELD_S

    def _restart(self, has_wheel_odometry: bool) -> None:
        """Begin again with other odometry, as when it comes or goes, or the clock is set back."""
        self._has_wheel_odometry = has_wheel_odometry
        self._remover = JumpRemover()
        self.odometry = Odometry()
        self._odometry_at_fix = None
        self._anchor = None

    def _catch_up(self) -> bool:
        """Bring the state up to the newest odometry. Returns whether there is an estimate."""
        newest = self.odometry.newest
        if newest is None or self._fix is None:
            return False
        if self._is_up_to_date:
            return True
        self._is_up_to_date = True
        former = self._anchor
        self._anchor = newest
        if former is None or self.given_error == 0:
            self._start_afresh()
            return True
        step = relative(former.pose, newest.pose)
        seconds = newest.time - former.time
        self._predict(step, seconds)
        gap = self._gap_to_fix(self._state)
        if self._is_elsewhere(gap):
            self._start_afresh()
            return True
        samples = seconds / _SAMPLE_S + abs(position(step)) / _SAMPLE_M + abs(step[2]) / _SAMPLE_RAD
        if samples > 0:
            self._draw_toward_fix(gap, min(samples, 1.0))
        return True

    def _start_afresh(self) -> None:
        self._state[POSE] = self._localised_pose()
        _forget(self._covariance, POSE, self.localisation_error)
        self._fitted_at = -math.inf

    def _localised_pose(self) -> PlanarPose:
        """Return the localiser's pose, carried forward by the odometry to the state's time."""
        assert self._fix is not None
        assert self._anchor is not None
        at_fix = self._odometry_at_fix or self.odometry.pose_at(self._fix.time)
        if self._fix.time <= self._anchor.time:
            self._odometry_at_fix = at_fix
        return compose(self._fix.pose, relative(at_fix, self._anchor.pose))

    def _gap_to_fix(self, state: Floats) -> Floats:
        gap = np.array(self._localised_pose()) - state[POSE]
        gap[YAW] = math.remainder(gap[YAW], math.tau)
        return gap

    def _is_elsewhere(self, gap: Floats) -> bool:
        error = self.localisation_error
        most_distance = max(_ANOTHER_PLACE.position, _ANOTHER_PLACE_ERRORS * error.position)
        most_angle = max(_ANOTHER_PLACE.yaw, _ANOTHER_PLACE_ERRORS * error.yaw)
        return math.hypot(gap[X], gap[Y]) > most_distance or abs(gap[YAW]) > most_angle

    def _with_gains(self, step: PlanarPose) -> PlanarPose:
        distance_gain, turn_gain = self._state[DISTANCE_GAIN : TURN_GAIN + 1].tolist()
        return distance_gain * step[0], distance_gain * step[1], turn_gain * step[2]

    def _predict(self, step: PlanarPose, seconds: float) -> None:
        """Move the state by a step of the odometry."""
        state = self._state
        travel = position(step) * cmath.rect(1, state[YAW])
        made = state[DISTANCE_GAIN] * travel
        state[POSE] += made.real, made.imag, state[TURN_GAIN] * step[2]
        jacobian = np.eye(len(state))
        jacobian[:YAW, YAW] = -made.imag, made.real
        jacobian[:YAW, DISTANCE_GAIN] = travel.real, travel.imag
        jacobian[YAW, TURN_GAIN] = step[2]
        self._covariance = jacobian @ self._covariance @ jacobian.T
        drift = seconds * _DRIFT_PER_SECOND
        drift += abs(travel) * _DRIFT_PER_METRE + abs(step[2]) * _DRIFT_PER_RADIAN
        self._covariance[: len(drift), : len(drift)] += np.diag(drift)

    def _draw_toward_fix(self, gap: Floats, samples: float) -> None:
        """Do the Kalman update for a share of one independent sample of the localiser's pose."""
        self._samples = min(self._samples + samples, _SAMPLES_REMEMBERED)
        squares = np.array((gap[X] ** 2 + gap[Y] ** 2, gap[YAW] ** 2))
        self._squared_errors += (squares - self._squared_errors) * (samples / self._samples)
        variances = np.diag(_variances(self.localisation_error))
        covariance = self._covariance
        # Where no wall holds it, the estimate is no surer than the localiser, and so takes up about
        # the share `samples` of the gap.
        unheld = np.eye(3)
        if self._is_held:
            open_direction = self._open_direction.real, self._open_direction.imag, 0.0
            unheld = np.outer(open_direction, open_direction)
        covariance[POSE, POSE] += samples * unheld @ variances
        gain = covariance[:, POSE] @ np.linalg.inv(covariance[POSE, POSE] + variances / samples)
        self._state += gain @ gap
        self._covariance = covariance - gain @ covariance[POSE]

    def _prior_at_fix(self) -> Belief:
        prior = self.prior()
        offset = np.sqrt(_variances(_FIRST_DOUBT)) * next(self._retry_offsets)
        prior.state[POSE] += self._gap_to_fix(prior.state) + offset
        _forget(prior.covariance, POSE, _FIRST_DOUBT)
        return prior

    def _adopt(self, belief: Belief, timing_entry: int, cell_size: float) -> None:
        """Take a fitted belief, within what is physically possible."""
        state = self._state = belief.state.copy()
        covariance = self._covariance = belief.covariance.copy()
        gains = slice(DISTANCE_GAIN, TURN_GAIN + 1)
        state[gains] = state[gains].clip(1 - _MOST_GAIN_ERROR, 1 + _MOST_GAIN_ERROR)
        state[WALL_DEPTH] = min(max(state[WALL_DEPTH], 0.0), cell_size)
        covariance[WALL_DEPTH, WALL_DEPTH] += _WALL_DEPTH_DRIFT
        for entry in (timing_entry, timing_entry + 1):
            state[entry] = min(max(state[entry], -_MOST_TIMING_ERROR_S), _MOST_TIMING_ERROR_S)
            covariance[entry, entry] += _TIMING_DRIFT


def _variances(deviation: Deviation) -> Floats:
    return np.square((deviation.position, deviation.position, deviation.yaw))


def _forget(covariance: Floats, entries: slice, deviation: Deviation) -> None:
    """Give three entries for a pose a new deviation, and no correlation with any other."""
    covariance[entries] = 0.0
    covariance[:, entries] = 0.0
    covariance[entries, entries] = np.diag(_variances(deviation))
