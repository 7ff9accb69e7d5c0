"""Slow and plain answers, from SciPy and Shapely."""

import math

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse import csgraph


def costmap(cells, resolution, radius, inflation_radius=0.55, scaling=3.0, threshold=65):
    """By Nav2's rule, which measures between cell centres. `radius` includes the margin."""
    lethal = cells >= threshold
    own = np.where(lethal, 254, np.ceil(2.52 * cells - 1e-9))
    spread = np.zeros(cells.shape)
    if lethal.any():
        distance = ndimage.distance_transform_edt(~lethal)
        spread = np.floor(252 * np.exp(-scaling * np.maximum(distance * resolution - radius, 0)))
        spread[distance > math.ceil(inflation_radius / resolution - 1e-9)] = 0
        spread[distance * resolution <= radius + 1e-9] = 253
    return np.where((cells < 0) & (spread < 253), 255, np.maximum(own, spread)).astype(np.uint8)


def specks(unknown, solid, resolution):
    """Groups of unknown cells of up to a square decimetre, which touch nothing but free floor."""
    around = np.ones((3, 3))
    groups, _ = ndimage.label(unknown, around)
    small = np.bincount(groups.ravel()) * resolution**2 <= 0.0105
    small[groups[ndimage.binary_dilation(solid, around, border_value=1)]] = False
    return unknown & small[groups]


def default_margin(radius):
    """What the manual promises a body of some radius, before any allowance for its heading."""
    return min(0.02, radius / 4)


def default_costmap(
    cells,
    resolution,
    radius,
    inflation_radius=0.55,
    scaling=3.0,
    threshold=65,
    marks=False,
    margin=None,
):
    """For a grid search with the body on known floor. `radius` is the body's."""
    if margin is None:
        margin = default_margin(radius)
    lethal, padded = cells >= threshold, radius + margin
    if 0 < inflation_radius <= padded:
        inflation_radius = padded + min(inflation_radius, 0.33)
    unknown = (cells < 0) & ~specks(cells < 0, lethal, resolution)
    cells, lethal = np.where(marks, 100, cells), lethal | marks
    walled = np.where(unknown, 100, cells)
    costs = costmap(walled, resolution, padded, inflation_radius, scaling, threshold)
    fenced = np.pad(lethal | unknown, 1, constant_values=True)
    # On a grid of half cells, the corners and sides of a square are points too.
    halves = np.zeros(np.multiply(fenced.shape, 2) + 1, dtype=bool)
    halves[1::2, 1::2] = fenced
    halves = ndimage.binary_dilation(halves, np.ones((3, 3)))
    to_square = ndimage.distance_transform_edt(~halves)[3:-2:2, 3:-2:2] * resolution / 2
    blocked = to_square < padded - 1e-9
    return np.where(cells < 0, 255, np.maximum(costs, 253 * blocked)).astype(np.uint8)


def graph(costs, resolution, cost_weight=2.0, connectivity=8, allow_unknown=False):
    """Each edge once; use it as an undirected graph."""
    rows, columns = costs.shape
    free = np.pad((costs < 253) | ((costs == 255) & allow_unknown), 1)
    weights = 1 + cost_weight * costs.ravel().astype(float) / 252

    def shifted(row, column):
        return free[1 + row : 1 + row + rows, 1 + column : 1 + column + columns]

    tails, heads, prices = [], [], []
    for row, column in [(0, 1), (1, 0), (1, 1), (1, -1)][: connectivity // 2]:
        legal = shifted(0, 0) & shifted(row, column) & shifted(row, 0) & shifted(0, column)
        tails.append(np.flatnonzero(legal))
        heads.append(tails[-1] + row * columns + column)
        length = math.hypot(row, column) * resolution
        prices.append(length * (weights[tails[-1]] + weights[heads[-1]]) / 2)
    ends = np.concatenate(tails).astype(np.intc), np.concatenate(heads).astype(np.intc)
    return sparse.csr_matrix((np.concatenate(prices), ends), shape=(costs.size, costs.size))


def cheapest(edges, columns, start, goal, limit=np.inf):
    """The cost between two (row, column) cells, or infinity."""
    source = start[0] * columns + start[1]
    costs = csgraph.dijkstra(edges, directed=False, indices=source, limit=limit)
    return costs[goal[0] * columns + goal[1]]


def to_world(grid, u, v):
    x, y, yaw = grid.origin
    point = complex(x, y) + (u + 1j * v) * grid.resolution * np.exp(1j * yaw)
    return point.real, point.imag


def centre(grid, cell):
    return to_world(grid, cell[1] + 0.5, cell[0] + 0.5)


def cell_of(grid, pose):
    x, y, yaw = grid.origin
    point = complex(pose[0] - x, pose[1] - y) / grid.resolution / np.exp(1j * yaw)
    return math.floor(point.imag), math.floor(point.real)


def squares(grid, mask, shrink=0.0):
    """The masked cells, as one geometry in the world."""
    rows, columns = np.nonzero(mask)
    low, high = shrink, 1 - shrink
    u = columns[:, None] + np.array([low, high, high, low])
    v = rows[:, None] + np.array([low, low, high, high])
    return shapely.geometrycollections(shapely.polygons(np.stack(to_world(grid, u, v), axis=-1)))


def clearance(poses, obstacles):
    """The least distance from a polyline to the obstacles."""
    if obstacles.is_empty:
        return math.inf
    line = shapely.LineString(poses[:, :2])
    return (line if line.length else shapely.Point(poses[0, :2])).distance(obstacles)


def clearances(poses, obstacles, step):
    """The distance to the obstacles at every `step` along a polyline."""
    line = shapely.LineString(poses[:, :2])
    return shapely.distance(line.interpolate(np.arange(0, line.length, step)), obstacles)


def turns(poses):
    """The size of each change in the direction of travel."""
    steps = np.diff(poses[:, 0] + 1j * poses[:, 1])
    return np.abs(np.angle(steps[1:] / steps[:-1]))
