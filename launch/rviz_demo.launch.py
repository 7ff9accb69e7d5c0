"""The planner in RViz, with no robot and no simulator."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import EqualsSubstitution, LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from astar_planner import samples
from astar_planner.errors import InputError
from launch import LaunchDescription

SHARE = Path(get_package_share_directory("astar_planner"))


def require_rviz(context):
    if "rviz2" not in get_packages_with_prefixes():
        raise InputError(
            "rviz2 must be installed: sudo apt install ros-$ROS_DISTRO-rviz2, or give rviz:=false"
        )


def generate_launch_description():
    on_sample = EqualsSubstitution(LaunchConfiguration("map"), str(samples.OFFICE))
    # planner.launch.py declares `preset`, `params_file` and `namespace`, and reads `map`.
    planner = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(SHARE / "launch" / "planner.launch.py")),
        launch_arguments=[("pose_source", "initialpose")],
    )
    place = {
        "namespace": LaunchConfiguration("namespace"),
        "remappings": [("/tf", "tf"), ("/tf_static", "tf_static")],
    }
    demo = Node(
        package="astar_planner",
        executable="demo_node",
        parameters=[{"sample_start": ParameterValue(on_sample, value_type=bool)}],
        output="screen",
        **place,
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(SHARE / "rviz" / "planner.rviz")],
        condition=IfCondition(LaunchConfiguration("rviz")),
        **place,
    )
    arguments = [
        DeclareLaunchArgument("map", default_value=str(samples.OFFICE), description="A map file."),
        DeclareLaunchArgument("rviz", default_value="true", description="Whether to start RViz."),
    ]
    check = OpaqueFunction(
        function=require_rviz, condition=IfCondition(LaunchConfiguration("rviz"))
    )
    return LaunchDescription([*arguments, check, planner, demo, rviz])
