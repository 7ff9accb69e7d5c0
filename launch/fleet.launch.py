"""Starts fleet_node. `ros2 launch`'s --show-args lists the options."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.params import as_parameters, read_params
from launch import LaunchDescription

DEFAULTS = Path(get_package_share_directory("astar_planner")) / "config" / "fleet" / "fleet.yaml"

# Left empty, an argument keeps what the parameter files say.
ARGUMENTS = {
    "robots": "The robots' names, with commas between.",
    "map": "A map file to load and publish, instead of listening on `map`.",
    "pose_source": "tf, odom or initialpose.",
    "use_sim_time": "Whether to follow /clock.",
    "params_file": "Your own parameters, which override the defaults.",
    "namespace": "The namespace of the node, and so of the robots' own.",
}


def start_node(context):
    """The files are merged here, since ROS would pass over one that is missing or misplaced."""
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    namespace, own_file = given.pop("namespace"), given.pop("params_file")
    given["map_file"] = given.pop("map")
    values = {}
    for file in filter(None, (DEFAULTS, own_file)):
        values |= read_params(Path(file).expanduser(), namespace, "fleet_node", FLEET_GROUPS)
    values |= {name: value for name, value in given.items() if value}

    typed = as_parameters(values, FLEET_GROUPS)
    parameters = {name: ParameterValue(it, value_type=type(it)) for name, it in typed.items()}
    return [
        Node(
            package="astar_planner",
            executable="fleet_node",
            namespace=namespace,
            parameters=[parameters],
            output="screen",
            # The schedules outlive a node that is killed, until the next one withdraws them.
            respawn=True,
            respawn_max_retries=3,
        )
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=ARGUMENTS[name])
        for name in ARGUMENTS
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start_node)])
