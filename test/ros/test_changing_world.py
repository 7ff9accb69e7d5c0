"""Map updates and scans, over real DDS."""

import array
import math
import re
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger

from astar_planner import OccupancyMap, Planner
from astar_planner.maps.costs import PUBLISHED_VALUE
from astar_planner.ros.messages import name_of
from support.maps import room
from support.ros import LATCHED, map_message, points


def detour(plan):
    return np.abs(points(plan)[:, 1] - 2.5).max()


def under_way(ros, **parameters):
    ros.start(**parameters).send_map(room())
    ros.place(0.5, 2.5)
    assert detour(ros.go(4.5, 2.5)) < 1e-9


def test_a_blocking_map_brings_a_new_path_and_a_harmless_one_none(ros):
    under_way(ros)
    ros.send_map(room((2, 0, 3, 0.5)))
    ros.pause(1.5)
    assert ros.plans == []
    ros.send_map(room((2.25, 2.25, 2.75, 2.75)))
    assert detour(ros.next_plan()) > 0.47
    ros.send_map(room((2.5, 0, 2.55, 5)))
    ros.next_plan(empty=True)
    ros.until(lambda: ros.states[-1].data == "blocked")
    ros.send_map(room())
    assert detour(ros.next_plan()) < 1e-9


def diagnosis_of(ros, plan):
    """The values that `/diagnostics` gives for a path that has just been published."""

    def values():
        return {pair.key: pair.value for pair in ros.status().values}

    ros.until(lambda: values().get("path_stamp") == name_of(plan.header))
    return values()


def test_dstar_lite_answers_map_updates_where_astar_has_much_to_do(ros):
    """The settings are the defaults. The floor becomes costly after the landmarks were built."""
    grid = room((6, 0, 6.2, 9), size=240)
    ros.start().send_map(grid)
    ros.place(1, 1)
    # Wait for the landmarks. Without them, A* expands over 2,000 cells to get round the wall.
    goals = cycle([(11, 1.1), (11, 1.2)])
    ros.until(lambda: int(diagnosis_of(ros, ros.go(*next(goals)))["expanded"]) < 1000)
    grid.cells[grid.cells == 0] = 50
    answers = []
    plan = ros.go(11, 1)
    for index in range(40, 140, 20):
        obstacle = grid.frame.cell_at(*points(plan)[index])
        grid.cells[obstacle] = 100
        ros.send_map(grid)
        plan = ros.next_plan()
        answers.append(diagnosis_of(ros, plan))
        assert np.hypot(*(points(plan) - grid.frame.centre(*obstacle)).T).min() > 0.22
        assert points(plan)[-1] == pytest.approx((11, 1))
    first, *_, last = answers
    assert first["algorithm"] == "astar"
    assert last["algorithm"] == "dstar_lite"
    assert 0 < int(last["expanded"]) < int(first["expanded"]) / 2


def test_nav2s_costmap_can_be_the_map(ros):
    under_way(ros, map_is_costmap=True)
    costs = Planner(room((2.25, 2.25, 2.75, 2.75))).costmap
    ros.send_map(OccupancyMap(PUBLISHED_VALUE[costs], 0.05))
    assert 0.47 < detour(ros.next_plan()) < 0.9


def patch(x, y, value):
    messages = pytest.importorskip("map_msgs.msg", reason="needs ROS 2's map_msgs")
    data = array.array("b", [value] * 60)
    return messages.OccupancyGridUpdate(x=x, y=y, width=6, height=10, data=data)


def test_patches_are_applied_and_bad_ones_refused(ros):
    harmless, blocking, outside = patch(45, 2, 100), patch(30, 45, 100), patch(95, 45, 100)
    under_way(ros)
    ros.send("map_updates", harmless)
    ros.send("map_updates", outside)
    ros.reported("past the edge", "inputs")
    ros.pause(0.5)
    assert ros.plans == []
    ros.send("map_updates", blocking)
    assert detour(ros.next_plan()) > 0.47


def test_an_older_patch_does_not_undo_a_newer_map(ros):
    freeing, boxed = patch(30, 45, 0), room((1.5, 2.25, 1.8, 2.75))
    under_way(ros)
    for _ in range(20):
        ros.send("map_updates", freeing, 200)
    ros.send_map(boxed)
    ros.pause(1)
    assert detour(ros.go(4.5, 2.5)) > 0.47


@pytest.mark.parametrize("topic", ["map", "map_updates"])
def test_memory_stays_flat_over_10_000_updates(ros, topic, record_property):
    """They go in bursts, and each burst ends by blocking or opening the way."""
    if topic == "map":
        noise = [map_message(room((x / 10, 0.5, x / 10 + 0.3, 1))) for x in range(45)]
        ends = [map_message(room((1.5, 2.25, 1.8, 2.75))), map_message(room())]
    else:
        noise = [patch(2 * x, 10, 100 * (x % 2)) for x in range(45)]
        ends = [patch(30, 45, 100), patch(30, 45, 0)]
    under_way(ros, replan_margin=0.1)
    sizes = []
    for burst in range(100):
        for step in range(99):
            ros.send(topic, noise[(burst + step) % 45], LATCHED if topic == "map" else 200)
        ros.send(topic, ends[burst % 2])
        assert (detour(ros.next_plan()) > 0.47) == (burst % 2 == 0)
        status = Path(f"/proc/{ros.process.pid}/status").read_text()
        sizes.append(int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]))
    record_property("kilobytes", (sizes[19], sizes[-1]))
    # A leak shows in every thousand updates; one huge page of 2 MB, taken once, is none.
    assert np.median(np.subtract(sizes[30:], sizes[20:-10])) < 100


def test_scans_mark_clear_and_must_keep_coming(ros):
    reading = [math.inf]

    def scan():
        sweep = {"angle_min": -0.12, "angle_increment": 0.004, "range_min": 0.1, "range_max": 9.0}
        return LaserScan(header=ros.header("base_link"), ranges=reading * 61, **sweep)

    ros.start(pose_source="odom", pose_timeout=30, scan_timeout=4, replan_margin=0.1)
    ros.send_map(room())
    ros.every(0.2, "odom", lambda: ros.odometry(4.5, 2.5, math.pi))
    lidar = ros.every(0.3, "scan", scan)
    assert detour(ros.go(0.5, 2.5)) < 1e-9
    for reading[0], blocked in [(2.0, True), (math.inf, False), (2.0, True)]:
        assert (detour(ros.next_plan()) > 0.4) == blocked
    reading[0] = 0.1
    ros.pause(1.5)
    assert ros.plans == []
    assert ros.call(Trigger, "clear_obstacles").success
    assert detour(ros.next_plan()) < 1e-9

    lidar.cancel()
    ros.next_plan(empty=True)
    ros.reported("no usable scan")
    lidar.reset()
    assert detour(ros.next_plan()) < 1e-9
