"""The life of a node's process."""

import logging
import signal
import sys
from collections.abc import Callable, Sequence

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from astar_planner.errors import InputError

_SIGNAL_POLL_S = 0.2


class _ToRosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        rclpy.logging.get_logger("astar_planner").warning(record.getMessage())


def run(name: str, make: Callable[[], Node], args: Sequence[str] | None) -> int:
    """Spin a node until SIGINT or SIGTERM. Returns the exit code: 2 if its parameters are bad."""
    # rclpy's own handlers would shut DDS down before the node could stop the robot.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    logging.getLogger("astar_planner").addHandler(_ToRosLog())
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
        node = make()
    except (InputError, RuntimeError) as error:
        print(f"{name} cannot start: {error}", file=sys.stderr)
        rclpy.try_shutdown()
        return 2
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals:
            executor.spin_once(timeout_sec=_SIGNAL_POLL_S)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    return 0
