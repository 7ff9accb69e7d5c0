"""Starts planner_node. `ros2 launch`'s --show-args lists the options."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from astar_planner.navigation.params import as_parameters, read_params
from astar_planner.navigation.settings import NODE_GROUPS
from launch import LaunchDescription

CONFIG = Path(get_package_share_directory("astar_planner")) / "config"
PRESETS = sorted(file.stem for file in CONFIG.glob("*.yaml") if file.stem != "planner")

# Left empty, these keep what the parameter files say.
OVERRIDES = {
    "map": ("map_file", "A map file to load and publish, instead of listening on `map`."),
    "pose_source": ("pose_source", "tf, odom or initialpose."),
    "use_sim_time": ("use_sim_time", "Whether to follow /clock."),
}


def parameters(given):
    """The files are merged here, and bad ones refused.

    ROS itself would pass over a missing file, or a `planner_node:` section under a namespace,
    and start the robot with the default radius.
    """
    files = [CONFIG / "planner.yaml"]
    if given["preset"] != "none":
        files.append(CONFIG / f"{given['preset']}.yaml")
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
    values = {}
    for file in files:
        values |= read_params(file, given["namespace"])
    values |= {
        name: given[argument] for argument, (name, _) in OVERRIDES.items() if given[argument]
    }

    typed = as_parameters(values, NODE_GROUPS)
    return {name: ParameterValue(value, value_type=type(value)) for name, value in typed.items()}


def start_node(context):
    given = context.launch_configurations
    values = parameters(given)
    node = Node(
        package="astar_planner",
        executable="planner_node",
        namespace=given["namespace"],
        parameters=[values],
        # As in Nav2, a robot in a namespace has its own TF topics there.
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
        output="screen",
        # A Nav2 controller outlives a planner that is killed, until the next one cancels its goal.
        respawn=values["follow_path"].value,
        respawn_max_retries=3,
    )
    return [node]


def generate_launch_description():
    texts = {argument: description for argument, (_, description) in OVERRIDES.items()}
    texts["params_file"] = "Your own parameters, which override the defaults and the preset."
    texts["namespace"] = "The robot's namespace."
    preset = DeclareLaunchArgument(
        "preset",
        default_value="none",
        choices=["none", *PRESETS],
        description="Parameters for a kind of robot or job.",
    )
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in texts.items()
    ]
    return LaunchDescription([preset, *arguments, OpaqueFunction(function=start_node)])
