"""The settings of a running robot, beside those of the planner."""

from dataclasses import dataclass

from astar_planner.settings import SettingGroup, setting


@dataclass(frozen=True)
class NodeSettings(SettingGroup):
    """Where the map and the pose come from."""

    map_file: str = setting(
        "", "A map to load and publish on `map`. If empty, the node listens on `map` instead."
    )
    map_frame: str = setting(
        "map", "The frame of map_file, and of a received map that names no frame."
    )
    robot_frame: str = setting("base_link", "The robot's frame in TF.")
    pose_source: str = setting(
        "tf", "Where the robot's pose comes from.", choices=("tf", "odom", "initialpose")
    )
    pose_timeout: float = setting(
        2.0,
        "A pose from tf or odom that is older than this stops the robot. 0 turns the check off.",
        unit="s",
        limits=(0.0, 1e6),
    )
    transform_timeout: float = setting(
        1.0, "How long a new goal or pose waits for its frame.", unit="s", limits=(0.0, 1e6)
    )
    landmark_period: float = setting(
        30.0,
        "The least time between two background builds of the landmarks.",
        unit="s",
        limits=(0.0, 1e9),
    )
