"""Notices when the robot would be driving blind."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from astar_planner.control.freshness import CAUTIOUS_TIMEOUT_S, PoseReading, Reading
from astar_planner.control.settings import RobotTimeouts, WatchdogSettings
from astar_planner.errors import InputError, shown
from astar_planner.maps.frame import Pose
from astar_planner.robot import Robot
from astar_planner.sensing.blindness import BlindnessCheck, MapQuery
from astar_planner.sensing.scans import Cloud, GroundScan
from astar_planner.sensing.sensors import MOST_SENSORS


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
    """Why its newest scan suggests that it is blind, or "" if it does not."""
    blindness: BlindnessCheck = field(default_factory=BlindnessCheck)


class Watchdog:
    """Keeps the times at which the pose, each sensor and the path were last known to be good.

    A sensor is known by the name of its frame.
    """

    def __init__(self) -> None:
        self._pose: PoseReading | None = None
        self._no_pose: StopReason | None = StopReason("no_pose", "no pose has been received yet")
        self._drone_yaw = 0.0
        self._sensors: dict[str, _Sensor] = {}
        self._expected = 0
        self._checked_version = -1
        self._behind_since = math.inf
        self.held_up: StopReason | None = None
        """Why the robot must stop, if the last gap given to `note_gap` was too long."""

    @property
    def pose_time(self) -> float | None:
        """The time of the newest pose, or None if there is none or it never goes stale."""
        return self._pose.time if self._pose else None

    @property
    def working_sensors(self) -> list[str]:
        """The names of the sensors that have given a usable scan, and so must keep doing so."""
        return [name for name, sensor in self._sensors.items() if sensor.has_worked]

    def set_pose(self, pose: Pose, time: float | None, doubt: StopReason | None = None) -> None:
        """Record the robot's pose, and its time in seconds. With no time it never goes stale.

        `doubt` is why the pose is plainly wrong, if it is.
        """
        self._no_pose = doubt
        self._drone_yaw = pose[3] if len(pose) > 3 else 0.0
        if self._pose and time is not None:
            self._pose.move(time, pose)
        else:
            self._pose = None if time is None else PoseReading(time, pose)

    def lose_pose(self, why: str) -> None:
        """Record that the robot's pose is unknown, and why."""
        self._no_pose = StopReason("no_pose", why)

    def expect_sensors(self, count: int) -> None:
        """Set how many sensors must be heard. A robot that has had one goes on needing one."""
        self._expected = max(count, min(self._expected, 1))

    def hear_scan(self, name: str, now: float) -> None:
        """Record that a scan has come, usable or not. Raises InputError for too many sensors."""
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
        self, scan: GroundScan | Cloud, body: Robot, settings: WatchdogSettings, ask_map: MapQuery
    ) -> str:
        """Return why a scan must not be used, or "". Raises InputError for too many sensors."""
        self.hear_scan(scan.frame, scan.stamp)
        sensor = self._sensors[scan.frame]
        sensor.problem = ""
        if settings.scan_timeout != 0:
            yaw = self._yaw_at(scan)
            reach = settings.scan_range
            sensor.problem = sensor.blindness.why_blind(scan, yaw, body, reach, ask_map)
        return sensor.problem

    def use_scan(self, name: str, time: float) -> None:
        """Record a usable scan. From now on its sensor must keep giving them."""
        self.hear_scan(name, time)
        sensor = self._sensors[name]
        if sensor.has_worked:
            sensor.reading.renew(time)
        else:
            sensor.reading = Reading(time)
            sensor.has_worked = True

    def forget_sensors(self) -> None:
        """Forget every sensor, so that none is expected any more."""
        self._sensors = {}
        self._expected = 0

    def stale_input(self, now: float, settings: WatchdogSettings) -> StopReason | None:
        """Return why the pose or the scans cannot be trusted, or None if both can.

        Both are always checked, so that one stop does not hide the start of the other.
        """
        pose = self.stale_pose(now, settings)
        scan = self.stale_scan(now, settings)
        return pose or scan

    def stale_pose(self, now: float, settings: RobotTimeouts) -> StopReason | None:
        """Return why the pose cannot be trusted, or None if it can."""
        pose = self._pose
        timeout = pose.missed(now, settings.pose_timeout) if pose else 0.0
        if self._no_pose:
            return self._no_pose
        if pose and timeout:
            return StopReason(
                "stale_pose",
                f"the robot's pose is stale: it is {abs(now - pose.time):.3g} s old, and "
                f"pose_timeout allowed {timeout:.3g} s; check the localisation, and that every "
                "node has the same use_sim_time",
            )
        return None

    def stale_scan(self, now: float, settings: WatchdogSettings) -> StopReason | None:
        """Return why the live obstacles cannot be trusted, or None if they can."""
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
        usable = len(self.working_sensors)
        needed = settings.scan_sensors
        needed = self._expected if needed is None else needed
        if usable == 0 and needed > 0:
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

    def note_gap(self, seconds: float, settings: WatchdogSettings) -> None:
        """Set `held_up` if the program was frozen for longer than `reaction_timeout`.

        Its path cannot be trusted until it has read its inputs again.
        """
        self.held_up = None
        if 0 < settings.reaction_timeout < seconds:
            self.held_up = StopReason("replanning", f"the planner was held up for {seconds:.3g} s")

    def checked(self, version: int) -> None:
        """Record that the path has been checked against this version of the world."""
        self._checked_version = version
        self._behind_since = math.inf

    def lag(self, now: float, version: int, settings: WatchdogSettings) -> StopReason | None:
        """Return a reason to stop if a change in the world has gone unchecked for too long."""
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
        """Forget the sensors that never worked and have fallen silent, as after a stray message."""
        for name, sensor in list(self._sensors.items()):
            if not sensor.has_worked and abs(now - sensor.heard_at) > timeout:
                del self._sensors[name]

    def _yaw_at(self, scan: GroundScan | Cloud) -> float:
        """Return the robot's yaw at a scan. A drone's cloud has none, so its newest is used."""
        return self._drone_yaw if isinstance(scan, Cloud) else scan.robot[2]
