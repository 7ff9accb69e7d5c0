"""Starts cleaning_node and a controller. `ros2 launch`'s --show-args lists the options."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from astar_planner.navigation.driver import FOLLOWER_GROUPS
from astar_planner.navigation.job import CLEANING_GROUPS, read_cleaning_params
from astar_planner.navigation.params import as_parameters
from launch import LaunchDescription

CONFIG = Path(get_package_share_directory("astar_planner")) / "config" / "cleaning"
PRESETS = sorted(file.stem for file in CONFIG.glob("*.yaml"))
CONTROLLERS = ["follower", "nav2", "none"]

# Each has its default, its description and its choices.
ARGUMENTS = {
    "preset": ("vacuum", "Parameters for a kind of robot.", ["none", *PRESETS]),
    "controller": ("follower", "follower_node, Nav2's FollowPath, or your own.", CONTROLLERS),
    "params_file": ("", "Your own parameters for both nodes, which override the preset.", None),
    "map": ("", "A map file to load and publish, instead of listening on `map`.", None),
    "pose_source": ("", "tf or odom.", None),
    "use_sim_time": ("", "Whether to follow /clock.", None),
    "namespace": ("", "The robot's namespace.", None),
}
# Left empty, these keep what the parameter files say.
OVERRIDES = {"map": "map_file", "pose_source": "pose_source", "use_sim_time": "use_sim_time"}


def merged_values(given):
    """A bad or missing file is refused here. ROS itself would pass over it."""
    values = {}
    if given["preset"] != "none":
        values |= read_cleaning_params(CONFIG / f"{given['preset']}.yaml")
    if given["params_file"]:
        values |= read_cleaning_params(Path(given["params_file"]).expanduser(), given["namespace"])
    if given["controller"] == "nav2":
        values["follow_path"] = True
    return values | {name: given[word] for word, name in OVERRIDES.items() if given[word]}


def start_nodes(context):
    given = context.launch_configurations
    values = merged_values(given)
    nodes = {"cleaning_node": as_parameters(values, CLEANING_GROUPS)}
    # Two controllers would fight over the base.
    if given["controller"] == "follower" and not nodes["cleaning_node"]["follow_path"]:
        nodes["follower_node"] = as_parameters(values, FOLLOWER_GROUPS)
    return [
        Node(
            package="astar_planner",
            executable=executable,
            namespace=given["namespace"],
            parameters=[
                {name: ParameterValue(each, value_type=type(each)) for name, each in typed.items()}
            ],
            remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
            output="screen",
            # The tool and the base outlive a node that is killed, until the next one stops them.
            respawn=True,
            respawn_max_retries=3,
        )
        for executable, typed in nodes.items()
    ]


def generate_launch_description():
    declared = (
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, (default, text, choices) in ARGUMENTS.items()
    )
    return LaunchDescription([*declared, OpaqueFunction(function=start_nodes)])
