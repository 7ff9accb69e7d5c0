"""planner_server, as Nav2's other servers and nav2_simple_commander meet it."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")
pytest.importorskip("bond", reason="needs ROS 2's bond messages")
pytest.importorskip("tf2_ros", reason="needs ROS 2's tf2_ros")

from action_msgs.msg import GoalStatus
from bond.msg import Status
from geometry_msgs.msg import PolygonStamped
from nav2_msgs import srv
from nav2_msgs.msg import Costmap
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter

from support.maps import room
from support.nav2 import Nav2Harness, through, to_pose
from support.ros import LATCHED, points, stamped

# A pillar, and a closed cupboard in the top right corner.
ROOM = room((2, 2, 3, 3), (3.6, 3.6, 5, 3.7), (3.6, 3.6, 3.7, 5))
# A wall with a bent passage, which a disc fits through and a long car does not.
MAZE = room((30, 0, 33, 29), (31.6, 29, 33, 33), (30, 29.6, 31, 60), (31, 33.6, 33, 60), size=1200)
LONG_CAR = {
    "algorithm": "hybrid_astar",
    "footprint": "[[1.5, 0.2], [-0.3, 0.2], [-0.3, -0.2], [1.5, -0.2]]",
    "max_planning_time": 600.0,
}
STOCK_COSTMAP = {
    "global_frame": "map",
    "robot_base_frame": "base_link",
    "robot_radius": 0.22,
    "plugins": ["static_layer", "obstacle_layer", "inflation_layer"],
    "static_layer": {"plugin": "nav2_costmap_2d::StaticLayer"},
    "obstacle_layer": {
        "plugin": "nav2_costmap_2d::ObstacleLayer",
        "observation_sources": "scan",
        "scan": {"topic": "front_scan", "data_type": "LaserScan", "obstacle_max_range": 2.5},
    },
    "inflation_layer": {
        "plugin": "nav2_costmap_2d::InflationLayer",
        "cost_scaling_factor": 3.0,
        "inflation_radius": 0.7,
    },
}


@pytest.fixture
def nav2(ros_context, tmp_path):
    harness = Nav2Harness(tmp_path)
    yield harness
    harness.close()
    assert "Traceback" not in harness.log


@pytest.fixture
def commander(nav2):
    module = pytest.importorskip(
        "nav2_simple_commander.robot_navigator", reason="needs Nav2's nav2_simple_commander"
    )
    navigator = module.BasicNavigator(namespace=nav2.namespace)
    yield navigator
    navigator.destroy_node()


def validity(nav2, path):
    return nav2.call(srv.IsPathValid, "is_path_valid", srv.IsPathValid.Request(path=path))


def line(start, end, yaw=0.0):
    return Path(poses=[stamped(x, y, yaw) for x, y in np.linspace(start, end, 61)])


def costs(nav2):
    costmap = nav2.call(srv.GetCostmap, "global_costmap/get_costmap").map
    return np.array(costmap.data).reshape(costmap.metadata.size_y, costmap.metadata.size_x)


def test_simple_commander_gets_paths_and_the_costmap(nav2, commander):
    nav2.serve(ROOM)
    path = commander.getPath(stamped(1, 1), stamped(1, 4, 1.0), use_start=True)
    assert path.header.frame_id == "map"
    assert points(path)[[0, -1]].tolist() == [[1, 1], [1, 4]]
    assert path.poses[-1].pose.orientation.z == pytest.approx(math.sin(0.5))
    assert points(nav2.next_plan()).tolist() == points(path).tolist()

    stops = through([(4, 1), (1, 4)]).goals
    path = commander.getPathThroughPoses(stamped(1, 1), stops, "GridBased", use_start=True)
    assert [4, 1] in points(path).round(6).tolist()
    assert points(path)[-1].tolist() == [1, 4]

    commander.clearGlobalCostmap()
    costmap = commander.getGlobalCostmap()
    assert costmap.metadata.resolution == pytest.approx(0.05)
    assert np.array(costmap.data).reshape(100, 100)[50, [10, 38, 50]].tolist() == [0, 253, 254]


def test_simple_commander_gets_each_error_code(nav2, commander):
    hasty = {"max_planning_time": 1e-9}
    nav2.serve(ROOM, {"planner_plugins": ["GridBased", "Hasty"], "Hasty": hasty})
    cases = [
        (200, (1, 1), (math.nan, 1), "GridBased", "NaN"),
        (201, (1, 1), (4, 1), "Other", "GridBased, Hasty"),
        (201, (1, 1), (4, 1), "", "GridBased, Hasty"),
        (202, (1, 1), (4, 1, 0, "moon"), "GridBased", "moon"),
        (202, None, (4, 1), "GridBased", "no pose"),
        (203, (-1, 1), (4, 1), "GridBased", "outside"),
        (204, (1, 1), (9, 1), "GridBased", "outside"),
        (205, (2.5, 2.5), (4, 1), "GridBased", "start"),
        (206, (1, 1), (2.5, 2.5), "GridBased", "goal"),
        (207, (1, 1), (4, 3), "Hasty", "out of time"),
        (208, (1, 1), (4.5, 4.5), "GridBased", "cannot be reached"),
    ]
    for code, start, goal, planner, words in cases:
        begin, details = stamped(*start or (0, 0)), (planner, start is not None)
        result = commander._getPathImpl(begin, stamped(*goal), *details)
        assert (commander.status, result.error_code) == (GoalStatus.STATUS_ABORTED, code)
        assert words in result.error_msg
        result = commander._getPathThroughPosesImpl(begin, through([goal]).goals, *details)
        assert (commander.status, result.error_code) == (GoalStatus.STATUS_ABORTED, code + 100)
    result = commander._getPathThroughPosesImpl(stamped(1, 1), through([]).goals, "GridBased", True)
    assert result.error_code == 309
    assert not nav2.plans


def test_it_serves_and_bonds_only_while_active(nav2):
    beats = nav2.listen(Status, "bond", 100)
    nav2.serve(ROOM, active=False)
    request = to_pose((4, 1), (1, 1))
    assert not nav2.transition("activate")
    assert nav2.state() == "unconfigured"
    bonds = set()
    for _ in range(2):
        assert nav2.transition("configure")
        assert not nav2.submit(request).accepted
        assert not beats
        assert nav2.transition("activate")
        assert nav2.state() == "active"
        assert nav2.ask(request).path.poses
        nav2.until(lambda: len(beats) >= 3)
        assert {(beat.id, beat.active) for beat in beats} == {("planner_server", True)}
        assert nav2.transition("deactivate")
        nav2.until(lambda: not beats[-1].active)
        bonds |= {beat.instance_id for beat in beats}
        beats.clear()
        assert nav2.transition("cleanup")
    assert len(bonds) == 2
    assert nav2.stop() == 0


def test_a_long_search_can_be_cancelled_preempted_and_talked_over(nav2):
    beats = nav2.listen(Status, "bond", 100)
    nav2.serve(MAZE, LONG_CAR)
    endless, easy = to_pose((50, 30), (10, 30)), to_pose((15, 30), (10, 30))
    path = nav2.ask(easy).path

    handle = nav2.submit(endless)
    end, heard = handle.get_result_async(), len(beats)
    nav2.until(lambda: len(beats) > heard + 3)
    assert validity(nav2, path).is_valid
    assert costs(nav2).shape == (1200, 1200)
    nav2.call(srv.ClearEntireCostmap, "global_costmap/clear_entirely_global_costmap")
    assert not end.done()
    assert nav2.wait(handle.cancel_goal_async()).goals_canceling
    assert nav2.wait(end).status == GoalStatus.STATUS_CANCELED

    handle = nav2.submit(endless)
    assert nav2.ask(easy).path.poses
    end = nav2.outcome(handle)
    assert (end.status, end.result.error_msg) == (
        GoalStatus.STATUS_ABORTED,
        "a newer goal took over",
    )

    handle = nav2.submit(endless)
    assert nav2.transition("deactivate")
    assert "deactivated" in nav2.outcome(handle).result.error_msg

    assert nav2.transition("activate")
    end = nav2.submit(endless).get_result_async()
    assert nav2.stop() == 0
    assert nav2.wait(end).status == GoalStatus.STATUS_ABORTED


def test_a_request_waits_for_the_map_and_goal_pose_is_left_to_bt_navigator(nav2):
    nav2.serve(server={"costmap_update_timeout": 0.1})
    result = nav2.ask(to_pose((4, 1), (1, 1)))
    assert (result.error_code, result.error_msg) == (207, "no map has been received yet")
    assert not validity(nav2, line((1, 1), (4, 1))).is_valid
    assert set_parameter(nav2, "costmap_update_timeout", 60.0).successful
    handle = nav2.submit(to_pose((4, 1), (1, 1)))
    nav2.send_map(ROOM)
    assert nav2.outcome(handle).result.path.poses
    assert nav2.node.count_subscribers("goal_pose") == 0


def test_scan_obstacles_reach_the_costmap_the_check_and_every_planner(nav2):
    server = {"planner_plugins": ["A", "B"], "B": {"smooth": False}, "scan_timeout": 0}
    nav2.serve(ROOM, server, STOCK_COSTMAP)
    shown = nav2.listen(OccupancyGrid, "global_costmap/costmap", LATCHED)
    raw = nav2.listen(Costmap, "global_costmap/costmap_raw", LATCHED)
    outlines = nav2.listen(PolygonStamped, "global_costmap/published_footprint", 1)
    nav2.stand_at(1, 1.025)
    straight = nav2.ask(to_pose((4, 1.025), planner="B")).path
    assert validity(nav2, straight).is_valid

    def see_obstacle():
        """Scans are read best-effort, so one may be lost."""
        lidar = nav2.every(0.1, "front_scan", lambda: nav2.scan(1.51))
        nav2.until(lambda: costs(nav2)[20, 50] == 254)
        lidar.cancel()
        nav2.pause(0.3)

    see_obstacle()
    nav2.until(lambda: shown and shown[-1].data[2050] == 100 and raw and raw[-1].data[2050] == 254)
    nav2.until(lambda: outlines)
    assert max(point.x for point in outlines[-1].polygon.points) == pytest.approx(1.22)
    verdict = validity(nav2, straight)
    assert not verdict.is_valid
    assert abs(points(straight)[verdict.invalid_pose_indices, 0] - 2.525).max() < 0.3
    for planner in "AB":
        path = nav2.ask(to_pose((4, 1.025), planner=planner)).path
        assert np.hypot(*(points(path) - (2.525, 1.025)).T).min() > 0.22
        assert validity(nav2, path).is_valid

    def clear(kind, word, **details):
        nav2.call(kind, f"global_costmap/clear_{word}_global_costmap", kind.Request(**details))
        # A plan waits for the costmap to catch up.
        nav2.ask(to_pose((1, 2), planner="A"))

    clear(srv.ClearCostmapAroundRobot, "around", reset_distance=2.0)
    clear(srv.ClearCostmapExceptRegion, "except", reset_distance=4.0)
    assert costs(nav2)[20, 50] == 254
    for kind, word, details in (
        (srv.ClearCostmapAroundRobot, "around", {"reset_distance": 4.0}),
        (srv.ClearCostmapExceptRegion, "except", {"reset_distance": 2.0}),
        (srv.ClearEntireCostmap, "entirely", {}),
    ):
        see_obstacle()
        clear(kind, word, **details)
        assert costs(nav2)[[20, 50], 50].tolist() == [0, 254]


def test_a_lidar_that_falls_silent_times_requests_out(nav2):
    nav2.serve(ROOM, {"scan_timeout": 0.2, "costmap_update_timeout": 0})
    nav2.stand_at(1, 1)
    nav2.ask(to_pose((1, 4), (1, 1)))
    lidar = nav2.every(0.05, "scan", lambda: nav2.scan(0.51))
    nav2.until(lambda: (costs(nav2)[19:21, 30] == 254).any())
    lidar.cancel()
    nav2.until(lambda: nav2.ask(to_pose((1, 4), (1, 1))).error_code == 207)
    assert "no usable scan" in nav2.ask(to_pose((1, 4), (1, 1))).error_msg


def test_is_path_valid_looks_from_the_robot_on_and_at_the_footprint(nav2):
    footprint = "[[0.6, 0.1], [-0.6, 0.1], [-0.6, -0.1], [0.6, -0.1]]"
    nav2.serve(ROOM, costmap={"footprint": footprint, "robot_base_frame": "body"})
    nav2.until(lambda: validity(nav2, line((1, 1.7), (4, 1.7))).is_valid)
    assert not validity(nav2, line((1, 1.7), (4, 1.7), yaw=math.pi / 2)).is_valid
    for path in (Path(), line((1, 1), (6, 1)), line((1, 1), (math.nan, 1))):
        assert not validity(nav2, path).is_valid
    across = line((1, 2.5), (4.3, 2.5))
    assert not validity(nav2, across).is_valid
    nav2.stand_at(3.8, 2.5, frame="body")
    nav2.until(lambda: validity(nav2, across).is_valid)


def test_replanning_to_one_goal_holds_the_route(nav2):
    nav2.serve(room((2, 2, 3, 3)))

    def side(start, goal=(4.5, 2.5)):
        path = points(nav2.ask(to_pose(goal, start)).path)
        assert path[0].tolist() == list(start)
        return np.sign(path[abs(path[:, 0] - 2.5).argmin(), 1] - 2.5)

    assert [side((0.5, y)) for y in (2.65, 2.4, 2.6, 2.4)] == [1, 1, 1, 1]
    assert side((0.5, 2.4), goal=(4.6, 2.5)) == -1


def set_parameter(nav2, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return nav2.call(SetParameters, "planner_server/set_parameters", request).results[0]


def test_planner_id_chooses_among_planners_with_settings_of_their_own(nav2):
    grid = room((2, 2, 3, 3))
    grid.cells[80:, :20] = -1
    navfn = {"plugin": "nav2_navfn_planner::NavfnPlanner", "use_astar": False}
    server = {
        "planner_plugins": ["GridBased", "Strict", "Car"],
        "GridBased": navfn | {"tolerance": 0.5, "allow_unknown": True},
        "Strict": {"algorithm": "dstar_lite", "tolerance": 0},
        "Car": {"plugin": "nav2_smac_planner::SmacPlannerHybrid", "minimum_turning_radius": 0.5},
    }
    nav2.serve(grid, server)
    assert "not used: GridBased.use_astar" in nav2.log
    request = GetParameters.Request(names=["planner_plugins"])
    (names,) = nav2.call(GetParameters, "planner_server/get_parameters", request).values
    assert names.string_array_value == server["planner_plugins"]

    def code(goal, planner):
        return nav2.ask(to_pose(goal, (1, 1), planner)).error_code

    for goal in ((2.1, 2.5), (0.3, 4.7)):
        assert (code(goal, "GridBased"), code(goal, "Strict")) == (0, 206)
    about_turn = to_pose((1, 1, math.pi), (1.5, 1), "Car")
    assert np.hypot(*np.diff(points(nav2.ask(about_turn).path), axis=0).T).sum() > 1.5

    assert set_parameter(nav2, "Strict.tolerance", 0.5).successful
    assert code((2.1, 2.5), "Strict") == 0
    assert "planner Car: algorithm must be" in set_parameter(nav2, "Car.algorithm", "rrt").reason
    assert not set_parameter(nav2, "planner_plugins", ["Other"]).successful


def test_the_body_and_the_inflation_come_from_global_costmap(nav2):
    cloud = {"observation_sources": "cloud", "cloud": {"data_type": "PointCloud2"}}
    costmap = STOCK_COSTMAP | {"robot_radius": 0.45, "footprint_padding": 0.05}
    costmap["obstacle_layer"] = costmap["obstacle_layer"] | cloud
    nav2.serve(ROOM, costmap=costmap)
    assert "obstacle_layer.cloud is not read" in nav2.log
    nav2.ask(to_pose((1, 4), (1, 1)))
    row = costs(nav2)[50, :40]
    assert ((row == 253).sum(), (row > 0).sum()) == (10, 14)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"costmap": {"robot_radius": -1.0}}, "global_costmap: robot_radius must be"),
        ({"server": {"GridBased": {"tolerance": "far"}}}, "planner GridBased: goal_tolerance"),
        ({"server": {"planner_plugins": "GridBased"}}, "planner_plugins must be a list"),
    ],
)
def test_bad_parameters_stop_it_from_starting(nav2, sections, words):
    assert nav2.serve(**sections, active=False).stop() == 2
    assert words in nav2.log
