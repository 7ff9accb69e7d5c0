"""What the node's inputs share."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from astar_planner.errors import InputError
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.ros.frames import Frames
from astar_planner.ros.outputs import Outputs
from astar_planner.ros.parameters import Values
from astar_planner.ros.worker import Worker
from astar_planner.settings import Settings


class Context:
    """The navigator, with the thread that runs it and the publishers that it reports to."""

    def __init__(self, node: Node, values: Values) -> None:
        self.node = node
        self.settings = NodeSettings.picked_from(values)
        self.frames = Frames(node, self.settings.map_frame)
        self.outputs = Outputs(node, self.frames)
        self.navigator = Navigator(
            Settings.picked_from(values),
            NavigationSettings.picked_from(values),
            self.outputs.report,
        )
        self.worker = Worker(self.navigator, self.now, node.get_logger())

    def now(self) -> float:
        """Seconds on the node's clock, which may be a simulator's."""
        return 1e-9 * self.node.get_clock().now().nanoseconds

    def time_of(self, stamp: float) -> float:
        """When a reading that has just come was taken. It cannot be 0, or in the future."""
        return min(stamp, self.now()) if stamp else self.now()

    def guarded(self, topic: str, take: Callable[[Any], None]) -> Callable[[Any], None]:
        """A callback that reports bad input and carries on."""

        def callback(message: Any) -> None:
            try:
                take(message)
            except InputError as error:
                self.outputs.note_input(topic, error)
            else:
                self.outputs.note_input(topic, None)

        return callback
