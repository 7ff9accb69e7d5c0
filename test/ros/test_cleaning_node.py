"""cleaning_node in a process of its own, over real DDS."""

import math
import os
import signal

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from nav_msgs.msg import Path
from sensor_msgs.msg import BatteryState

from astar_planner import OccupancyMap, Settings
from astar_planner.sim.world import SimWorld
from support import cleaning
from support.cleaning_node import Base, CleaningHarness
from support.maps import save, walled
from support.ros import LATCHED, points, stamped
from support.workspace import Workspace

ROOM = walled(2, 1.5)


@pytest.fixture
def node(ros_context, tmp_path):
    harness = CleaningHarness(tmp_path)
    yield harness
    harness.close()
    assert "Traceback" not in harness.log


def drive_piece(node, trail):
    """Jump along the newest piece, in steps that are short enough to count as driven."""
    node.until(lambda: node.phase in ("docked", "done") or (node.plans and node.plans[-1].poses))
    piece = points(node.plans[-1]) if node.plans else []
    for point in [*piece[4::4], *piece[-1:]]:
        trail.append(point)
        node.plans.clear()
        # A pose that is placed by hand always gets an answer.
        node.place(*point)
        node.until(lambda: node.plans)
    return piece


def test_a_job_with_a_pause_a_trip_to_the_dock_and_bad_commands(node):
    routes = node.listen(Path, "cleaning_route", LATCHED)
    node.start(robot_radius=0.17, tool_width=0.4, mop_up_passes=0)
    node.until(lambda: len(node.tools) > 1 and node.plans)
    assert not any(tool.data for tool in node.tools)
    assert not node.plans[0].poses
    assert "no job to resume" in node.command("resume").message
    assert node.command("start").success
    node.reported("no map")
    node.send_map(ROOM)
    node.reported("no pose")
    for name, value in (("tool_width", 0.01), ("rooms", "attic"), ("zone", "[[1, 1]]")):
        assert not node.set(name, value, node="cleaning_node").successful
    node.send("dock_pose", stamped(math.nan, 1))
    node.reported("the dock has a NaN", "inputs")
    node.send("dock_pose", stamped(1.0, 0.75))

    trail = [(0.5, 0.5)]
    node.place(*trail[0])
    node.until(lambda: routes and routes[-1].poses)
    for _ in range(2):
        assert len(drive_piece(node, trail)) < len(routes[0].poses) / 2
    node.until(lambda: node.tool_on)
    assert node.command("pause").message == "paused"
    node.until(lambda: not node.tool_on and node.plans and not node.plans[-1].poses)
    left_at = trail[-1]

    assert node.command("dock").success
    assert drive_piece(node, trail)[-1].tolist() == [1.0, 0.75]
    node.until(lambda: node.phase == "docked" and node.shares and node.shares[-1].data > 0)
    assert node.shares[-1].data < 0.9
    node.plans.clear()
    assert node.command("resume").success
    node.until(lambda: node.phase == "cleaning")
    way_back = np.concatenate([drive_piece(node, trail) for _ in range(2)])
    assert np.hypot(*(way_back - left_at).T).min() < 0.11
    while node.phase != "done":
        drive_piece(node, trail)

    node.until(lambda: node.shares[-1].data > 0.9 and (node.cleaned == 100).sum() > 600)
    assert ((node.cleaned >= 0) == cleaning.floor(ROOM, trail[0], 0.17, 0.4)).all()
    assert cleaning.swept(ROOM, trail, 0.5)[node.cleaned == 100].all()
    assert node.stop() == 0


def test_each_piece_goes_to_a_nav2_controller(node, tmp_path):
    follow_path = pytest.importorskip("nav2_msgs.action", reason="needs nav2_msgs").FollowPath
    from rclpy.action import ActionServer, CancelResponse

    goals = []
    ActionServer(
        node.node,
        follow_path,
        "follow_path",
        lambda _: follow_path.Result(),
        handle_accepted_callback=goals.append,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
    )
    node.start(map_file=save(tmp_path, ROOM), robot_radius=0.17, follow_path=True)
    node.place(0.5, 0.5)
    node.command("start")
    for _ in range(3):
        node.until(lambda: goals and node.plans)
        node.until(lambda: np.array_equal(points(goals[-1].request.path), points(node.plans[-1])))
        drive_piece(node, [])
    assert len(goals) >= 3
    node.command("pause")
    node.until(lambda: goals[-1].is_cancel_requested)


def test_the_launch_file_cleans_a_room_round_an_unmapped_box(node, tmp_path):
    pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
    grid, start = walled(3, 2), (0.5, 0.5, 0.0)
    (tmp_path / "mine.yaml").write_text(
        "cleaning_node:\n  ros__parameters:\n    max_speed: 0.5\n    planner_timeout: 60\n"
        "    reaction_timeout: 0\n    min_work_rate: 0\n"
    )
    words = f"map:={save(tmp_path, grid)}", "params_file:=mine.yaml", f"namespace:={node.namespace}"
    workspace = Workspace(tmp_path / "install", node, stand_ins=False)
    workspace.launch(*words, "pose_source:=odom", "use_sim_time:=true", file="cleaning.launch.py")
    base = Base(node, SimWorld(grid, Settings()), start)
    base.step()
    assert node.command("start").success
    while node.phase != "done":
        if len(base.trail) == 30:
            base.arena.drop_box((2.0, 1.0), 0.2)
        base.step()
        assert len(base.trail) < 5000, node.log

    truth = OccupancyMap(base.arena.solid)
    assert cleaning.clearance(truth, base.trail) > 0.17
    swept = cleaning.swept(truth, base.trail, 0.34, np.array([*base.tool, False]))
    assert cleaning.share(swept, cleaning.floor(truth, start, 0.195, 0.34)) >= 0.98
    assert math.dist(base.trail[-1][:2], start[:2]) < 0.3


def test_killed_at_random_moments_it_resumes_each_time(node, tmp_path):
    """ASTAR_PLANNER_KILLS sets how often, and the floor grows with that."""
    kills, rng = int(os.environ.get("ASTAR_PLANNER_KILLS", 2)), np.random.default_rng(17)
    side = 2.5 + kills / 10
    grid = walled(2 * side, side, (side, 0.95, side + 0.1, side))
    settings = {"map_file": save(tmp_path, grid), "robot_radius": 0.17, "mop_up_passes": 1}
    trail, tool, lost = [(0.5, 0.5)], [], []
    floor = cleaning.floor(grid, trail[0], 0.17, 0.34)
    moments = sorted(rng.uniform(0, floor.sum() * 0.05**2 / 0.34, kills).tolist(), reverse=True)

    def go_on(poses):
        node.until(lambda: node.phase == "done" or (node.plans and node.plans[-1].poses))
        if node.phase != "done":
            piece = points(node.plans[-1])
            trail.append(piece[min(poses, len(piece) - 1)])
            was_on = node.tool_on
            node.plans.clear()
            node.place(*trail[-1])
            node.until(lambda: node.plans or node.phase == "done")
            node.pause(0.06)
            tool.append(was_on or node.tool_on)

    def swept():
        return cleaning.swept(grid, np.array(trail), 0.34, np.array([*tool, False]))

    node.start(**settings).place(*trail[0])
    assert node.command("start").success
    while node.phase != "done":
        go_on(rng.integers(3, 8))
        if moments and np.hypot(*np.diff(trail, axis=0).T).sum() > moments[-1]:
            moments.pop()
            # Up to here it has raced. It is killed while it drives at 0.3 m/s.
            for _ in range(rng.integers(7, 13)):
                node.pause(0.05 / 0.3)
                go_on(1)
            node.stop(signal.SIGKILL)
            node.pause(0.3)
            for heard in (node.grids, node.plans, node.phases, node.states):
                heard.clear()
            node.start(**settings).until(lambda: node.grids and node.phase == "cleaning")
            lost.append(cleaning.share(swept() & (node.cleaned != 100), floor))
            timer = node.node.create_timer(0.2, lambda: node.place(*trail[-1]))
            node.until(lambda: node.plans and node.plans[-1].poses)
            timer.cancel()
    share = cleaning.share(swept(), floor)
    print(f"{len(lost)} kills; forgot {max(lost):.2%}, {sum(lost):.2%} in all; swept {share:.2%}")
    assert len(lost) == kills
    assert max(lost) <= 0.02
    assert share >= 0.99
    node.until(lambda: node.shares[-1].data >= 0.99)


def test_a_low_battery_sends_it_to_the_dock_and_a_damaged_file_is_named(node, tmp_path):
    (file := tmp_path / "job.json").write_text("{")
    node.start(map_file=save(tmp_path, ROOM), robot_radius=0.17, job_file=file).place(0.5, 0.5)
    node.reported("job.json: it is damaged", "inputs")
    assert node.command("start").success
    node.until(lambda: node.phase == "cleaning" and node.plans[-1].poses)
    for charge, phase in ((0.1, "docked"), (0.95, "cleaning")):
        timer = node.every(0.1, "battery_state", lambda it=charge: BatteryState(percentage=it))
        node.until(lambda it=phase: node.phase == it)
        timer.cancel()
    assert node.stop() == 0
    assert '"phase": "cleaning"' in file.read_text()
    assert (tmp_path / "job.json.refused").read_text() == "{"
