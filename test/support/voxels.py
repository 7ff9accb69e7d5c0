"""3-D maps for tests, writers of their files, and oracles that use none of the package's code."""

import struct
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from astar_planner import VoxelMap


def hall(*boxes, value=100, size=(50, 50, 30), resolution=0.1):
    """Free space at the origin. Each box is (x0, y0, z0, x1, y1, z1) in metres."""
    cells = np.zeros(size[::-1], dtype=np.int8)
    for box in boxes:
        x0, y0, z0, x1, y1, z1 = (round(edge / resolution) for edge in box)
        cells[z0:z1, y0:y1, x0:x1] = value
    return VoxelMap(cells, resolution)


def random_cells(rng, shape, boxes=14, specks=0.004):
    """Boxes and single voxels, occupied or unknown."""
    cells = np.where(rng.random(shape) < specks, 100, 0).astype(np.int8)
    for _ in range(boxes):
        low = rng.integers(-2, shape)
        high = low + rng.integers(1, rng.choice([3, 9, 30], 3) + 1)
        cells[tuple(map(slice, low.clip(0), high.clip(0)))] = rng.choice([100, 100, -1])
    return cells


def centres(chosen, resolution=1.0, origin=(0, 0, 0)):
    """Of the true voxels of a [z, y, x] array."""
    return (np.argwhere(chosen)[:, ::-1] + 0.5) * resolution + origin


def gaps(points, cubes, side, reach):
    """From each point to the nearest of some cubes, given by their centres; at most `reach`."""
    result = np.full(len(points), float(reach))
    if len(cubes):
        pairs = cKDTree(points).sparse_distance_matrix(
            cKDTree(cubes), reach + side / 2, p=np.inf, output_type="ndarray"
        )
        outside = np.maximum(np.abs(points[pairs["i"]] - cubes[pairs["j"]]) - side / 2, 0)
        np.minimum.at(result, pairs["i"], np.linalg.norm(outside, axis=1))
    return result


def along(poses, samples=20):
    """Points all along a path."""
    shares = np.linspace(0, 1, samples, endpoint=False)[:, None]
    points = poses[:-1, None, :3] + shares * np.diff(poses[:, :3], axis=0)[:, None]
    return np.vstack((points.reshape(-1, 3), poses[-1, :3]))


def clearance(poses, voxels, value=100, reach=1.0):
    """The least distance from a path to the voxels that have a value."""
    cubes = centres(voxels.cells == value, voxels.resolution, voxels.origin)
    return gaps(along(poses), cubes, voxels.resolution, reach).min()


def hidden(cells, side):
    """The unknown voxels, but for groups within a cube of `side` that have only free neighbours."""
    padded, cube = np.pad(cells, 1, constant_values=100), np.ones((3, 3, 3), bool)
    groups, _ = ndimage.label(padded == -1, cube)
    wide = [max(s.stop - s.start for s in box) > side for box in ndimage.find_objects(groups)]
    counts = np.array([False, *wide])
    counts[groups[ndimage.binary_dilation(padded == 100, cube) & (groups > 0)]] = True
    return counts[groups][1:-1, 1:-1, 1:-1]


def weights(cells, radius, inflation, decay, cost_weight, allow_unknown, inflate_unknown):
    """The price of a unit of travel in each voxel of side 1; inf where the body does not fit."""
    avoids = not allow_unknown if inflate_unknown is None else inflate_unknown
    radius += min(0.02, radius / 4)
    solid = (cells == 100) | ((cells == -1) & avoids)
    everywhere = centres(np.ones_like(solid))
    gap = gaps(everywhere, centres(solid), 1, max(radius, inflation) + 1).reshape(cells.shape)
    costs = np.floor(252 * np.exp(-decay * (gap - radius))) * (gap + 0.5 <= inflation)
    costs[cells == -1] = 255
    barred = (gap <= radius) | ((cells == -1) & (not allow_unknown))
    to_edge = np.minimum(everywhere, cells.shape[::-1] - everywhere).min(axis=1)
    barred |= avoids & (to_edge.reshape(cells.shape) < radius)
    return np.where(barred, np.inf, 1 + cost_weight * costs / 252)


def cheapest(weight, start, climb_cost=0.0):
    """SciPy's Dijkstra from an (x, y, z) voxel over 26 steps that cut no corner, by [z, y, x]."""
    padded = np.pad(weight, 1, constant_values=np.inf)
    numbers = np.arange(padded.size).reshape(padded.shape)

    def shifted(array, step):
        spans = zip(step, weight.shape, strict=True)
        return array[tuple(slice(1 + change, 1 + change + side) for change, side in spans)]

    edges = []
    for step in filter(any, product((-1, 0, 1), repeat=3)):
        block = product(*({0, change} for change in step))
        legal = np.isfinite(sum(shifted(padded, part) for part in block))
        price = np.linalg.norm(step) * (weight + shifted(padded, step)) / 2
        price += climb_cost * (step[0] > 0)
        ends = shifted(numbers, (0, 0, 0))[legal], shifted(numbers, step)[legal]
        edges.append((price[legal], *ends))
    prices, tails, heads = map(np.concatenate, zip(*edges, strict=True))
    graph = sparse.csr_matrix((prices, (tails, heads)), shape=(padded.size,) * 2)
    costs = csgraph.dijkstra(graph, indices=numbers[tuple(np.add(start, 1)[::-1])])
    return shifted(costs.reshape(padded.shape), (0, 0, 0))


def octree(cells, corner=(0, 0, 0), binary=True, extra=b""):
    """OctoMap's stream for an array whose first voxel is `corner`, and how many nodes it has."""
    low = np.array(corner)[::-1]

    def grow(at, side):
        part = cells[tuple(map(slice, (at - low).clip(0), (at + side - low).clip(0)))]
        if (part == -1).all():
            return None
        if part.size == side**3 and (part == part.flat[0]).all():
            return int(part.flat[0])
        return [grow(at + np.array(o) * side // 2, side // 2) for o in product((0, 1), repeat=3)]

    def write(node):
        if not isinstance(node, list):
            return b"" if binary else struct.pack("<f", 2 if node else -2) + extra + b"\0", 1
        kinds = [3 if isinstance(child, list) else {None: 0, 0: 1, 100: 2}[child] for child in node]
        own = struct.pack("<H", sum(kind << 2 * index for index, kind in enumerate(kinds)))
        if not binary:
            mask = sum(bool(kind) << index for index, kind in enumerate(kinds))
            own = struct.pack("<f", 2) + extra + bytes([mask])
        parts = [write(child) for child in node if child is not None]
        return own + b"".join(data for data, _ in parts), 1 + sum(count for _, count in parts)

    return write(grow(np.full(3, -(1 << 15)), 1 << 16))


def save_octomap(file, cells, resolution=0.1, corner=(0, 0, 0)):
    """A `.bt` or an `.ot`, as the name says."""
    binary = file.suffix.lower() == ".bt"
    stream, nodes = octree(cells, corner, binary)
    header = f"# Octomap OcTree {'binary ' * binary}file\n# a comment\nid OcTree\nsize {nodes}\n"
    file.write_bytes(f"{header}res {resolution}\ndata\n".encode() + stream)
    return file


def peaks(poses, period):
    """The top speed, acceleration and jerk of poses that are evenly spaced in time."""
    places = np.array(poses)[:, :3]
    return [np.linalg.norm(np.diff(places, n, axis=0), axis=1).max() / period**n for n in (1, 2, 3)]
