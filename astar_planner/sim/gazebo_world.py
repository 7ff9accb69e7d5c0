"""Turns a map into a world for Gazebo Harmonic."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import GridFrame, Window
from astar_planner.maps.occupancy import OCCUPIED
from astar_planner.maps.voxel_frame import Box
from astar_planner.maps.voxels import VoxelMap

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


Shape = TypeVar("Shape")


class _Block(NamedTuple):
    """A box that stands in the world."""

    pose: tuple[float, ...]
    """The x, y and z of its middle in metres, and its roll, pitch and yaw in radians."""
    size: tuple[float, ...]
    """The lengths of its sides, in metres."""


def rectangles(solid: NDArray[np.bool_]) -> Iterator[Window]:
    """Yield windows that cover each solid cell once: runs along a row, stacked while equal."""
    for run, rows in _stacked(map(_runs, solid)):
        yield rows, slice(*run)


def boxes(voxels: VoxelMap) -> Iterator[Box]:
    """Yield boxes that cover each occupied voxel once: `rectangles`, stacked while equal."""
    layers = (_outlines(voxels, layer) for layer in range(voxels.frame.size[2]))
    for (x, y, end_x, end_y), heights in _stacked(layers):
        yield (x, y, heights.start), (end_x, end_y, heights.stop)


def world_sdf(frame: GridFrame, solid: NDArray[np.bool_], wall_height: float = 1.0) -> str:
    """Return a self-contained SDF world with a wall on each solid cell, in the map's frame."""
    walls = (_raised(frame, window, wall_height) for window in rectangles(solid))
    return _sdf(_raised(frame, frame.whole, 0), walls)


def voxel_world_sdf(voxels: VoxelMap) -> str:
    """Return a self-contained SDF world that is solid at each occupied voxel, in the map's frame.

    The floor is at z = 0, or at the bottom of a map that reaches lower.
    """
    frame = voxels.frame
    x, y, bottom = frame.origin
    far_x, far_y, _ = frame.far_corner
    height = min(bottom, 0)
    floor = _between((x, y, height), (far_x, far_y, height))
    walls = (_between(*map(frame.position_of, box)) for box in boxes(voxels))
    return _sdf(floor, walls)


def add_numbers(parent: Element, tag: str, *numbers: float) -> None:
    """Add an SDF element whose text is some numbers."""
    SubElement(parent, tag).text = " ".join(f"{round(number, 9):.15g}" for number in numbers)


def add_system(parent: Element, file: str, name: str) -> Element:
    """Add one of Gazebo's own systems, such as the `Physics` in the file `physics`."""
    return SubElement(
        parent, "plugin", filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}"
    )


def _runs(cells: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """Yield the first column of each run of solid cells, and the one past its last."""
    edges = np.flatnonzero(np.diff(cells, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _outlines(voxels: VoxelMap, layer: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the first x and y of each rectangle in a layer, and those one past its last."""
    width, depth, _ = voxels.frame.size
    (cells,) = voxels.window(((0, 0, layer), (width, depth, layer + 1)))
    for rows, columns in rectangles(cells == OCCUPIED):
        yield columns.start, rows.start, columns.stop, rows.stop


def _stacked(levels: Iterable[Iterable[Shape]]) -> Iterator[tuple[Shape, slice]]:
    """Yield each shape once, with the unbroken range of levels that all have it."""
    first_levels: dict[Shape, int] = {}
    for level, shapes in enumerate([*levels, ()]):
        going_on = {shape: first_levels.pop(shape, level) for shape in shapes}
        for shape, first_level in first_levels.items():
            yield shape, slice(first_level, level)
        first_levels = going_on


def _sdf(floor: _Block, walls: Iterable[_Block]) -> str:
    root = Element("sdf", version="1.9")
    # The name becomes part of Gazebo's topics, which few file names would be fit for.
    world = SubElement(root, "world", name="map")
    add_numbers(
        SubElement(world, "physics", name="coarse", type="ignored"), "max_step_size", _STEP_S
    )
    for file, name in _SYSTEMS.items():
        system = add_system(world, file, name)
        if name == "Sensors":
            SubElement(system, "render_engine").text = "ogre2"
    sun = SubElement(world, "light", name="sun", type="directional")
    add_numbers(sun, "diffuse", 0.9, 0.9, 0.9, 1)
    add_numbers(sun, "direction", 0.3, 0.2, -1)

    ground = _add_fixture(world, "floor")
    for plane in _add_shape(ground, "floor", "plane", floor.pose, _FLOOR_COLOUR):
        add_numbers(plane, "normal", 0, 0, 1)
        add_numbers(plane, "size", *floor.size[:2])
    link = _add_fixture(world, "walls")
    for number, wall in enumerate(walls):
        for box in _add_shape(link, f"wall_{number}", "box", wall.pose, _WALL_COLOUR):
            add_numbers(box, "size", *wall.size)
    indent(root)
    return f'<?xml version="1.0"?>\n{tostring(root, encoding="unicode")}\n'


def _raised(frame: GridFrame, window: Window, height: float) -> _Block:
    """Return the block that stands on a window of cells, and is `height` metres tall."""
    rows, columns = window
    x, y = frame.to_world((columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2)
    width = (columns.stop - columns.start) * frame.resolution
    depth = (rows.stop - rows.start) * frame.resolution
    return _Block((x, y, height / 2, 0, 0, frame.origin[2]), (width, depth, height))


def _between(low: tuple[float, ...], high: tuple[float, ...]) -> _Block:
    """Return the block between two opposite corners, whose sides run along the axes."""
    middle = np.add(low, high) / 2
    return _Block((*middle.tolist(), 0, 0, 0), tuple(np.subtract(high, low).tolist()))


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
        add_numbers(material, light, *colour)
    for part in (collision, visual):
        add_numbers(part, "pose", *pose)
    return [SubElement(SubElement(part, "geometry"), kind) for part in (collision, visual)]
