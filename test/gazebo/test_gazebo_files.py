"""The files of `gazebo/`, held to each other and to the map."""

import math
from dataclasses import asdict
from xml.etree.ElementTree import canonicalize, tostring

import numpy as np
import pytest
import shapely
import yaml

from astar_planner import Planner, load_map, samples
from astar_planner.cleaning.job import read_cleaning_params
from astar_planner.cli.main import main
from astar_planner.errors import InputError
from astar_planner.nav2.simulated import nav2_parameters
from astar_planner.navigation.flight_settings import read_flight_params
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.settings import Settings
from astar_planner.sim import gazebo_robots
from support import oracles, sdf

MAP, ROOM = sdf.FOLDER / "room.yaml", sdf.read("room")
each_robot = pytest.mark.parametrize("robot", [*sdf.ROBOTS, "vacuum"])


def values_of(robot):
    readers = {"vacuum": read_cleaning_params, "drone": read_flight_params}
    return readers.get(robot, read_params)(sdf.FOLDER / f"{robot}.yaml", "")


def settings_of(robot):
    return Settings.picked_from(values_of(robot))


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


@pytest.mark.parametrize("robot", sdf.ROBOTS)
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
    values = values_of(robot)
    (node,) = (group.picked_from(values) for group in NODE_GROUPS if hasattr(group, "robot_frame"))
    assert (
        sensor.findtext("gz_frame_id") == odometry.findtext("robot_base_frame") == node.robot_frame
    )
    assert odometry.findtext("odom_frame") == "odom"


def test_the_vacuums_battery_is_bridged_and_charges_at_its_dock():
    battery = plugin("vacuum", "LinearBatteryPlugin").findtext("battery_name")
    topic = f"/model/vacuum/battery/{battery}"
    assert sdf.ALL_BRIDGED["/battery_state"]["gz_topic_name"] == f"{topic}/state"
    model = gazebo_robots.read_model(sdf.FOLDER / "vacuum.sdf")
    gazebo_robots.add_charger(model, (1.5, -2.0, 0.0))
    triggers = {
        each.find("output").get("topic"): each.find("input/match")
        for each in model.findall("plugin[output]")
    }
    assert {name: match.get("logic_type") for name, match in triggers.items()} == {
        f"{topic}/recharge/start": "positive",
        f"{topic}/recharge/stop": "negative",
    }
    assert {match.text for match in triggers.values()} == {"{x: 1.5 y: -2.0}"}


def test_the_drone_lies_within_its_radius_and_its_topics_are_bridged():
    root = sdf.read("drone")
    ((low, high),) = sdf.corners(root, "drone")
    assert low[2] == 0
    assert np.linalg.norm(np.maximum(-low, high)) < settings_of("drone").robot_radius
    control = plugin("drone", "MulticopterVelocityControl")
    command = f"/{control.findtext('robotNamespace')}/{control.findtext('commandSubTopic')}"
    assert sdf.ALL_BRIDGED[command]["direction"] == "ROS_TO_GZ"
    points = f"/{root.findtext('.//sensor/topic')}/points"
    assert sdf.ALL_BRIDGED["/cloud"]["gz_topic_name"] == points


def test_a_flight_on_the_map_alone_runs_into_the_crate():
    planner = Planner(load_map(samples.HANGAR), robot_radius=0.3, floor=0, start_tolerance=1)
    points = planner.plan((0, 0, 0), (0, 5, 0)).poses[:, :3]
    ((low, high),) = sdf.corners(sdf.read("crate"), "crate")
    assert points[:, 2].max() < high[2]
    assert shapely.LineString(points[:, :2]).intersects(shapely.box(*low[:2], *high[:2]))


@each_robot
def test_real_sensing_takes_the_true_pose_off_the_nodes_topics(robot):
    model = gazebo_robots.read_model(sdf.FOLDER / f"{robot}.sdf")
    gazebo_robots.make_sensing_real(model)
    (drive,) = model.findall("plugin[odom_topic='odom']")
    assert model.findall("plugin[tf_topic='tf']") == [drive]
    (true_radius,) = sdf.numbers(plugin(robot, "DiffDrive", "AckermannSteering"), "wheel_radius")
    assert sdf.numbers(drive, "wheel_radius") == pytest.approx([1.01 * true_radius])
    assert sdf.numbers(model, ".//lidar/noise/stddev") == [0.01]
    assert model.find("plugin[odom_topic='true_odom']") is not None


def test_a_copy_of_a_world_still_finds_the_files_beside_it(tmp_path):
    (tmp_path / "a&b.dae").touch()
    world = tmp_path / "world.sdf"
    # Gazebo takes a prefix that nothing declares.
    world.write_text("<world><gz:x/><uri> a&amp;b.dae </uri><uri>model://sofa</uri></world>")
    assert gazebo_robots.with_models(gazebo_robots.read_world(world), []) == (
        f"<world><gz:x/><uri>{tmp_path}/a&amp;b.dae</uri><uri>model://sofa</uri></world>"
    )
    with pytest.raises(InputError, match="has no <world>"):
        gazebo_robots.with_models((sdf.FOLDER / "diff.sdf").read_text(), [])


@each_robot
def test_nav2_gets_the_robots_body_and_keeps_its_other_parameters(robot, tmp_path):
    stock = {"planner_server": {"ros__parameters": {"GridBased": {"tolerance": 0.5}}}}
    (tmp_path / "stock.yaml").write_text(yaml.safe_dump(stock))
    tree = nav2_parameters(tmp_path / "stock.yaml", sdf.FOLDER / "nav2.yaml", values_of(robot))
    planner = tree["planner_server"]["ros__parameters"]["GridBased"]
    assert planner["tolerance"] == 0.5
    assert ("min_turning_radius" in planner) == (robot == "ackermann")
    for name in ("local_costmap", "global_costmap"):
        costmap = tree[name][name]["ros__parameters"]
        if "footprint" in costmap:
            body = shapely.Polygon(yaml.safe_load(costmap["footprint"]))
        else:
            body = shapely.Point(0, 0).buffer(costmap["robot_radius"])
        assert (sdf.outline(sdf.read(robot), robot) ^ body).area < 1e-9
