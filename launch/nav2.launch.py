"""Starts Nav2's navigation stack, with our planner_server in place of nav2_planner's.

It takes the arguments of nav2_bringup's navigation_launch.py. That file is loaded and one node is
swapped, so the other servers are always those of the installed release.
"""

from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch.actions import GroupAction, SetLaunchConfiguration
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.descriptions import ParameterFile

from launch import LaunchDescription


def stock_entities():
    try:
        folder = Path(get_package_share_directory("nav2_bringup"))
    except PackageNotFoundError:
        raise RuntimeError(
            "nav2.launch.py needs Nav2: sudo apt install ros-$ROS_DISTRO-nav2-bringup"
        ) from None
    file = folder / "launch" / "navigation_launch.py"
    return get_launch_description_from_python_launch_file(str(file)).entities


def our_server():
    # It comes with nav2_bringup, whose absence has been reported by now.
    from nav2_common.launch import RewrittenYaml

    parameters = RewrittenYaml(
        source_file=LaunchConfiguration("params_file"),
        root_key=LaunchConfiguration("namespace"),
        param_rewrites={},
        convert_types=True,
    )
    return Node(
        package="astar_planner",
        executable="planner_server",
        name="planner_server",
        parameters=[ParameterFile(parameters, allow_substs=True)],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
        arguments=["--ros-args", "--log-level", LaunchConfiguration("log_level")],
        respawn=LaunchConfiguration("use_respawn"),
        respawn_delay=2.0,
        output="screen",
    )


def is_stock_planner(entity):
    return isinstance(entity, Node) and entity.node_package == "nav2_planner"


def swapped(entity):
    """The group that has nav2_planner, with our server instead. Anything else, as it is."""
    members = entity.get_sub_entities() if isinstance(entity, GroupAction) else []
    if not any(map(is_stock_planner, members)):
        return entity
    members = [our_server() if is_stock_planner(member) else member for member in members]
    # Some releases leave the namespace to the file that includes theirs.
    if not any(isinstance(member, PushRosNamespace) for member in members):
        members.insert(0, PushRosNamespace(LaunchConfiguration("namespace")))
    return GroupAction(members)


def generate_launch_description():
    stock = stock_entities()
    entities = [swapped(entity) for entity in stock]
    if entities == list(stock):
        raise RuntimeError("nav2_bringup's navigation_launch.py has no nav2_planner to replace")
    # A Python node cannot be loaded into a container.
    return LaunchDescription([SetLaunchConfiguration("use_composition", "False"), *entities])
