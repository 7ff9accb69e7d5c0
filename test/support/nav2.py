"""Runs planner_server in a process of its own, and plays the rest of Nav2 to it."""

import math
import sys

import yaml
from geometry_msgs.msg import TransformStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose
from rclpy.action import ActionClient
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from support.maps import save
from support.ros import Harness, stamped

ACTIONS = {
    ComputePathToPose.Goal: (ComputePathToPose, "compute_path_to_pose"),
    ComputePathThroughPoses.Goal: (ComputePathThroughPoses, "compute_path_through_poses"),
}


def to_pose(goal, start=None, planner=""):
    return _from(ComputePathToPose.Goal(goal=stamped(*goal), planner_id=planner), start)


def through(goals, start=None, planner=""):
    request = ComputePathThroughPoses.Goal(planner_id=planner)
    getattr(request.goals, "goals", request.goals).extend(stamped(*goal) for goal in goals)
    return _from(request, start)


def _from(request, start):
    if start:
        request.start, request.use_start = stamped(*start), True
    return request


class Nav2Harness(Harness):
    def __init__(self, folder):
        super().__init__(folder)
        self._clients = {}
        self.robot = None
        # There is no planner_state for `run` to wait for.
        self.states.append(None)

    def serve(self, grid=None, server=None, costmap=None, active=True):
        """`server` and `costmap` are those sections of a Nav2 parameter file."""
        server = (server or {}) | ({"map_file": str(save(self.folder, grid))} if grid else {})
        tree = {"planner_server": {"ros__parameters": server | {"use_sim_time": False}}}
        if costmap:
            tree["global_costmap"] = {"global_costmap": {"ros__parameters": costmap}}
        (self.folder / "params.yaml").write_text(yaml.safe_dump({self.namespace[1:]: tree}))
        command = [sys.executable, "-m", "astar_planner.ros.nav2.planner_server", "--ros-args"]
        command += ["--params-file", "params.yaml", "-r", "__node:=planner_server"]
        command += ["-r", f"__ns:={self.namespace}", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        self.run(command)
        if active:
            assert self.transition("configure")
            assert self.transition("activate")
        return self

    def status(self, part="planning"):
        name = f"{self.namespace}/planner_server: {part}"
        ours = [each for heard in self.diagnostics for each in heard.status if each.name == name]
        return ours[-1] if ours else None

    def transition(self, label):
        request = ChangeState.Request()
        request.transition.id = getattr(Transition, f"TRANSITION_{label.upper()}")
        return self.call(ChangeState, "planner_server/change_state", request).success

    def state(self):
        return self.call(GetState, "planner_server/get_state").current_state.label

    def wait(self, future):
        self.until(future.done)
        return future.result()

    def submit(self, request):
        """The goal's handle."""
        if type(request) not in self._clients:
            self._clients[type(request)] = ActionClient(self.node, *ACTIONS[type(request)])
        client = self._clients[type(request)]
        self.until(client.server_is_ready)
        return self.wait(client.send_goal_async(request))

    def outcome(self, handle):
        return self.wait(handle.get_result_async())

    def ask(self, request):
        return self.outcome(self.submit(request)).result

    def stand_at(self, x, y, frame="base_link"):
        """Keep TF saying so."""

        def message():
            transform = TransformStamped(header=self.header("map"), child_frame_id=frame)
            transform.transform.translation.x, transform.transform.translation.y = self.robot
            return TFMessage(transforms=[transform])

        first, self.robot = self.robot is None, (float(x), float(y))
        if first:
            self.every(0.05, "tf", message)

    def scan(self, distance):
        """Something straight ahead of the robot, and nothing else."""
        ranges = [math.inf, float(distance), math.inf]
        limits = {"angle_min": -0.5, "angle_increment": 0.5, "range_min": 0.1, "range_max": 9.0}
        return LaserScan(header=self.header("base_link"), ranges=ranges, **limits)
