"""Starts cleaning_node and a controller. `ros2 launch`'s --show-args lists the options."""

from pathlib import PurePosixPath

from astar_planner.cleaning.job import CLEANING_GROUPS, read_cleaning_params
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.navigation.params import as_parameters
from astar_planner.ros.launching import (
    ARGUMENTS,
    call_when_ready,
    description,
    merged,
    our_node,
    share,
)

PRESETS = {file.stem: file for file in sorted(share("config", "cleaning").glob("*.yaml"))}
OWN_ARGUMENTS = {
    "preset": ("vacuum", "Parameters for a kind of robot.", "none", *PRESETS),
    "controller": (
        "follower",
        "follower_node, Nav2's FollowPath, or your own.",
        "follower",
        "nav2",
        "none",
    ),
    "start": ("false", "Begin a new job at once, without a call to `start`.", "true", "false"),
}


def start(given):
    preset = read_cleaning_params(PRESETS[given["preset"]]) if given["preset"] in PRESETS else {}
    values = merged(given, read_cleaning_params, preset)
    if given["controller"] == "nav2":
        values["follow_path"] = True
    nodes = {"cleaning_node": as_parameters(values, CLEANING_GROUPS)}
    # Two controllers would fight over the base.
    if given["controller"] == "follower" and not nodes["cleaning_node"]["follow_path"]:
        nodes["follower_node"] = as_parameters(values, FOLLOWER_GROUPS)
    actions = [our_node(name, given["namespace"], nodes[name]) for name in nodes]
    if given["start"] == "true":
        actions.append(call_when_ready(str(PurePosixPath("/", given["namespace"], "start"))))
    return actions


def generate_launch_description():
    return description(start, OWN_ARGUMENTS | ARGUMENTS)
