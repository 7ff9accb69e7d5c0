"""The plugin in Nav2's own planner_server, on the stock parameters but for what each test says."""

import itertools
import math
import os
import re

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

import yaml
from action_msgs.msg import GoalStatus
from ament_index_python import get_packages_with_prefixes
from composition_interfaces.srv import LoadNode, UnloadNode
from nav2_msgs.action import ComputePathToPose
from nav2_msgs.msg import CostmapFilterInfo, SpeedLimit
from rclpy.parameter import Parameter
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from astar_planner import OccupancyMap
from astar_planner.nav2.parameters import OURS
from support import extension, oracles
from support.maps import room
from support.nav2 import (
    CODES,
    PLUGIN,
    Nav2Harness,
    needs_plugin,
    poses_of,
    program,
    shared,
    stock_parameters,
)
from support.ros import map_message, stamped

pytestmark = needs_plugin

START, GOAL = (1, 2.5, 0), (4, 2.5, 0)
WALL = room((2.4, 1, 2.6, 5))
SQUARE = "[[.3, .3], [-.3, .3], [-.3, -.3], [.3, -.3]]"
STATIC = {"plugin": "nav2_costmap_2d::StaticLayer", "map_subscribe_transient_local": True}
LATTICES = "sample_primitives/5cm_resolution/1m_turning_radius"


@pytest.fixture
def nav2(ros_context, tmp_path):
    """Whatever the test did to the server, it must end cleanly."""
    harness = Nav2Harness(tmp_path)
    yield harness
    harness.close()
    assert harness.process.returncode == 0, harness.log


def clearance(poses, grid):
    return oracles.clearance(poses, oracles.squares(grid, grid.cells == 100))


def tightest_turn(poses):
    steps = np.diff(poses, axis=0)
    turns = np.abs((steps[:, 2] + math.pi) % math.tau - math.pi)
    return (np.hypot(*steps[:, :2].T)[turns > 1e-6] / turns[turns > 1e-6]).min()


def reverses(poses):
    steps = np.diff(poses[:, 0] + 1j * poses[:, 1])
    return ((steps * np.exp(-1j * poses[:-1, 2])).real < -1e-6).any()


def test_one_line_gives_paths_to_a_pose_and_through_poses(nav2):
    nav2.serve(WALL)
    poses = nav2.path((4, 2.5, 1))
    assert poses[[0, -1], :2] == pytest.approx(np.array([START, GOAL])[:, :2])
    assert poses[-1, 2] == pytest.approx(1)
    assert clearance(poses, WALL) > 0.25
    path = nav2.through((1, 4), (4, 4), GOAL).path
    assert path.header.frame_id == path.poses[1].header.frame_id == "map"
    assert nav2.is_valid(path)
    assert np.hypot(*(poses_of(path)[:, :2] - (1, 4)).T).min() < 1e-6
    assert "GridBased: astar for a circle of radius 0.23 m," in nav2.log


@pytest.mark.skipif(
    not hasattr(ComputePathToPose.Goal(), "viapoints"), reason="needs Nav2 1.5's via points"
)
def test_via_points_may_be_in_any_frame(nav2):
    nav2.serve(WALL).fix("map", "shelf", 1, 4)
    request = ComputePathToPose.Goal(goal=stamped(*GOAL), planner_id="GridBased")
    for frame, code in (("nowhere", CODES.TF_ERROR), ("shelf", 0)):
        request.viapoints = [stamped(0.2, 0, frame=frame)]
        handle = nav2.submit(ComputePathToPose, "compute_path_to_pose", request)
        result = nav2.wait(handle.get_result_async()).result
        assert result.error_code == code
    assert np.hypot(*(poses_of(result.path)[:, :2] - (1.2, 4)).T).min() < 1e-6


def test_failures_have_nav2s_codes_and_our_messages(nav2):
    nav2.serve(room((2.4, 0, 2.6, 5), (0.5, 3.5, 2, 5)))
    for goal, start, code, text in [
        ((9, 9), None, CODES.GOAL_OUTSIDE_MAP, "goal (9, 9) m is outside the map"),
        (GOAL, (-1, 0), CODES.START_OUTSIDE_MAP, "start (-1, 0) m is outside the map"),
        (GOAL, None, CODES.NO_VALID_PATH, "obstacles close every way"),
        ((1.2, 4.5), None, CODES.NO_VALID_PATH, "goal (1.2, 4.5) m is inside an obstacle"),
        (START, (1.2, 4.5), CODES.NO_VALID_PATH, "start (1.2, 4.5) m is inside an obstacle"),
    ]:
        assert nav2.ask(goal, start).error_code == code
        nav2.until(lambda: text in nav2.log)  # noqa: B023
    assert nav2.set("GridBased.max_planning_time", 1e-9, "planner_server").successful
    assert nav2.ask((1, 1)).error_code == CODES.TIMEOUT


def begin_a_long_search(nav2):
    """Ask for a bend that a long car cannot take. Return the goal's handle and result's future."""
    cells = np.zeros((1200, 1200), dtype=np.int8)
    cells[:, 600:660] = 100
    cells[580:592, 600:632] = cells[580:672, 620:632] = cells[660:672, 620:660] = 0
    long_car = {"footprint": "[[1.5, 0.2], [-0.3, 0.2], [-0.3, -0.2], [1.5, -0.2]]"}
    planners = {
        "GridBased": {"min_turning_radius": 0.4, "safety_margin": 0, "max_planning_time": 1e6}
    }
    nav2.serve(OccupancyMap(cells, 0.05), planners, long_car)
    nav2.path((12, 30, 0), (10, 30, 0))
    handle = nav2.request((50, 30, 0), (10, 30, 0))
    outcome = handle.get_result_async()
    nav2.pause(0.5)
    assert not outcome.done()
    return handle, outcome


def test_a_search_can_be_cancelled(nav2):
    handle, outcome = begin_a_long_search(nav2)
    handle.cancel_goal_async()
    assert nav2.wait(outcome).status == GoalStatus.STATUS_CANCELED
    assert nav2.ask((12, 30, 0), (10, 30, 0)).error_code == 0


def test_deactivating_the_server_ends_a_search(nav2):
    _, outcome = begin_a_long_search(nav2)
    nav2.go_through("deactivate")
    assert nav2.wait(outcome).status == GoalStatus.STATUS_ABORTED
    assert_the_search_was_cut_short(nav2)
    nav2.go_through("activate")
    assert nav2.ask((12, 30, 0), (10, 30, 0)).error_code == 0


def test_ctrl_c_ends_a_search(nav2):
    begin_a_long_search(nav2)
    assert nav2.stop() == 0
    assert_the_search_was_cut_short(nav2)


def assert_the_search_was_cut_short(nav2):
    assert "Goal was canceled" in nav2.log
    # Nav2 says this once it has waited for half a second.
    assert "missed deadline to stop" not in nav2.log


def test_another_packages_layer_and_search_are_chosen_by_name(nav2, tmp_path, monkeypatch):
    extension.install(tmp_path, monkeypatch)
    nav2.serve(room(), {"GridBased": {"layers": ["wet_floor"]}, "Own": {"algorithm": "wavefront"}})
    assert extension.nearest_to_the_wet_floor(nav2.path(GOAL)) > 0.9
    assert nav2.path(GOAL, START, "Own")[-1, :2] == pytest.approx(GOAL[:2])
    assert "wavefront for a circle" in nav2.log


def test_parameters_change_at_run_time_and_outlive_a_reset(nav2):
    car = {"minimum_turning_radius": 0.5}
    nav2.serve(WALL, {"GridBased": {}, "Car": car})
    assert (nav2.get("GridBased.tolerance"), nav2.get("GridBased.allow_unknown")) == (0.5, True)
    refusal = nav2.set("GridBased.safety_margin", -1, "planner_server")
    assert not refusal.successful
    assert "safety_margin must be" in refusal.reason
    assert nav2.set("GridBased.safety_margin", 1, "planner_server").successful
    assert nav2.set("Car.minimum_turning_radius", 0.7, "planner_server").successful
    for _ in range(2):
        assert nav2.ask(GOAL).error_code == CODES.NO_VALID_PATH
        assert tightest_turn(nav2.path((4, 1, 0), (1, 1, -0.5), "Car")) > 0.69
        nav2.go_through("deactivate", "cleanup", "configure", "activate")
    assert nav2.set("GridBased.safety_margin", "auto", "planner_server").successful
    nav2.path(GOAL)
    assert nav2.set("robot_radius", 1.2, "global_costmap/global_costmap").successful
    assert nav2.ask(GOAL).error_code == CODES.NO_VALID_PATH


def test_a_misspelt_setting_fails_to_configure(nav2):
    nav2.serve(WALL, {"GridBased": {"safety_margn": 0.1}}, active=False)
    assert not nav2.transition("configure")
    assert "did you mean safety_margin?" in nav2.log
    assert nav2.state() == "unconfigured"


def names_in(tree):
    """Yield the last part of each parameter's name in a file's tree."""
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from names_in(value)
        else:
            yield name.rpartition(".")[2]


def test_any_name_from_nav2s_own_file_may_be_left_in_the_section(nav2):
    ours = OURS | {"plugin", "tolerance", "smooth_path"}
    strays = {*names_in(stock_parameters()), "allow_reversing"} - ours
    assert strays > {"xy_goal_tolerance", "yaw_goal_tolerance", "rolling_window"}
    nav2.serve(WALL, {"GridBased": dict.fromkeys(strays, 1)}).path(GOAL)
    warning = r"\[WARN\].* GridBased: these parameters have no effect on this planner: (.*)"
    (listed,) = re.findall(warning, nav2.log)
    assert set(listed.split(", ")) == strays


def test_a_package_that_cannot_be_imported_fails_to_configure(nav2, tmp_path):
    (tmp_path / "astar_planner.py").write_text("raise SystemExit('broken')")
    nav2.serve(WALL, active=False, env=[f"PYTHONPATH={tmp_path}"])
    assert not nav2.transition("configure")
    assert "astar_planner cannot run in" in nav2.log
    assert nav2.state() == "unconfigured"


def test_no_python_error_takes_the_server_down(nav2, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from astar_planner.nav2.routes import Routes\n"
        "errors, plan = [SystemExit, KeyboardInterrupt, MemoryError, RecursionError], Routes.plan\n"
        "def failing(*words):\n"
        "    if errors:\n"
        "        raise errors.pop()\n"
        "    return plan(*words)\n"
        "Routes.plan = failing\n"
    )
    nav2.serve(WALL, env=[f"PYTHONPATH={tmp_path}:{os.environ['PYTHONPATH']}"])
    assert [nav2.ask(GOAL).error_code for _ in range(5)] == [CODES.UNKNOWN] * 4 + [0]
    assert "SystemExit" in nav2.log


def test_it_is_loaded_into_a_container_again_and_again(nav2):
    container = program("rclcpp_components", "component_container_isolated")
    nav2.run([container, *nav2.ros_arguments(), "-r", "ComponentManager:__node:=container"])
    nav2.fix("map", "base_link", *START[:2])
    nav2.latch("map", map_message(WALL))
    load = LoadNode.Request(package_name="nav2_planner", plugin_name="nav2_planner::PlannerServer")
    load.node_namespace = nav2.namespace
    load.parameters = [Parameter("GridBased.plugin", value=PLUGIN).to_parameter_msg()]
    load.parameters += [Parameter("bond_heartbeat_period", value=0.0).to_parameter_msg()]
    for count in (1, 2):
        loaded = nav2.call(LoadNode, "container/_container/load_node", load)
        nav2.go_through("configure", "activate")
        nav2.until(lambda: nav2.cost_at(2.5, 2.5) == 254)
        assert clearance(nav2.path(GOAL), WALL) > 0.25
        assert nav2.log.count(f"of type {PLUGIN}") == count
        nav2.go_through("deactivate", "cleanup")
        unload = UnloadNode.Request(unique_id=loaded.unique_id)
        assert nav2.call(UnloadNode, "container/_container/unload_node", unload).success
        nav2.pause(1)


def test_paths_are_stamped_in_simulated_time(nav2):
    nav2.serve(WALL, active=False, use_sim_time=True)
    ticks = itertools.count()
    nav2.every(0.02, "clock", lambda: Clock(clock=Time(seconds=100 + 0.02 * next(ticks)).to_msg()))
    nav2.go_through("configure", "activate")
    assert 100 <= nav2.ask(GOAL).path.header.stamp.sec < 200
    # The costmap of Nav2 1.5 cannot stop once the clock has.
    nav2.go_through("deactivate")


class TestTheUsersCostmap:
    def test_two_static_layers(self, nav2):
        second = STATIC | {"map_topic": f"{nav2.namespace}/second"}
        layers = {"plugins": ["static_layer", "second", "inflation_layer"], "second": second}
        other = room((3.2, 0, 3.4, 3))
        nav2.latch("second", map_message(other))
        nav2.serve(room((1.6, 2, 1.8, 5)), costmap=layers | {"use_maximum": True})
        nav2.until(lambda: nav2.cost_at(3.3, 2) == nav2.cost_at(1.7, 3) == 254)
        assert clearance(nav2.path(GOAL), room((3.2, 0, 3.4, 3), (1.6, 2, 1.8, 5))) > 0.25

    def test_keepout_and_speed_filters(self, nav2):
        costmap = {"filters": ["Keepout", "Speed"]}
        for number, (name, mask) in enumerate(
            {"Keepout": WALL, "Speed": room((0, 0, 5, 5), value=40)}.items()
        ):
            topic = f"{nav2.namespace}/{name}"
            costmap[name] = {"plugin": f"nav2_costmap_2d::{name}Filter", "filter_info_topic": topic}
            info = CostmapFilterInfo(type=number, filter_mask_topic=f"{topic}_mask", multiplier=1.0)
            nav2.latch(name, info)
            nav2.latch(f"{name}_mask", map_message(mask))
        costmap["Speed"]["speed_limit_topic"] = f"{nav2.namespace}/speed_limit"
        limits = nav2.listen(SpeedLimit, "speed_limit", 10)
        nav2.serve(room(), costmap=costmap)
        nav2.until(lambda: nav2.cost_at(2.5, 2.5) == 254 and limits)
        assert clearance(nav2.path(GOAL), WALL) > 0.25
        assert limits[0].speed_limit == 40

    def test_a_point_cloud_in_a_rolling_window_with_no_map(self, nav2):
        source = {"topic": f"{nav2.namespace}/points", "data_type": "PointCloud2"}
        source |= {"max_obstacle_height": 2.0, "obstacle_max_range": 99.0}
        obstacles = {"plugin": "nav2_costmap_2d::ObstacleLayer", "observation_sources": "points"}
        costmap = {"rolling_window": True, "width": 10, "height": 10}
        costmap |= {"plugins": ["obstacle_layer", "inflation_layer"]}
        nav2.serve(costmap=costmap | {"obstacle_layer": obstacles | {"points": source}})
        assert abs(nav2.path(GOAL)[:, 1] - 2.5).max() < 0.05
        pallet = [(2.52, y, 0.2) for y in np.arange(2.02, 3, 0.04)]
        nav2.every(0.1, "points", lambda: nav2.cloud(pallet))
        nav2.until(lambda: nav2.cost_at(2.52, 2.5) == 254)
        assert clearance(nav2.path(GOAL), room((2.5, 2, 2.55, 3))) > 0.2
        assert nav2.ask((7, 2.5)).error_code == CODES.GOAL_OUTSIDE_MAP
        nav2.fix("map", "base_link", 4, 2.5)
        nav2.until(lambda: nav2.cost_at(8.5, 2.5) is not None)
        assert nav2.path((7, 2.5))[-1, 0] == 7

    def test_a_map_that_grows(self, nav2):
        nav2.serve(WALL).path(GOAL)
        larger = room((3.4, 2, 3.6, 6), size=200, origin=(-1, -1, 0))
        nav2.latch("map", map_message(larger))
        nav2.until(lambda: nav2.cost_at(8, 8) == 0 and nav2.cost_at(2.5, 2.5) == 254)
        assert clearance(nav2.path((8, 2.5)), larger) > 0.25

    def test_a_square_passes_doors_that_its_circle_does_not(self, nav2):
        rooms = room((2.4, 0, 2.6, 3), (2.4, 3.85, 2.6, 5), (2.6, 2, 3.4, 2.1), (4.25, 2, 5, 2.1))
        nav2.serve(rooms, costmap={"footprint": SQUARE})
        rng = np.random.default_rng(0)
        for _ in range(20):
            start = rng.uniform((0.6, 0.6, -3), (1.8, 4.4, 3))
            goal = rng.uniform((3.2, 0.6, -3), (4.4, 1.4, 3))
            nav2.fix("map", "base_link", *start[:2])
            assert nav2.path(goal, tuple(start))[-1] == pytest.approx(goal)

    @pytest.mark.parametrize(
        ("planner", "costmap"),
        [({}, {}), ({"allow_unknown": False}, {"track_unknown_space": False})],
    )
    def test_unknown_space_is_open_where_nav2_takes_it_so(self, nav2, planner, costmap):
        nav2.serve(room((2, 0, 5, 5), value=-1), {"GridBased": planner}, costmap)
        assert nav2.path(GOAL)[-1] == pytest.approx(GOAL)

    def test_values_that_nav2_takes(self, nav2):
        hybrid = {"motion_model_for_search": "REEDS_SHEPP", "reverse_penalty": 0.3}
        costmap = {"footprint": "[[.5, .3], [.5, -.3], [-.5, -.3], [-.5, .3]]"}
        nav2.serve(room(), {"GridBased": hybrid}, costmap | {"lethal_cost_threshold": 150})
        assert reverses(nav2.path((1, 2.5, 0), (3, 2.5, 0)))


def absent_servers():
    """The packages that Nav2's navigation_launch.py starts, and that are not installed."""
    text = shared("nav2_bringup", "launch/navigation_launch.py").read_text()
    started = set(re.findall(r"package='(\w+)'", text))
    return sorted(started - get_packages_with_prefixes().keys())


class TestTheLaunchFile:
    @pytest.fixture(autouse=True)
    def whole_stack(self):
        if absent := absent_servers():
            pytest.skip(f"needs {', '.join(absent)}")

    def launch(self, nav2, planners, *command):
        tree = stock_parameters()
        tree["planner_server"]["ros__parameters"] |= planners
        (nav2.folder / "mine.yaml").write_text(yaml.safe_dump(tree))
        words = ["params_file:=mine.yaml", "autostart:=false", f"namespace:={nav2.namespace[1:]}"]
        nav2.run(["ros2", "launch", *command, *words])
        nav2.fix("map", "base_link", *START[:2])
        nav2.latch("map", map_message(room(size=200)))
        nav2.go_through("configure", "activate")
        nav2.until(lambda: nav2.cost_at(9, 9) == 0)

    def test_each_stock_planner_is_swapped_and_keeps_its_vehicle(self, nav2):
        planners = {"Hybrid": {"plugin": "nav2_smac_planner::SmacPlannerHybrid"}}
        for model in ("ackermann", "diff", "omni"):
            file = f"$(find-pkg-share nav2_smac_planner)/{LATTICES}/{model}/output.json"
            planners[model] = {"plugin": "nav2_smac_planner::SmacPlannerLattice"}
            planners[model]["lattice_filepath"] = file
        planners["planner_plugins"] = ["GridBased", *planners]
        self.launch(nav2, planners, "astar_planner", "nav2.launch.py")
        assert len(re.findall(f"plugin .* of type {PLUGIN}", nav2.log)) == 5
        beside = (5, 6, 0), (5, 5, 0)
        for name, radius in (("Hybrid", 0.4), ("ackermann", 1.0)):
            poses = nav2.path(*beside, name)
            assert tightest_turn(poses) == pytest.approx(radius, rel=0.01)
            assert not reverses(poses)
        for name in ("GridBased", "diff", "omni"):
            assert abs(nav2.path(*beside, name)[:, 0] - 5).max() < 0.05

    def test_it_is_included_in_a_namespace_as_nav2s_bringup_includes_its_own(self, nav2, tmp_path):
        (tmp_path / "outer.launch.xml").write_text(
            '<launch><group><push-ros-namespace namespace="$(var namespace)"/>'
            f'<include file="{shared("astar_planner", "launch/nav2.launch.py")}"/></group></launch>'
        )
        self.launch(nav2, {}, "outer.launch.xml")
        assert nav2.get("GridBased.plugin") == PLUGIN
        nav2.path(GOAL)
