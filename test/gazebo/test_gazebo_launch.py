"""`gazebo.launch.py` under real `ros2 launch`, with stand-ins for ros_gz, tf2_ros and RViz."""

import os
import shutil
import signal
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

import itertools

import yaml
from rcl_interfaces.srv import GetParameters

from astar_planner import load_map
from astar_planner.sim.gazebo_world import world_sdf
from support import sdf
from support.maps import room, save
from support.workspace import processes_in_session


def flags(words):
    """The flags of a command line, and the parameters in its files."""
    found = dict(zip(words[: words.index("--ros-args") : 2], words[1::2], strict=False))
    for flag, file in itertools.pairwise(words):
        if flag == "--params-file":
            found |= yaml.safe_load(Path(file).read_text())["/**"]["ros__parameters"]
    return found


def parameter(ros, node, name):
    request = GetParameters.Request(names=[name])
    return ros.call(GetParameters, f"{node}/get_parameters", request).values[0]


def is_copy(file, name):
    return Path(file).read_text() == (sdf.FOLDER / name).read_text()


@pytest.mark.parametrize("robot", sdf.ROBOTS)
def test_it_starts_everything_on_files_that_exist(ros, workspace, robot):
    workspace.launch(f"robot:={robot}")
    run, world = workspace.arguments("gz")
    assert run == "-r"
    assert is_copy(world, "room.sdf")
    spawn = flags(workspace.arguments("create"))
    assert is_copy(spawn["-file"], f"{robot}.sdf")
    assert tuple(float(spawn[flag]) for flag in ("-x", "-y", "-Y")) == sdf.START
    assert is_copy(flags(workspace.arguments("parameter_bridge"))["config_file"], "bridge.yaml")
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
    assert Path(world).read_text() == world_sdf(grid.frame, grid.cells == 100)
    spawn = flags(workspace.arguments("create"))
    assert [float(spawn[flag]) for flag in ("-x", "-y", "-Y")] == [1, -0.5, 3]
    assert parameter(ros, "follower_node", "use_sim_time").bool_value
    assert ros.stop() == 0
    assert "rviz2" not in ros.log
    assert not Path(world).exists()


def test_a_users_world_reaches_gazebo_whatever_its_name(ros, workspace, tmp_path):
    world = shutil.copy(sdf.FOLDER / "room.sdf", tmp_path / "Ann's $world.sdf")
    workspace.launch(f"map:={sdf.FOLDER / 'room.yaml'}", f"world:={world.name}")
    assert workspace.arguments("gz") == ["-r", str(world)]
    assert parameter(ros, "follower_node", "use_sim_time").bool_value


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("robot:=tank", "is not valid"),
        ("world:=mine.sdf", "world needs map"),
        ("map:=none.yaml", "map: there is no file"),
        ("params_file:=none.yaml", "params_file: there is no file"),
        ("x:=left", "the start must be the numbers"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(ros, workspace, word, message):
    assert workspace.launch(word).stop() != 0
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
