"""The files of `gazebo/`, held to each other and to the map."""

import math
from dataclasses import asdict
from xml.etree.ElementTree import canonicalize, tostring

import pytest
import shapely

from astar_planner import Planner, load_map
from astar_planner.cli.main import main
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.settings import Settings
from support import oracles, sdf

MAP, ROOM = sdf.FOLDER / "room.yaml", sdf.read("room")
each_robot = pytest.mark.parametrize("robot", sdf.ROBOTS)


def settings_of(robot):
    return Settings.picked_from(read_params(sdf.FOLDER / f"{robot}.yaml", ""))


def plugin(robot, *names):
    ours = {f"gz::sim::systems::{name}" for name in names}
    (found,) = (each for each in sdf.read(robot).iter("plugin") if each.get("name") in ours)
    return found


def link_of(robot, joint):
    root = sdf.read(robot)
    child = root.findtext(f"model/joint[@name='{joint}']/child")
    return root.find(f"model/link[@name='{child}']")


def test_the_world_is_the_maps_with_a_crate_added(capsys):
    assert main(["world", str(MAP), "--wall-height", "0.6"]) == 0
    root = sdf.read("room")
    root.find("world").remove(root.find("world/model[@name='crate']"))
    made = canonicalize(capsys.readouterr().out, strip_text=True)
    assert canonicalize(tostring(root), strip_text=True) == made
    grid = load_map(MAP)
    walls = shapely.union_all(oracles.squares(grid, grid.cells == 100).geoms)
    assert (sdf.outline(ROOM, "walls") ^ walls).area < 1e-9
    assert sdf.outline(ROOM, "crate").distance(walls) > 1
    assert sdf.outline(ROOM, "crate").equals(sdf.outline(ROOM, "crate", "visual"))


@each_robot
def test_a_plan_on_the_map_alone_runs_into_the_crate(robot):
    path = Planner(load_map(MAP), **asdict(settings_of(robot))).plan(sdf.START, sdf.GOAL)
    assert shapely.LineString(path.poses[:, :2]).intersects(sdf.outline(ROOM, "crate"))


@each_robot
def test_the_planned_body_is_the_models(robot):
    settings = settings_of(robot)
    planned = shapely.Point(0, 0).buffer(settings.robot_radius)
    if settings.footprint:
        planned = shapely.Polygon(settings.footprint)
    assert (sdf.outline(sdf.read(robot), robot) ^ planned).area < 1e-9


@each_robot
def test_base_link_is_under_the_middle_of_the_driven_axle(robot):
    drive = plugin(robot, "DiffDrive", "AckermannSteering")
    (track,), (radius,) = sdf.numbers(drive, "wheel_separation"), sdf.numbers(drive, "wheel_radius")
    assert sdf.pose_of(sdf.read(robot).find("model/link[@name='base_link']")) == [0] * 6
    for side, sign in (("left", 1), ("right", -1)):
        wheel = link_of(robot, drive.findtext(f"{side}_joint"))
        assert sdf.pose_of(wheel) == [0, sign * track / 2, radius, 0, 0, 0]
        assert sdf.numbers(wheel, "collision/geometry/sphere/radius") == [radius]


def test_the_car_can_steer_a_little_more_than_is_planned():
    drive, settings = plugin("ackermann", "AckermannSteering"), settings_of("ackermann")
    assert sdf.numbers(drive, "wheel_base") == [settings.wheelbase]
    (limit,), (kingpins,) = (
        sdf.numbers(drive, "steering_limit"),
        sdf.numbers(drive, "kingpin_width"),
    )
    tightest = settings.wheelbase / math.sin(limit)
    assert 1.1 < settings.wheelbase / math.tan(settings.max_steering_angle) / tightest < 1.3
    for side, sign in (("left", 1), ("right", -1)):
        name = drive.findtext(f"{side}_steering_joint")
        knuckle = sdf.pose_of(link_of("ackermann", name))
        assert knuckle[:2] == [settings.wheelbase, sign * kingpins / 2]
        (stop,) = sdf.numbers(
            sdf.read("ackermann"), f"model/joint[@name='{name}']/axis/limit/upper"
        )
        assert stop > math.atan(settings.wheelbase / (tightest - kingpins / 2))


@each_robot
def test_the_lidar_is_above_base_link_and_clears_the_body_but_not_the_crate(robot):
    base = sdf.read(robot).find("model/link[@name='base_link']")
    x, y, height, *turn = sdf.pose_of(base.find("sensor[@type='gpu_lidar']"))
    assert [x, y, *turn] == [0] * 5
    for part in base.iter("visual"):
        sizes = ("box/size", "cylinder/length", "sphere/radius")
        tallness = [each for size in sizes for each in sdf.numbers(part, f"geometry/{size}")][-1]
        assert sdf.pose_of(part)[2] + tallness / 2 < height
    assert all(sdf.numbers(box, "size")[2] > height for box in ROOM.iter("box"))


@each_robot
def test_the_models_topics_are_bridged_and_its_frames_are_the_nodes(robot):
    sensor, odometry = sdf.read(robot).find(".//sensor"), plugin(robot, "OdometryPublisher")
    drive = plugin(robot, "DiffDrive", "AckermannSteering")
    assert {
        name: (each["gz_type_name"], each["direction"]) for name, each in sdf.BRIDGE.items()
    } == {
        "/clock": ("gz.msgs.Clock", "GZ_TO_ROS"),
        f"/{odometry.findtext('tf_topic')}": ("gz.msgs.Pose_V", "GZ_TO_ROS"),
        f"/{odometry.findtext('odom_topic')}": ("gz.msgs.Odometry", "GZ_TO_ROS"),
        f"/{sensor.findtext('topic')}": ("gz.msgs.LaserScan", "GZ_TO_ROS"),
        f"/{drive.findtext('topic')}": ("gz.msgs.Twist", "ROS_TO_GZ"),
    }
    values = read_params(sdf.FOLDER / f"{robot}.yaml")
    (node,) = (group.picked_from(values) for group in NODE_GROUPS if hasattr(group, "robot_frame"))
    assert (
        sensor.findtext("gz_frame_id") == odometry.findtext("robot_base_frame") == node.robot_frame
    )
    assert odometry.findtext("odom_frame") == "odom"
