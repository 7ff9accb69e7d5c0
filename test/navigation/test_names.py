from dataclasses import fields

import pytest

from astar_planner import InputError
from astar_planner.cleaning.job import CLEANING_GROUPS
from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.flight_settings import FLIGHT_GROUPS
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.ros.parameter_names import require_parameters

NODES = (NODE_GROUPS, FOLLOWER_GROUPS, CLEANING_GROUPS, FLIGHT_GROUPS, FLEET_GROUPS)


@pytest.mark.parametrize("groups", NODES)
def test_each_node_takes_a_shared_file_but_no_misspelt_name(groups):
    shared = [item.name for node in NODES for group in node for item in fields(group)]
    shared += ["use_sim_time", "start_type_description_service"]
    shared += ["qos_overrides./tf.subscription.depth"]
    require_parameters(shared, *groups)
    with pytest.raises(InputError, match=r"'robot_raduis'; did you mean robot_radius\?"):
        require_parameters([*shared, "robot_raduis"], *groups)
