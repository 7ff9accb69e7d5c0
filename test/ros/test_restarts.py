"""Under real `ros2 launch`, each launch file starts a node again whenever it dies."""

import os
import signal

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from support.maps import room, save
from support.workspace import Workspace, processes_in_session


@pytest.fixture
def workspace(ros, tmp_path):
    ros.expect_no_planner()
    return Workspace(tmp_path / "install", ros, stand_ins=False)


@pytest.mark.parametrize(
    ("file", "node", "words"),
    [
        ("planner.launch.py", "planner_node", []),
        ("cleaning.launch.py", "cleaning_node", ["controller:=none"]),
        ("cleaning.launch.py", "follower_node", []),
        ("fleet.launch.py", "fleet_node", ["robots:=ann,bob"]),
        ("flight.launch.py", "flight_node", []),
    ],
)
def test_a_node_is_started_again_however_often_it_is_killed(ros, workspace, file, node, words):
    workspace.launch(*words, file=file)
    for kills in range(6):
        ros.until(lambda kills=kills: len(workspace.process_ids(node)) > kills)
        os.kill(workspace.process_ids(node)[-1], signal.SIGKILL)
    ros.until(lambda: len(workspace.process_ids(node)) == 7)
    # The nodes are still importing their modules, and would answer SIGINT with a traceback.
    ros.stop(signal.SIGKILL)


def test_the_path_of_a_killed_planner_is_withdrawn(ros, workspace, tmp_path):
    workspace.launch(
        f"map:={save(tmp_path, room())}", "pose_source:=initialpose", file="planner.launch.py"
    )
    ros.until(lambda: ros.states)
    ros.place(1, 1)
    ros.go(4, 1)
    os.kill(workspace.process_ids("planner_node")[0], signal.SIGKILL)
    ros.until(lambda: len(workspace.process_ids("planner_node")) == 2)
    assert not ros.next_plan(empty=True).poses


def test_a_node_that_cannot_start_ends_the_launch(ros, workspace, tmp_path):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters:\n    rolling_window: 20\n")
    workspace.launch("params_file:=mine.yaml", file="flight.launch.py")
    ros.until(lambda: not processes_in_session(ros.process))
    assert "flight_node cannot start" in ros.log
    assert "process[flight_node-1] was required" in ros.log
    assert len(workspace.process_ids("flight_node")) == 1
