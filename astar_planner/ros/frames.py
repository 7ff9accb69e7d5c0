"""Where things are on the map, by TF. Without tf2_ros, only the map's own frame is known."""

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import Pose
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats
from astar_planner.ros.geometry import matrix_of
from astar_planner.ros.messages import frame_of, seconds

try:
    import tf2_ros
except ImportError:
    tf2_ros = None


class NoTransformError(InputError):
    """It may yet arrive."""


class Frames:
    """No lookup waits, so none can block the executor."""

    def __init__(self, node: Node, map_frame: str) -> None:
        self.map_frame = map_frame.lstrip("/")
        self._buffer = tf2_ros and tf2_ros.Buffer()
        self._listener = tf2_ros and tf2_ros.TransformListener(self._buffer, node)

    def forget(self) -> None:
        """Drop the transforms heard so far, which would hide those of a clock that was reset."""
        if self._buffer is not None:
            self._buffer.clear()

    def lookup(self, target: str, source: str, stamp: Stamp | None = None) -> tuple[Floats, float]:
        """The transform at a stamp, by default the latest, and its time: 0 if it is static."""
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

    def on_map(self, name: str, header: Header, pose: Pose) -> tuple[Floats, float]:
        """A stamped pose in the map's frame, and the time of the transform that put it there.

        If there is no transform at its stamp, the latest is used.
        """
        matrix = matrix_of(name, pose.position, pose.orientation)
        source = frame_of(header) or self.map_frame
        try:
            transform, time = self.lookup(self.map_frame, source, header.stamp)
        except NoTransformError:
            transform, time = self.lookup(self.map_frame, source)
        return transform @ matrix, time
