"""Fits Nav2's stock parameters to one of the robots in Gazebo."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from astar_planner.control.settings import FollowerSettings
from astar_planner.settings import Settings

Tree = dict[str, Any]

_PARAMETERS = "ros__parameters"


def nav2_parameters(stock_file: Path, changes_file: Path, robot: Mapping[str, Any]) -> Tree:
    """Return the contents of a parameter file for Nav2.

    Args:
        stock_file: Nav2's own parameter file.
        changes_file: A file of the same form, with what differs for all of the simulated robots.
        robot: The robot's settings, by our own names. They give its body, its margin and its speed.
    """
    tree: Tree = yaml.safe_load(stock_file.read_bytes())
    _overlay(tree, yaml.safe_load(changes_file.read_bytes()))
    settings = Settings.picked_from(robot)

    body: Tree = {"robot_radius": settings.robot_radius}
    if settings.footprint:
        body = {"footprint": json.dumps(settings.footprint)}
    for costmap in ("local_costmap", "global_costmap"):
        tree[costmap][costmap][_PARAMETERS] |= body

    planner = tree["planner_server"][_PARAMETERS]["GridBased"]
    controller = tree["controller_server"][_PARAMETERS]["FollowPath"]
    controller["desired_linear_vel"] = FollowerSettings.picked_from(robot).max_speed
    if settings.safety_margin is not None:
        planner["safety_margin"] = settings.safety_margin
    if turning_radius := settings.robot.turning_radius:
        planner["min_turning_radius"] = turning_radius
        controller |= {"use_rotate_to_heading": False, "allow_reversing": True}
    return tree


def _overlay(tree: Tree, changes: Tree) -> None:
    """Put nested values over a tree's, in place."""
    for name, value in changes.items():
        if isinstance(value, dict):
            _overlay(tree.setdefault(name, {}), value)
        else:
            tree[name] = value
