"""Where things are on the map, by TF. Without tf2_ros, only the map's own frame is known."""

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import Pose, TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from std_msgs.msg import Header

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.ros.diagnostics import NotYetError
from astar_planner.ros.messages import frame_of, matrix_of, seconds

try:
    import tf2_ros
    from tf2_msgs.msg import TFMessage
except ImportError:
    tf2_ros = None

_DEPTH = 100


class NoTransformError(InputError):
    """A transform is missing, though it may yet arrive."""


class TooEarlyError(NoTransformError, NotYetError):
    """A reading is from before the robot's pose was known."""


class Frames:
    """A node's TF buffer. No lookup waits, so none can block the executor."""

    def __init__(self, node: Node, map_frame: str) -> None:
        self.map_frame = map_frame.lstrip("/")
        self._buffer = tf2_ros and tf2_ros.Buffer()
        self._static: dict[str, TransformStamped] = {}
        self._parents: dict[str, str] = {}
        self._clock = node.get_clock()
        self._latest_now = 0
        self._resets = 0
        if tf2_ros:
            latched = QoSProfile(depth=_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            node.create_subscription(TFMessage, "/tf", self._hear, _DEPTH)
            node.create_subscription(TFMessage, "/tf_static", self._hear_static, latched)

    def count_resets(self) -> int:
        """Return how often the clock has jumped back. At each jump, drop the moving transforms.

        They would hide the new ones. The static ones are put back, since they are never sent again
        and some versions of `Buffer.clear` drop them too.
        """
        before = self._latest_now
        self._latest_now = self._clock.now().nanoseconds
        if self._latest_now < before:
            self._resets += 1
            if self._buffer is not None:
                self._buffer.clear()
                self._hear_static(TFMessage(transforms=list(self._static.values())))
        return self._resets

    def lookup(self, target: str, source: str, stamp: Stamp | None = None) -> tuple[Floats, float]:
        """Return the 4 x 4 transform at a stamp, by default the latest, and its time in seconds.

        The time is 0 for a static transform. Raises NoTransformError if there is none.
        """
        if source == target:
            return np.eye(4), 0.0
        missing = f"there is no TF transform from frame '{source}' to '{target}'"
        if self._buffer is None:
            raise NoTransformError(f"{missing}, since tf2_ros is not installed")
        try:
            found = self._buffer.lookup_transform_core(
                target, source, Time() if stamp is None else Time.from_msg(stamp)
            )
        except (tf2_ros.TransformException, ValueError) as error:
            raise NoTransformError(f"{missing}: {error}") from error
        matrix = matrix_of("a transform", found.transform.translation, found.transform.rotation)
        return matrix, seconds(found.header.stamp)

    def parent_of(self, frame: str) -> str | None:
        """Return a frame's parent in TF, or None if it has none."""
        return self._parents.get(frame)

    def child_of_map_above(self, frame: str) -> str | None:
        """Return the child of the map's frame from which a frame hangs, as `odom` usually is."""
        for _ in self._parents:
            parent = self.parent_of(frame)
            if parent is None:
                break
            if parent == self.map_frame:
                return frame
            frame = parent
        return None

    def on_map(self, name: str, header: Header, pose: Pose) -> tuple[Floats, float]:
        """Return a stamped pose in the map's frame, and the time of the transform that was used.

        If there is no transform at its stamp, the latest is used.
        """
        matrix = matrix_of(name, pose.position, pose.orientation)
        source = frame_of(header) or self.map_frame
        try:
            transform, time = self.lookup(self.map_frame, source, header.stamp)
        except NoTransformError:
            transform, time = self.lookup(self.map_frame, source)
        return transform @ matrix, time

    def _hear(self, message: "TFMessage") -> None:
        self.count_resets()
        for transform in message.transforms:
            self._note_parent(transform)
            self._buffer.set_transform(transform, "/tf")

    def _hear_static(self, message: "TFMessage") -> None:
        for transform in message.transforms:
            self._static[transform.child_frame_id] = transform
            self._note_parent(transform)
            self._buffer.set_transform_static(transform, "/tf_static")

    def _note_parent(self, transform: TransformStamped) -> None:
        self._parents[transform.child_frame_id.lstrip("/")] = frame_of(transform.header)
