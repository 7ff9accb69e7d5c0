"""A harness for the flight node, and its messages."""

import array
import sys

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from support.ros import Harness, stamped


class FlightHarness(Harness):
    def start(self, *more_words, **parameters):
        usual = {"pose_source": "initialpose", "reaction_timeout": 0, "scan_timeout": 0}
        usual["max_planning_time"] = 60
        words = [
            "-m",
            "astar_planner.ros.flight_node",
            "--ros-args",
            "-r",
            f"__ns:={self.namespace}",
        ]
        words += [f for t in ("tf", "tf_static") for f in ("-r", f"/{t}:={self.namespace}/{t}")]
        for pair in (usual | parameters).items():
            words += ["-p", "{}:={}".format(*pair)] * (pair[1] is not None)
        return self.run([sys.executable, *words, *more_words])

    def status(self, part="planning"):
        name = f"{self.namespace}/flight_node: {part}"
        everything = (each for heard in reversed(self.diagnostics) for each in heard.status)
        return next((each for each in everything if each.name == name), None)

    def hover(self, *place):
        message = PoseWithCovarianceStamped(header=Header(frame_id="map"))
        message.pose.pose = goal_at(*place).pose
        self.send("initialpose", message)

    def fly(self, *goal):
        self.plans.clear()
        self.send("goal_pose", goal_at(*goal))
        return places(self.next_plan())

    def stream(self, message, condition):
        """Clouds are read best effort, so it is repeated until it has had its effect."""
        timer = self.every(0.3, "cloud", lambda: message)
        self.until(condition)
        timer.cancel()


def goal_at(x, y, z, yaw=0.0):
    message = stamped(x, y, yaw)
    message.pose.position.z = float(z)
    return message


def places(path):
    return np.array([(p.x, p.y, p.z) for p in (each.pose.position for each in path.poses)])


def cloud(points, frame="map", rows=1, kind="<f4", padding=0):
    """Its fields are out of order, after another. The padding would read as far obstacles."""
    size = np.dtype(kind).itemsize
    offsets = {"z": 1, "x": 1 + size, "y": 1 + 2 * size}
    layout = {"names": [*offsets], "formats": [kind] * 3, "offsets": [*offsets.values()]}
    records = np.zeros(len(points), dtype=layout | {"itemsize": 3 * size + 3})
    records["x"], records["y"], records["z"] = np.transpose(points)
    data = np.frombuffer(records.tobytes(), np.uint8).reshape(rows, -1)
    data = np.pad(data, ((0, 0), (0, padding)), constant_values=0x40)
    message = PointCloud2(header=Header(frame_id=frame), height=rows, width=len(points) // rows)
    message.fields = [PointField(name="ring", offset=0, datatype=2, count=1)] + [
        PointField(name=name, offset=offset, datatype={4: 7, 8: 8}[size], count=1)
        for name, offset in offsets.items()
    ]
    message.point_step, message.row_step = records.itemsize, data.shape[1]
    message.is_bigendian, message.is_dense = kind[0] == ">", True
    message.data = array.array("B", data.tobytes())
    return message
