"""Runs Nav2's own programs with our plugin, in a namespace of their own."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from ament_index_python import get_package_prefix, get_package_share_directory, get_resources
from geometry_msgs.msg import TransformStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose
from nav2_msgs.srv import GetCostmap, IsPathValid
from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionClient
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import PointCloud2, PointField
from tf2_msgs.msg import TFMessage

from support.ros import LATCHED, Harness, map_message, stamped

PLUGIN = "astar_planner::Planner"
CODES = ComputePathToPose.Result

needs_plugin = pytest.mark.skipif(
    "astar_planner" not in get_resources("nav2_core__pluginlib__plugin")
    or "nav2_bringup" not in get_resources("packages"),
    reason="needs nav2_bringup, and a sourced colcon workspace that was built with it",
)


def program(package, name):
    return str(Path(get_package_prefix(package), "lib", package, name))


def shared(package, path):
    return Path(get_package_share_directory(package), path)


def stock_parameters(plugin=None):
    """Nav2's own file, with the one line changed."""
    tree = yaml.safe_load(shared("nav2_bringup", "params/nav2_params.yaml").read_text())
    if plugin:
        tree["planner_server"]["ros__parameters"]["GridBased"]["plugin"] = plugin
    return tree


def poses_of(path):
    rows = [(each.pose.position, each.pose.orientation) for each in path.poses]
    return np.array([(at.x, at.y, 2 * math.atan2(turn.z, turn.w)) for at, turn in rows])


def with_goals(request, name, goals):
    """From Kilted on, the list is inside a message of its own."""
    holder = getattr(request, name)
    getattr(holder, "goals", holder).extend(stamped(*goal) for goal in goals)
    return request


class Nav2Harness(Harness):
    """It stands in for the sensors, the localisation and the client, and for nothing of Nav2's."""

    def __init__(self, folder):
        super().__init__(folder)
        self._clients, self._fixed = {}, {}
        self.expect_no_planner()

    def remappings(self):
        topics = "tf", "tf_static", "clock", "scan", "odom", "map", "map_server/map"
        topics += ("local_costmap/published_footprint",)
        return {f"/{topic}": f"{self.namespace}/{topic}" for topic in topics}

    def namespace_arguments(self):
        """Return the ROS arguments that put a program and its absolute topics in our namespace."""
        words = ["-r", f"__ns:={self.namespace}"]
        for old, new in self.remappings().items():
            words += ["-r", f"{old}:={new}"]
        return words

    def ros_arguments(self, planners=None, costmap=None, **server):
        """The stock parameters, with other sections for the planners and changes to the costmap."""
        tree = stock_parameters(PLUGIN)
        ours = tree["planner_server"]["ros__parameters"]
        if planners:
            ours |= {name: {"plugin": PLUGIN} | values for name, values in planners.items()}
            ours["planner_plugins"] = list(planners)
        ours |= {"bond_heartbeat_period": 0.0, "costmap_update_timeout": 20.0} | server
        layers = tree["global_costmap"]["global_costmap"]["ros__parameters"]
        layers |= {"update_frequency": 10.0, "filters": None} | (costmap or {})
        for name in [name for name, value in layers.items() if value is None]:
            del layers[name]
        (self.folder / "params.yaml").write_text(yaml.safe_dump({self.namespace[1:]: tree}))
        return ["--ros-args", "--params-file", "params.yaml", *self.namespace_arguments()]

    def serve(self, grid=None, planners=None, costmap=None, active=True, env=(), **server):
        """Start planner_server, with the robot at (1, 2.5)."""
        words = self.ros_arguments(planners, costmap, **server)
        self.run(["env", *env, program("nav2_planner", "planner_server"), *words])
        self.fix("map", "base_link", 1, 2.5)
        if grid:
            self.latch("map", map_message(grid))
        if active:
            self.go_through("configure", "activate")
        return self

    def latch(self, topic, message):
        self.send(topic, message, LATCHED, listeners=0)

    def fix(self, parent, child, x=0, y=0, z=0):
        transform = TransformStamped(header=self.header(parent), child_frame_id=child)
        transform.transform.translation.x, transform.transform.translation.y = float(x), float(y)
        transform.transform.translation.z = float(z)
        self._fixed[child] = transform
        self.latch("tf_static", TFMessage(transforms=list(self._fixed.values())))

    def cloud(self, points):
        fields = [
            PointField(name=name, offset=4 * number, datatype=PointField.FLOAT32, count=1)
            for number, name in enumerate("xyz")
        ]
        cloud = PointCloud2(header=self.header("map"), fields=fields, height=1, width=len(points))
        cloud.point_step, cloud.row_step = 12, 12 * len(points)
        cloud.data = np.array(points, dtype=np.float32).tobytes()
        return cloud

    def transition(self, label):
        request = ChangeState.Request()
        request.transition.id = getattr(Transition, f"TRANSITION_{label.upper()}")
        return self.call(ChangeState, "planner_server/change_state", request).success

    def go_through(self, *labels):
        for label in labels:
            assert self.transition(label), self.log

    def state(self, node="planner_server"):
        return self.call(GetState, f"{node}/get_state").current_state.label

    def get(self, name):
        request = GetParameters.Request(names=[name])
        (value,) = self.call(GetParameters, "planner_server/get_parameters", request).values
        return parameter_value_to_python(value)

    def wait(self, future):
        self.until(future.done)
        return future.result()

    def submit(self, kind, name, request, on_feedback=None):
        """The goal's handle."""
        if name not in self._clients:
            self._clients[name] = ActionClient(self.node, kind, name)
        self.until(self._clients[name].server_is_ready)
        return self.wait(self._clients[name].send_goal_async(request, on_feedback))

    def request(self, goal, start=None, planner="GridBased"):
        request = ComputePathToPose.Goal(goal=stamped(*goal), planner_id=planner)
        if start:
            request.start, request.use_start = stamped(*start), True
        return self.submit(ComputePathToPose, "compute_path_to_pose", request)

    def ask(self, *words, **details):
        return self.wait(self.request(*words, **details).get_result_async()).result

    def path(self, *words, **details):
        """The poses of a path, which Nav2 itself must find valid."""
        result = self.ask(*words, **details)
        assert result.error_code == 0, self.log
        assert self.is_valid(result.path)
        return poses_of(result.path)

    def through(self, *goals):
        request = with_goals(ComputePathThroughPoses.Goal(planner_id="GridBased"), "goals", goals)
        handle = self.submit(ComputePathThroughPoses, "compute_path_through_poses", request)
        return self.wait(handle.get_result_async()).result

    def is_valid(self, path):
        return self.call(IsPathValid, "is_path_valid", IsPathValid.Request(path=path)).is_valid

    def cost_at(self, x, y):
        costmap = self.call(GetCostmap, "global_costmap/get_costmap").map
        about = costmap.metadata
        column = math.floor((x - about.origin.position.x) / about.resolution)
        row = math.floor((y - about.origin.position.y) / about.resolution)
        inside = 0 <= column < about.size_x and 0 <= row < about.size_y
        return costmap.data[row * about.size_x + column] if inside else None
