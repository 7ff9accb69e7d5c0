"""The settings of a running robot, beside those of the planner."""

import math
from dataclasses import dataclass
from typing import Any

from astar_planner.errors import InputError
from astar_planner.navigation.sensors import MOST_SENSORS, sensors_setting
from astar_planner.paths.progress import YAW_TOLERANCE_RAD
from astar_planner.paths.trajectory import MotionLimits
from astar_planner.settings import AUTO, DISTANCE, SettingGroup, Settings, setting

_TIME: dict[str, Any] = {"unit": "s", "limits": (0.0, 1e9)}


@dataclass(frozen=True)
class NavigationSettings(SettingGroup):
    """When to replan, when to stop, and how to read scans."""

    replan_margin: float = setting(
        0.5,
        "A safe route is kept unless another is cheaper by this many weighted metres.",
        **DISTANCE,
    )
    stray_distance: float = setting(
        0.5, "A robot farther than this from its path gets a new one.", **DISTANCE
    )
    arrival_tolerance: float = setting(
        0.25, "A robot that has stopped this near the end of its path has arrived.", **DISTANCE
    )
    arrival_yaw_tolerance: float = setting(
        YAW_TOLERANCE_RAD,
        "The same for the goal's yaw. From pi on, any yaw will do.",
        unit="rad",
        limits=(0.0, math.tau),
    )
    progress_timeout: float = setting(
        10.0,
        "A robot that has a path, and does not get on for this long, is reported as blocked. 0 "
        "turns the check off.",
        **_TIME,
    )
    goal_patience: float = setting(
        30.0,
        "A goal that came by an action fails once it has been blocked for this long. 0 waits for "
        "ever.",
        **_TIME,
    )
    skip_blocked_waypoints: bool = setting(
        False, "Leave out a waypoint that cannot be reached. If false, the robot stops."
    )
    rolling_window: float = setting(
        0.0,
        "While there is no map, plan on open floor in a square this wide round the robot. 0 waits "
        "for a map.",
        **DISTANCE,
    )
    rolling_resolution: float = setting(
        0.05, "The size of that window's cells.", unit="m", limits=(0.001, 100.0)
    )
    repair: bool = setting(
        True, "Repair a route, with A* or D* Lite. If false, every plan starts from nothing."
    )
    pose_timeout: float | None = setting(
        None,
        "Stop the robot if its newest pose is older than this. auto is about three missed "
        "messages, and at least 0.5 s. 0 turns the check off.",
        float,
        automatic=True,
        **_TIME,
    )
    reaction_timeout: float = setting(
        1.0,
        "If a change in the map takes longer than this to deal with, the robot stops meanwhile. "
        "0 turns the check off.",
        **_TIME,
    )
    use_scan: bool = setting(True, "Mark and clear live obstacles from the lidar.")
    sensors: str = setting(
        "",
        "Each sensor's topic, type, range and heights. By default, a LaserScan on `scan` and a "
        "PointCloud2 on `cloud`.",
        parser=sensors_setting,
    )
    scan_timeout: float | None = setting(
        None,
        "Stop the robot if a sensor's newest usable scan is older than this. auto is about three "
        "missed scans of that sensor, and at least 0.3 s. 0 turns the check off.",
        float,
        automatic=True,
        **_TIME,
    )
    scan_sensors: int | None = setting(
        None,
        "How many sensors, each with a frame of its own, must be heard before the robot moves. "
        "auto is one for each node that publishes scans, and for follower_node at least one.",
        int,
        automatic=True,
        limits=(1, MOST_SENSORS),
    )
    scan_range: float = setting(
        5.0, "How far from the sensor cells are marked and cleared.", unit="m", limits=(0.0, 200.0)
    )
    scan_noise: float = setting(
        0.03,
        "A hit this near a wall of the map is taken for that wall; across its beam, 3% of its "
        "range is added for errors in the yaw. 0 marks every hit.",
        **DISTANCE,
    )
    blocked_mark_lifetime: float = setting(
        10.0,
        "While there is no path, live obstacles that have not been seen for this long are "
        "forgotten, but for those within 2 m of the robot. 0 keeps them.",
        **_TIME,
    )
    mark_lifetime: float = setting(
        0.0,
        "A live obstacle that has not been seen for this long is forgotten. 0 keeps it until a "
        "beam passes through it.",
        **_TIME,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rolling_window and not self.use_scan:
            raise InputError("rolling_window needs use_scan, or the robot would know of nothing")
        if (
            0
            < self.rolling_window
            < (least := 3 * max(self.scan_range, 20 * self.rolling_resolution))
        ):
            raise InputError(
                f"rolling_window must be at least {least:g} m, to hold all within scan_range"
            )


@dataclass(frozen=True)
class NodeSettings(SettingGroup):
    """Where the node gets its map and its pose, and where its paths go."""

    map_file: str = setting(
        "", "A map to load and publish on `map`. If empty, the node listens on `map` instead."
    )
    map_frame: str = setting(
        "map", "The frame of map_file, and of a received map that names no frame."
    )
    robot_frame: str = setting("base_link", "The robot's frame.")
    pose_source: str = setting(
        "tf",
        "Where the robot's pose comes from. auto is `odom` or MAVROS's odometry, until TF has "
        "a pose.",
        choices=("tf", "odom", "initialpose", AUTO),
    )
    transform_timeout: float = setting(
        1.0, "How long a goal, an initial pose or a scan waits for its transform.", **_TIME
    )
    landmark_period: float = setting(
        30.0, "The least time between two background builds of the landmarks.", **_TIME
    )
    follow_path: bool = setting(
        False,
        "Have planner_node send each path to a Nav2 controller as a FollowPath goal, and cancel "
        "it when there is none.",
    )
    serve_actions: bool = setting(
        True,
        "Have planner_node serve NavigateToPose and NavigateThroughPoses, where nav2_msgs is "
        "installed. Turn it off beside bt_navigator.",
    )
    controller_id: str = setting(
        "", "The controller that follow_path asks for. It may be empty if there is only one."
    )


@dataclass(frozen=True)
class FollowerNodeSettings(SettingGroup):
    """What follower_node expects of the planner, and of the base."""

    planner_timeout: float = setting(
        3.0,
        "This long without a word from the planner of its path stops the robot. 0 turns the check "
        "off.",
        **_TIME,
    )
    stamped_cmd_vel: bool | None = setting(
        None,
        "Publish TwistStamped, not Twist. auto is the type that the subscriber takes.",
        bool,
        automatic=True,
    )


NODE_GROUPS: tuple[type[SettingGroup], ...] = (
    Settings,
    MotionLimits,
    NavigationSettings,
    NodeSettings,
)
"""Together, the parameters of the node."""
