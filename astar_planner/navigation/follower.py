"""The parameters of the follower, which reads the planner's too, so that one file serves both."""

from astar_planner.control.settings import DriverSettings, FollowerNodeSettings, FollowerSettings
from astar_planner.navigation.settings import NODE_GROUPS

FOLLOWER_GROUPS = (*NODE_GROUPS, FollowerSettings, DriverSettings, FollowerNodeSettings)
"""Together, these groups are the parameters of follower_node."""
