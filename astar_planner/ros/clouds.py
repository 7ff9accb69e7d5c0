"""Points to and from `sensor_msgs/PointCloud2`."""

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def points_from(cloud: PointCloud2) -> Floats:
    """The (N, 3) finite points, whatever `is_dense` says. Raises InputError if it is malformed."""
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
    return points[np.isfinite(points).all(axis=-1)]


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
