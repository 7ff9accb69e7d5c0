"""Runs Nav2's own controller_server with Regulated Pure Pursuit, and plays the robot for it."""

import json
from typing import NamedTuple

import yaml
from geometry_msgs.msg import TransformStamped, TwistStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav2_msgs.action import FollowPath
from nav_msgs.msg import Path
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from support.nav2 import Nav2Harness, program
from support.pursuit import OFFICE, STEP_S, Base
from support.ros import map_message, stamped

PACKAGE = "nav2_regulated_pure_pursuit_controller"
_LONGEST_DRIVE_S = 240


class Drive(NamedTuple):
    error_code: int
    poses: list
    reversed_m: float


def server_parameters(robot, advice):
    """Nav2's defaults, with the advised changes, and a local costmap like its example."""
    server = {
        "use_sim_time": True,
        "controller_frequency": 1 / STEP_S,
        "enable_stamped_cmd_vel": True,
        "bond_heartbeat_period": 0.0,
        "costmap_update_timeout": 20.0,
        "FollowPath": {"plugin": f"{PACKAGE}::RegulatedPurePursuitController"} | advice.controller,
        "goal_checker": {"plugin": "nav2_controller::SimpleGoalChecker"} | advice.goal_checker,
    }
    costmap = {
        "use_sim_time": True,
        "global_frame": "map",
        "rolling_window": True,
        "width": 3,
        "height": 3,
        "resolution": 0.05,
        "plugins": ["static_layer", "inflation_layer"],
        "static_layer": {"plugin": "nav2_costmap_2d::StaticLayer"},
        "inflation_layer": {
            "plugin": "nav2_costmap_2d::InflationLayer",
            "inflation_radius": 0.7,
            "cost_scaling_factor": 3.0,
        },
    }
    if "footprint" in robot:
        costmap["footprint"] = json.dumps(robot["footprint"])
    else:
        costmap["robot_radius"] = robot["robot_radius"]
    return {
        "/**/controller_server": {"ros__parameters": server},
        "/**/local_costmap": {"ros__parameters": costmap},
    }


class ControllerHarness(Nav2Harness):
    """The robot and its clock move one step for each command, so a busy machine changes little."""

    def serve_controller(self, robot, advice):
        self._wheelbase = robot.get("wheelbase", 0.0)
        self._steps = 1000
        self._commands = self.listen(TwistStamped, "cmd_vel", 10)
        (self.folder / "params.yaml").write_text(yaml.safe_dump(server_parameters(robot, advice)))
        words = ["--ros-args", "--params-file", "params.yaml", *self.namespace_arguments()]
        self.run([program("nav2_controller", "controller_server"), *words])
        self.latch("map", map_message(OFFICE))

        standing = self.node.create_timer(STEP_S, lambda: self._report(Base((0.0, 0.0, 0.0))))
        for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE):
            request = ChangeState.Request(transition=Transition(id=number))
            assert self.call(ChangeState, "controller_server/change_state", request).success
        standing.cancel()

    def drive(self, poses):
        """Put the robot at the first pose, and have the controller follow them."""
        base = Base(tuple(poses[0]), self._wheelbase)
        # The local costmap needs a few of its updates to move there.
        for _ in range(20):
            self._report(base)
            self.pause(STEP_S)

        path = Path(header=Header(frame_id="map"), poses=[stamped(*pose) for pose in poses])
        self._commands.clear()
        goal = self.submit(FollowPath, "follow_path", FollowPath.Goal(path=path))
        ended = goal.get_result_async()
        trail = [base.pose]
        while True:
            self.until(lambda: self._commands or ended.done())
            if ended.done():
                return Drive(ended.result().result.error_code, trail, base.reversed_m)
            twist = self._commands[-1].twist
            self._commands.clear()
            base.step(twist.linear.x, twist.angular.z)
            self._report(base)
            trail.append(base.pose)
            assert len(trail) * STEP_S < _LONGEST_DRIVE_S, "the controller never finishes"

    def _report(self, base):
        """Advance the clock by a step, and say where the robot is then."""
        self._steps += 1
        stamp = Time(seconds=self._steps * STEP_S).to_msg()
        odometry = self.odometry(*base.pose)
        odometry.header.stamp = stamp
        odometry.twist.twist.linear.x = base.speed
        odometry.twist.twist.angular.z = base.turn_rate
        transform = TransformStamped(header=odometry.header, child_frame_id="base_link")
        transform.transform.translation.x = odometry.pose.pose.position.x
        transform.transform.translation.y = odometry.pose.pose.position.y
        transform.transform.rotation = odometry.pose.pose.orientation
        self.send("tf", TFMessage(transforms=[transform]), listeners=0)
        self.send("odom", odometry, listeners=0)
        self.send("clock", Clock(clock=stamp), listeners=0)
