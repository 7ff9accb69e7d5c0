"""Stand-ins for an autopilot, which fly in a local frame and know nothing of the map."""

import math

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped

from support.flight_node import goal_at

MAVROS_ODOMETRY = "mavros/local_position/odom"


def numbers(vector):
    return np.array((vector.x, vector.y, vector.z))


def pose_from(position, orientation):
    """(x, y, z, yaw) of a level pose."""
    return np.append(numbers(position), 2 * math.atan2(orientation.z, orientation.w))


def composed(frame, pose):
    """A pose that is given in a frame, whose own pose is `frame`. All are (x, y, z, yaw)."""
    flat = complex(*frame[:2]) + complex(*pose[:2]) * np.exp(1j * frame[3])
    yaw = math.remainder(frame[3] + pose[3], math.tau)
    return np.array((flat.real, flat.imag, frame[2] + pose[2], yaw))


def transform_message(header, child, pose):
    message = TransformStamped(header=header, child_frame_id=child)
    shift = message.transform.translation
    shift.x, shift.y, shift.z = map(float, pose[:3])
    message.transform.rotation = goal_at(*pose).pose.orientation
    return message


class ObedientAutopilot:
    """It is at its last setpoint, whatever frame that names, and reports so as odometry."""

    def __init__(self, harness, pose, frame="map", topic=MAVROS_ODOMETRY):
        self._harness, self._start, self._frame = harness, np.array(pose, float), frame
        self.setpoints = harness.listen(PoseStamped, "setpoint", 100)
        self.timer = topic and harness.every(0.05, topic, self.odometry)

    @property
    def pose(self):
        if not self.setpoints:
            return self._start
        return pose_from(self.setpoints[-1].pose.position, self.setpoints[-1].pose.orientation)

    def odometry(self):
        message = self._harness.odometry(0, 0, frame=self._frame)
        message.pose.pose = goal_at(*self.pose).pose
        return message

    def wait_for(self, count):
        """Wait for so many more setpoints."""
        wanted = len(self.setpoints) + count
        self._harness.until(lambda: len(self.setpoints) >= wanted)
