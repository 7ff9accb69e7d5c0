"""Tells `/diagnostics` and the log how a node and its inputs are doing."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from astar_planner.errors import InputError

OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR
HARDWARE_ID = "astar_planner"

_HEARTBEAT_S = 0.5
_RECENT_S = 5.0
# The node goes on with an outdated map, so these stand until a good one comes.
_MAPS = ("map", "map_file", "map_updates", "octomap_binary")
_ONE_OFF_INPUTS = (
    "goal_pose",
    "goal_place",
    "dock_pose",
    "initialpose",
    "map",
    "map_file",
    "make_plan",
)


class NotYetError(InputError):
    """An input needs another that has not come. That is usual while a robot starts."""


@dataclass
class _Refusal:
    message: str
    level: bytes
    first: float
    last: float


class Diagnostics:
    """Publishes the statuses that it was given, and one for the inputs. Any thread may call it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._lock = threading.RLock()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._statuses: dict[tuple[str, str], DiagnosticStatus] = {}
        self._refusals: dict[tuple[str, str], _Refusal] = {}
        self._logged_at: dict[str, float] = {}
        self._published_at = -math.inf

    def set_status(
        self, part: str, level: bytes, message: str, values: Mapping[str, str], within: str = ""
    ) -> None:
        """Set the status of a part of the node, to go out with the next `diagnose`.

        `within` is a further namespace for the status's name, such as that of a fleet's robot.
        """
        status = DiagnosticStatus(level=level, message=message, hardware_id=HARDWARE_ID)
        place = "/".join(filter(None, (self._node.get_namespace().strip("/"), within)))
        prefix = f"/{place}" if place else ""
        status.name = f"{prefix}/{self._node.get_name()}: {part}"
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        with self._lock:
            self._statuses[part, within] = status

    def forget(self, name: str) -> None:
        """Drop every status whose part, or whose further namespace, has this name."""
        with self._lock:
            self._statuses = {
                key: status for key, status in self._statuses.items() if name not in key
            }

    def guard(self, name: str, take: Callable[..., None], *arguments: Any) -> bool:
        """Call `take`, report any InputError under the input's `name`, and return True if none."""
        try:
            take(*arguments)
        except InputError as error:
            self.note_input(name, error)
            return False
        self.note_input(name, None)
        return True

    def note_input(self, name: str, error: InputError | None, sensor: str = "") -> None:
        """Record that an input was refused with an error, or with None that it was accepted.

        An error shows until that input, or that `sensor` on it, is accepted. Unless the input is a
        map, the error also lapses after a few seconds.
        """
        key = (name, sensor)
        now = time.monotonic()
        with self._lock:
            before = self._refusals.pop(key, None)
            if error is None:
                if before:
                    self.diagnose()
                return
            message = f"{name} refused: {error}"
            first = before.first if before else now
            level = WARN if isinstance(error, NotYetError) else ERROR
            self._refusals[key] = _Refusal(message, level, first, now)
            # A stream can fail fifty times a second.
            quiet = now - self._logged_at.get(name, -math.inf) < _RECENT_S
            if level == WARN:
                # Waiting for another input is logged once, and only after it has lasted a while.
                if before and before.last - first < _RECENT_S <= now - first:
                    self._node.get_logger().warning(message)
            elif name.rpartition("/")[2] in _ONE_OFF_INPUTS or not quiet:
                self._logged_at[name] = now
                self._node.get_logger().error(message)
                self.diagnose()

    def heartbeat(self) -> None:
        """Publish the statuses if they have not gone out lately. Call this often."""
        with self._lock:
            if time.monotonic() - self._published_at >= _HEARTBEAT_S:
                self.diagnose()

    def diagnose(self) -> None:
        """Publish every status now, with one for the inputs that are being refused."""
        with self._lock:
            now = time.monotonic()
            self._published_at = now
            refusals = {
                (name, sensor): refusal
                for (name, sensor), refusal in self._refusals.items()
                if name in _MAPS or now - refusal.last < _RECENT_S
            }
            self._refusals = refusals
            level = max((refusal.level for refusal in refusals.values()), default=OK)
            message = "; ".join(refusal.message for refusal in refusals.values())
            values = {name: refusal.message for (name, _), refusal in refusals.items()}
            self.set_status("inputs", level, message or "no input is being refused", values)
            statuses = list(self._statuses.values())
            header = Header(stamp=self._node.get_clock().now().to_msg())
            self._publisher.publish(DiagnosticArray(header=header, status=statuses))
