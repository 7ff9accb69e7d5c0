"""Judges a steered path with Shapely, and draws the public parking cases as maps."""

import math

import numpy as np
import pytest
import shapely
from scipy import ndimage

from astar_planner import OccupancyMap, Planner
from support import oracles

PARKING_CAR = [[3.76, 0.971], [-0.929, 0.971], [-0.929, -0.971], [3.76, -0.971]]


def car(grid, **settings):
    return Planner(grid, **{"algorithm": "hybrid_astar", "robot_radius": 0.2} | settings)


def rectangle(length, width):
    return [[x * length / 2, y * width / 2] for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]


def cusps(path):
    return np.flatnonzero(np.diff(path.directions))


def bodies(poses, footprint, between=4):
    """The outline at each pose, and at even steps between them."""
    index = np.arange(len(poses))
    finer = np.linspace(0, index[-1], between * index[-1] + 1)
    x, y, yaw = (np.interp(finer, index, row) for row in (*poses[:, :2].T, np.unwrap(poses[:, 2])))
    corners = np.outer(np.exp(1j * yaw), np.dot(footprint, (1, 1j))) + (x + 1j * y)[:, None]
    return shapely.polygons(np.stack((corners.real, corners.imag), axis=-1))


def room_left(path, grid, settings):
    """The least distance from the body to an occupied cell."""
    obstacles = oracles.squares(grid, grid.cells >= 65)
    if settings.footprint is None or obstacles.is_empty:
        return oracles.clearance(path.poses, obstacles) - settings.robot_radius
    tree = shapely.STRtree(shapely.get_parts(obstacles))
    return tree.query_nearest(bodies(path.poses, settings.footprint), return_distance=True)[1].min()


def assert_drivable(path, radius, resolution, slip=1e-6):
    steps = np.diff(path.poses[:, 0] + 1j * path.poses[:, 1])
    turns = np.diff(np.unwrap(path.poses[:, 2]))
    along = steps * np.exp(-1j * (path.poses[:-1, 2] + turns / 2)) * path.directions[1:]
    assert set(path.directions.tolist()) <= {1, -1}
    assert path.directions[0] == path.directions[1]
    assert along == pytest.approx(np.abs(steps), abs=slip + 1e-3 * resolution)
    assert (np.abs(turns) * radius <= 1.001 * np.abs(steps) + slip + 1e-3 * resolution).all()
    assert np.abs(steps).max() <= resolution + slip + 1e-3 * resolution
    assert np.abs(steps).sum() == pytest.approx(path.length, abs=1e-3)


def parking_case(file, border=12.0, resolution=0.05):
    """The map, the start, the goal, and the obstacles as seen from the map's origin."""
    numbers = np.loadtxt(file, delimiter=",")
    start, goal, count = numbers[:3], numbers[3:6], int(numbers[6])
    origin = np.minimum(start[:2], goal[:2]) - border
    corners = numbers[7 + count :].reshape(-1, 2) - origin
    outlines = np.split(corners, numbers[7 : 7 + count].cumsum().astype(int)[:-1])
    obstacles = shapely.union_all([shapely.Polygon(outline).buffer(0) for outline in outlines])
    shapely.prepare(obstacles)

    width, height = np.abs(start[:2] - goal[:2]) + 2 * border
    y, x = np.indices((math.ceil(height / resolution), math.ceil(width / resolution))) * resolution
    cells = shapely.contains_xy(
        obstacles.buffer(resolution), x + resolution / 2, y + resolution / 2
    )
    rim = cells & ~ndimage.binary_erosion(cells, iterations=4)
    squares = shapely.box(x[rim], y[rim], x[rim] + resolution, y[rim] + resolution)
    cells[rim] = shapely.intersects(obstacles, squares)
    return OccupancyMap(cells, resolution, (*origin, 0)), tuple(start), tuple(goal), obstacles


def random_outline(rng, size):
    """Often concave, and often off-centre."""
    corners = rng.integers(3, 8)
    bearings = (np.arange(corners) + rng.uniform(0, 0.8, corners)) * math.tau / corners
    points = rng.uniform(0.5, 4, corners) * np.exp(1j * bearings) + rng.choice([0, 2])
    return size * np.column_stack((points.real, points.imag))
