"""The world and the robots, in real Gazebo. No ROS is needed."""

import math

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, load_map, samples
from astar_planner.navigation.params import read_params
from astar_planner.settings import Settings
from astar_planner.sim.gazebo_world import world_sdf
from support import oracles, sdf
from support.gazebo import frames, needs_gazebo, planar, seconds

pytestmark = needs_gazebo
SPAWN = (0.5, -0.8, 0.5)


def drive(gazebo, odometry, publisher, speed, turn_rate):
    """The speed and the rate of turn that the poses show, once the command has taken hold."""

    def after(wait):
        end = seconds(odometry[-1]["header"]["stamp"]) + wait
        gazebo.until(lambda: seconds(odometry[-1]["header"]["stamp"]) >= end)
        last = odometry[-1]
        return np.array([seconds(last["header"]["stamp"]), *planar(last["pose"])])

    publisher.publish(speed, turn_rate)
    first = after(0.5)
    elapsed, dx, dy, turn = after(0.5) - first
    turn = math.remainder(turn, math.tau)
    heading = first[3] + turn / 2
    arc = (dx * math.cos(heading) + dy * math.sin(heading)) / np.sinc(turn / math.tau)
    return arc / elapsed, turn / elapsed


def lidar_errors(scan, pose, grid):
    """How far each hit is from the nearest cell of the map, and from the room's crate."""
    ranges = np.array(scan["ranges"], dtype=float)
    angles = pose[2] + scan["angleMin"] + scan["angleStep"] * np.arange(len(ranges))
    ranges, angles = ranges[np.isfinite(ranges)], angles[np.isfinite(ranges)]
    assert len(ranges) > 0.8 * scan["count"]
    hits = shapely.points(pose[0] + ranges * np.cos(angles), pose[1] + ranges * np.sin(angles))
    walls = shapely.union_all(oracles.squares(grid, grid.cells == 100).geoms)
    crate = sdf.outline(sdf.read("room"), "crate")
    return shapely.distance(hits, walls.boundary), shapely.distance(hits, crate.boundary)


@pytest.mark.parametrize("robot", sdf.ROBOTS)
def test_the_robot_loads_sees_the_map_and_obeys_commands(gazebo, robot):
    gazebo.start(robot, SPAWN)
    odometry, transforms, scans = map(gazebo.listen, ("/odom", "/tf", "/scan"))
    gazebo.until(lambda: odometry and transforms and scans)
    for topic, entry in sdf.BRIDGE.items():
        publishers, _, subscribers = gazebo.describe(topic).partition("Subscribers")
        side = publishers if entry["direction"] == "GZ_TO_ROS" else subscribers
        assert entry["gz_type_name"] in side
    transform = transforms[-1]["pose"][0]
    for message, pose in ((odometry[-1], odometry[-1]["pose"]), (transform, transform)):
        assert frames(message) == {"frame_id": "odom", "child_frame_id": "base_link"}
        assert planar(pose) == pytest.approx(SPAWN, abs=0.002)

    assert scans[-1]["frame"] == "base_link"
    to_map, to_crate = lidar_errors(scans[-1], SPAWN, load_map(sdf.FOLDER / "room.yaml"))
    errors = np.minimum(to_map, to_crate)
    print(f"lidar: median {np.median(errors):.4f} m, worst {errors.max():.4f} m")
    # A gpu_lidar reads its ranges from the pixels of a depth image, so far hits are a little off.
    assert np.median(errors) < 0.01
    assert errors.max() < 0.05
    assert np.count_nonzero(to_map > 0.1) > 10

    settings = Settings.picked_from(read_params(sdf.FOLDER / f"{robot}.yaml"))
    commands = [(0.3, 0), (0, 1), (-0.3, 0.5)]
    if robot == "ackermann":
        tightest = 0.3 * math.tan(settings.max_steering_angle) / settings.wheelbase
        commands = [(0.3, 0), (0.3, 1.1 * tightest), (-0.3, tightest)]
    publisher = gazebo.advertise("/cmd_vel")
    for command in [*commands, (0, 0)]:
        measured = drive(gazebo, odometry, publisher, *command)
        print(f"commanded {np.round(command, 3)}, measured {np.round(measured, 3)}")
        assert measured == pytest.approx(command, abs=0.02)
    assert "Err" not in gazebo.log


def test_the_world_of_a_turned_map_is_where_the_map_says(gazebo, tmp_path):
    grid = OccupancyMap(load_map(samples.OFFICE).cells, 0.05, (3, -2, 0.7))
    (tmp_path / "office.sdf").write_text(world_sdf(grid.frame, grid.cells == 100))
    pose = (*map(float, oracles.centre(grid, (22, 28))), -1)
    gazebo.start("diff", pose, tmp_path / "office.sdf")
    scans = gazebo.listen("/scan")
    gazebo.until(lambda: scans)
    errors = lidar_errors(scans[-1], pose, grid)[0]
    print(f"office: median {np.median(errors):.4f} m, worst {errors.max():.4f} m")
    assert errors.max() < 0.05
    assert "Err" not in gazebo.log
