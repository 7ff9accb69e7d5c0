"""Drives a robot in Gazebo Harmonic. `ros2 launch`'s --show-args lists the options."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from astar_planner.errors import InputError
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.loading import load_map
from astar_planner.navigation.params import read_params
from astar_planner.ros.rviz import start_rviz
from astar_planner.settings import Settings
from astar_planner.sim.gazebo_world import world_sdf
from launch import LaunchDescription

SHARE = Path(get_package_share_directory("astar_planner"))
FILES = SHARE / "gazebo"
SIM_TIME = {"use_sim_time": True}

# Each has its default, its description and its choices.
ARGUMENTS = {
    "robot": ("diff", "A round robot, or a car.", ["diff", "ackermann"]),
    "headless": ("false", "Run Gazebo without its window.", ["true", "false"]),
    "rviz": ("true", "Start RViz.", ["true", "false"]),
    "map": ("", "Your own map. Without `world`, the world is made from it.", None),
    "world": ("", "Your own SDF world, in the frame of `map`.", None),
    "params_file": ("", "Parameters for both nodes, in place of the robot's own file.", None),
    "x": ("0", "Where the robot starts, in metres.", None),
    "y": ("0", "Where the robot starts, in metres.", None),
    "yaw": ("0", "Its heading there, in radians.", None),
}


def require_packages(given):
    needed = ["ros_gz_sim", "ros_gz_bridge", "tf2_ros"] + ["rviz2"] * (given["rviz"] == "true")
    if missing := [name for name in needed if name not in get_packages_with_prefixes()]:
        debs = " ".join(f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        raise InputError(f"{', '.join(missing)} must be installed: sudo apt install {debs}")


def chosen_file(given, argument, default):
    file = Path(given[argument]).expanduser().absolute() if given[argument] else FILES / default
    if not file.is_file():
        raise InputError(f"{argument}: there is no file {file}")
    return file


def include(file, **arguments):
    source = PythonLaunchDescriptionSource(str(file))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def start_gazebo(given, map_file, settings):
    world, actions = chosen_file(given, "world", "room.sdf"), []
    if given["map"] and not given["world"]:
        grid = load_map(map_file, settings.max_memory)
        folder = TemporaryDirectory(prefix="astar_planner_")
        world = Path(folder.name) / "world.sdf"
        world.write_text(world_sdf(grid.frame, grid.cells >= settings.lethal_threshold))
        actions.append(RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())))
    flags = ["-s", "--headless-rendering"] if given["headless"] == "true" else []
    gazebo = include(
        Path(get_package_share_directory("ros_gz_sim")) / "launch" / "gz_sim.launch.py",
        # ros_gz_sim hands this to a shell.
        gz_args=shlex.join(["-r", *flags, str(world)]),
        on_exit_shutdown="true",
    )
    return [*actions, gazebo]


def node(package, executable, *arguments, parameters=(), **details):
    return Node(
        package=package,
        executable=executable,
        arguments=[str(word) for word in arguments],
        parameters=[*parameters, SIM_TIME],
        output="screen",
        **details,
    )


def start(context):
    given = context.launch_configurations
    require_packages(given)
    if given["world"] and not given["map"]:
        raise InputError("world needs map: the map of that world, for the planner")
    x, y, yaw = parse_pose("the start", (given["x"], given["y"], given["yaw"]))
    map_file = chosen_file(given, "map", "room.yaml")
    params = chosen_file(given, "params_file", f"{given['robot']}.yaml")
    settings = Settings.picked_from(read_params(params, ""))
    model, bridge = FILES / f"{given['robot']}.sdf", {"config_file": str(FILES / "bridge.yaml")}

    # The planner is first, so that nothing has started if its launch file refuses the parameters.
    planner = {"map": str(map_file), "params_file": str(params), "use_sim_time": "true"}
    actions = [
        include(SHARE / "launch" / "planner.launch.py", **planner),
        *start_gazebo(given, map_file, settings),
        node("ros_gz_sim", "create", "-file", model, "-x", x, "-y", y, "-Y", yaw),
        node("ros_gz_bridge", "parameter_bridge", parameters=[bridge]),
        # The robots' odometry is their true pose in the world, whose frame is the map's.
        node(
            "tf2_ros", "static_transform_publisher", "--frame-id", "map", "--child-frame-id", "odom"
        ),
        # Gazebo's drives obey a follower that is killed, until the next one stops them.
        node(
            "astar_planner",
            "follower_node",
            parameters=[str(params)],
            respawn=True,
            respawn_max_retries=3,
        ),
    ]
    if given["rviz"] == "true":
        actions += start_rviz(map_file, parameters=[SIM_TIME], output="screen")
    return actions


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, (default, text, choices) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
