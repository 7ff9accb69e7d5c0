"""The nodes save what they saw when they are blocked, over real DDS."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

from astar_planner.navigation.incident import read_incident
from support.cleaning_node import CleaningHarness
from support.maps import room, save
from support.ros import stamped


def test_a_blocked_goal_is_saved_and_a_bad_folder_stops_nothing(ros, tmp_path):
    ros.start()
    ros.send_map(room((2, 0, 2.2, 5)))
    ros.place(0.5, 2.5)
    ros.go(1, 4)
    ros.send("goal_pose", stamped(4, 2.5))
    ros.until(lambda: "astar-planner explain" in ros.log)
    (file,) = (ros.ros_home / "astar_planner" / ros.namespace[1:] / "incidents").iterdir()
    assert f"astar-planner explain {file}" in ros.log
    stop = read_incident(file).stop
    assert (stop.reason, stop.goal) == ("unreachable", (4, 2.5, 0))

    assert ros.set("incident_folder", str(file / "not_a_folder")).successful
    ros.send("goal_pose", stamped(4, 1))
    ros.until(lambda: "is not saved" in ros.log)
    ros.send("goal_pose", stamped(40, 1))
    ros.until(lambda: "goal_outside_map" in ros.log)
    ros.go(1, 1)
    assert ros.stop() == 0
    assert ros.log.count("is not saved") == 1


def test_a_cleaning_job_that_cannot_begin_is_saved(ros_context, tmp_path):
    node = CleaningHarness(tmp_path)
    try:
        node.start(map_file=save(tmp_path, room((1, 1, 3, 3), size=80))).place(2, 2)
        assert node.command("start").success
        node.until(lambda: "astar-planner explain" in node.log)
    finally:
        node.close()
    (file,) = node.ros_home.rglob("incident_*")
    assert read_incident(file).stop.reason == "start_blocked"
