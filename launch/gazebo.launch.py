"""Runs a robot in Gazebo Harmonic. `ros2 launch`'s --show-args lists the options."""

import shlex
from pathlib import Path
from typing import NamedTuple

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import GroupAction
from launch_ros.actions import Node

from astar_planner import samples
from astar_planner.cleaning.job import read_cleaning_params
from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose, parse_pose
from astar_planner.maps.loading import load_grid, load_map
from astar_planner.nav2.simulated import nav2_parameters
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.params import read_params
from astar_planner.ros.launching import (
    description,
    end_launch_with,
    include,
    require_packages,
    require_rviz,
    share,
    start_rviz,
    temporary,
)
from astar_planner.settings import Settings
from astar_planner.sim import gazebo_robots
from astar_planner.sim.gazebo_world import voxel_world_sdf, world_sdf

FILES = share("gazebo")
SIM_TIME = {"use_sim_time": True}
WHEELED_TOPICS = ("/clock", "/tf", "/odom", "/scan", "/cmd_vel")
# Low enough to look over in Gazebo's window, and above the vacuum's lidar.
FLAT_WALL_HEIGHT_M = 0.4
DRONE_LIDAR_HEIGHT_M = 0.25


class Robot(NamedTuple):
    """What goes with a robot's NAME.sdf and NAME.yaml."""

    map_file: Path = FILES / "room.yaml"
    props: str = ""
    """The SDF model of what the map lacks. Without one, the world is room.sdf."""
    topics: tuple[str, ...] = WHEELED_TOPICS
    """The entries of bridge.yaml that it uses, by their ROS names."""
    rviz_config: str = "planner"


ROBOTS = {
    "diff": Robot(),
    "ackermann": Robot(),
    "vacuum": Robot(
        FILES / "flat.yaml", "furniture.sdf", (*WHEELED_TOPICS, "/battery_state"), "cleaning"
    ),
    "drone": Robot(
        samples.HANGAR,
        "crate.sdf",
        ("/clock", "/tf", "/odom", "/cloud", "/drone/cmd_vel"),
        "flight",
    ),
}

# Each has its default, its description and its choices.
ARGUMENTS = {
    "robot": ("diff", "A round robot, a car, a vacuum cleaner or a quadrotor.", *ROBOTS),
    "sensing": ("ideal", "The true pose, or wheels, a noisy lidar and AMCL.", "ideal", "real"),
    "nav2": ("false", "Drive by Nav2 with our plugin, in place of our nodes.", "true", "false"),
    "headless": ("false", "Run Gazebo without its window.", "true", "false"),
    "rviz": ("true", "Start RViz.", "true", "false"),
    "map": ("", "Your own map. Without `world`, the world is made from it."),
    "world": ("", "Your own SDF world, in the frame of `map`."),
    "params_file": ("", "Parameters for our nodes, in place of the robot's own file."),
    "x": ("0", "Where the robot starts, in metres."),
    "y": ("0", "Where the robot starts, in metres."),
    "yaw": ("0", "Its heading there, in radians."),
}


class Scene(NamedTuple):
    """What the launch arguments ask for."""

    robot: str
    start: Pose
    map_file: Path
    params_file: Path
    has_real_sensing: bool
    uses_nav2: bool

    def parameters(self):
        """Return the values in the parameter file. Raises InputError if it is bad."""
        readers = {"vacuum": read_cleaning_params, "drone": read_flight_params}
        return readers.get(self.robot, read_params)(self.params_file, "")


def chosen_file(given, argument, default):
    file = Path(given[argument]).expanduser().absolute() if given[argument] else default
    if not file.is_file():
        raise InputError(f"{argument}: there is no file {file}")
    return file


def chosen_scene(given):
    """Return the scene. Raises InputError if the arguments do not go together."""
    robot = given["robot"]
    if given["world"] and not given["map"]:
        raise InputError("world needs map: the map of that world, for the planner")
    scene = Scene(
        robot=robot,
        start=parse_pose("the start", (given["x"], given["y"], given["yaw"])),
        map_file=chosen_file(given, "map", ROBOTS[robot].map_file),
        params_file=chosen_file(given, "params_file", FILES / f"{robot}.yaml"),
        has_real_sensing=given["sensing"] == "real",
        uses_nav2=given["nav2"] == "true",
    )
    if robot == "drone" and (scene.has_real_sensing or scene.uses_nav2):
        raise InputError("sensing:=real and nav2:=true are for the robots on wheels")
    if scene.uses_nav2 and scene.map_file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("nav2:=true needs a map that Nav2's map server reads: a .yaml file")
    return scene


def require_programs(given, scene):
    require_packages("gazebo.launch.py", ["ros_gz_sim", "ros_gz_bridge", "tf2_ros"])
    if given["rviz"] == "true":
        require_rviz()
    if scene.has_real_sensing:
        needed = ["nav2_amcl", "nav2_lifecycle_manager"]
        require_packages("sensing:=real", needed, ", or give sensing:=ideal")
    if scene.uses_nav2:
        needed = ["nav2_bringup", "nav2_map_server", "nav2_lifecycle_manager"]
        require_packages("nav2:=true", needed, ", and then run colcon build again")


def node(package, executable, *arguments, parameters=()):
    return Node(
        package=package,
        executable=executable,
        arguments=list(arguments),
        parameters=[*parameters, SIM_TIME],
        output="screen",
    )


def fixed_frame(parent, child, height_m=0.0):
    words = "--frame-id", parent, "--child-frame-id", child, "--z", str(height_m)
    return node("tf2_ros", "static_transform_publisher", *words)


def world_of_map(scene, wall_height=1.0):
    if scene.robot == "drone":
        mapping = MappingSettings.picked_from(scene.parameters())
        return voxel_world_sdf(mapping.raised(load_map(scene.map_file, mapping.max_memory)))
    settings = Settings.picked_from(scene.parameters())
    grid = load_grid(scene.map_file, settings.max_memory)
    return world_sdf(grid.frame, grid.cells >= settings.lethal_threshold, wall_height)


def empty_world(given, scene):
    """Return the SDF of the world, without the robot."""
    if given["map"] and not given["world"]:
        return world_of_map(scene)
    props = ROBOTS[scene.robot].props
    if given["world"] or not props:
        return gazebo_robots.read_world(chosen_file(given, "world", FILES / "room.sdf"))
    walls = world_of_map(scene, FLAT_WALL_HEIGHT_M)
    return gazebo_robots.with_models(walls, [gazebo_robots.read_model(FILES / props)])


def robot_model(scene):
    model = gazebo_robots.read_model(FILES / f"{scene.robot}.sdf")
    gazebo_robots.place(model, scene.start)
    if scene.has_real_sensing:
        gazebo_robots.make_sensing_real(model)
    if scene.robot == "vacuum":
        gazebo_robots.add_charger(model, scene.start)
    return model


def start_gazebo(given, scene):
    text = gazebo_robots.with_models(empty_world(given, scene), [robot_model(scene)])
    world, removal = temporary("world.sdf", text)
    flags = ["-s", "--headless-rendering"] if given["headless"] == "true" else []
    gazebo = include(
        Path(get_package_share_directory("ros_gz_sim"), "launch", "gz_sim.launch.py"),
        # ros_gz_sim hands this to a shell.
        gz_args=shlex.join(["-r", *flags, str(world)]),
        on_exit_shutdown="true",
    )
    # Launch would signal only that shell and leave Gazebo running, so Gazebo takes its place.
    return [removal, GroupAction([gazebo], launch_configurations={"launch-prefix": "exec"})]


def start_bridge(scene):
    topics = set(ROBOTS[scene.robot].topics)
    if scene.has_real_sensing:
        topics.add("/true_odom")
    entries = yaml.safe_load((FILES / "bridge.yaml").read_bytes())
    used = [
        each for each in entries if each.get("topic_name", each.get("ros_topic_name")) in topics
    ]
    config, removal = temporary("bridge.yaml", yaml.safe_dump(used))
    parameters = [{"config_file": str(config)}]
    return [removal, node("ros_gz_bridge", "parameter_bridge", parameters=parameters)]


def start_our_nodes(scene):
    common = {
        "map": str(scene.map_file),
        "params_file": str(scene.params_file),
        "use_sim_time": "true",
    }
    if scene.robot == "vacuum":
        return [include(share("launch", "cleaning.launch.py"), start="true", **common)]
    if scene.robot == "drone":
        topics = {"cloud": "cloud", "setpoint_velocity": "drone/cmd_vel"}
        return [
            include(share("launch", "flight.launch.py"), **topics, **common),
            fixed_frame("base_link", "lidar", DRONE_LIDAR_HEIGHT_M),
        ]
    return [
        include(share("launch", "planner.launch.py"), **common),
        node("astar_planner", "follower_node", parameters=[str(scene.params_file)]),
    ]


def start_nav2(scene):
    stock = Path(get_package_share_directory("nav2_bringup"), "params", "nav2_params.yaml")
    tree = nav2_parameters(stock, FILES / "nav2.yaml", scene.parameters())
    file, removal = temporary("nav2.yaml", yaml.safe_dump(tree, sort_keys=False))
    launch_file = share("launch", "nav2.launch.py")
    return [removal, include(launch_file, params_file=str(file), use_sim_time="true")]


def start_localisation(scene):
    """Return the actions that give TF from `map` to `odom`, and give Nav2 its map."""
    actions = []
    servers = {}
    if scene.uses_nav2:
        servers["map_server"] = [{"yaml_filename": str(scene.map_file)}]
    if scene.has_real_sensing:
        x, y, yaw = scene.start
        first_pose = {"set_initial_pose": True, "initial_pose": {"x": x, "y": y, "yaw": yaw}}
        servers["amcl"] = [str(FILES / "amcl.yaml"), first_pose]
    else:
        # The odometry is the true pose in the world, whose frame is the map's.
        actions.append(fixed_frame("map", "odom"))
    for name, parameters in servers.items():
        actions.append(node(f"nav2_{name}", name, parameters=parameters))
    if servers:
        managed = {"autostart": True, "node_names": list(servers)}
        actions.append(node("nav2_lifecycle_manager", "lifecycle_manager", parameters=[managed]))
    return actions


def start(given):
    scene = chosen_scene(given)
    require_programs(given, scene)
    actions = [
        # Gazebo's drives keep their last command for ever. So if a program that brings them
        # commands dies, the simulation ends.
        end_launch_with("parameter_bridge", "follower_node", "flight_node", "collision_monitor"),
        # These are first, so that nothing has started if their launch file refuses the parameters.
        *(start_nav2(scene) if scene.uses_nav2 else start_our_nodes(scene)),
        *start_gazebo(given, scene),
        *start_bridge(scene),
        *start_localisation(scene),
    ]
    if given["rviz"] == "true":
        config = "planner" if scene.uses_nav2 else ROBOTS[scene.robot].rviz_config
        actions += start_rviz(scene.map_file, config, parameters=[SIM_TIME], output="screen")
    return actions


def generate_launch_description():
    return description(start, ARGUMENTS)
