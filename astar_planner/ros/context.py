"""What the node's inputs share."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from rclpy.node import Node
from rclpy.task import Future

from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Floats
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.ros.frames import Frames
from astar_planner.ros.geometry import planar
from astar_planner.ros.outputs import Outputs
from astar_planner.ros.parameters import Values
from astar_planner.ros.worker import Worker
from astar_planner.settings import Settings

T = TypeVar("T")


class Context:
    """The navigator, with the thread that runs it and the publishers that it reports to."""

    def __init__(
        self, node: Node, values: Values, navigator_type: type[Navigator] = Navigator
    ) -> None:
        self.node = node
        self.settings = NodeSettings.picked_from(values)
        self.frames = Frames(node, self.settings.map_frame)
        self.outputs = Outputs(node, self.frames)
        self.navigator = navigator_type(
            Settings.picked_from(values),
            NavigationSettings.picked_from(values),
            self.outputs.report,
        )
        self.worker = Worker(self.navigator, self.now, node.get_logger())
        self._job_done = node.create_guard_condition(lambda: None)
        self._watched_at: float | None = None

    def now(self) -> float:
        """Seconds on the node's clock, which may be a simulator's."""
        return 1e-9 * self.node.get_clock().now().nanoseconds

    def watch(self) -> None:
        """Call this often. The heartbeat follows the checks that it vouches for."""
        wall, now = time.monotonic(), self.now()
        self.navigator.note_gap(wall - (self._watched_at or wall))
        self._watched_at = wall
        self.navigator.watch(now)
        self.outputs.poll(self.navigator.unreadiness(now))

    def time_of(self, stamp: float) -> float:
        """When a reading that has just come was taken. It cannot be 0, or in the future."""
        return min(stamp, self.now()) if stamp else self.now()

    async def on_worker(self, work: Callable[[], T]) -> T:
        """What `work` returns or raises. The executor carries on while the worker runs it."""
        future = Future()

        def job() -> None:
            outcome: T | Exception = InputError("planning failed; see the log")
            try:
                outcome = work()
            except (InputError, PlanningError) as error:
                outcome = error
            finally:
                future.set_result(outcome)
                self._job_done.trigger()

        self.worker.submit(job)
        outcome = await future
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def pose_of(self, matrix: Floats) -> tuple[float, ...]:
        """A transform as the navigator wants it: (x, y, yaw)."""
        return planar(matrix)

    def pose_on_map(self, name: str, stamped: Any) -> tuple[float, ...]:
        """The same for a PoseStamped. Raises InputError, which calls the pose `name`."""
        return self.pose_of(self.frames.on_map(name, stamped.header, stamped.pose)[0])

    def guarded(self, topic: str, take: Callable[[Any], None]) -> Callable[[Any], bool]:
        """A callback that reports bad input and carries on."""
        return lambda message: self.outputs.guard(topic, take, message)
