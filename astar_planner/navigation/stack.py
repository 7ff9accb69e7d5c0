"""The planner and the follower in one object, for programs and simulators that have no ROS."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from astar_planner.control.command import STOP, Command
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.control.supervisor import DRIVEN, NO_PATH
from astar_planner.control.watchdog import StopReason
from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Floats, Pose, parse_pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.onboard import Onboard
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.states import Report, State
from astar_planner.navigation.timer import PathTimer
from astar_planner.navigation.world import GridWorld
from astar_planner.paths.path import Path
from astar_planner.sensing.scans import Scan, sensor_matrix
from astar_planner.settings import Settings, Spec, require_known

_GROUPS = Settings, NavigationSettings, FollowerSettings, DriverSettings
_NUMBER = Spec(float, "", limits=(-1e12, 1e12))
_RANGE = Spec(float, "", unit="m", limits=(0.0, math.inf))
_ORIGIN = 0.0, 0.0, 0.0
# After a longer wait for a command, the caller is taken to have paused.
_LONGEST_PERIOD_S = 1.0


class NavigationStack:
    """Takes a robot on wheels to its goals: poses and scans in, velocity commands out.

    It runs the same navigator, supervisor and follower as `planner_node` and `follower_node`, but
    has no ROS, thread or clock of its own. Times are seconds on any clock of the caller's. A pose
    is (x, y, yaw), in metres and radians. Call it from one thread at a time.

    Args:
        grid: The map, which is copied. With `rolling_window` it may be None.
        **settings: Any of the planner's, the navigator's and the follower's settings.

    Raises:
        InputError: For a bad setting, or a map that does not fit the settings.

    Example:
        >>> stack = NavigationStack(OccupancyMap(np.zeros((80, 120)), 0.05), use_scan=False)
        >>> stack.set_goal((5.0, 2.0, 0.0))
        >>> stack.set_pose(0.0, (1.0, 2.0, 0.0))
        >>> forward, sideways, turn_rate = stack.command(0.0)
        >>> print(stack.state)
        following
    """

    def __init__(self, grid: OccupancyMap | None, **settings: Any) -> None:
        require_known(settings, *_GROUPS)
        navigation = NavigationSettings.picked_from(settings)
        self._limits = FollowerSettings.picked_from(settings)
        if self._limits.max_jerk:
            raise InputError("max_jerk is for drones")
        self._world = GridWorld(Settings.picked_from(settings))
        self._navigator = Navigator(self._world, navigation, self._hand_over)
        self._navigator.expect_sensors(1)
        self._navigator.max_speed = self._limits.max_speed
        self._onboard = Onboard(settings)
        self._timer = PathTimer()
        self._now = -math.inf
        self._command = STOP
        self._follower_stop: StopReason | None = None
        if grid is None and not navigation.rolling_window:
            raise InputError("give a map, or set rolling_window to drive without one")
        if grid is not None:
            self.set_map(grid)
            self._world.catch_up()
            self._world.require_planner()

    @property
    def state(self) -> State:
        """One of "idle", "following", "blocked" and "arrived", as of the last `command`."""
        return self._navigator.report.state

    @property
    def reason(self) -> str:
        """A word for why the robot stands short of its goal, such as "unreachable"; else empty."""
        return self._status.reason

    @property
    def message(self) -> str:
        """A sentence on what the robot is doing, or on why it stands."""
        return self._status.message

    @property
    def path(self) -> Path | None:
        """The path that the robot is on, or None while it has to stand."""
        return self._navigator.report.path

    @property
    def live_obstacles(self) -> dict[str, Floats]:
        """The (N, 2) points that the lidars have seen and the map lacks, by the lidar's name."""
        return self._world.live_obstacles()

    @property
    def localisation_error(self) -> float:
        """The root mean square of the localiser's error in metres, as given or as measured."""
        return self._onboard.estimator.localisation_error.position

    def set_map(self, grid: OccupancyMap) -> None:
        """Replace the map, as SLAM does. It may have another size, origin or resolution.

        Raises:
            InputError: If it is no 2-D map, or does not fit the settings. The old map then stays.
        """
        if not isinstance(grid, OccupancyMap):
            raise InputError(f"the map must be an OccupancyMap, not {shown(grid)}")
        self._world.set_map(OccupancyMap.of_percentages(grid.cells, grid.resolution, grid.origin))

    def set_goal(self, goal: Pose, via: Sequence[Pose] = ()) -> None:
        """Head for a goal on the map, through any waypoints. The next `command` plans the path.

        Args:
            goal: (x, y, yaw), or (x, y) for any heading.
            via: Poses to pass on the way, in order.

        Raises:
            InputError: For a malformed pose.
        """
        self._navigator.set_goal(goal, via=via)

    def cancel(self) -> None:
        """Drop the goal. The next `command` stops the robot."""
        self._navigator.cancel()

    def set_pose(self, time: float, pose: Pose) -> None:
        """Say where on the map the robot was at a time, as a localiser does.

        Raises:
            InputError: For a malformed time or pose.
        """
        self._onboard.estimator.add_fix(_NUMBER.parse("time", time), _with_yaw("pose", pose))

    def set_odometry(self, time: float, pose: Pose) -> None:
        """Say where in the odom frame the robot was at a time. This is optional.

        Odometry carries the last pose on the map forward, as TF does for the nodes. So `set_pose`
        need only be called when the localiser has news, but at least once for each metre driven.

        Raises:
            InputError: For a malformed time or pose.
        """
        self._onboard.estimator.add_odometry(
            _NUMBER.parse("time", time), _with_yaw("odometry", pose)
        )

    def add_scan(
        self,
        time: float,
        ranges: ArrayLike,
        angle_min: float,
        angle_increment: float,
        range_min: float,
        range_max: float,
        time_increment: float = 0.0,
        mount: Pose = (0.0, 0.0, 0.0),
    ) -> None:
        """Take one sweep of a planar lidar. The arguments are those of a `sensor_msgs/LaserScan`.

        Each beam is placed where the robot was at its own moment, so give the odometry or the pose
        up to the end of the sweep first. The scan also corrects the pose, by the map's walls. The
        robot does not move before its first scan, unless `use_scan` is false.

        Args:
            time: When the first beam was measured. If a driver stamps the last, that is found out.
            ranges: The metres that each beam measured. Infinity means that it met nothing.
            angle_min: The angle of the first beam in the lidar's frame, in radians.
            angle_increment: The radians from each beam to the next.
            range_min: A shorter range, in metres, is not trusted.
            range_max: A longer range, in metres, is not trusted.
            time_increment: The seconds from each beam to the next.
            mount: The lidar's (x, y, yaw) on the robot. Lidars are told apart by their mounts.

        Raises:
            InputError: For a malformed scan.
        """
        time = _NUMBER.parse("time", time)
        ranges = _parse_ranges(ranges)
        beams = np.arange(len(ranges))
        angles = _NUMBER.parse("angle_increment", angle_increment) * beams
        angles += _NUMBER.parse("angle_min", angle_min)
        sweep_time = _NUMBER.parse("time_increment", time_increment) * (len(ranges) - 1)
        mount = _with_yaw("mount", mount)
        name = "lidar at ({:g}, {:g}, {:g})".format(*mount)
        nearest = _NUMBER.parse("range_min", range_min)
        farthest = _RANGE.parse("range_max", range_max)
        placement = sensor_matrix(mount)
        scan = Scan(
            time, _ORIGIN, placement, angles, ranges, nearest, farthest, name, sweep_time=sweep_time
        )
        self._onboard.add_scan(scan, self._navigator)

    def command(self, time: float) -> Command:
        """Return the velocity that the base should have from now on. It plans first, if it must.

        Call this at a steady rate, by default 20 times a second. It raises no error if there is no
        path: the result is then a stop, and `state`, `reason` and `message` say why.

        Args:
            time: The present time.

        Returns:
            Metres a second forward and to the left, and radians a second anticlockwise.

        Raises:
            InputError: For a malformed time.
        """
        now = _NUMBER.parse("time", time)
        elapsed = now - self._now
        if elapsed == 0:
            return self._command
        self._now = now
        if elapsed < 0:
            self._navigator.clock_went_back()
            self._navigator.send_again()
        self._onboard.tell_pose(self._navigator)
        self._timer.note_pose(self._navigator.pose, now)
        self._navigator.watch(now)
        self._navigator.work(now)
        period = elapsed if 0 < elapsed <= _LONGEST_PERIOD_S else None
        sensors = self._navigator.watched_sensors
        self._command, self._follower_stop = self._onboard.command(now, sensors, period)
        return self._command

    @property
    def _status(self) -> StopReason:
        """The follower's reason to stand on a good path, or else what the navigator last said."""
        report = self._navigator.report
        stop = self._follower_stop
        if report.state == State.FOLLOWING and stop and stop not in (NO_PATH, DRIVEN):
            return stop
        return StopReason(report.reason, report.message)

    def _hand_over(self, report: Report) -> None:
        """Pass a new path and its trajectory from the planner to the follower, as the topics do."""
        if report.send_path:
            trajectory = self._timer.trajectory(self._world.planner, report.path, self._limits)
            self._onboard.follow(report.path, trajectory, self._now)


def _with_yaw(name: str, pose: Any) -> tuple[float, ...]:
    parsed = parse_pose(name, pose)
    if len(parsed) != 3:
        raise InputError(f"{name} must be (x, y, yaw), not {shown(pose)}")
    return parsed


def _parse_ranges(ranges: Any) -> np.ndarray:
    try:
        parsed = np.array(ranges, dtype=float)
    except (TypeError, ValueError):
        parsed = None
    if parsed is None or parsed.ndim != 1:
        raise InputError(f"ranges must be a list of numbers, not {shown(ranges)}")
    return parsed
