"""Moves a setpoint along a 3-D trajectory, for an autopilot to track."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from astar_planner.control.settings import FollowerSettings
from astar_planner.errors import PlanningError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.lines import distances_along, norms, spans
from astar_planner.motion.tracker import PathTracker
from astar_planner.motion.trajectory import Motion, Trajectory
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.robot import TRACKING_ERROR_M

# A setpoint that waits at a corner still moves by its leeway in this time, which is longer than a
# drone takes to catch up. Otherwise one that hovers a little off it would never get round.
_CREEP_S = 10.0
# A drone that is within this time of its setpoint takes up its velocity, and does not chase it.
_KEEPS_UP_S = 0.2
# The drone's lag is averaged over about this time.
_AVERAGING_S = 0.5
_LONGEST_LAG_S = 2.0
# A drone that is more lookaheads than this back along its way did not merely fall behind.
_MOST_LAG = 3
_SAMPLES = 32
# The lags for which a corner's cut is worked out, as shares of the longest that is allowed.
_LAGS = 0.6 ** np.arange(8)
# The trail is the line that the setpoint has drawn. It has this spacing, and this many points.
_TRAIL_M = 0.01
_TRAIL_POINTS = 400
# The pace changes by at most this much in a second.
_FASTEST_CHANGE_OF_PACE = 2.0
# At a via point with a yaw, the setpoint waits until the drone's yaw is this near, but no longer
# than a drone takes to catch up.
_VIA_YAW_TOLERANCE_RAD = 0.05
_LONGEST_WAIT_S = 3.0
# However short the lookahead, a drone that is this near the line that it flies has not strayed.
_LEAST_STRAY_M = 0.25
# The way ahead reaches this much farther than the setpoint needs to stop.
_AHEAD_M = 2.0
# To stop short of a given place, the setpoint counts on this share of `max_acceleration`.
_BRAKING_SHARE = 0.6


class WayAhead(NamedTuple):
    """The next part of the trajectory that a setpoint is on. Lengths are in metres."""

    trajectory: Trajectory
    begins: float
    """How far along the trajectory the setpoint is."""
    line: Floats
    """(N, 3) points, from the setpoint on."""
    to_via: float
    """The distance to the next via point with a yaw, which may be infinite."""
    to_stop: float
    """The distance that the setpoint needs to stop."""


class SetpointGenerator:
    """Moves a setpoint along a trajectory, no faster than the drone can follow.

    The trajectory's clock runs at a pace from 0 to 1, which changes within the motion limits. It
    slows for a drone that is about `lookahead` behind. A drone that lags flies straight at the
    setpoint, so it also slows where that would cut a corner. At a via point with a yaw, it waits
    for the drone to turn, and then for `via_wait_s`. Any thread may call it.
    """

    def __init__(self, settings: FollowerSettings) -> None:
        self.settings = settings
        self.needs_path = False
        """Whether it has dropped its path, and must be given one from where the drone is."""
        self.via_wait_s = 0.0
        self._lock = threading.Lock()
        self._motion: Motion | None = None
        self._trajectory: Trajectory | None = None
        self._metres = np.empty(0)
        """The distance along the trajectory to each of its poses."""
        self._via_times: deque[float] = deque()
        """When the trajectory stands at each via pose that is still ahead."""
        self._waited_s = 0.0
        self._held_s = 0.0
        """The part of that wait since the drone has had the via pose."""
        self._limit_m = math.inf
        """How far along the trajectory the setpoint may go."""
        self._path: Path | None = None
        self._is_joined = False
        """Whether a trajectory has been made for the newest path."""
        self._halts = False
        """Whether the setpoint is to brake to a stop along the present trajectory."""
        self._trail: deque[Floats] = deque(maxlen=_TRAIL_POINTS)
        self._clock = 0.0
        """The sum of all periods so far, in seconds."""
        self._time = 0.0
        """The setpoint's time on the trajectory, which runs at `_pace` times real time."""
        self._pace = 0.0
        self._pace_rate = 0.0
        self._leeway = 0.0
        """The metres by which the drone may cut a corner."""
        self._mean_lag = 0.0
        self._mean_speed = 0.0
        self._lag_time = _LONGEST_LAG_S / 2

    @property
    def is_at_rest(self) -> bool:
        """Whether the setpoint has nothing left to fly."""
        return self._trajectory is None and (self._is_joined or self._path is None)

    @property
    def place(self) -> Floats:
        """The setpoint's (x, y, z)."""
        assert self._motion is not None
        return self._motion.pose[:3]

    def way_ahead(self) -> WayAhead | None:
        """Return the next part of the trajectory, or None if the setpoint is to stand or stop."""
        with self._lock:
            trajectory = self._trajectory
            if trajectory is None or self._halts:
                return None
            times = [self._time, *list(self._via_times)[:1]]
            begins, *via = np.interp(times, trajectory.times, self._metres).tolist()
            line = self._line_from(trajectory, self._time)
            to_via = via[0] - begins if via else math.inf
            return WayAhead(trajectory, begins, line, to_via, self._stopping_distance(self._motion))

    def restrict(self, ahead: WayAhead, metres: float) -> None:
        """Let the setpoint go so far along a way ahead, unless its trajectory has been replaced."""
        with self._lock:
            if ahead.trajectory is self._trajectory:
                self._limit_m = ahead.begins + metres

    def follow(self, path: Path | None, margin: float = 0.0) -> None:
        """Take a path for `join`, with `margin` metres clear round the body. None means stop."""
        with self._lock:
            self._path = path
            self._is_joined = False
            if path is None:
                self._halts = True
            self.needs_path = False
            # The other half is for noise in the pose.
            self._leeway = max(margin, TRACKING_ERROR_M) / 2

    def brake(self) -> None:
        """Brake to a stop and drop the path, which sets `needs_path`."""
        with self._lock:
            self._drop_path()

    def restart(self, drone: Pose) -> None:
        """Put the setpoint at rest on a drone's pose, and drop the path. That sets `needs_path`."""
        with self._lock:
            self._restart(drone)

    def join(
        self, planner: Planner, room_along: Callable[[Floats], float] = lambda _: math.inf
    ) -> Trajectory | None:
        """Make a trajectory onto the newest path, if it has none yet, and return it or None.

        Call this often, on the planning thread. While there is no safe way from the present motion
        onto the path, the drone brakes. `room_along` gives the metres of a line that may be flown.
        """
        with self._lock:
            path = self._path
            motion = self._motion
            clock = self._clock
            stands = self._trajectory is None
        if path is None or self._is_joined:
            return None
        found = self._trajectory_from(motion, path, planner)
        if found is None and stands:
            found = self._trajectory_from(None, path, planner)
        room = room_along(self._line_from(found, 0.0)) if found else 0.0
        if not stands and room < self._stopping_distance(motion):
            found = None
        with self._lock:
            if path is not self._path:
                return None
            self._is_joined = found is not None
            self._halts = found is None
            if found:
                self._trajectory = found
                # A moving setpoint has flown on while the trajectory was being made.
                self._time = 0.0 if stands else self._clock - clock
                self._metres = distances_along(found.poses[:, :3])
                self._via_times = deque(_times_at(found, path.via_poses))
                self._waited_s = self._held_s = 0.0
                self._limit_m = room
                self._pace = 0.0 if stands and room < math.inf else 1.0
                self._pace_rate = 0.0
                self._motion = self._motion or found.motion_at(0.0)
        return found

    def setpoint(self, drone: Pose, period: float) -> Motion:
        """Advance by `period` seconds and return the setpoint. `drone` is (x, y, z, yaw)."""
        with self._lock:
            self._clock += period
            if self._trajectory is None:
                if self._motion is None or self._was_moved_away(drone):
                    self._hold_at(drone)
            elif self._has_strayed(drone):
                # Nothing has checked the straight line from the drone to its setpoint.
                self._restart(drone)
            else:
                self._advance(self._trajectory, np.array(drone[:3]), period)
                self._wait_at_via(drone, period)
            assert self._motion is not None
            return self._motion

    def _trajectory_from(
        self, start: Motion | None, path: Path, planner: Planner
    ) -> Trajectory | None:
        """Return a trajectory from a motion onto a path, or None if there is no safe one."""
        try:
            return planner.trajectory(path, self.settings, start_motion=start)
        except PlanningError:
            return None

    def _line_from(self, trajectory: Trajectory, time: float) -> Floats:
        """Return the (N, 3) points of the part of a trajectory that comes next after a time."""
        later = trajectory.poses[trajectory.times > time, :3]
        line = np.vstack((trajectory.at(time)[:3], later))
        reach = self._metres_to_stop(self.settings.max_speed) + _AHEAD_M
        return line[: distances_along(line).searchsorted(reach) + 1]

    def _stopping_distance(self, motion: Motion | None) -> float:
        return self._metres_to_stop(math.hypot(*motion.velocity[:3])) if motion else 0.0

    def _metres_to_stop(self, speed: float) -> float:
        braking = _BRAKING_SHARE * self.settings.max_acceleration
        return speed * self.settings.reaction_time / 2 + speed**2 / (2 * braking)

    def _speed_to_stop_within(self, metres: float) -> float:
        """Return the speed for which `_metres_to_stop` gives some metres."""
        braking = _BRAKING_SHARE * self.settings.max_acceleration
        delay = braking * self.settings.reaction_time / 2
        return math.sqrt(delay**2 + 2 * braking * max(metres, 0.0)) - delay

    def _restart(self, drone: Pose) -> None:
        self._drop_path()
        self._trajectory = None
        self._trail.clear()
        self._hold_at(drone)

    def _drop_path(self) -> None:
        if self._path is not None:
            self.needs_path = True
        self._path = None
        self._is_joined = False
        self._halts = True

    def _has_strayed(self, drone: Pose) -> bool:
        """Tell whether a drone in flight is far from the line that the setpoint has drawn.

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
        return self._distance_to_trail(drone) > reach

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
        if (is_there and has_turned) or self._held_s or self._waited_s >= _LONGEST_WAIT_S:
            self._held_s += period
        if self._held_s > self.via_wait_s:
            self._via_times.popleft()
            self._waited_s = self._held_s = 0.0

    def _was_moved_away(self, drone: Pose) -> bool:
        """Tell whether the drone has been taken away from a resting setpoint that it reached."""
        assert self._motion is not None
        distance = math.dist(self._motion.pose[:3], drone[:3])
        reach = self.settings.lookahead
        if not reach / 2 <= distance <= _MOST_LAG * reach:
            self._trail.clear()
        return distance > reach and self._distance_to_trail(drone) >= reach

    def _distance_to_trail(self, drone: Pose) -> float:
        """Return the metres from the drone to the line that the setpoint has drawn, if any."""
        if not self._trail:
            return math.inf
        return PathTracker(np.array(self._trail)).nearest(drone).distance

    def _hold_at(self, drone: Pose) -> None:
        x, y, z = drone[:3]
        yaw = drone[3] if len(drone) > 3 else 0.0
        self._hold(np.array((x, y, z, yaw)))

    def _hold(self, pose: Floats) -> None:
        self._motion = Motion(pose, np.zeros(4), np.zeros(4))

    def _advance(self, trajectory: Trajectory, drone: Floats, period: float) -> None:
        """Move the setpoint along the trajectory for one period, or bring it to rest."""
        assert self._motion is not None
        here = self._motion.pose[:3]
        speed = math.hypot(*self._motion.velocity[:3])
        if not self._trail or math.dist(here, self._trail[-1]) >= _TRAIL_M:
            self._trail.append(here)
        behind = np.vstack((*self._trail, here))
        # The trail is searched from its newest point, which wins a tie.
        level = len(behind) - 1 - PathTracker(behind[::-1]).nearest(drone.tolist()).at
        lag = spans(behind[level:]).sum()
        self._estimate_lag_time(lag, speed, period)
        if self._halts and lag > max(self._leeway, _KEEPS_UP_S * speed):
            # Braking would lead such a drone on. It stops soonest where it has got to.
            self._trajectory = None
            self._hold(np.append(behind[level], self._motion.pose[3]))
            return
        allowed = (
            0.0 if self._halts else self._allowed_speed(trajectory, behind[level:], lag, drone)
        )
        room = self._limit_m - float(np.interp(self._time, trajectory.times, self._metres))
        self._keep_pace(trajectory, min(allowed, self._speed_to_stop_within(room)), period)
        is_halted = self._halts and self._pace == 0
        if self._time >= trajectory.duration or is_halted:
            self._trajectory = None
            self._hold(self._motion.pose)

    def _estimate_lag_time(self, lag: float, speed: float, period: float) -> None:
        """Update the seconds by which the drone is behind, from its `lag` in metres."""
        share = min(period / _AVERAGING_S, 1)
        growth = (lag - self._mean_lag) / _AVERAGING_S
        self._mean_lag += share * (lag - self._mean_lag)
        self._mean_speed += share * (speed - self._mean_speed)
        if lag > self._leeway:
            drone_speed = max(self._mean_speed - growth, self._mean_lag / _LONGEST_LAG_S, 1e-9)
            self._lag_time += share * (self._mean_lag / drone_speed - self._lag_time)

    def _allowed_speed(
        self, trajectory: Trajectory, behind: Floats, lag: float, drone: Floats
    ) -> float:
        """Return the setpoint's speed limit in m/s. `behind` is the trail from the drone to it."""
        settings = self.settings
        slack = 1.5 - math.dist(behind[-1], drone) / max(settings.lookahead, 1e-9)
        allowed = math.inf if slack >= 1 else settings.max_speed * max(slack, 0)
        if lag <= self._leeway:
            return allowed
        horizon = settings.max_speed * (settings.max_speed / settings.max_acceleration + 1)
        first = int(trajectory.times.searchsorted(self._time, "right"))
        last = self._metres.searchsorted(self._metres[first - 1] + horizon) + 1
        line = np.vstack((behind, trajectory.poses[first:last, :3]))
        cornering = self._cornering_speed(line, lag)
        return min(allowed, max(cornering, self._leeway / _CREEP_S))

    def _cornering_speed(self, line: Floats, lag: float) -> float:
        """Return the speed at which a lagging drone cuts no corner by more than the leeway.

        `line` runs from the drone along the trail, for `lag` metres, and on along the trajectory.
        """
        along = distances_along(line)
        middles = along[:: math.ceil(len(along) / (2 * _SAMPLES))]
        lags = 1.5 * self.settings.lookahead * _LAGS
        cuts = _chord_errors(line, along, middles, lags)
        # On a curve the drone cuts up to four times as much as the chord to its setpoint does.
        allowed_cut = self._leeway / 3
        longest_lags = (lags * np.minimum(allowed_cut / cuts.clip(1e-9), 1)).max(axis=1)
        longest_lags[cuts[:, 0] < allowed_cut] = np.inf
        # The drone makes up some of its lag on the way to a corner that is still ahead.
        ahead = (middles - lag).clip(0)
        return (longest_lags + ahead / 3).min() / self._lag_time

    def _keep_pace(self, trajectory: Trajectory, allowed: float, period: float) -> None:
        """Advance by one period, with the pace as near the `allowed` speed as the limits let it."""
        assert self._motion is not None
        settings = self.settings
        pace = self._pace
        _, velocity, acceleration = trajectory.motion_at(self._time)
        speed = max(math.hypot(*velocity[:3]), 1e-3)
        # While the trajectory brakes, to catch up with it would only take more jerk.
        brakes = velocity[:3] @ acceleration[:3] < -speed * settings.max_acceleration / 10
        highest_pace = pace if brakes and pace > 0.1 else 1
        gap = min(allowed / speed, highest_pace) - pace
        closing_rate = min(math.sqrt(settings.jerk * abs(gap) / speed), abs(gap) / (3 * period))
        wanted = math.copysign(min(closing_rate, _FASTEST_CHANGE_OF_PACE), gap)

        # The candidates are the wanted rate, and a spread of rates around the present one.
        spread = min(2 * settings.jerk * period / speed, 2 * _FASTEST_CHANGE_OF_PACE)
        rates = np.append(wanted, self._pace_rate + spread * np.linspace(-1, 1, 2 * _SAMPLES + 1))
        paces = (pace + period * (self._pace_rate + rates) / 2).clip(0, 1)
        if abs(gap) * speed < 1e-3 and abs(self._pace_rate) * speed < settings.jerk * period / 4:
            # The pace is all but right, so the first candidate settles on it exactly.
            wanted = 0
            rates[0] = 0
            paces[0] = pace + gap

        times = self._time + period * (pace + paces) / 2
        poses, velocities, accelerations = trajectory.motion_at(times)
        accelerations = accelerations * paces[:, None] ** 2 + velocities * rates[:, None]
        jerks = norms((accelerations - self._motion.acceleration)[:, :3]) / period
        excess = np.maximum(
            norms(accelerations[:, :3]) / settings.max_acceleration, jerks / settings.jerk
        )
        penalties = 1e3 * np.maximum(excess - 1.001, 0) + np.abs(rates - wanted)
        best = int(penalties.argmin())
        self._time = times[best]
        self._pace = paces[best]
        self._pace_rate = rates[best]
        self._motion = Motion(poses[best], velocities[best] * self._pace, accelerations[best])


def _chord_errors(line: Floats, along: Floats, middles: Floats, lengths: Floats) -> Floats:
    """Return how far a line strays from its chords, in metres, by [middle, length].

    Each chord spans a stretch of one of the `lengths`, centred on one of the `middles`. Those, like
    `along` for the line's points, are distances along the line.
    """
    marks = middles[:, None, None] + lengths[:, None] * np.linspace(-0.5, 0.5, 3)
    points = np.stack([np.interp(marks, along, axis) for axis in line.T], -1)
    starts = points[..., :1, :]
    chords = points[..., -1:, :] - starts
    offsets = points - starts
    shares = (offsets * chords).sum(-1) / np.maximum((chords**2).sum(-1), 1e-18)
    return np.linalg.norm(offsets - shares.clip(0, 1)[..., None] * chords, axis=-1).max(-1)


def _times_at(trajectory: Trajectory, via_poses: Sequence[Pose]) -> list[float]:
    """Return the time at which a trajectory stands at each of some poses, passed in order."""
    times = []
    first = 0
    for via in via_poses:
        errors = trajectory.poses[first:] - via
        errors[:, 3] = np.sin(errors[:, 3] / 2)
        first += int((norms(errors) + trajectory.speeds[first:]).round(6).argmin())
        times.append(float(trajectory.times[first]))
    return times
