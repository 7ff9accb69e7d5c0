"""Starts Nav2's own navigation stack, with our plugin in place of each of its planners.

It takes the arguments of nav2_bringup's navigation_launch.py, and runs that file on an edited copy
of `params_file`.
"""

import tempfile
from pathlib import Path

import yaml
from ament_index_python import get_package_share_directory, get_resources
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
)
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from launch_ros.actions import PushRosNamespace

from astar_planner.errors import InputError
from astar_planner.nav2.swap import swapped_file
from launch import LaunchDescription


def stock_entities():
    if "nav2_bringup" not in get_resources("packages"):
        raise InputError(
            "nav2.launch.py needs Nav2: sudo apt install ros-$ROS_DISTRO-nav2-bringup, and then "
            "run colcon build again"
        )
    if "astar_planner" not in get_resources("nav2_core__pluginlib__plugin"):
        raise InputError("astar_planner was built without Nav2: run colcon build again")
    file = Path(get_package_share_directory("nav2_bringup"), "launch", "navigation_launch.py")
    return get_launch_description_from_python_launch_file(str(file)).entities


def pushes_namespace(entity):
    members = entity.get_sub_entities() if isinstance(entity, GroupAction) else []
    return any(isinstance(member, PushRosNamespace) for member in members)


def start(context, servers):
    given = context.launch_configurations
    tree = swapped_file(Path(given["params_file"]).expanduser())
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", delete=False) as copy:
        yaml.safe_dump(tree, copy, sort_keys=False)
    remove = OnShutdown(on_shutdown=lambda *_: Path(copy.name).unlink(missing_ok=True))
    setting_up = [SetLaunchConfiguration("params_file", copy.name)]
    # Jazzy leaves the namespace to the file that includes its own, if there is one.
    if not (given.get("ros_namespace", "").strip("/") or any(map(pushes_namespace, servers))):
        setting_up.append(PushRosNamespace(given["namespace"]))
    return [RegisterEventHandler(remove), GroupAction([*setting_up, *servers])]


def generate_launch_description():
    entities = stock_entities()
    arguments = [each for each in entities if isinstance(each, DeclareLaunchArgument)]
    servers = [each for each in entities if each not in arguments]
    return LaunchDescription([*arguments, OpaqueFunction(function=start, args=[servers])])
