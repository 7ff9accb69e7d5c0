"""Starts flight_node. `ros2 launch`'s --show-args lists the options."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from astar_planner.navigation.flight_settings import FLIGHT_GROUPS, read_flight_params
from astar_planner.navigation.params import as_parameters
from launch import LaunchDescription

CONFIG = Path(get_package_share_directory("astar_planner"), "config", "flight")
PRESETS = {file.stem: [file] for file in sorted(CONFIG.glob("*.yaml"))} | {"none": []}

# Left empty, these keep what the parameter files say.
OVERRIDES = {"map": "map_file", "pose_source": "pose_source", "use_sim_time": "use_sim_time"}
TOPICS = ("cloud", "odom", "setpoint")
DESCRIPTIONS = {
    "map": "A 3-D map file, or a 2-D one to raise into walls, instead of listening for one.",
    "params_file": "Your own parameters, which override the preset.",
    "pose_source": "tf, odom or initialpose.",
    "use_sim_time": "Whether to follow /clock.",
    "namespace": "The drone's namespace, which its TF topics move into too.",
} | {topic: f"The topic to use in place of `{topic}`." for topic in TOPICS}


def start_node(context):
    """A bad or missing file is refused here. ROS itself would pass over it."""
    given, values = context.launch_configurations, {}
    own = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    for file in PRESETS[given["preset"]]:
        values |= read_flight_params(file, given["namespace"])
    if given["map"] and not given["cloud"]:
        # The preset counts on sensors to see what the map lacks, and there may be none.
        values["allow_unknown"] = False
    for file in own:
        values |= read_flight_params(file, given["namespace"])
    values |= {name: given[argument] for argument, name in OVERRIDES.items() if given[argument]}
    typed = as_parameters(values, FLIGHT_GROUPS).items()
    topics = {topic: given[topic] or topic for topic in TOPICS}
    node = Node(
        package="astar_planner",
        executable="flight_node",
        namespace=given["namespace"],
        parameters=[{name: ParameterValue(value, value_type=type(value)) for name, value in typed}],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static"), *topics.items()],
        output="screen",
    )
    return [node]


def generate_launch_description():
    actions = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in DESCRIPTIONS.items()
    ]
    about = "Parameters for a kind of drone."
    actions.append(
        DeclareLaunchArgument(
            "preset", default_value="drone", choices=[*PRESETS], description=about
        )
    )
    return LaunchDescription([*actions, OpaqueFunction(function=start_node)])
