"""Reads the files of `gazebo/`, and SDF shapes as Shapely's, with none of the package's code."""

from xml.etree import ElementTree

import shapely
import yaml
from shapely import affinity

from support import ROOT

FOLDER = ROOT / "gazebo"
ROBOTS = ("diff", "ackermann")
BRIDGE = {each["topic_name"]: each for each in yaml.safe_load((FOLDER / "bridge.yaml").read_text())}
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
