"""The settings of a running robot, beside those of the planner."""

import math
from dataclasses import dataclass

from astar_planner.control.settings import WatchdogSettings
from astar_planner.errors import InputError
from astar_planner.motion.progress import YAW_TOLERANCE_RAD
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.settings import AUTO, DISTANCE, DURATION, SettingGroup, Settings, setting

_USUAL_PROGRESS_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class NavigationSettings(WatchdogSettings):
    """When to replan and when the robot has arrived, besides how to sense and when to stop."""

    replan_margin: float = setting(
        0.5,
        "Keep a path that is still safe, unless another costs less by this many metres.",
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
        "A robot has arrived only within this angle of the goal's yaw. With pi, any yaw will do.",
        unit="rad",
        limits=(0.0, math.tau),
    )
    goal_patience: float = setting(
        30.0,
        "A goal that came by an action fails once it has been blocked for this long. 0 waits for "
        "ever.",
        **DURATION,
    )
    max_wait: float = setting(
        20.0,
        "If a person or another live obstacle is in the way, the robot waits for as long as the "
        "way round would add to its trip, but at most for this. 0 never waits.",
        **DURATION,
    )
    skip_blocked_waypoints: bool = setting(
        False, "Leave out a waypoint that cannot be reached. If false, the robot stops."
    )
    waypoint_wait: float = setting(
        1.0,
        "How long the robot stands at each stop of a FollowWaypoints goal. A drone holds each "
        "waypoint that has a yaw for this long, once it has turned to that yaw.",
        unit="s",
        limits=(0.0, 3600.0),
    )
    rolling_window: float = setting(
        0.0,
        "While there is no map, plan on open floor in a square this wide round the robot. 0 waits "
        "for a map.",
        **DISTANCE,
    )
    rolling_resolution: float = setting(
        0.05, "The size of the rolling window's cells.", unit="m", limits=(0.001, 100.0)
    )
    repair: bool = setting(
        True, "Reuse the last search when the map changes. If false, every plan starts afresh."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rolling_window and not self.use_scan:
            raise InputError("rolling_window needs use_scan, or the robot would know of nothing")
        least_width = 3 * max(self.scan_range, 20 * self.rolling_resolution)
        if 0 < self.rolling_window < least_width:
            raise InputError(
                f"rolling_window must be at least {least_width:g} m, to hold all within scan_range"
            )

    @property
    def stuck_after(self) -> float:
        """`progress_timeout` in seconds, with auto resolved. 0 turns the check off."""
        return _USUAL_PROGRESS_TIMEOUT_S if self.progress_timeout is None else self.progress_timeout


@dataclass(frozen=True)
class NodeSettings(SettingGroup):
    """Where the node gets its map and its pose, where its paths go, and what it saves."""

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
        1.0, "How long a goal, an initial pose or a scan waits for its transform.", **DURATION
    )
    landmark_period: float = setting(
        30.0, "The least time between two background builds of the landmarks.", **DURATION
    )
    follow_path: bool = setting(
        False,
        "Have planner_node send each path to a Nav2 controller as a FollowPath goal, and cancel "
        "it when there is none.",
    )
    serve_actions: bool = setting(
        True,
        "Have planner_node serve NavigateToPose, NavigateThroughPoses and FollowWaypoints, where "
        "nav2_msgs is installed. Turn it off beside bt_navigator.",
    )
    controller_id: str = setting(
        "", "The controller that follow_path asks for. It may be empty if there is only one."
    )
    incident_folder: str = setting(
        AUTO,
        "The folder in which planner_node and cleaning_node save what they saw when a goal is "
        "blocked. auto is astar_planner/NAMESPACE/incidents in ROS_HOME, or in ~/.ros. If it is "
        "empty, nothing is saved.",
        automatic=True,
    )
    incident_disk_limit: float = setting(
        50e6,
        "The most disk that the saved incidents take together. The oldest are deleted first.",
        unit="bytes",
        limits=(1e4, 1e12),
    )


NODE_GROUPS: tuple[type[SettingGroup], ...] = (
    Settings,
    MotionLimits,
    NavigationSettings,
    NodeSettings,
)
"""Together, the parameters of the node."""
