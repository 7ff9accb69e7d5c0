"""Starts RViz from a launch file, with the map in view."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch.actions import RegisterEventHandler
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from astar_planner.errors import InputError
from astar_planner.maps.frame import GridFrame
from astar_planner.maps.loading import load_grid

# Of the window, about this much is left for the view beside RViz's panel and under its bars.
_VIEW_SHARES = (0.7, 0.82)


def start_rviz(map_file: str | Path, **details: Any) -> list[Any]:
    """The launch actions. `details` are those of a `Node`."""
    if "rviz2" not in get_packages_with_prefixes():
        raise InputError(
            "rviz2 must be installed: sudo apt install ros-$ROS_DISTRO-rviz2, or give rviz:=false"
        )
    shipped = Path(get_package_share_directory("astar_planner"), "rviz", "planner.rviz")
    config = yaml.safe_load(shipped.read_bytes())
    if map_file:
        fit_view(config, load_grid(map_file).frame)
    folder = TemporaryDirectory(prefix="astar_planner_")
    file = Path(folder.name, shipped.name)
    file.write_text(yaml.safe_dump(config, sort_keys=False))
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        Node(package="rviz2", executable="rviz2", arguments=["-d", str(file)], **details),
    ]


def fit_view(config: dict[str, Any], frame: GridFrame) -> None:
    """Centre an RViz config's top-down view on a map, at the scale that shows all of it."""
    low, high = np.min(frame.corners(), axis=0), np.max(frame.corners(), axis=0)
    window = config["Window Geometry"]
    pixels = np.multiply((window["Width"], window["Height"]), _VIEW_SHARES)
    view = config["Visualization Manager"]["Views"]["Current"]
    view["X"], view["Y"] = ((low + high) / 2).tolist()
    view["Scale"] = float((pixels / (high - low)).min())
