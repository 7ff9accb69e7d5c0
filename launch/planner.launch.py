"""Starts planner_node. `ros2 launch`'s --show-args lists the options."""

from astar_planner.navigation.params import as_parameters, read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.ros.launching import ARGUMENTS, description, merged, our_node, share

PRESETS = sorted({file.stem for file in share("config").glob("*.yaml")} - {"planner"})


def start(given):
    values = read_params(share("config", "planner.yaml"))
    if given["preset"] != "none":
        values |= read_params(share("config", f"{given['preset']}.yaml"))
    typed = as_parameters(merged(given, read_params, values), NODE_GROUPS)
    return [our_node("planner_node", given["namespace"], typed)]


def generate_launch_description():
    preset = "none", "Parameters for a kind of robot or job.", "none", *PRESETS
    return description(start, {"preset": preset, **ARGUMENTS})
