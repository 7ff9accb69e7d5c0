"""Random zones, and what they mean by Shapely and SciPy."""

import math

import numpy as np
import shapely
from scipy import ndimage, sparse

from support import oracles


def box(kind, left, bottom, right, top, **more):
    corners = [[left, bottom], [right, bottom], [right, top], [left, top]]
    return {"kind": kind, "polygon": corners, **more}


def random_zones(rng, grid, kinds=("keepout", "one_way", "one_way", "speed", "cost")):
    """Boxes on the cells' edges, and stars at any angle. Some reach past the map."""
    size, zones = np.array(grid.cells.shape[::-1]), []
    for kind in rng.choice(kinds, rng.integers(1, 6)).tolist():
        reach = size * (0.15 if kind == "keepout" else 0.4)
        if rng.random() < 0.5:
            (u, v), (wide, high) = rng.integers(size), rng.integers(1, reach + 2)
            corners = np.array([(u, v), (u + wide, v), (u + wide, v + high), (u, v + high)])
        else:
            angles = (np.arange(6) + rng.random(6)) * math.tau / 6
            spokes = np.column_stack((np.cos(angles), np.sin(angles))) * rng.uniform(0.2, 1, (6, 1))
            corners = rng.uniform(0, size) + spokes * reach
        turn = rng.choice([rng.uniform(-3, 3), rng.integers(8) * math.pi / 4]) + grid.origin[2]
        more = {
            "one_way": {"direction": math.remainder(turn, math.tau)},
            "speed": {"max_speed": rng.uniform(0.05, 0.6)},
            "cost": {"cost": int(rng.integers(101))},
        }
        polygon = np.column_stack(oracles.to_world(grid, *corners.T)).tolist()
        zone = {"kind": kind, "polygon": polygon, **more.get(kind, {})}
        if not any(_contradict(zone, other) for other in zones):
            zones.append(zone)
    return zones


def _contradict(one, other):
    if not one["kind"] == other["kind"] == "one_way":
        return False
    is_opposed = math.cos(one["direction"] - other["direction"]) < -0.7
    return is_opposed and shape(one).intersects(shape(other))


def shape(zone):
    return shapely.Polygon(zone["polygon"])


def of(zones, kind):
    return [zone for zone in zones if zone["kind"] == kind]


def cells_in(zone, grid):
    everywhere = np.ones(grid.cells.shape, dtype=bool)
    squares = shapely.get_parts(oracles.squares(grid, everywhere, shrink=1e-7))
    return shapely.intersects(squares, shape(zone)).reshape(grid.cells.shape)


def _with_delays(costs, grid, speed_zones):
    """The costs and their weight at 0.5 m/s, once each zone and a cell round it count by time."""
    delays = [max(0.5 / zone["max_speed"] - 1, 0) for zone in speed_zones]
    longest = max(delays, default=0)
    if not longest:
        return costs, 2.0
    delay = np.zeros(costs.shape)
    for zone, own in zip(speed_zones, delays, strict=True):
        cells = ndimage.binary_dilation(cells_in(zone, grid), np.ones((3, 3)))
        delay = np.maximum(delay, cells * round(255 * own / longest) * longest / 255)
    scaled = np.rint((2.0 * costs + 252 * delay) / (2 + longest))
    return np.where(costs < 253, scaled, costs), 2 + longest


def directed_graph(grid, zones, radius):
    """The costmap, and each step that it and the zones allow."""
    cells = grid.cells.copy()
    for zone in of(zones, "keepout"):
        cells[cells_in(zone, grid)] = 100
    costs = oracles.default_costmap(cells, grid.resolution, radius)
    for zone in of(zones, "cost"):
        costs = np.maximum(costs, cells_in(zone, grid) * math.ceil(2.52 * zone["cost"] - 1e-9))
    costs, cost_weight = _with_delays(costs, grid, of(zones, "speed"))
    edges = oracles.graph(costs, grid.resolution, cost_weight)
    edges = (edges + edges.T).tocoo()
    tails, heads = (
        np.dot((1, 1j), oracles.centre(grid, np.divmod(ends, costs.shape[1])))
        for ends in (edges.row, edges.col)
    )
    legal = np.ones(edges.nnz, dtype=bool)
    for zone in of(zones, "one_way"):
        inside = cells_in(zone, grid).ravel()
        along = ((heads - tails) * np.exp(-1j * zone["direction"])).real
        legal &= (along > -1e-8 * grid.resolution) | ~(inside[edges.row] | inside[edges.col])
    kept = edges.data[legal], (edges.row[legal], edges.col[legal])
    return costs, sparse.csr_matrix(kept, shape=edges.shape)


def steps_in(poses, zone):
    steps = shapely.linestrings(np.stack((poses[:-1, :2], poses[1:, :2]), axis=1))
    return shapely.intersects(steps, shape(zone).buffer(-1e-6))


def worst_against(poses, zones):
    """The most metres that any one step goes against a zone that it is in."""
    steps, worst = np.diff(poses[:, 0] + 1j * poses[:, 1]), 0.0
    for zone in of(zones, "one_way"):
        along = (steps * np.exp(-1j * zone["direction"])).real
        worst = max(worst, -along.min(where=steps_in(poses, zone), initial=0))
    return worst


def clearance(poses, zones):
    keepouts = shapely.GeometryCollection([shape(zone) for zone in of(zones, "keepout")])
    return oracles.clearance(poses, keepouts)


def worst_speeding(trajectory, zones):
    """As a share of the limit, by finite differences."""
    times = np.linspace(0, trajectory.duration, 2000)
    poses, worst = trajectory.at(times), 0.0
    speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / max(times[1], 1e-9)
    for zone in of(zones, "speed"):
        inside = shapely.contains_xy(shape(zone), *poses[:, :2].T)
        worst = max(
            worst, speeds.max(where=inside[1:] & inside[:-1], initial=0) / zone["max_speed"]
        )
    return worst
