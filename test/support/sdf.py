"""Reads the files of `gazebo/`, and SDF shapes as Shapely's, with none of the package's code."""

from xml.etree import ElementTree

import numpy as np
import shapely
import yaml
from shapely import affinity

from support import ROOT

FOLDER = ROOT / "gazebo"
ROBOTS = ("diff", "ackermann")


def by_ros_name(entries):
    return {each.get("topic_name", each.get("ros_topic_name")): each for each in entries}


ALL_BRIDGED = by_ros_name(yaml.safe_load((FOLDER / "bridge.yaml").read_text()))
BRIDGE = {name: ALL_BRIDGED[name] for name in ("/clock", "/tf", "/odom", "/scan", "/cmd_vel")}
"""The entries that every wheeled robot uses."""
# From where the launch file spawns the robot, straight through the crate.
START, GOAL = (0, 0, 0), (4.2, 0, 0)


def read(name):
    return ElementTree.parse(FOLDER / f"{name}.sdf").getroot()


def numbers(element, path, default=""):
    return [float(word) for word in element.findtext(path, default).split()]


def pose_of(element):
    return numbers(element, "pose", "0 0 0 0 0 0")


def placed(shape, x, y, yaw):
    return affinity.translate(affinity.rotate(shape, yaw, (0, 0), use_radians=True), x, y)


def shapes(model, kind="collision"):
    """The model's boxes, spheres and upright cylinders, seen from above."""
    found = []
    for link in model.iter("link"):
        for part in link.iter(kind):
            if size := numbers(part, "geometry/box/size"):
                shape = shapely.box(-size[0] / 2, -size[1] / 2, size[0] / 2, size[1] / 2)
            else:
                shape = shapely.Point(0, 0).buffer(*numbers(part, "geometry/*/radius"))
            for x, y, *_, yaw in map(pose_of, (part, link, model)):
                shape = placed(shape, x, y, yaw)
            found.append(shape)
    return found


def outline(root, name, kind="collision"):
    return shapely.union_all(shapes(root.find(f".//model[@name='{name}']"), kind))


def corners(root, name, kind="collision"):
    """The (N, 2, 3) low and high corners of the boxes of a model, none of which is turned."""
    found = []
    for part in root.find(f".//model[@name='{name}']").iter(kind):
        middle, turn = np.split(np.array(pose_of(part)), 2)
        assert not turn.any()
        half = np.array(numbers(part, "geometry/box/size")) / 2
        found.append((middle - half, middle + half))
    return np.reshape(found, (-1, 2, 3))
