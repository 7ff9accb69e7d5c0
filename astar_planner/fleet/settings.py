"""The settings of a fleet, beside those of the planner."""

import math
import re
from dataclasses import dataclass, replace

from astar_planner.control.freshness import CAUTIOUS_TIMEOUT_S
from astar_planner.control.settings import RobotTimeouts
from astar_planner.errors import InputError
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.robot import TRACKING_ERROR_M
from astar_planner.settings import DISTANCE, SettingGroup, Settings, setting

# ROS limits the length of a topic, with its namespace, to a little under 255.
_LONGEST_NAME = 100
_USUAL_STALL_S = 5.0


@dataclass(frozen=True)
class FleetSettings(SettingGroup):
    """How to plan for a fleet."""

    suboptimality: float | None = setting(
        None,
        "A schedule's sum of costs is proved to be at most this many times the optimum. auto is 1 "
        "on cells; for discs, auto takes the best schedule that a short search finds.",
        float,
        automatic=True,
        limits=(1.0, 1000.0),
    )
    robot_gap: float | None = setting(
        None,
        "The distance that is kept free between the bodies of two robots. auto leaves room for "
        "both to stray from their paths: 0.04 m, or twice safety_margin if that is more.",
        float,
        automatic=True,
        **DISTANCE,
    )
    lattice_spacing: float | None = setting(
        None,
        "The distance between the places at which robots may wait or turn. auto is a body's width "
        "plus robot_gap, or a half or a quarter of that if there is no room to pass.",
        float,
        automatic=True,
        unit="m",
        limits=(1e-6, 10_000.0),
    )
    fleet_speed: float = setting(
        0.3,
        "The highest speed that a schedule asks of a robot. A running fleet expects this speed of "
        "each robot until it has measured the real one.",
        unit="m/s",
        limits=(1e-3, 1000.0),
    )

    def gap(self, planning: Settings) -> float:
        """Return `robot_gap` in metres, with auto resolved for the robot of `planning`."""
        if self.robot_gap is not None:
            return self.robot_gap
        return 2 * max(TRACKING_ERROR_M if planning.robot.radius else 0.0, planning.margin)


@dataclass(frozen=True)
class DispatchSettings(RobotTimeouts):
    """How a running fleet is kept apart."""

    schedule_tolerance: float = setting(
        0.15,
        "A robot that is farther than this from its path is stopped, and gets a new path. At least "
        "twice this distance is added to robot_gap.",
        unit="m",
        limits=(1e-3, 1000.0),
    )
    cleared_distance: float = setting(
        3.0,
        "The longest stretch of its path that a robot is cleared to drive at a time. Make it three "
        "times the robot's stopping distance.",
        unit="m",
        limits=(0.5, 1000.0),
    )
    schedule_lead: float = setting(
        1.0,
        "The time that a robot needs to come to a stop. A robot that is told to stop gets its new "
        "path after this time.",
        unit="s",
        limits=(0.0, 1000.0),
    )
    make_way_after: float = setting(
        5.0,
        "A robot that has had no goal for this long is driven aside when it leaves another robot "
        "no way. With 0, a robot moves only when it has a goal.",
        unit="s",
        limits=(0.0, 1e9),
    )

    @property
    def spacing(self) -> float:
        """The greatest distance between two points of a route, in metres."""
        return max(self.schedule_tolerance / 2, 0.01)

    @property
    def stall_time(self) -> float:
        """The seconds without progress after which the others go round a robot."""
        if self.progress_timeout is None:
            return _USUAL_STALL_S
        return self.progress_timeout or math.inf

    @property
    def patience(self) -> float:
        """The seconds for which the others wait for a robot's first pose."""
        if self.pose_timeout is None:
            return CAUTIOUS_TIMEOUT_S
        return self.pose_timeout or math.inf

    def widened(self, fleet: FleetSettings, planning: Settings) -> FleetSettings:
        """Return the fleet's settings with `robot_gap` widened for a running fleet.

        The extra room lets two robots stray, and keep a schedule's order but not its times. Raise
        InputError if the wider gap is past the setting's limit.
        """
        room = 2 * (self.schedule_tolerance + self.spacing)
        return replace(fleet, robot_gap=fleet.gap(planning) + room)


@dataclass(frozen=True)
class FleetNodeSettings(SettingGroup):
    """Where fleet_node gets its robots, its map and their poses."""

    robots: str = setting(
        "",
        "The names of the robots, as a list or separated by commas. Each name is that robot's "
        "namespace.",
    )
    map_file: str = setting(
        "",
        "The path of a map to load and publish on `map`. If it is empty, the node listens on `map` "
        "instead.",
    )
    map_frame: str = setting("map", "The TF frame of the map and of the paths.")
    robot_frame: str = setting(
        "base_link", "The TF frame of each robot's body, without the prefix `NAME/`."
    )
    pose_source: str = setting(
        "tf",
        "The source of the robots' poses. A robot that is placed by initialpose is assumed to "
        "drive as it is told.",
        choices=("tf", "odom", "initialpose"),
    )
    follow_path: bool = setting(
        False,
        "Send each path to the robot's Nav2 controller too, as a goal for `NAME/follow_path`.",
    )
    controller_id: str = setting(
        "", "The name of the Nav2 controller that is asked to drive when follow_path is on."
    )

    def __post_init__(self) -> None:
        if isinstance(self.robots, list | tuple):
            if not all(isinstance(name, str) for name in self.robots):
                raise InputError(f"robots must be names, not {list(self.robots)}; quote each one")
            object.__setattr__(self, "robots", ",".join(self.robots))
        super().__post_init__()

    @property
    def names(self) -> list[str]:
        """The robots' names. It raises InputError unless each can be a namespace of its own."""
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
"""The groups of settings that together are the parameters of fleet_node."""
