"""Notices when the robot would be driving blind."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Pose
from astar_planner.navigation.blindness import BlindnessCheck, MapQuery
from astar_planner.navigation.scans import Cloud, GroundScan
from astar_planner.navigation.sensors import MOST_SENSORS
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.paths.freshness import CAUTIOUS_TIMEOUT_S, PoseReading, Reading
from astar_planner.robot import Robot


class StopReason(NamedTuple):
    """Why the robot must stand still: a word for programs, and a sentence for people."""

    reason: str
    message: str


@dataclass
class _Sensor:
    """What is known of one lidar or depth camera."""

    heard_at: float
    """When it last sent anything."""
    reading: Reading
    """Its newest usable scan. Until there is one, the time at which it was first heard."""
    has_worked: bool = False
    problem: str = ""
    """Why its newest scan was no sign of life, if it was none."""
    blindness: BlindnessCheck = field(default_factory=BlindnessCheck)


class Watchdog:
    """Keeps the times at which the pose, each sensor and the path were last known to be good.

    A sensor is known by the name of its frame.
    """

    def __init__(self) -> None:
        self._pose: PoseReading | None = None
        self._no_pose: str | None = "no pose has been received yet"
        self._drone_yaw = 0.0
        self._sensors: dict[str, _Sensor] = {}
        self._expected = 0
        self._checked_version = -1
        self._behind_since = math.inf
        self.held_up: StopReason | None = None

    @property
    def pose_time(self) -> float | None:
        """None for a pose that never goes stale."""
        return self._pose.time if self._pose else None

    @property
    def working_sensors(self) -> list[str]:
        """The names of the sensors that have given a usable scan, and so must keep doing so."""
        return [name for name, sensor in self._sensors.items() if sensor.has_worked]

    def set_pose(self, pose: Pose, time: float | None) -> None:
        """A pose with no time never goes stale."""
        self._no_pose = None
        self._drone_yaw = pose[3] if len(pose) > 3 else 0.0
        if self._pose and time is not None:
            self._pose.move(time, pose)
        else:
            self._pose = None if time is None else PoseReading(time, pose)

    def lose_pose(self, why: str) -> None:
        """There is no telling where the robot is."""
        self._no_pose = why

    def expect_sensors(self, count: int) -> None:
        """So many are there to be heard. A robot that has had a lidar goes on needing one."""
        self._expected = max(count, min(self._expected, 1))

    def hear_scan(self, name: str, now: float) -> None:
        """A scan has come, whether or not it can be used. Raises InputError for too many."""
        if name not in self._sensors:
            strays = [other for other, sensor in self._sensors.items() if not sensor.has_worked]
            if len(self._sensors) >= MOST_SENSORS:
                if not strays:
                    raise InputError(f"scans have come in more than {MOST_SENSORS} frames")
                del self._sensors[strays[-1]]
            self._sensors[name] = _Sensor(now, Reading(now))
        self._sensors[name].heard_at = now
        self._expected = max(self._expected, 1)

    def why_blind(
        self, scan: GroundScan | Cloud, body: Robot, settings: NavigationSettings, ask_map: MapQuery
    ) -> str:
        """Why a scan must not be used, or "" if it may. Raises InputError for too many sensors."""
        self.hear_scan(scan.frame, scan.stamp)
        sensor = self._sensors[scan.frame]
        sensor.problem = ""
        if settings.scan_timeout != 0:
            yaw = self._yaw_at(scan)
            reach = settings.scan_range
            sensor.problem = sensor.blindness.why_blind(scan, yaw, body, reach, ask_map)
        return sensor.problem

    def use_scan(self, name: str, time: float) -> None:
        """From now on this sensor must keep giving usable scans."""
        self.hear_scan(name, time)
        sensor = self._sensors[name]
        if sensor.has_worked:
            sensor.reading.renew(time)
        else:
            sensor.reading = Reading(time)
            sensor.has_worked = True

    def forget_sensors(self) -> None:
        """None is expected any more."""
        self._sensors = {}
        self._expected = 0

    def stale_input(self, now: float, settings: NavigationSettings) -> StopReason | None:
        """Both are always looked at, so that one stop does not hide the start of the other."""
        pose, scan = self.stale_pose(now, settings), self.stale_scan(now, settings)
        return pose or scan

    def stale_pose(self, now: float, settings: NavigationSettings) -> StopReason | None:
        """Why the pose cannot be trusted, if it cannot."""
        pose = self._pose
        timeout = pose.missed(now, settings.pose_timeout) if pose else 0.0
        if self._no_pose:
            return StopReason("no_pose", self._no_pose)
        if pose and timeout:
            return StopReason(
                "stale_pose",
                f"the robot's pose is stale: it is {abs(now - pose.time):.3g} s old, and "
                f"pose_timeout allowed {timeout:.3g} s; check the localisation, and that every "
                "node has the same use_sim_time",
            )
        return None

    def stale_scan(self, now: float, settings: NavigationSettings) -> StopReason | None:
        """Why the live obstacles cannot be trusted, if they cannot."""
        if not settings.use_scan or settings.scan_timeout == 0:
            return None
        self._drop_strays(now, settings.scan_timeout or CAUTIOUS_TIMEOUT_S)
        missed = {
            name: sensor.reading.missed(
                now if sensor.has_worked else sensor.heard_at, settings.scan_timeout
            )
            for name, sensor in self._sensors.items()
        }
        remedy = "check the sensor and its transform, or turn use_scan off"
        problems = "".join(
            f"; the sensor in frame {shown(name)} seems blind: {sensor.problem}"
            for name, sensor in self._sensors.items()
            if sensor.problem
        )
        if any(missed.values()):
            name = max(missed, key=missed.__getitem__)
            age = abs(now - self._sensors[name].reading.time)
            return StopReason(
                "stale_scan",
                f"the scan is stale: there has been no usable scan in frame {shown(name)} for "
                f"{age:.3g} s, and scan_timeout allowed {missed[name]:.3g} s{problems}; {remedy}",
            )
        usable, needed = len(self.working_sensors), settings.scan_sensors
        needed = self._expected if needed is None else needed
        if usable == 0 < needed:
            return StopReason(
                "stale_scan", f"there has been no usable scan yet{problems}; {remedy}"
            )
        if usable < needed:
            return StopReason(
                "stale_scan",
                f"only {usable} of {needed} sensors have given a usable scan{problems}; check the "
                "others, and that each has a frame of its own, or set scan_sensors",
            )
        return None

    def note_gap(self, seconds: float, settings: NavigationSettings) -> None:
        """A program that was frozen has no good path until it has been round its inputs again."""
        self.held_up = None
        if 0 < settings.reaction_timeout < seconds:
            self.held_up = StopReason("replanning", f"the planner was held up for {seconds:.3g} s")

    def checked(self, version: int) -> None:
        """The path has been held against this version of the world."""
        self._checked_version, self._behind_since = version, math.inf

    def lag(self, now: float, version: int, settings: NavigationSettings) -> StopReason | None:
        """Whether a change in the world has gone unanswered for too long."""
        if version != self._checked_version:
            self._behind_since = min(self._behind_since, now)
        if 0 < settings.reaction_timeout < now - self._behind_since:
            return StopReason(
                "replanning",
                "the map changed, and replanning is taking longer than reaction_timeout "
                f"{settings.reaction_timeout:g} s",
            )
        return None

    def _drop_strays(self, now: float, timeout: float) -> None:
        """One stray message does not make a sensor: it must go on being of no use."""
        for name, sensor in list(self._sensors.items()):
            if not sensor.has_worked and abs(now - sensor.heard_at) > timeout:
                del self._sensors[name]

    def _yaw_at(self, scan: GroundScan | Cloud) -> float:
        """A drone's cloud has no heading, so that of its newest pose stands in."""
        return self._drone_yaw if isinstance(scan, Cloud) else scan.robot[2]
