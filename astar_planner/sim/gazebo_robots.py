"""Edits a robot's SDF model, and puts it into a world for Gazebo Harmonic."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, parse, tostring
from xml.sax.saxutils import escape, unescape

from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose
from astar_planner.sim.gazebo_world import add_numbers, add_system

_DRIVES = ("DiffDrive", "AckermannSteering")
# The drive's idea of its wheels is this far off, as a real one's is, so its odometry drifts.
_CALIBRATION = {"wheel_radius": 1.01, "wheel_separation": 0.98}
_LIDAR_NOISE_M = 0.01
# The battery charges within this distance of the dock, along each axis.
_CHARGING_REACH_M = 0.1
_NEARLY_ZERO_M = 1e-9
# An element that may name a model, a mesh or a texture.
_FILE_ELEMENT = re.compile(r"(?P<tag><(?:uri|filename|\w+_map)>)\s*(?P<file>[^<]+?)\s*(?=</)")


def read_model(file: Path) -> Element:
    """Return the model of one of this package's SDF files."""
    (model,) = parse(file).getroot()
    return model


def place(model: Element, pose: Pose) -> None:
    """Stand a model on the floor at (x, y, yaw), in metres and radians."""
    x, y, yaw = pose
    add_numbers(model, "pose", x, y, 0, 0, 0, yaw)


def make_sensing_real(model: Element) -> None:
    """Give a wheeled robot odometry from its wheels, and noise on its lidar.

    Its true pose moves from the topic `odom` to `true_odom`, and is no longer on `tf`.
    """
    truth = _system(model, "OdometryPublisher")
    _set(truth, odom_topic="true_odom", tf_topic="true_tf", odom_frame="map")

    drive = _system(model, *_DRIVES)
    _set(drive, odom_topic="odom", tf_topic="tf", frame_id="odom", child_frame_id="base_link")
    for name, factor in _CALIBRATION.items():
        true_size = float(drive.findtext(name, ""))
        _set(drive, **{name: f"{true_size * factor:g}"})

    for lidar in model.iter("lidar"):
        _set(SubElement(lidar, "noise"), type="gaussian", mean="0", stddev=str(_LIDAR_NOISE_M))


def add_charger(model: Element, dock: Pose) -> None:
    """Have Gazebo charge a model's battery while the model is truly at the dock's (x, y)."""
    battery = _system(model, "LinearBatteryPlugin").findtext("battery_name")
    switch = f"/model/{model.get('name')}/battery/{battery}/recharge"
    _add_trigger(model, f"{switch}/start", "positive", dock)
    _add_trigger(model, f"{switch}/stop", "negative", dock)


def read_world(file: Path) -> str:
    """Return a world's SDF with its relative paths made absolute, so that a copy works anywhere.

    Raises InputError if the file cannot be read.
    """

    def made_absolute(element: re.Match[str]) -> str:
        named = file.absolute().parent / unescape(element["file"])
        return element["tag"] + escape(str(named)) if named.exists() else element[0]

    try:
        return _FILE_ELEMENT.sub(made_absolute, file.read_text(encoding="utf-8"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read the world {file}: {error}") from error


def with_models(world: str, models: Iterable[Element]) -> str:
    """Return a world's SDF with some models added. Raises InputError if it holds no world.

    Resetting Gazebo brings back only what was in the world's file, and not what was spawned later.
    """
    # The text is not parsed, since Gazebo takes files that are not strict XML.
    before, end_tag, after = world.rpartition("</world>")
    if not end_tag:
        raise InputError("world: the file has no <world> element")
    added = "".join(tostring(model, encoding="unicode") for model in models)
    return before + added + end_tag + after


def _system(model: Element, *names: str) -> Element:
    """Return the model's one system that has any of these names."""
    full_names = {f"gz::sim::systems::{name}" for name in names}
    (system,) = (each for each in model.iter("plugin") if each.get("name") in full_names)
    return system


def _set(parent: Element, **texts: str) -> None:
    """Set the texts of some children, adding those that are missing."""
    for tag, text in texts.items():
        child = parent.find(tag)
        if child is None:
            child = SubElement(parent, tag)
        child.text = text


def _add_trigger(model: Element, topic: str, logic: str, dock: Pose) -> None:
    """Publish on a topic while the model is at the dock ("positive") or is not ("negative")."""
    true_poses = _system(model, "OdometryPublisher").findtext("odom_topic")
    trigger = add_system(model, "triggered-publisher", "TriggeredPublisher")
    source = SubElement(trigger, "input", type="gz.msgs.Odometry", topic=f"/{true_poses}")
    # Gazebo crashes on a field that lies deeper, such as pose.position.x.
    match = SubElement(source, "match", field="pose.position", logic_type=logic)
    match.set("tol", str(_CHARGING_REACH_M))
    # To Gazebo a coordinate of exactly 0 is absent, and so is near no other.
    x, y = (metres or _NEARLY_ZERO_M for metres in dock[:2])
    match.text = f"{{x: {x} y: {y}}}"
    SubElement(trigger, "output", type="gz.msgs.Boolean", topic=topic).text = "data: true"
