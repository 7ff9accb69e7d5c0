"""`planner_node`: maps, scans, poses and goals in, `nav_msgs/Path` out."""

import sys
from importlib.util import find_spec
from typing import Any

from std_msgs.msg import String

from astar_planner.errors import InputError
from astar_planner.navigation.settings import NODE_GROUPS, NodeSettings
from astar_planner.ros.base_node import Values
from astar_planner.ros.displays import Displays
from astar_planner.ros.ground_node import GroundNode
from astar_planner.sites import load_site


class PlannerNode(GroundNode):
    """Takes one robot to a goal, through any waypoints."""

    NAME = "planner_node"
    GROUPS = NODE_GROUPS

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._displays = Displays(self)
        self._actions: Any = None
        self.begin()
        self.serve_goals()
        self.create_subscription(String, "goal_place", self._hear_place, 5)
        self._button: Any = None
        if find_spec("interactive_markers"):
            from astar_planner.ros.cancel_button import CancelButton

            self._button = CancelButton(self, self.cancel_goal)
        if self.settings.serve_actions and find_spec("nav2_msgs"):
            from astar_planner.ros.goal_actions import GoalActions

            self._actions = GoalActions(self)

    def check(self, values: Values) -> None:
        if NodeSettings.picked_from(values).serve_actions != self.settings.serve_actions:
            raise InputError("serve_actions is only read when the node starts")
        super().check(values)

    def _hear_place(self, message: String) -> None:
        try:
            self.navigator.set_goal(load_site(self.planning.site).place(message.data).pose)
        except InputError as error:
            self.refuse_goal(error)
        self.worker.wake()

    def tick(self) -> None:
        super().tick()
        if self._actions:
            self._actions.poll()
        if self._button:
            self._button.show_at(self.navigator.goal)

    def shut_down(self) -> None:
        super().shut_down()
        if self._actions:
            self._actions.close()

    def show(self) -> None:
        super().show()
        self._displays.show(self.header(), self.navigator)


if __name__ == "__main__":
    sys.exit(PlannerNode.main())
