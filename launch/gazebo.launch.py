"""Drives a robot in Gazebo Harmonic. `ros2 launch`'s --show-args lists the options."""

import shlex
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import GroupAction, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from astar_planner.errors import InputError
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.loading import load_map
from astar_planner.navigation.params import read_params
from astar_planner.ros.launching import description, require_packages, share, start_rviz, temporary
from astar_planner.settings import Settings
from astar_planner.sim.gazebo_world import world_sdf

FILES = share("gazebo")
SIM_TIME = {"use_sim_time": True}

# Each has its default, its description and its choices.
ARGUMENTS = {
    "robot": ("diff", "A round robot, or a car.", "diff", "ackermann"),
    "headless": ("false", "Run Gazebo without its window.", "true", "false"),
    "rviz": ("true", "Start RViz.", "true", "false"),
    "map": ("", "Your own map. Without `world`, the world is made from it."),
    "world": ("", "Your own SDF world, in the frame of `map`."),
    "params_file": ("", "Parameters for both nodes, in place of the robot's own file."),
    "x": ("0", "Where the robot starts, in metres."),
    "y": ("0", "Where the robot starts, in metres."),
    "yaw": ("0", "Its heading there, in radians."),
}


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
        text = world_sdf(grid.frame, grid.cells >= settings.lethal_threshold)
        world, *actions = temporary("world.sdf", text)
    flags = ["-s", "--headless-rendering"] if given["headless"] == "true" else []
    gazebo = include(
        Path(get_package_share_directory("ros_gz_sim")) / "launch" / "gz_sim.launch.py",
        # ros_gz_sim hands this to a shell.
        gz_args=shlex.join(["-r", *flags, str(world)]),
        on_exit_shutdown="true",
    )
    # Launch would signal only that shell and leave Gazebo running, so Gazebo takes its place.
    in_place_of_shell = GroupAction([gazebo], launch_configurations={"launch-prefix": "exec"})
    return [*actions, in_place_of_shell]


def node(package, executable, *arguments, parameters=(), **details):
    return Node(
        package=package,
        executable=executable,
        arguments=[str(word) for word in arguments],
        parameters=[*parameters, SIM_TIME],
        output="screen",
        **details,
    )


def start(given):
    needed = ["ros_gz_sim", "ros_gz_bridge", "tf2_ros"] + ["rviz2"] * (given["rviz"] == "true")
    require_packages("gazebo.launch.py", needed)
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
        include(share("launch", "planner.launch.py"), **planner),
        *start_gazebo(given, map_file, settings),
        node("ros_gz_sim", "create", "-file", model, "-x", x, "-y", y, "-Y", yaw),
        # Gazebo's drives keep their last command for ever. So if either of the two programs that
        # bring them commands dies, the simulation ends.
        node("ros_gz_bridge", "parameter_bridge", parameters=[bridge], on_exit=Shutdown()),
        node("astar_planner", "follower_node", parameters=[str(params)], on_exit=Shutdown()),
        # The robots' odometry is their true pose in the world, whose frame is the map's.
        node(
            "tf2_ros", "static_transform_publisher", "--frame-id", "map", "--child-frame-id", "odom"
        ),
    ]
    if given["rviz"] == "true":
        actions += start_rviz(map_file, parameters=[SIM_TIME], output="screen")
    return actions


def generate_launch_description():
    return description(start, ARGUMENTS)
