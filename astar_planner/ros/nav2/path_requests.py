"""Receives a service request's path as one array.

rclpy would build six Python objects for each pose, and 1,000 poses take longer than the 20 ms that
bt_navigator waits. Services have no raw mode, so the poses are read from the C message instead,
just before rclpy converts the rest of it.
"""

import ctypes
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message

from astar_planner.maps.frame import Floats
from astar_planner.ros.messages import pose_message

_Converter = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _Converter, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class _Sequence(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("room", ctypes.c_size_t))


class _Header(ctypes.Structure):
    _fields_ = (("stamp", ctypes.c_int32 * 2), ("frame_id", _Sequence))


class _PoseStamped(ctypes.Structure):
    _fields_ = (("header", _Header), ("pose", ctypes.c_double * 7))


class _Path(ctypes.Structure):
    _fields_ = (("header", _Header), ("poses", _Sequence))


def serve_paths(
    node: Node, kind: Any, name: str, answer: Callable[[Any, Floats, Any], Any]
) -> None:
    """Offer a service whose request begins with `path`.

    `answer` gets the request, whose own poses it must not use, an (N, 7) array of their positions
    and quaternions, and the response. If this ROS fails a trial, rclpy converts them as usual.
    """
    service = node.create_service(
        kind, name, lambda request, response: answer(request, _numbers(request.path), response)
    )
    if quick := _quick_type(kind.Request):
        service.srv_type = SimpleNamespace(Request=quick, Response=kind.Response)
        service.callback = lambda pair, response: answer(pair[0], pair[1], response)
    else:
        node.get_logger().warning(
            f"{name} is slow on this release of ROS; raise bt_navigator's default_server_timeout"
        )


def _numbers(path: Any) -> Floats:
    parts = ((each.pose.position, each.pose.orientation) for each in path.poses)
    return np.array([(p.x, p.y, p.z, q.x, q.y, q.z, q.w) for p, q in parts]).reshape(-1, 7)


def _quick_type(request_type: Any) -> Any:
    """A type that rclpy converts to (request, poses), or None if that does not come out right."""
    support = type(request_type)
    if getattr(support, "_CONVERT_TO_PY", None) is None:
        return None
    usual = _Converter(_open_capsule(support._CONVERT_TO_PY, None))
    trial = request_type()
    trial.path.poses = [PoseStamped(pose=pose_message(n + 1.0, -n - 0.5, n)) for n in range(3)]
    proven = False

    def convert(address: int) -> tuple[Any, Floats | None]:
        poses = _Path.from_address(address).poses
        count = poses.size
        # No pointer is followed until the sizes beside it have been found where they should be.
        if not proven and not count == poses.room == len(trial.path.poses):
            return None, None
        numbers = np.empty((count, 7))
        if count:
            data = ctypes.string_at(poses.data, count * ctypes.sizeof(_PoseStamped))
            numbers[:] = np.frombuffer(data, np.dtype(_PoseStamped))["pose"]
        poses.size = 0
        try:
            return usual(address), numbers
        finally:
            poses.size = count

    converter = _Converter(convert)
    # rclpy looks for the converter on the metaclass, which also keeps it alive.
    hooks = {"_CONVERT_TO_PY": _make_capsule(converter, None, None), "converter": converter}
    quick = type("Support", (support,), hooks)("Request", (), {})
    _, numbers = deserialize_message(serialize_message(trial), quick)
    proven = np.array_equal(numbers, _numbers(trial.path))
    return quick if proven else None
