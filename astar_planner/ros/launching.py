"""What the launch files share: their arguments, parameters and nodes, and RViz."""

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit, OnShutdown
from launch.events.process import ProcessExited
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.ros_adapters import get_ros_node
from std_srvs.srv import Trigger

from astar_planner.maps.frame import GridFrame
from astar_planner.maps.loading import load_map
from astar_planner.maps.voxel_frame import VoxelFrame
from astar_planner.ros import require_installed

ARGUMENTS = {
    "map": ("", "A map file to load and publish, instead of listening on `map`."),
    "params_file": ("", "Your own parameters, which override the defaults and any preset."),
    "pose_source": ("", "tf, odom, initialpose or auto."),
    "use_sim_time": ("", "Whether to follow /clock."),
    "namespace": ("", "The robot's namespace."),
}
"""Those that each planner's launch file has. Left empty, one keeps what the files say."""
TF_IN_NAMESPACE = [("/tf", "tf"), ("/tf_static", "tf_static")]
"""As in Nav2, a robot in a namespace has its own TF topics there."""

_OVERRIDES = {"map": "map_file", "pose_source": "pose_source", "use_sim_time": "use_sim_time"}
# Of the window, about this much is left for the view beside RViz's panel and under its bars.
_VIEW_SHARES = (0.7, 0.82)
# An orbiting camera stands this many of the map's diagonals from its middle.
_ORBIT_DIAGONALS = 1.2
_POLL_PERIOD_S = 0.5
# What `BaseNode.main` exits with when the node's parameters are bad.
_REFUSED_EXIT_CODE = 2
# With no delay, launch would start a node again before it has looked at the node's exit code.
_RESPAWN_DELAY_S = 0.05


def description(
    start: Callable[[Any], list[Any]], arguments: Mapping[str, tuple[Any, ...]]
) -> LaunchDescription:
    """Return a launch description that declares some arguments, and then calls `start`.

    `arguments` gives each name its default, its description and perhaps its choices.
    """
    declared = [
        DeclareLaunchArgument(
            name, default_value=default, description=text, choices=choices or None
        )
        for name, (default, text, *choices) in arguments.items()
    ]
    return LaunchDescription(
        [*declared, OpaqueFunction(function=lambda it: start(it.launch_configurations))]
    )


def merged(
    given: Mapping[str, str], read: Callable[[Path, str], dict[str, Any]], defaults: dict[str, Any]
) -> dict[str, Any]:
    """The defaults, overridden by `params_file`, and then by the arguments that are not empty.

    A bad file is refused here. ROS itself would pass over one that is missing, or a section under
    another namespace, and start the robot with the default radius.
    """
    own = (
        read(Path(given["params_file"]).expanduser(), given["namespace"])
        if given["params_file"]
        else {}
    )
    return defaults | own | {name: given[word] for word, name in _OVERRIDES.items() if given[word]}


def our_node(executable: str, namespace: str, typed: dict[str, Any], **details: Any) -> Node:
    """One of this package's nodes, which is started again whenever it dies.

    A controller, a base or a tool may go on obeying a node that has died. Each node begins by
    withdrawing what it may have sent before, so starting it again stops them. If the node refuses
    its parameters, starting it again would not help, and the whole launch ends instead.

    Args:
        executable: The node's name, such as `planner_node`.
        namespace: The robot's namespace, which may be empty.
        typed: The node's parameters, from `as_parameters`.
        details: Further arguments for `launch_ros.actions.Node`.
    """
    values = {name: ParameterValue(value, value_type=type(value)) for name, value in typed.items()}
    details = {"remappings": TF_IN_NAMESPACE, "output": "screen"} | details
    return Node(
        package="astar_planner",
        executable=executable,
        namespace=namespace,
        parameters=[values],
        respawn=True,
        respawn_delay=_RESPAWN_DELAY_S,
        on_exit=_end_launch_if_refused,
        **details,
    )


def _end_launch_if_refused(event: ProcessExited, _: LaunchContext) -> Shutdown | None:
    if event.returncode == _REFUSED_EXIT_CODE:
        return Shutdown(reason=f"{event.process_name} cannot start")
    return None


def require_packages(user: str, names: Iterable[str], otherwise: str = "") -> None:
    """Raise InputError, with the remedy, unless the ROS packages are installed."""
    missing = [name for name in names if name not in get_packages_with_prefixes()]
    require_installed(user, missing, otherwise)


def temporary(name: str, text: str) -> tuple[Path, RegisterEventHandler]:
    """A file, and the action that removes it at shutdown."""
    folder = TemporaryDirectory(prefix="astar_planner_")
    file = Path(folder.name, name)
    file.write_text(text, encoding="utf-8")
    return file, RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup()))


def share(*parts: str) -> Path:
    """One of the package's installed files."""
    return Path(get_package_share_directory("astar_planner"), *parts)


def include(file: Path, **arguments: str) -> GroupAction:
    """The action that runs another launch file, whose arguments stay its own."""
    source = PythonLaunchDescriptionSource(str(file))
    return GroupAction([IncludeLaunchDescription(source, launch_arguments=arguments.items())])


def call_when_ready(service: str) -> OpaqueFunction:
    """The action that calls a `std_srvs/Trigger` service once, as soon as a node offers it."""

    def begin_waiting(context: LaunchContext) -> None:
        node = get_ros_node(context)
        client = node.create_client(Trigger, service)

        def report(answer: Any) -> None:
            if not answer.result().success:
                get_logger("launch.user").error(f"{service} failed: {answer.result().message}")

        def poll() -> None:
            if client.service_is_ready():
                timer.cancel()
                client.call_async(Trigger.Request()).add_done_callback(report)

        timer = node.create_timer(_POLL_PERIOD_S, poll)

    return OpaqueFunction(function=begin_waiting)


def end_launch_with(*executables: str) -> RegisterEventHandler:
    """The action that ends the launch when any of these nodes exits, whichever file started it."""

    def is_vital(action: Any) -> bool:
        return isinstance(action, Node) and action.node_executable in executables

    def end(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
        return None if context.is_shutdown else Shutdown(reason=f"{event.process_name} has exited")

    return RegisterEventHandler(OnProcessExit(target_action=is_vital, on_exit=end))


def require_rviz() -> None:
    """Raise InputError, with the remedies, unless RViz is installed."""
    require_packages("rviz:=true", ["rviz2"], ", or give rviz:=false")


def start_rviz(map_file: str | Path, config_name: str = "planner", **details: Any) -> list[Any]:
    """The actions that start RViz with the map in view.

    Args:
        map_file: The map, or an empty string for none.
        config_name: The name of a config in `rviz/`, without its suffix.
        details: Further arguments for `launch_ros.actions.Node`.
    """
    require_rviz()
    config = yaml.safe_load(share("rviz", f"{config_name}.rviz").read_bytes())
    if map_file:
        fit_view(config, load_map(map_file).frame)
    file, removal = temporary(f"{config_name}.rviz", yaml.safe_dump(config, sort_keys=False))
    return [
        removal,
        Node(package="rviz2", executable="rviz2", arguments=["-d", str(file)], **details),
    ]


def fit_view(config: dict[str, Any], frame: GridFrame | VoxelFrame) -> None:
    """Centre an RViz config's top-down or orbiting view on a map, so that it shows all of it."""
    if isinstance(frame, GridFrame):
        corners = np.array(frame.corners())
    else:
        corners = np.array([frame.origin[:2], frame.far_corner[:2]])
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    x, y = ((low + high) / 2).tolist()
    view = config["Visualization Manager"]["Views"]["Current"]
    if "Focal Point" in view:
        view["Focal Point"] |= {"X": x, "Y": y}
        view["Distance"] = _ORBIT_DIAGONALS * math.dist(low, high)
    else:
        window = config["Window Geometry"]
        pixels = np.multiply((window["Width"], window["Height"]), _VIEW_SHARES)
        view |= {"X": x, "Y": y, "Scale": float((pixels / (high - low)).min())}
