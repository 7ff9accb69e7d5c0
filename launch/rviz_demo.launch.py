"""The planner in RViz, with no robot and no simulator."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from astar_planner import samples
from astar_planner.ros.launching import TF_IN_NAMESPACE, our_node, share, start_rviz
from launch import LaunchDescription


def show(context):
    given = context.launch_configurations
    return start_rviz(given["map"], namespace=given["namespace"], remappings=TF_IN_NAMESPACE)


def take_clicks(context):
    """A clicked point drops a box or, with `site`, adds to that file."""
    given = context.launch_configurations
    is_on_sample = given["map"] == str(samples.OFFICE)
    unused = [("clicked_point", "~/clicked_point")] if given["site"] else []
    demo = Node(
        package="astar_planner",
        executable="demo_node",
        parameters=[{"sample_start": is_on_sample}],
        output="screen",
        namespace=given["namespace"],
        remappings=TF_IN_NAMESPACE + unused,
    )
    if not given["site"]:
        return [demo]
    return [demo, our_node("site_node", given["namespace"], {"site": given["site"]})]


def generate_launch_description():
    # planner.launch.py declares `preset`, `params_file` and `namespace`, and reads `map`.
    planner = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(share("launch", "planner.launch.py"))),
        launch_arguments=[("pose_source", "initialpose")],
    )
    rviz = OpaqueFunction(function=show, condition=IfCondition(LaunchConfiguration("rviz")))
    arguments = [
        DeclareLaunchArgument("map", default_value=str(samples.OFFICE), description="A map file."),
        DeclareLaunchArgument("rviz", default_value="true", description="Whether to start RViz."),
        DeclareLaunchArgument("site", default_value="", description="A site file to draw."),
    ]
    return LaunchDescription([*arguments, planner, OpaqueFunction(function=take_clicks), rviz])
