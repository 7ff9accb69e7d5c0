"""Maps made for the tests."""

import numpy as np
from PIL import Image

from astar_planner import OccupancyMap


def room(*boxes, size=100, value=100, origin=(0, 0, 0)):
    """Free cells of 0.05 m, with `value` in each (left, bottom, right, top) box of metres."""
    cells = np.zeros(np.broadcast_to(size, 2), dtype=np.int8)
    for box in boxes:
        left, bottom, right, top = (round(metres / 0.05) for metres in box)
        cells[bottom:top, left:right] = value
    return OccupancyMap(cells, 0.05, origin)


def hall(*boxes, value=100):
    """The same, 6 x 4 m."""
    return room(*boxes, size=(80, 120), value=value)


def random_cells(rng, largest=60):
    """Boxes, specks and a slanted wall, some of them unknown or merely costly."""
    rows, columns = rng.integers(8, largest, 2)
    cells = np.zeros((rows, columns), dtype=np.int8)
    for _ in range(rng.integers(8)):
        row, column = rng.integers(rows), rng.integers(columns)
        height, width = rng.integers(1, 14, 2)
        value = rng.choice([100, 100, 100, -1, rng.integers(101)])
        cells[row : row + height, column : column + width] = value
    cells[rng.random(cells.shape) < rng.choice([0, 0.003, 0.03])] = 100
    if rng.random() < 0.3:
        along = np.arange(rng.integers(min(rows, columns)))
        cells[along, along] = 100
    return cells


def random_map(rng, largest=60):
    origin = (*rng.uniform(-50, 50, 2), rng.choice([0, rng.uniform(-4, 4)]))
    return OccupancyMap(random_cells(rng, largest), rng.choice([0.03, 0.05, 0.1, 1.0]), origin)


def write_map(folder, pixels, image="map.png", name="map.yaml", **keys):
    """Save an image and its YAML. A key given as None is left out."""
    if pixels is not None:
        picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.uint8(pixels))
        picture.save(folder / image)
    defaults = {"image": image, "resolution": 0.05, "origin": [0, 0, 0], "negate": 0}
    keys = defaults | {"occupied_thresh": 0.65, "free_thresh": 0.196} | keys
    lines = [f"{key}: {value}\n" for key, value in keys.items() if value is not None]
    (folder / name).write_text("".join(lines))
    return folder / name


def save(folder, grid, stem="map"):
    """Write an OccupancyMap as map_server files."""
    pixels = grid.cells[::-1].astype(np.uint8)
    geometry = {"resolution": grid.resolution, "origin": list(grid.origin)}
    return write_map(folder, pixels, f"{stem}.png", f"{stem}.yaml", mode="raw", **geometry)


def zigzag():
    """40 m square, with nine long walls to go round. A* expands most of it to get across."""
    walls = [(x, 0, x + 0.2, 37) if x % 8 else (x, 3, x + 0.2, 40) for x in range(4, 40, 4)]
    return room(*walls, size=800)


def walled(width, height, *boxes):
    """A room of 0.05 m cells with a wall round it, and solid (left, bottom, right, top) boxes."""
    cells = np.full((round(height / 0.05), round(width / 0.05)), 100, dtype=np.int8)
    cells[1:-1, 1:-1] = 0
    for box in boxes:
        left, bottom, right, top = (round(metres / 0.05) for metres in box)
        cells[bottom:top, left:right] = 100
    return OccupancyMap(cells, 0.05)
