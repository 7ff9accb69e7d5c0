"""Moves a setpoint along a 3-D trajectory, for an autopilot to track."""

import math
import threading
from collections import deque
from collections.abc import Sequence

import numpy as np

from astar_planner.errors import PlanningError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.paths.path import Path, distances_along, norms, spans
from astar_planner.paths.trajectory import Motion, Trajectory
from astar_planner.planner import Planner
from astar_planner.robot import TRACKING_ERROR_M

# A setpoint that waits at a corner still moves by its leeway in this time, which is longer than a
# drone takes to catch up. Otherwise one that hovers a little off it would never get round.
_CREEP_S = 10.0
# A drone that is within this time of its setpoint takes up its velocity, and does not chase it.
_KEEPS_UP_S = 0.2
_AVERAGING_S, _LONGEST_LAG_S = 0.5, 2.0
# In lookaheads. A drone that is farther back along its way did not merely fall behind.
_MOST_LAG = 3
_SAMPLES = 32
_LAGS = 0.6 ** np.arange(8)
_TRAIL_M, _TRAIL_POINTS = 0.01, 400
_FASTEST_CHANGE_OF_PACE = 2.0
# At a via point with a yaw, the setpoint waits until the drone's yaw is this near, but no longer
# than a drone takes to catch up.
_VIA_YAW_TOLERANCE_RAD = 0.05
_LONGEST_WAIT_S = 3.0
# However short the lookahead, a drone that is this near the line that it flies has not strayed.
_LEAST_STRAY_M = 0.25


class SetpointGenerator:
    """The trajectory's clock runs at a pace from 0 to 1, which changes within the limits.

    It slows for a drone that is about `lookahead` behind. A drone that lags flies straight at the
    setpoint, so it also slows where that would cut a corner. At a via point with a yaw, it waits
    for the drone to turn. Any thread may call it.
    """

    def __init__(self, settings: FollowerSettings) -> None:
        self.settings = settings
        self.needs_path = False
        """Whether it has dropped its path, and must be given one from where the drone is."""
        self._lock = threading.Lock()
        self._motion: Motion | None = None
        self._trajectory: Trajectory | None = None
        self._metres = np.empty(0)
        self._via_times: deque[float] = deque()
        """When the trajectory stands at each via pose that is still ahead."""
        self._waited_s = 0.0
        self._path: Path | None = None
        self._is_joined = self._halts = False
        self._trail: deque[Floats] = deque(maxlen=_TRAIL_POINTS)
        self._clock = self._time = self._pace = self._pace_rate = self._leeway = 0.0
        self._lag, self._speed, self._lag_time = 0.0, 0.0, _LONGEST_LAG_S / 2

    @property
    def is_at_rest(self) -> bool:
        """Whether it has nothing left to fly."""
        return self._trajectory is None and (self._is_joined or self._path is None)

    def follow(self, path: Path | None, margin: float = 0.0) -> None:
        """Take a path that leaves so many metres round the body, for `join`. With None, stop."""
        with self._lock:
            self._path, self._is_joined = path, False
            self._halts |= path is None
            self.needs_path = False
            # The other half is for noise in the pose.
            self._leeway = max(margin, TRACKING_ERROR_M) / 2

    def brake(self) -> None:
        """Stop, though the path has not been withdrawn. It then `needs_path`."""
        with self._lock:
            self._drop_path()

    def restart(self, drone: Pose) -> None:
        """Put the setpoint at rest on a drone's pose. If it was under way, it `needs_path`."""
        with self._lock:
            if self._trajectory is None:
                self._hold_at(drone)
            elif self._time > 0:
                self._restart(drone)

    def join(self, planner: Planner) -> Trajectory | None:
        """Call this often, on the planning thread. Returns the trajectory, if it made a new one.

        While there is no safe way from the present motion onto the path, the drone brakes.
        """
        with self._lock:
            path, motion, clock = self._path, self._motion, self._clock
            stands = self._trajectory is None
        if path is None or self._is_joined:
            return None
        found = None
        for start in (motion, None)[: 1 + stands]:
            try:
                found = found or planner.trajectory(path, self.settings, start_motion=start)
            except PlanningError:
                continue
        with self._lock:
            if path is not self._path:
                return None
            self._is_joined, self._halts = found is not None, found is None
            if found:
                self._trajectory, self._time = found, 0.0 if stands else self._clock - clock
                self._metres = distances_along(found.poses[:, :3])
                self._via_times = deque(_times_at(found, path.via_poses))
                self._waited_s = 0.0
                self._pace, self._pace_rate = 1.0, 0.0
                self._motion = self._motion or found.motion_at(0.0)
        return found

    def setpoint(self, drone: Pose, period: float) -> Motion:
        """The motion to have after so many more seconds. Poses are (x, y, z, yaw)."""
        with self._lock:
            self._clock += period
            if self._trajectory is None:
                if self._motion is None or self._lies_beyond(drone):
                    self._hold_at(drone)
            elif self._has_strayed(drone):
                # Nothing has checked the straight line from the drone to its setpoint.
                self._restart(drone)
            else:
                self._advance(self._trajectory, np.array(drone[:3]), period)
                self._wait_at_via(drone, period)
            assert self._motion is not None
            return self._motion

    def _restart(self, drone: Pose) -> None:
        self._drop_path()
        self._trajectory = None
        self._trail.clear()
        self._hold_at(drone)

    def _drop_path(self) -> None:
        self.needs_path |= self._path is not None
        self._path = None
        self._is_joined = False
        self._halts = True

    def _has_strayed(self, drone: Pose) -> bool:
        """Whether a drone in flight is far from the line that the setpoint has drawn.

        A correction of its localisation can bring that about, and so can a gust or a pilot.
        """
        assert self._motion is not None
        reach = max(self.settings.lookahead, _LEAST_STRAY_M)
        speed = math.hypot(*self._motion.velocity[:3])
        distance = math.dist(self._motion.pose[:3], drone[:3])
        if distance <= reach:
            return False
        if not self._trail or distance > _MOST_LAG * reach + speed * _LONGEST_LAG_S:
            return True
        return bool(norms(np.array(self._trail) - drone[:3]).min() > reach)

    def _wait_at_via(self, drone: Pose, period: float) -> None:
        """Keep the trajectory's clock at a via pose until the drone has its yaw."""
        if self._trajectory is None or not self._via_times or self._time < self._via_times[0]:
            return
        self._time = self._via_times[0]
        via = self._trajectory.at(self._time)
        self._hold(via)
        self._waited_s += period
        yaw_error = math.remainder(drone[3] - via[3], math.tau) if len(drone) == 4 else 0.0
        is_there = math.dist(drone[:3], via[:3]) <= self._leeway
        has_turned = abs(yaw_error) <= _VIA_YAW_TOLERANCE_RAD
        if (is_there and has_turned) or self._waited_s >= _LONGEST_WAIT_S:
            self._via_times.popleft()
            self._waited_s = 0.0

    def _lies_beyond(self, drone: Pose) -> bool:
        """Whether the drone has been taken away from a setpoint that it had got to."""
        assert self._motion is not None
        distance, reach = math.dist(self._motion.pose[:3], drone[:3]), self.settings.lookahead
        if not reach / 2 <= distance <= _MOST_LAG * reach:
            self._trail.clear()
        near_trail = self._trail and norms(np.array(self._trail) - drone[:3]).min() < reach
        return distance > reach and not near_trail

    def _hold_at(self, drone: Pose) -> None:
        self._hold(np.array((*drone, 0.0)[:4]))

    def _hold(self, pose: Floats) -> None:
        self._motion = Motion(pose, np.zeros(4), np.zeros(4))

    def _advance(self, trajectory: Trajectory, drone: Floats, period: float) -> None:
        assert self._motion is not None
        here, speed = self._motion.pose[:3], math.hypot(*self._motion.velocity[:3])
        if not self._trail or math.dist(here, self._trail[-1]) >= _TRAIL_M:
            self._trail.append(here)
        behind = np.vstack((*self._trail, here))
        level = len(behind) - 1 - int(norms(behind - drone)[::-1].argmin())
        lag = spans(behind[level:]).sum()
        self._watch_lag(lag, speed, period)
        if self._halts and lag > max(self._leeway, _KEEPS_UP_S * speed):
            # Braking would lead such a drone on. It stops soonest where it has got to.
            self._trajectory = None
            self._hold(np.append(behind[level], self._motion.pose[3]))
            return
        allowed = (
            0.0 if self._halts else self._allowed_speed(trajectory, behind[level:], lag, drone)
        )
        self._keep_pace(trajectory, allowed, period)
        is_halted = self._halts and self._pace == 0
        if self._time >= trajectory.duration or is_halted:
            self._trajectory = None
            self._hold(self._motion.pose)

    def _watch_lag(self, lag: float, speed: float, period: float) -> None:
        """How many seconds the drone is behind, from how far that is and how fast it flies."""
        share = min(period / _AVERAGING_S, 1)
        growth = (lag - self._lag) / _AVERAGING_S
        self._lag, self._speed = (
            self._lag + share * (lag - self._lag),
            self._speed + share * (speed - self._speed),
        )
        seconds = self._lag / max(self._speed - growth, self._lag / _LONGEST_LAG_S, 1e-9)
        self._lag_time += share * (seconds - self._lag_time) * (lag > self._leeway)

    def _allowed_speed(
        self, trajectory: Trajectory, behind: Floats, lag: float, drone: Floats
    ) -> float:
        settings = self.settings
        slack = 1.5 - math.dist(behind[-1], drone) / max(settings.lookahead, 1e-9)
        allowed = math.inf if slack >= 1 else settings.max_speed * max(slack, 0)
        if lag <= self._leeway:
            return allowed
        horizon = settings.max_speed * (settings.max_speed / settings.max_acceleration + 1)
        first = int(trajectory.times.searchsorted(self._time, "right"))
        last = self._metres.searchsorted(self._metres[first - 1] + horizon) + 1
        line = np.vstack((behind, trajectory.poses[first:last, :3]))
        along = distances_along(line)
        middles = along[:: math.ceil(len(along) / (2 * _SAMPLES))]
        onward, lags = (middles - lag).clip(0), 1.5 * settings.lookahead * _LAGS
        marks = middles[:, None, None] + lags[:, None] * np.linspace(-0.5, 0.5, 3)
        points = np.stack([np.interp(marks, along, axis) for axis in line.T], -1)
        chords, offsets = points[..., -1:, :] - points[..., :1, :], points - points[..., :1, :]
        shares = (offsets * chords).sum(-1) / np.maximum((chords**2).sum(-1), 1e-18)
        cuts = np.linalg.norm(offsets - shares.clip(0, 1)[..., None] * chords, axis=-1).max(-1)
        # In a bend the drone cuts up to four times as much as the chord to its setpoint does.
        longest = (lags * np.minimum(self._leeway / 3 / cuts.clip(1e-9), 1)).max(axis=1)
        longest[cuts[:, 0] < self._leeway / 3] = np.inf
        safe = (longest + onward / 3).min() / self._lag_time
        return min(allowed, max(safe, self._leeway / _CREEP_S))

    def _keep_pace(self, trajectory: Trajectory, allowed: float, period: float) -> None:
        """Of the changes of pace that keep the limits, take the one nearest to what is wanted."""
        assert self._motion is not None
        settings, pace = self.settings, self._pace
        _, velocity, acceleration = trajectory.motion_at(self._time)
        speed = max(math.hypot(*velocity[:3]), 1e-3)
        # While the trajectory brakes, to catch up with it would only take more jerk.
        brakes = velocity[:3] @ acceleration[:3] < -speed * settings.max_acceleration / 10
        gap = min(allowed / speed, pace if brakes and pace > 0.1 else 1) - pace
        most = min(math.sqrt(settings.jerk * abs(gap) / speed), abs(gap) / (3 * period))
        wanted = math.copysign(min(most, _FASTEST_CHANGE_OF_PACE), gap)
        reach = min(2 * settings.jerk * period / speed, 2 * _FASTEST_CHANGE_OF_PACE)
        rates = np.append(wanted, self._pace_rate + reach * np.linspace(-1, 1, 2 * _SAMPLES + 1))
        paces = (pace + period * (self._pace_rate + rates) / 2).clip(0, 1)
        if abs(gap) * speed < 1e-3 and abs(self._pace_rate) * speed < settings.jerk * period / 4:
            rates[0], paces[0], wanted = 0, pace + gap, 0
        times = self._time + period * (pace + paces) / 2
        poses, velocities, accelerations = trajectory.motion_at(times)
        accelerations = accelerations * paces[:, None] ** 2 + velocities * rates[:, None]
        jerks = norms((accelerations - self._motion.acceleration)[:, :3]) / period
        excess = np.maximum(
            norms(accelerations[:, :3]) / settings.max_acceleration, jerks / settings.jerk
        )
        best = int((1e3 * np.maximum(excess - 1.001, 0) + np.abs(rates - wanted)).argmin())
        self._time, self._pace, self._pace_rate = times[best], paces[best], rates[best]
        self._motion = Motion(poses[best], velocities[best] * self._pace, accelerations[best])


def _times_at(trajectory: Trajectory, via_poses: Sequence[Pose]) -> list[float]:
    """The time at which a trajectory stands at each of some poses, which it passes in order."""
    times = []
    first = 0
    for via in via_poses:
        errors = trajectory.poses[first:] - via
        errors[:, 3] = np.sin(errors[:, 3] / 2)
        first += int((norms(errors) + trajectory.speeds[first:]).round(6).argmin())
        times.append(float(trajectory.times[first]))
    return times
