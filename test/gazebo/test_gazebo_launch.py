"""`gazebo.launch.py` under real `ros2 launch`, with stand-ins for other packages."""

import os
import signal
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

import itertools

import yaml
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from astar_planner import load_map
from astar_planner.errors import InputError
from astar_planner.ros import launching
from astar_planner.sim.gazebo_world import world_sdf
from support import ROOT, sdf
from support.maps import room, save
from support.ros import LATCHED
from support.workspace import processes_in_session


def flags(words):
    """The flags of a command line, and the parameters in its files."""
    found = dict(zip(words[: words.index("--ros-args") : 2], words[1::2], strict=False))
    for flag, file in itertools.pairwise(words):
        if flag == "--params-file":
            found |= yaml.full_load(Path(file).read_text()).popitem()[1]["ros__parameters"]
    return found


def parameter(ros, node, name):
    request = GetParameters.Request(names=[name])
    return ros.call(GetParameters, f"{node}/get_parameters", request).values[0]


def is_copy(file, name):
    return Path(file).read_text() == (sdf.FOLDER / name).read_text()


def models(world):
    """The models of an SDF text, by name."""
    return {each.get("name"): each for each in ElementTree.fromstring(world).iter("model")}


def launched_models(workspace):
    return models(Path(workspace.arguments("gz")[-1]).read_text())


def bridged(workspace):
    """The entries of the bridge's config, by their ROS names."""
    file = Path(flags(workspace.arguments("parameter_bridge"))["config_file"])
    return sdf.by_ros_name(yaml.safe_load(file.read_text()))


def shown(workspace):
    """The topics that RViz's config displays."""
    config = yaml.safe_load(Path(flags(workspace.arguments("rviz2"))["-d"]).read_text())
    displays = config["Visualization Manager"]["Displays"]
    return {each["Topic"]["Value"] for each in displays if "Topic" in each}


@pytest.mark.parametrize("robot", sdf.ROBOTS)
def test_it_starts_everything_on_files_that_exist(ros, workspace, robot):
    workspace.launch(f"robot:={robot}")
    assert workspace.arguments("gz")[:-1] == ["-r"]
    # A reset would remove a robot that was not in the world's own file.
    world = launched_models(workspace)
    assert set(world) == {"floor", "walls", "crate", robot}
    assert sdf.pose_of(world[robot]) == [0] * 6
    assert bridged(workspace) == sdf.BRIDGE
    fixed = flags(workspace.arguments("static_transform_publisher"))
    assert (fixed["--frame-id"], fixed["--child-frame-id"]) == ("map", "odom")
    rviz = flags(workspace.arguments("rviz2"))
    assert Path(rviz["-d"]).is_file()
    assert rviz["use_sim_time"] is True

    assert is_copy(parameter(ros, "planner_node", "map_file").string_value, "room.yaml")
    for node in ("planner_node", "follower_node"):
        assert parameter(ros, node, "use_sim_time").bool_value
        assert parameter(ros, node, "safety_margin").double_value > 0
        assert (parameter(ros, node, "wheelbase").double_value > 0) == (robot == "ackermann")
    assert ros.stop() == 0
    assert "WARN" not in ros.log.replace("[WARNING] [launch]: user interrupted", "")


def test_a_users_map_becomes_a_world_for_as_long_as_it_runs(ros, workspace, tmp_path):
    grid = load_map(save(tmp_path, room((2, 2, 3, 3)), "my map"))
    workspace.launch(
        "map:=my map.yaml", "x:=1", "y:=-0.5", "yaw:=3", "headless:=true", "rviz:=false"
    )
    *words, world = workspace.arguments("gz")
    assert words == ["-r", "-s", "--headless-rendering"]
    launched = launched_models(workspace)
    made = models(world_sdf(grid.frame, grid.cells == 100))
    assert sdf.shapes(launched["walls"]) == sdf.shapes(made["walls"])
    assert sdf.pose_of(launched["diff"]) == [1, -0.5, 0, 0, 0, 3]
    assert parameter(ros, "follower_node", "use_sim_time").bool_value
    assert ros.stop() == 0
    assert "rviz2" not in ros.log
    assert not Path(world).exists()


def test_a_users_world_reaches_gazebo_whatever_its_name(ros, workspace, tmp_path):
    world = tmp_path / "Ann's $world.sdf"
    world.write_text('<sdf><world name="hers"><model name="sofa"/></world></sdf>')
    workspace.launch(f"map:={sdf.FOLDER / 'room.yaml'}", f"world:={world.name}")
    assert set(launched_models(workspace)) == {"sofa", "diff"}
    assert parameter(ros, "follower_node", "use_sim_time").bool_value


def test_one_command_has_the_vacuum_clean_with_no_planner_to_fight(ros, workspace):
    ros.expect_no_planner()
    phases = ros.listen(String, "cleaning_state", LATCHED)
    workspace.launch("robot:=vacuum", f"namespace:={ros.namespace}")
    ros.until(lambda: phases and phases[-1].data == "cleaning")
    assert set(launched_models(workspace)) == {"floor", "walls", "furniture", "vacuum"}
    assert set(bridged(workspace)) == {*sdf.BRIDGE, "/battery_state"}
    assert {"cleaned", "cleaning_route"} <= shown(workspace)
    assert parameter(ros, "follower_node", "robot_radius").double_value == 0.17
    assert not workspace.process_ids("planner_node")
    assert ros.stop() == 0
    assert not list(ros.ros_home.rglob("cleaning_job.json"))


def test_the_drone_is_in_the_hangar_and_its_velocities_go_to_the_bridge(ros, workspace):
    ros.expect_no_planner()
    workspace.launch("robot:=drone")
    assert set(launched_models(workspace)) == {"floor", "walls", "crate", "drone"}
    assert set(bridged(workspace)) == {"/clock", "/tf", "/odom", "/cloud", "/drone/cmd_vel"}
    assert "obstacles" in shown(workspace)
    ros.until(lambda: ros.node.count_publishers(f"{ros.namespace}/drone/cmd_vel"))
    ros.until(lambda: ros.node.count_subscribers(f"{ros.namespace}/cloud"))
    os.kill(workspace.process_ids("flight_node")[0], signal.SIGKILL)
    ros.until(lambda: not processes_in_session(ros.process))


def test_a_drones_2d_map_is_raised_into_walls_as_high_as_it_plans(ros, workspace, tmp_path):
    ros.expect_no_planner()
    workspace.launch("robot:=drone", f"map:={save(tmp_path, room((2, 2, 3, 3)))}", "x:=1", "y:=1")
    world = ElementTree.parse(workspace.arguments("gz")[-1]).getroot()
    assert sdf.corners(world, "walls")[-1].ravel() == pytest.approx([2, 2, 0, 3, 3, 3])
    assert parameter(ros, "flight_node", "map_height").double_value == 3


def test_real_sensing_starts_amcl_at_the_robots_pose(ros, workspace):
    workspace.launch("sensing:=real", "x:=1", "yaw:=0.5", "rviz:=false")
    amcl = flags(workspace.arguments("amcl"))
    assert [amcl[f"initial_pose.{name}"] for name in ("x", "y", "yaw")] == [1, 0, 0.5]
    assert amcl["base_frame_id"] == "base_link"
    assert list(flags(workspace.arguments("lifecycle_manager"))["node_names"]) == ["amcl"]
    assert set(bridged(workspace)) == {*sdf.BRIDGE, "/true_odom"}
    assert not workspace.process_ids("static_transform_publisher")
    assert parameter(ros, "follower_node", "use_sim_time").bool_value


@pytest.mark.parametrize(
    ("absent", "chosen", "message"),
    [
        ("rviz2", {}, "install ros-.ROS_DISTRO-rviz2, or give rviz:=false"),
        ("nav2_amcl", {"sensing": "real"}, "ROS_DISTRO-nav2-amcl, or give sensing:=ideal"),
        ("nav2_bringup", {"nav2": "true"}, "nav2:=true needs nav2_bringup"),
    ],
)
def test_a_missing_package_is_named_with_the_way_round_it(
    workspace, monkeypatch, absent, chosen, message
):
    monkeypatch.setenv("AMENT_PREFIX_PATH", workspace.search_path)
    installed = launching.get_packages_with_prefixes().keys() - {absent}
    monkeypatch.setattr(launching, "get_packages_with_prefixes", lambda: installed)
    file = run_path(str(ROOT / "launch" / "gazebo.launch.py"))
    defaults = {name: default for name, (default, *_) in file["ARGUMENTS"].items()}
    with pytest.raises(InputError, match=message):
        file["start"](defaults | chosen)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("robot:=tank", "is not valid"),
        ("world:=mine.sdf", "world needs map"),
        ("map:=none.yaml", "map: there is no file"),
        ("params_file:=none.yaml", "params_file: there is no file"),
        ("x:=left", "the start must be the numbers"),
        ("robot:=drone sensing:=real", "are for the robots on wheels"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(ros, workspace, words, message):
    assert workspace.launch(*words.split()).stop() != 0
    assert message in ros.log
    assert "process started" not in ros.log


@pytest.mark.parametrize("name", ["parameter_bridge", "follower_node"])
def test_gazebo_ends_when_a_program_that_brings_it_commands_dies(ros, workspace, name):
    workspace.launch("rviz:=false")
    workspace.arguments("gz")
    workspace.arguments("parameter_bridge")
    assert parameter(ros, "follower_node", "use_sim_time").bool_value
    os.kill(workspace.process_ids(name)[0], signal.SIGKILL)
    ros.until(lambda: not processes_in_session(ros.process))
