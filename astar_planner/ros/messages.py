"""Turns ROS messages into arrays and transforms, and back."""

import array
import math
import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from astar_planner.budget import require_room
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, GridFrame
from astar_planner.maps.occupancy import Cells, OccupancyMap
from astar_planner.motion.trajectory import Motion, Trajectory
from astar_planner.sensing.range_image import placed
from astar_planner.sensing.scans import Scan

_FARTHEST_M = 1e11
_IN_PLACE = np.eye(4)

Info = dict[str, Any]
"""What DDS says of a message."""

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"

# Each sequence's count takes eight bytes, with the padding that follows it.
_POINT = np.dtype(
    [
        *(("transforms", "<u8"), ("transform", "<f8", 7)),
        *(("velocities", "<u8"), ("velocity", "<f8", 6)),
        *(("accelerations", "<u8"), ("acceleration", "<f8", 6)),
        ("time", "<i4", 2),
    ]
)
_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def matrix_of(name: str, position: Any, orientation: Any) -> Floats:
    """Return the 4 x 4 transform for a Point or a Vector3, and a Quaternion.

    Raises:
        InputError: For a malformed pose, which the message calls `name`.
    """
    place = position.x, position.y, position.z
    turn = orientation.x, orientation.y, orientation.z, orientation.w
    if not all(map(math.isfinite, place + turn)):
        raise InputError(f"{name} has a NaN or infinity: position {place}, orientation {turn}")
    if max(map(abs, place)) > _FARTHEST_M:
        raise InputError(f"{name} is at {place}, more than {_FARTHEST_M:g} m from the origin")
    norm = math.hypot(*turn)
    if norm < 1e-6:
        raise InputError(f"{name} has a zero quaternion; for no rotation, set orientation.w to 1")
    x, y, z, w = (part / norm for part in turn)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), place[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), place[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), place[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def planar(matrix: Floats) -> tuple[float, float, float]:
    """(x, y, yaw), as seen from above."""
    return float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0])


def pose_of(matrix: Floats, axes: int) -> tuple[float, ...]:
    """(x, y, yaw), or with three axes (x, y, z, yaw)."""
    return *matrix[:axes, 3].tolist(), planar(matrix)[2]


def between(first: Floats, second: Floats, share: float) -> Floats:
    """The pose a share of the way from one pose to another, tilted as the first is."""
    turn = share * math.remainder(planar(second)[2] - planar(first)[2], math.tau)
    matrix = np.eye(4)
    matrix[:2, :2] = (math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))
    matrix = matrix @ first
    matrix[:, 3] = first[:, 3] + share * (second[:, 3] - first[:, 3])
    return matrix


def seconds(stamp: Time) -> float:
    """A stamp as a number."""
    return stamp.sec + 1e-9 * stamp.nanosec


def frame_of(header: Header) -> str:
    """The frame's name, without the slash that ROS 1 put before it."""
    return header.frame_id.lstrip("/")


def fill_in_headers(poses: Iterable[PoseStamped], default: Header) -> None:
    """Give each pose of a list the list's own frame if it has none, and likewise its stamp."""
    for pose in poses:
        if not pose.header.frame_id:
            pose.header.frame_id = default.frame_id
        if not seconds(pose.header.stamp):
            pose.header.stamp = default.stamp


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


def scan_from(
    message: LaserScan,
    stamp: float,
    sensor: Floats,
    robot: Floats,
    band: tuple[float, float] = (-math.inf, math.inf),
) -> Scan:
    """`sensor` and `robot` are where those were at the stamp. `band` is heights over the robot."""
    ranges = np.frombuffer(message.ranges, dtype=np.float32).astype(float)
    angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
    limits = message.range_min, message.range_max
    frame = frame_of(message.header)
    sweep_time = message.time_increment * (len(ranges) - 1)
    scan = Scan(
        stamp,
        planar(robot),
        sensor[:2, [0, 1, 3]],
        angles,
        ranges,
        *limits,
        frame,
        sweep_time=sweep_time,
    )
    if band == (-math.inf, math.inf):
        return scan
    slopes = sensor[2, 0] * np.cos(angles) + sensor[2, 1] * np.sin(angles)
    heights = sensor[2, 3] - robot[2, 3] + slopes * np.nan_to_num(scan.readings, posinf=0)
    return replace(scan, in_band=(band[0] <= heights) & (heights <= band[1]))


def serialized_path(header: Header, poses: Floats) -> bytes:
    """A `nav_msgs/Path` as CDR bytes, which is hundreds of times quicker than building messages.

    CDR aligns each number to its own size, counted from the end of the four-byte prefix.
    """
    stamped = _serialized_header(header)
    opening = _padded(stamped, 4) + struct.pack("<I", len(poses))
    if len(poses) == 0:
        return _LITTLE_ENDIAN_CDR + opening
    numbers = _transforms(poses)
    headers = np.tile(np.frombuffer(_padded(stamped, 8), dtype=np.uint8), (len(poses), 1))
    later = np.hstack((headers[1:], numbers[1:].view(np.uint8)))
    first = _padded(opening + headers[0, : len(stamped)].tobytes(), 8) + numbers[0].tobytes()
    return _LITTLE_ENDIAN_CDR + first + later.tobytes()


def serialized_trajectory(header: Header, joint: str, times: Floats, motion: Motion) -> bytes:
    """A `trajectory_msgs/MultiDOFJointTrajectory` of one joint, in the same way."""
    points, axes = np.zeros(len(times), _POINT), motion.pose.shape[1] - 1
    points["transform"], points["time"] = _transforms(motion.pose), _durations(times)
    points["transforms"] = points["velocities"] = points["accelerations"] = 1
    for name, values in (("velocity", motion.velocity), ("acceleration", motion.acceleration)):
        points[name][:, :axes], points[name][:, 5] = values[:, :-1], values[:, -1]
    opening = _padded(_serialized_header(header), 4) + struct.pack("<I", 1) + _text(joint)
    opening = _padded(opening, 4) + struct.pack("<I", len(times))
    rest = _padded(opening + struct.pack("<I", 1), 8) + points.tobytes()[8:]
    return _LITTLE_ENDIAN_CDR + (rest if len(times) else opening)


def ground_trajectory_from(data: bytes) -> tuple[str, Trajectory | None]:
    """Read what `serialized_trajectory` wrote for a robot on wheels.

    Returns the name of the trajectory's path, and the trajectory, or None if it has no points.
    Raises InputError for any other message.
    """
    try:
        sec, nanosec, length = struct.unpack_from("<iII", data, 4)
        at = 16 + length + -length % 4
        joints, length = struct.unpack_from("<II", data, at)
        at += 8 + length + -length % 4
        (count,) = struct.unpack_from("<I", data, at)
        first = at + (at + 4) % 8
        points = np.frombuffer(data, _POINT, count, first if count else 0)
    except (struct.error, ValueError):
        joints = 0
    if (
        joints != 1
        or data[:2] != _LITTLE_ENDIAN_CDR[:2]
        or (points["velocities"] % 2**32 != 1).any()
    ):
        raise InputError(
            "it must have one joint, and a transform and both derivatives in each point"
        )
    transforms = points["transform"]
    velocities = points["velocity"][:, [0, 1, 5]]
    if not (np.isfinite(transforms).all() and np.isfinite(velocities).all()):
        raise InputError("it has a NaN or infinity")
    name = f"{sec}.{nanosec:09d}"
    if len(points) == 0:
        return name, None
    yaws = 2 * np.arctan2(transforms[:, 5], transforms[:, 6])
    poses = np.column_stack((transforms[:, :2], yaws))
    return name, Trajectory(points["time"] @ (1, 1e-9), poses, velocities)


def _serialized_header(header: Header) -> bytes:
    return struct.pack("<iI", header.stamp.sec, header.stamp.nanosec) + _text(header.frame_id)


def _text(text: str) -> bytes:
    return struct.pack("<I", len(text.encode()) + 1) + text.encode() + b"\0"


def _transforms(poses: Floats) -> Floats:
    numbers = np.zeros((len(poses), 7), dtype="<f8")
    numbers[:, : poses.shape[1] - 1] = poses[:, :-1]
    numbers[:, 5], numbers[:, 6] = np.sin(poses[:, -1] / 2), np.cos(poses[:, -1] / 2)
    return numbers


def _durations(times: Floats) -> np.ndarray:
    return np.column_stack((times // 1, times % 1 * 1e9)).astype("<i4")


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def points_from(cloud: PointCloud2, placement: Floats = _IN_PLACE) -> Floats:
    """The (N, 3) returns, whatever `is_dense` says. Raises InputError if it is malformed.

    Many drivers write a beam that had no return as the origin.
    """
    if cloud.width * cloud.height == 0:
        return np.empty((0, 3))
    row = cloud.width * cloud.point_step
    if cloud.height > 1 and cloud.row_step < row:
        raise InputError(
            f"its row_step is {cloud.row_step}, but {cloud.width} points of {cloud.point_step} "
            f"bytes take {row}"
        )
    if len(cloud.data) < (needed := (cloud.height - 1) * cloud.row_step + row):
        raise InputError(
            f"it is cut off: {cloud.width} x {cloud.height} points take {needed} bytes, but its "
            f"data holds {len(cloud.data)}"
        )
    with np.errstate(invalid="ignore"):
        points = np.stack([_field(cloud, name) for name in "xyz"], axis=-1, dtype=float)
    return placed(points.reshape(-1, 3), np.ascontiguousarray(placement))


def cloud_message(header: Header, points: Floats) -> PointCloud2:
    """The inverse of `points_from`."""
    message = PointCloud2(header=header, height=1, width=len(points), is_dense=True)
    message.fields = [
        PointField(name=name, offset=4 * axis, datatype=PointField.FLOAT32, count=1)
        for axis, name in enumerate("xyz")
    ]
    message.point_step, message.row_step = 12, 12 * len(points)
    message.data = array.array("B", points.astype("<f4").tobytes())
    return message


def _field(cloud: PointCloud2, name: str) -> np.ndarray:
    field = next((field for field in cloud.fields if field.name == name), None)
    if field is None:
        names = ", ".join(field.name for field in cloud.fields) or "none"
        raise InputError(f"it has no field '{name}'; its fields are {names}")
    if field.datatype not in _TYPES:
        raise InputError(f"its field '{name}' has datatype {field.datatype}, which is not 1 to 8")
    kind = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[field.datatype])
    if field.offset + kind.itemsize > cloud.point_step:
        raise InputError(f"its field '{name}' ends past its point_step of {cloud.point_step} bytes")
    strides = cloud.row_step, cloud.point_step
    return np.ndarray((cloud.height, cloud.width), kind, cloud.data, field.offset, strides)
