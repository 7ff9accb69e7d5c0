"""The names that a node may be given as parameters."""

from collections.abc import Iterable
from dataclasses import fields

from astar_planner.cleaning.job import CLEANING_GROUPS
from astar_planner.navigation.flight_settings import FLIGHT_GROUPS
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.navigation.params import BUILT_INTO_ROS
from astar_planner.settings import SettingGroup, require_known

_ROBOT_GROUPS = (*FOLLOWER_GROUPS, *CLEANING_GROUPS, *FLIGHT_GROUPS)
# Spelt out, since the nodes of a single robot do not import fleets.
_FLEET_NAMES = (
    "robots",
    "robot_gap",
    "fleet_speed",
    "suboptimality",
    "lattice_spacing",
    "schedule_lead",
    "schedule_tolerance",
    "cleared_distance",
    "make_way_after",
)


def require_parameters(names: Iterable[str], *groups: type[SettingGroup]) -> None:
    """Raise InputError, with the nearest setting, for a name that none of our nodes or ROS has.

    A node cannot tell its own parameters from those of a `/**` section that it shares.
    """
    ours = {item.name for group in _ROBOT_GROUPS for item in fields(group)} | {*_FLEET_NAMES}
    unknown = [
        name for name in names if name not in ours and name.split(".")[0] not in BUILT_INTO_ROS
    ]
    require_known(unknown, *groups)
