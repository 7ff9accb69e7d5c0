"""Turns a map into a world for Gazebo Harmonic."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import GridFrame, Window

# Naming any system drops Gazebo's defaults, so they are all here. Lidars need the last.
_SYSTEMS = {
    "physics": "Physics",
    "user-commands": "UserCommands",
    "scene-broadcaster": "SceneBroadcaster",
    "sensors": "Sensors",
}
# Ten times Gazebo's default. It is enough for wheels on a flat floor, and /clock ticks with it.
_STEP_S = 0.01
_FLOOR_COLOUR = (0.8, 0.8, 0.8, 1)
_WALL_COLOUR = (0.35, 0.4, 0.5, 1)


def rectangles(solid: NDArray[np.bool_]) -> Iterator[Window]:
    """Yield windows that cover each solid cell once: runs along a row, stacked while equal."""
    first_rows: dict[tuple[int, int], int] = {}
    for row, cells in enumerate([*solid, np.zeros(0, dtype=bool)]):
        edges = np.flatnonzero(np.diff(cells, prepend=False, append=False)).tolist()
        runs = zip(edges[::2], edges[1::2], strict=True)
        going_on = {run: first_rows.pop(run, row) for run in runs}
        for run, first_row in first_rows.items():
            yield slice(first_row, row), slice(*run)
        first_rows = going_on


def world_sdf(frame: GridFrame, solid: NDArray[np.bool_], wall_height: float = 1.0) -> str:
    """Return a self-contained SDF world with a wall on each solid cell, in the map's frame."""
    root = Element("sdf", version="1.9")
    # The name becomes part of Gazebo's topics, which few file names would be fit for.
    world = SubElement(root, "world", name="map")
    _add(SubElement(world, "physics", name="coarse", type="ignored"), "max_step_size", _STEP_S)
    for file, name in _SYSTEMS.items():
        system = SubElement(
            world, "plugin", filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}"
        )
        if name == "Sensors":
            SubElement(system, "render_engine").text = "ogre2"
    sun = SubElement(world, "light", name="sun", type="directional")
    _add(sun, "diffuse", 0.9, 0.9, 0.9, 1)
    _add(sun, "direction", 0.3, 0.2, -1)

    whole = frame.whole
    pose, size = _place(frame, whole, 0)
    for plane in _add_shape(_add_fixture(world, "floor"), "floor", "plane", pose, _FLOOR_COLOUR):
        _add(plane, "normal", 0, 0, 1)
        _add(plane, "size", *size)
    walls = _add_fixture(world, "walls")
    for number, window in enumerate(rectangles(solid)):
        pose, size = _place(frame, window, wall_height / 2)
        for box in _add_shape(walls, f"wall_{number}", "box", pose, _WALL_COLOUR):
            _add(box, "size", *size, wall_height)
    indent(root)
    return f'<?xml version="1.0"?>\n{tostring(root, encoding="unicode")}\n'


def _place(
    frame: GridFrame, window: Window, height: float
) -> tuple[tuple[float, ...], tuple[float, float]]:
    """Return the SDF pose of a window's middle, and the lengths of its sides in metres."""
    rows, columns = window
    x, y = frame.to_world((columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2)
    across, up = columns.stop - columns.start, rows.stop - rows.start
    return (x, y, height, 0, 0, frame.origin[2]), (across * frame.resolution, up * frame.resolution)


def _add_fixture(world: Element, name: str) -> Element:
    """Add a model that never moves, and return its only link."""
    model = SubElement(world, "model", name=name)
    SubElement(model, "static").text = "true"
    return SubElement(model, "link", name=name)


def _add_shape(
    link: Element, name: str, kind: str, pose: tuple[float, ...], colour: tuple[float, ...]
) -> list[Element]:
    """Add a collision shape for wheels and a visual one for lidars. Return both, to be sized."""
    collision = SubElement(link, "collision", name=f"{name}_collision")
    visual = SubElement(link, "visual", name=f"{name}_visual")
    material = SubElement(visual, "material")
    for light in ("ambient", "diffuse"):
        _add(material, light, *colour)
    for part in (collision, visual):
        _add(part, "pose", *pose)
    return [SubElement(SubElement(part, "geometry"), kind) for part in (collision, visual)]


def _add(parent: Element, tag: str, *numbers: float) -> None:
    SubElement(parent, tag).text = " ".join(f"{round(number, 9):.15g}" for number in numbers)
