"""Starts fleet_node. `ros2 launch`'s --show-args lists the options."""

from functools import partial

from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.params import as_parameters, read_params
from astar_planner.ros.launching import ARGUMENTS, description, merged, our_node, share


def start(given):
    read = partial(read_params, node="fleet_node", groups=FLEET_GROUPS)
    values = merged(given, read, read(share("config", "fleet", "fleet.yaml")))
    if given["robots"]:
        values["robots"] = given["robots"]
    typed = as_parameters(values, FLEET_GROUPS)
    return [our_node("fleet_node", given["namespace"], typed, remappings=[])]


def generate_launch_description():
    return description(
        start, {"robots": ("", "The robots' names, with commas between."), **ARGUMENTS}
    )
