"""`site_node` and `planner_node`, with the messages that RViz would send."""

import subprocess

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("interactive_markers", reason="needs interactive_markers")

from geometry_msgs.msg import Point, PointStamped
from std_msgs.msg import Header, String
from visualization_msgs.msg import InteractiveMarkerFeedback
from visualization_msgs.srv import GetInteractiveMarkers

from support.maps import hall, save
from support.ros import points
from support.workspace import node_command


@pytest.fixture
def site_file(ros, tmp_path):
    file = tmp_path / "site.yaml"
    file.write_text("version: 1\nplaces: {desk: [5, 2]}\n")
    ros.start(map_file=save(tmp_path, hall()))
    editor = subprocess.Popen([*node_command("site_node", ros.namespace), "-p", f"site:={file}"])
    yield file
    editor.kill()
    editor.wait()


def choose(ros, title):
    """Choose an entry of the last marker that has it."""

    def offering():
        markers = ros.call(GetInteractiveMarkers, "site_editor/get_interactive_markers").markers
        entries = ((marker, entry) for marker in markers for entry in marker.menu_entries)
        return [(marker, entry) for marker, entry in entries if entry.title == title]

    ros.until(offering)
    marker, entry = offering()[-1]
    feedback = InteractiveMarkerFeedback(header=marker.header, pose=marker.pose)
    feedback.marker_name, feedback.menu_entry_id = marker.name, entry.id
    feedback.event_type = feedback.MENU_SELECT
    ros.send("site_editor/feedback", feedback)


def test_a_zone_that_is_drawn_is_saved_and_holds_at_once(ros, site_file):
    ros.place(1, 2)
    asking = ros.every(0.5, "goal_place", lambda: String(data="Desk"))
    ros.until(lambda: ros.plans and ros.plans[-1].poses)
    asking.cancel()
    assert abs(points(ros.plans[-1])[:, 1] - 2).max() < 0.1
    click = PointStamped(header=Header(frame_id="map"), point=Point(x=3.0, y=2.0))
    ros.send("clicked_point", click)
    choose(ros, "Add a keep-out zone")
    ros.until(lambda: ros.plans[-1].poses and abs(points(ros.plans[-1])[:, 1] - 2).max() > 0.9)
    assert yaml.safe_load(site_file.read_text())["zones"][0]["kind"] == "keepout"
    ros.send("goal_place", String(data="dsk"))
    ros.reported("the nearest names are 'desk'")
