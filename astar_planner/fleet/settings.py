"""The settings of a fleet, beside those of the planner."""

import math
import re
from dataclasses import dataclass, replace

from astar_planner.errors import InputError
from astar_planner.paths.freshness import CAUTIOUS_TIMEOUT_S
from astar_planner.paths.trajectory import MotionLimits
from astar_planner.settings import DISTANCE, SettingGroup, Settings, setting

# ROS limits the length of a topic, with its namespace, to a little under 255.
_LONGEST_NAME = 100


@dataclass(frozen=True)
class FleetSettings(SettingGroup):
    """How to plan for a fleet."""

    suboptimality: float | None = setting(
        None,
        "The sum of costs is proved to be at most this many times the least. auto is 1 on cells; "
        "for discs it is the best schedule that a short search finds.",
        float,
        automatic=True,
        limits=(1.0, 1000.0),
    )
    robot_gap: float | None = setting(
        None,
        "Kept free between the bodies of two robots. auto leaves room for both followers to "
        "stray: 0.04 m, or twice safety_margin if that is more.",
        float,
        automatic=True,
        **DISTANCE,
    )
    lattice_spacing: float | None = setting(
        None,
        "How far apart the places are at which discs may wait or turn. auto is a body's width plus "
        "robot_gap, and a half or a quarter of that if there is no room to pass.",
        float,
        automatic=True,
        unit="m",
        limits=(1e-6, 10_000.0),
    )
    fleet_speed: float = setting(
        0.3,
        "The highest speed that a schedule asks of a disc. A running fleet "
        "expects it of each robot, until it has measured that.",
        unit="m/s",
        limits=(1e-3, 1000.0),
    )

    def gap(self, planning: Settings) -> float:
        """`robot_gap` in metres, with auto resolved for the robot that `planning` describes."""
        if self.robot_gap is not None:
            return self.robot_gap
        return 2 * max(planning.robot.tracking_margin, planning.margin)


@dataclass(frozen=True)
class DispatchSettings(SettingGroup):
    """How a running fleet is kept apart."""

    schedule_tolerance: float = setting(
        0.15,
        "A robot farther than this from its path is stopped, and gets a new one. Twice this is "
        "added to robot_gap.",
        unit="m",
        limits=(1e-3, 1000.0),
    )
    cleared_distance: float = setting(
        3.0,
        "How far ahead a robot is cleared at most. Make it three times what the robot needs to "
        "stop.",
        unit="m",
        limits=(0.5, 1000.0),
    )
    schedule_lead: float = setting(
        1.0, "How long a robot takes to come to a stop.", unit="s", limits=(0.0, 1000.0)
    )
    stall_timeout: float = setting(
        5.0,
        "A robot that does not get on for this long becomes an obstacle, over the stretch that it "
        "is cleared for.",
        unit="s",
        limits=(0.1, 1e9),
    )
    fleet_pose_timeout: float | None = setting(
        None,
        "Stop a robot whose newest pose is older than this, and treat it as an obstacle. auto is "
        "about three missed messages, and at least 0.5 s. 0 turns the check off.",
        float,
        automatic=True,
        unit="s",
        limits=(0.0, 1e9),
    )

    @property
    def spacing(self) -> float:
        """The most metres between two points of a route."""
        return max(self.schedule_tolerance / 2, 0.01)

    @property
    def patience(self) -> float:
        """How long the others wait for a robot's first pose."""
        if self.fleet_pose_timeout is None:
            return CAUTIOUS_TIMEOUT_S
        return self.fleet_pose_timeout or math.inf

    def widened(self, fleet: FleetSettings, planning: Settings) -> FleetSettings:
        """With room for two robots to stray, and to keep a schedule's order but not its times.

        Raises InputError if that gap is past its limit.
        """
        room = 2 * (self.schedule_tolerance + self.spacing)
        return replace(fleet, robot_gap=fleet.gap(planning) + room)


@dataclass(frozen=True)
class FleetNodeSettings(SettingGroup):
    """Where fleet_node gets its robots, its map and their poses."""

    robots: str = setting("", "The robots' names, as a list or with commas. Each is a namespace.")
    map_file: str = setting(
        "", "A map to load and publish on `map`. If empty, the node listens on `map` instead."
    )
    map_frame: str = setting("map", "The frame of the map and of the paths.")
    robot_frame: str = setting("base_link", "Each robot's frame, after `NAME/`.")
    pose_source: str = setting(
        "tf",
        "Where the poses come from. A robot placed by initialpose is taken to drive as it is told.",
        choices=("tf", "odom", "initialpose"),
    )
    follow_path: bool = setting(
        False,
        "Send each path to the robot's Nav2 controller too, as a goal for `NAME/follow_path`.",
    )
    controller_id: str = setting("", "The controller that follow_path asks for.")

    def __post_init__(self) -> None:
        if isinstance(self.robots, list | tuple):
            if not all(isinstance(name, str) for name in self.robots):
                raise InputError(f"robots must be names, not {list(self.robots)}; quote each one")
            object.__setattr__(self, "robots", ",".join(self.robots))
        super().__post_init__()

    @property
    def names(self) -> list[str]:
        """Raises InputError unless there are some, and each can be a namespace of its own."""
        names = [name.strip("/") for name in self.robots.replace(",", " ").split()]
        if not names:
            raise InputError("robots must name the robots, as in robots:=ada,ben")
        for name in names:
            if not re.fullmatch(r"[A-Za-z]\w*(/[A-Za-z]\w*)*", name, re.ASCII):
                raise InputError(
                    f"robots: {name!r} must be letters, digits and _, and begin with a letter"
                )
            if len(name) > _LONGEST_NAME:
                raise InputError(f"robots: a name may have {_LONGEST_NAME} characters at most")
            if names.count(name) > 1:
                raise InputError(f"robots: {name!r} is named twice")
        return names


FLEET_GROUPS: tuple[type[SettingGroup], ...] = (
    Settings,
    FleetSettings,
    MotionLimits,
    DispatchSettings,
    FleetNodeSettings,
)
"""Together, the parameters of fleet_node."""
