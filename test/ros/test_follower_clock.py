"""follower_node when a simulator is reset."""

import subprocess

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped, Twist
from nav_msgs.msg import Path
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from support.ros import LATCHED, stamped
from support.workspace import node_command


def test_old_transforms_are_dropped_when_the_clock_jumps_back(ros):
    commands = ros.listen(Twist, "cmd_vel", 10)
    words = ["-p", "use_sim_time:=true", "-p", "planner_timeout:=0", "-p", "use_scan:=false"]
    with (ros.folder / "log").open("w") as log:
        command = [*node_command("follower_node", ros.namespace), *words]
        ros.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    line = Path(header=Header(frame_id="map"), poses=[stamped(x / 20, 0) for x in range(40)])
    ros.send("plan", line, LATCHED, listeners=2)

    for seconds in (1000, 5):
        commands.clear()
        for tick in range(900):
            stamp = Time(sec=seconds + tick // 20, nanosec=tick % 20 * 50_000_000)
            header = Header(stamp=stamp, frame_id="map")
            transform = TransformStamped(header=header, child_frame_id="base_link")
            ros.send("clock", Clock(clock=stamp))
            ros.send("tf", TFMessage(transforms=[transform]))
            ros.pause(0.01)
            if len(commands) > 20:
                break
        assert commands[-1].linear.x > 0
