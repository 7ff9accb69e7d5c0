"""All of Nav2 drives its loopback simulator, on the stock trees and parameters but for one line.

The robot drives in real time. ASTAR_PLANNER_NAV2_TRIPS sets the trips on each map, and with
ASTAR_PLANNER_NAV2_COMPARE=1, NavFn drives them even if our plugin has reached every goal.
"""

import math
import os
import time
from contextlib import contextmanager

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")
pytest.importorskip("nav2_loopback_sim", reason="needs Nav2's nav2_loopback_sim")

import yaml
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from nav2_msgs.srv import ClearEntireCostmap

from astar_planner import OccupancyMap, load_map
from support import oracles
from support.nav2 import PLUGIN, Nav2Harness, needs_plugin, shared, stock_parameters, with_goals
from support.ros import map_message, pose_message, stamped
from support.trips import trips

pytestmark = needs_plugin

MAPS = ("tb3_sandbox", "depot", "warehouse")
TRIPS = int(os.environ.get("ASTAR_PLANNER_NAV2_TRIPS", 10))
COMPARE = os.environ.get("ASTAR_PLANNER_NAV2_COMPARE") == "1"
PLANNER_CODES = range(200, 400)
TRIP_S = 60
LATE = "Timed out while waiting for action server to acknowledge"

LAUNCH = """<launch>
  {remappings}
  <include file="$(find-pkg-share nav2_bringup)/launch/bringup_launch.py">
    <arg name="namespace" value="{name}"/> <arg name="use_namespace" value="true"/>
    <arg name="params_file" value="{params}"/> <arg name="use_localization" value="False"/>
    <arg name="use_composition" value="{composed}"/> <arg name="map" value="{map}"/>
  </include>
  <push-ros-namespace namespace="{name}"/>
  <node pkg="nav2_map_server" exec="map_server" name="map_server">
    <param name="yaml_filename" value="{map}"/>
  </node>
  <node pkg="nav2_lifecycle_manager" exec="lifecycle_manager" name="map_manager">
    <param name="autostart" value="true"/> <param name="node_names" value="[map_server]"/>
  </node>
  <timer period="3">
    <node pkg="nav2_loopback_sim" exec="loopback_simulator" namespace="/{name}">
      <param name="update_duration" value="0.02"/> <param name="scan_range_max" value="3.5"/>
    </node>
  </timer>
</launch>"""


def map_file(name):
    return shared("nav2_bringup", f"maps/{name}.yaml")


class Robot(Nav2Harness):
    def bring_up(self, name, plugin, composed, start):
        params = self.folder / "params.yaml"
        params.write_text(yaml.safe_dump(stock_parameters(plugin)))
        remappings = (f'<set_remap from="{a}" to="{b}"/>' for a, b in self.remappings().items())
        details = {"name": self.namespace[1:], "params": params, "map": map_file(name)}
        text = LAUNCH.format(remappings="".join(remappings), composed=composed, **details)
        (self.folder / "robot.launch.xml").write_text(text)
        self.run(["ros2", "launch", "robot.launch.xml"])
        self.fix("base_footprint", "base_link")
        self.fix("base_link", "base_scan")
        self.until(lambda: "Loopback simulator initialized" in self.log)
        self.put(start)
        self.until(lambda: self.log.count("Managed nodes are active") == 2)

    def put(self, pose):
        message = PoseWithCovarianceStamped(header=self.header("map"))
        message.pose.pose = pose_message(*pose)
        self.send("initialpose", message)
        self.pause(0.5)

    def set_out(self, start, *goals):
        self.put(start)
        for name in ("local", "global"):
            self.call(ClearEntireCostmap, f"{name}_costmap/clear_entirely_{name}_costmap")
        if len(goals) == 1:
            request = NavigateToPose.Goal(pose=stamped(*goals[0]))
            return self.submit(NavigateToPose, "navigate_to_pose", request)
        request = with_goals(NavigateThroughPoses.Goal(), "poses", goals)
        return self.submit(NavigateThroughPoses, "navigate_through_poses", request)

    def drive(self, trip):
        """On a busy machine Nav2 misses its own 20 ms limit, before any planner is called."""
        for _ in range(3):
            late = self.log.count(LATE)
            code = self.outcome(self.set_out(*trip))
            if code == 0 or self.log.count(LATE) == late:
                break
        return code

    def outcome(self, handle):
        """0 if the goal was reached, or else Nav2's error code; -1 if it gave none."""
        outcome, give_up = handle.get_result_async(), time.monotonic() + TRIP_S
        self.until(lambda: outcome.done() or time.monotonic() > give_up)
        if not outcome.done():
            handle.cancel_goal_async()
        ended = self.wait(outcome)
        return 0 if ended.status == GoalStatus.STATUS_SUCCEEDED else ended.result.error_code or -1


@contextmanager
def running(folder, *details):
    folder.mkdir()
    robot = Robot(folder)
    try:
        robot.bring_up(*details)
        yield robot
    finally:
        robot.close()


@pytest.mark.parametrize("composed", [False, True], ids=["separate", "composed"])
def test_it_reaches_as_many_goals_as_navfn_and_loses_none_itself(ros_context, tmp_path, composed):
    def drive(plugin):
        codes = []
        for name in MAPS:
            chosen = trips(load_map(map_file(name)), TRIPS)
            folder = tmp_path / f"{name}_{'ours' if plugin else 'navfn'}"
            with running(folder, name, plugin, composed, chosen[0][0]) as robot:
                assert (PLUGIN in robot.log) == bool(plugin)
                codes += [robot.drive(trip) for trip in chosen]
            conditions = f"{robot.log.count(LATE)} late, load {os.getloadavg()[0]:.1f}"
            print(f"{folder.name}: {codes[-TRIPS:]}, {conditions}", flush=True)
        return codes

    ours = drive(PLUGIN)
    assert not [code for code in ours if code in PLANNER_CODES]
    if COMPARE or any(ours):
        assert ours.count(0) >= max(drive(None).count(0), len(ours) / 2)


def test_it_waits_for_people_who_stand_on_the_goal(ros_context, tmp_path):
    grid = load_map(map_file("depot"))
    start, goal = trips(grid, 1)[0]
    crowd, (row, column) = (
        OccupancyMap(grid.cells, grid.resolution, grid.origin),
        oracles.cell_of(grid, goal),
    )
    reach = math.ceil(0.6 / grid.resolution)
    crowd.cells[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach] = 100
    with running(tmp_path / "robot", "depot", PLUGIN, False, start) as robot:
        robot.latch("map", map_message(crowd))
        robot.until(lambda: robot.cost_at(*goal[:2]) == 254)
        handle = robot.set_out(start, goal)
        robot.pause(6)
        assert "is inside an obstacle" in robot.log
        robot.latch("map", map_message(grid))
        assert robot.outcome(handle) == 0
