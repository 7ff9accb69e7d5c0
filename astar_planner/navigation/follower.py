"""The list of follower_node's parameters. The follower itself is in `control/`.

The node reads the planner's parameters too, so that one file serves both.
"""

from astar_planner.control.settings import DriverSettings, FollowerNodeSettings, FollowerSettings
from astar_planner.navigation.settings import NODE_GROUPS

FOLLOWER_GROUPS = (*NODE_GROUPS, FollowerSettings, DriverSettings, FollowerNodeSettings)
"""Together, these groups are the parameters of follower_node."""
