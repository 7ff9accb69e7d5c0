"""`planner_server`: the program that stands in for Nav2's."""

import sys
from collections.abc import Sequence

from rclpy.node import Node

from astar_planner.ros.nav2 import require_packages
from astar_planner.ros.running import run


def _make_node() -> Node:
    require_packages("it", "nav2_msgs", "bond")
    from astar_planner.ros.nav2.server import PlannerServer

    return PlannerServer()


def main(args: Sequence[str] | None = None) -> int:
    """Run until SIGINT or SIGTERM. Exit 2 if the parameters are bad, or a package is missing."""
    return run("planner_server", _make_node, args)


if __name__ == "__main__":
    sys.exit(main())
