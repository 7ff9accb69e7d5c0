"""The settings of the follower, and of the checks that stop a robot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from astar_planner.motion.trajectory import MotionLimits
from astar_planner.robot import TRACKING_ERROR_M
from astar_planner.sensing.sensors import MOST_SENSORS
from astar_planner.sensing.settings import SensingSettings
from astar_planner.settings import DISTANCE, DURATION, SettingGroup, Settings, setting
from astar_planner.sites import load_site


@dataclass(frozen=True)
class FollowerSettings(MotionLimits):
    """The limits that a robot's commands keep to, beyond those that its trajectory is timed for.

    A drone takes them too. What only a wheeled base has belongs in `DriverSettings`.
    """

    max_turn_acceleration: float = setting(
        4.0, "How fast the rate of turn may change.", unit="rad/s^2", limits=(0.01, 1000.0)
    )
    lookahead: float = setting(
        0.5,
        "A robot that is beside its path steers back onto it over about this distance. A car or a "
        "long body takes twice as far or more, and so may a fast robot.",
        unit="m",
        limits=(0, 100),
    )


@dataclass(frozen=True)
class DriverSettings(SettingGroup):
    """How closely a wheeled base follows its path, and when it stops for an obstacle."""

    precision: float = setting(
        TRACKING_ERROR_M,
        "How far the base itself may stray from its path or miss its end, where there is no room "
        "to spare. The error in its pose is allowed for on top of this.",
        unit="m",
        limits=(0.001, 10.0),
    )
    stop_distance: float = setting(
        0.2,
        "The robot stops this far before something that the lidar sees on its path.",
        **DISTANCE,
    )
    control_rate: float = setting(
        20.0, "How often the base is sent a command.", unit="Hz", limits=(1.0, 200.0)
    )

    @property
    def most_cut(self) -> float:
        """The metres by which a corner of a path that came without a trajectory may be cut."""
        return self.precision / 4


class DrivingRules(NamedTuple):
    """All the settings that a `Driver` is made with."""

    planning: Settings
    """They describe the body."""
    limits: FollowerSettings
    driver: DriverSettings

    @classmethod
    def picked_from(cls, values: Mapping[str, Any]) -> Self:
        """Take the three groups from a mapping that may hold other settings too.

        A site file is read now, and not for each path. Raises InputError if it is bad.
        """
        planning = Settings.picked_from(values)
        site: Any = load_site(planning.site) if planning.site else ""
        return cls(
            replace(planning, site=site),
            FollowerSettings.picked_from(values),
            DriverSettings.picked_from(values),
        )


@dataclass(frozen=True)
class RobotTimeouts(SettingGroup):
    """How long to wait for a robot, whether it is alone or in a fleet."""

    pose_timeout: float | None = setting(
        None,
        "Stop a robot whose newest pose is older than this. auto is about three missed messages, "
        "and at least 0.5 s. 0 turns the check off.",
        float,
        automatic=True,
        **DURATION,
    )
    progress_timeout: float | None = setting(
        None,
        "Report a robot that has a path and does not get on for this long. In a fleet, the others "
        "then go round it. auto is 10 s, or 5 s in a fleet. 0 turns the check off.",
        float,
        automatic=True,
        **DURATION,
    )


@dataclass(frozen=True)
class WatchdogSettings(RobotTimeouts, SensingSettings):
    """When a robot would be driving blind, and so must stop."""

    scan_timeout: float | None = setting(
        None,
        "Stop the robot if a sensor's newest usable scan is older than this. auto is about three "
        "missed scans of that sensor, and at least 0.3 s. 0 turns the check off.",
        float,
        automatic=True,
        **DURATION,
    )
    scan_sensors: int | None = setting(
        None,
        "How many sensors, each with a frame of its own, must be heard before the robot moves. "
        "auto is one for each node that publishes scans, and for follower_node at least one.",
        int,
        automatic=True,
        limits=(1, MOST_SENSORS),
    )
    reaction_timeout: float = setting(
        1.0,
        "If a change in the map takes longer than this to deal with, the robot stops meanwhile. "
        "0 turns the check off.",
        **DURATION,
    )


@dataclass(frozen=True)
class FollowerNodeSettings(SettingGroup):
    """What follower_node expects of the planner, and of the base."""

    planner_timeout: float = setting(
        3.0,
        "Stop the robot if the planner has not confirmed its path for this long. 0 turns the check "
        "off.",
        **DURATION,
    )
    stamped_cmd_vel: bool | None = setting(
        None,
        "Publish TwistStamped on cmd_vel, not Twist. auto is the type that the subscriber takes.",
        bool,
        automatic=True,
    )
