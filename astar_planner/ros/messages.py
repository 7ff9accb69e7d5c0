"""Maps, paths and scans, to and from ROS messages."""

import array
import math
import struct
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.maps.occupancy import Cells, OccupancyMap
from astar_planner.memory import require_room
from astar_planner.navigation.scans import Scan
from astar_planner.ros.geometry import matrix_of, planar

Info = dict[str, Any]
"""What DDS says of a message."""

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"


def seconds(stamp: Time) -> float:
    """A stamp as a number."""
    return stamp.sec + 1e-9 * stamp.nanosec


def frame_of(header: Header) -> str:
    """The frame's name, without the slash that ROS 1 put before it."""
    return header.frame_id.lstrip("/")


def name_of(header: Header) -> str:
    """A path is known by its stamp."""
    return f"{header.stamp.sec}.{header.stamp.nanosec:09d}"


def cells_from(name: str, data: Any, width: int, height: int) -> Cells:
    """The (rows, columns) view of a grid message's data."""
    if len(data) != width * height or len(data) == 0:
        raise InputError(
            f"{name} is {width} x {height} cells, but its data holds {len(data)} values"
        )
    return np.frombuffer(data, dtype=np.int8).reshape(height, width)


def map_from(
    message: OccupancyGrid, max_memory: float | None, is_costmap: bool = False
) -> OccupancyMap:
    """Raises InputError for a malformed or oversized grid, or one whose walls may be 1."""
    info = message.info
    cells = cells_from("the map", message.data, info.width, info.height)
    require_room(info.height, info.width, max_memory)
    origin = matrix_of("the map's origin", info.origin.position, info.origin.orientation)
    make = OccupancyMap.of_percentages if is_costmap else OccupancyMap
    return make(cells, info.resolution, planar(origin))


def pose_message(x: float, y: float, yaw: float) -> Pose:
    """A planar pose."""
    pose = Pose()
    pose.position.x, pose.position.y = x, y
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return pose


def grid_message(header: Header, frame: GridFrame, cells: Cells) -> OccupancyGrid:
    """The inverse of `map_from`."""
    message = OccupancyGrid(header=header)
    info = message.info
    info.map_load_time, info.resolution = header.stamp, frame.resolution
    info.width, info.height = frame.columns, frame.rows
    info.origin = pose_message(*frame.origin)
    message.data = array.array("b", cells.tobytes())
    return message


def scan_from(message: LaserScan, stamp: float, sensor: Floats, robot: Floats) -> Scan:
    """`sensor` and `robot` are where those were on the map at the stamp."""
    ranges = np.frombuffer(message.ranges, dtype=np.float32).astype(float)
    angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
    limits, frame = (message.range_min, message.range_max), frame_of(message.header)
    return Scan(stamp, planar(robot), sensor[:2, [0, 1, 3]], angles, ranges, *limits, frame)


def serialized_path(header: Header, poses: Floats, times: Floats | None = None) -> bytes:
    """A `nav_msgs/Path` as CDR bytes, which is hundreds of times quicker than building messages.

    CDR aligns each number to its own size, counted from the end of the four-byte prefix. With
    `times`, each pose is stamped with its own.
    """
    frame = header.frame_id.encode() + b"\0"
    stamped = struct.pack("<iII", header.stamp.sec, header.stamp.nanosec, len(frame)) + frame
    opening = _padded(stamped, 4) + struct.pack("<I", len(poses))
    if len(poses) == 0:
        return _LITTLE_ENDIAN_CDR + opening
    numbers = np.zeros((len(poses), 7), dtype="<f8")
    numbers[:, : poses.shape[1] - 1] = poses[:, :-1]
    numbers[:, 5], numbers[:, 6] = np.sin(poses[:, -1] / 2), np.cos(poses[:, -1] / 2)
    headers = np.tile(np.frombuffer(_padded(stamped, 8), dtype=np.uint8), (len(poses), 1))
    if times is not None:
        headers[:, :8] = np.column_stack((times // 1, times % 1 * 1e9)).astype("<i4").view(np.uint8)
    later = np.hstack((headers[1:], numbers[1:].view(np.uint8)))
    first = _padded(opening + headers[0, : len(stamped)].tobytes(), 8) + numbers[0].tobytes()
    return _LITTLE_ENDIAN_CDR + first + later.tobytes()


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)
