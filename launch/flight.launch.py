"""Starts flight_node. `ros2 launch`'s --show-args lists the options."""

from astar_planner.navigation.flight_settings import (
    FLIGHT_DEFAULTS,
    FLIGHT_GROUPS,
    read_flight_params,
)
from astar_planner.navigation.params import as_parameters
from astar_planner.ros.launching import (
    ARGUMENTS,
    TF_IN_NAMESPACE,
    description,
    merged,
    our_node,
    share,
)

PRESETS = {file.stem: file for file in sorted(share("config", "flight").glob("*.yaml"))}
TOPICS = ("cloud", "odom", "setpoint", "setpoint_trajectory", "setpoint_velocity")
OWN_ARGUMENTS = {
    "map": ("", "A 3-D map file, or a 2-D one to raise into walls, instead of listening for one."),
    "preset": ("drone", "Parameters for a kind of drone.", *PRESETS, "none"),
} | {topic: ("", f"The topic to use in place of `{topic}`.") for topic in TOPICS}


def start(given):
    preset = read_flight_params(PRESETS[given["preset"]]) if given["preset"] in PRESETS else {}
    if given["map"] and not given["cloud"]:
        # The preset counts on sensors to see what the map lacks, and there may be none.
        preset["allow_unknown"] = False
    typed = as_parameters(
        merged(given, read_flight_params, FLIGHT_DEFAULTS | preset), FLIGHT_GROUPS
    )
    remappings = TF_IN_NAMESPACE + [(topic, given[topic] or topic) for topic in TOPICS]
    return [our_node("flight_node", given["namespace"], typed, remappings=remappings)]


def generate_launch_description():
    return description(start, ARGUMENTS | OWN_ARGUMENTS)
