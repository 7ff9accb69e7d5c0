"""Runs a node as a program."""

import gc
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from astar_planner.errors import InputError

TICK_S = 0.05
_SIGNAL_POLL_S = 0.2
# The executor lets go of the GIL several times in one callback. By default it would wait 5 ms to
# get it back from a worker that is running Python.
_GIL_TURN_S = 0.0002


def every(node: Node, period: float, callback: Callable[[], None]) -> Any:
    """A timer on a steady clock, which runs while a simulator is paused or has yet to start."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class _ToRosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        rclpy.logging.get_logger("astar_planner").warning(record.getMessage())


def run(name: str, make_node: Callable[[], Node], args: Sequence[str] | None = None) -> int:
    """Spin until SIGINT or SIGTERM. Returns the exit code: 2 if the parameters are bad."""
    # rclpy's own handlers would shut DDS down before the node's last words could be sent.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    logging.getLogger("astar_planner").addHandler(_ToRosLog())
    sys.setswitchinterval(_GIL_TURN_S)
    # A full collection stops every thread while it walks all that has been imported.
    gc.freeze()
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
        node = make_node()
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
