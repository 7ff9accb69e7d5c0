"""Holds a path to what "safe" means, with Shapely: obstacles, masks, unknown cells, the edge."""

import threading

import numpy as np
import shapely

from astar_planner import OccupancyMap
from support import oracles
from support.cars import bodies
from support.maps import save


class CancelAfter(threading.Event):
    """Is set once it has been polled so many times: a limit that is the same on any machine."""

    def __init__(self, polls):
        super().__init__()
        self.left = polls

    def is_set(self):
        self.left -= 1
        return self.left < 0


def random_keepout(rng, grid, folder):
    """Some cells of a map, as booleans and as a mask's file."""
    zone = np.zeros(grid.cells.shape, dtype=bool)
    for _ in range(rng.integers(1, 4)):
        row, column = rng.integers(zone.shape)
        zone[row : row + rng.integers(1, 8), column : column + rng.integers(1, 8)] = True
    return zone, save(folder, OccupancyMap(zone, grid.resolution, grid.origin), "keepout")


def beyond(grid):
    """Four boxes that cover what lies outside the map."""
    rows, columns = grid.cells.shape
    far = 1000
    sides = [(-far, -far, 0, far), (columns, -far, far, far), (-far, -far, far, 0)]
    boxes = shapely.box(*np.transpose([*sides, (-far, rows, far, far)]))
    return shapely.transform(boxes, lambda uv: np.column_stack(oracles.to_world(grid, *uv.T)))


def cores(poses, settings):
    """The body every quarter of a step: a polygon, or the centre of a disc."""
    if settings.footprint and settings.plans_headings:
        return bodies(poses, settings.footprint), 0.0
    index = np.arange(len(poses))
    finer = np.linspace(0, index[-1], 4 * index[-1] + 1)
    points = [np.interp(finer, index, axis) for axis in poses[:, :2].T]
    return shapely.points(*points), settings.robot.radius


def things(grid, settings, start, keepout=False):
    """What the body of a robot that sets off from `start` must keep off, cell by cell."""
    solid = (grid.cells >= settings.occupied_threshold) | keepout
    automatic = settings.inflate_unknown is None
    if settings.allow_unknown if automatic else not settings.inflate_unknown:
        return shapely.get_parts(oracles.squares(grid, solid))
    unknown = (grid.cells < 0) & ~solid
    if automatic:
        unknown &= ~oracles.specks(unknown, solid, grid.resolution)
    unseen = shapely.get_parts(oracles.squares(grid, unknown))
    core, radius = cores(np.array([start, start]), settings)
    # A polygon frees each cell whose circle it touches.
    slack = 1e-5 if radius or not settings.footprint else 0.21
    unseen = unseen[shapely.distance(unseen, core[0]) > radius + slack * grid.resolution]
    return np.concatenate((shapely.get_parts(oracles.squares(grid, solid)), unseen, beyond(grid)))


def assert_safe(path, grid, settings, keepout=False, margin=0.0):
    """The body keeps `margin` from all things. Until then it presses into none, on a short way.

    Meanwhile a disc that can turn on the spot gets no nearer, and any other keeps half its gap.
    """
    core, radius = cores(path.poses, settings)
    solid = things(grid, settings, path.poses[0], keepout)
    near = shapely.STRtree(solid).query(core, "dwithin", distance=radius + margin + 1e-3)[1]
    gaps = shapely.distance(core[:, None], solid[np.unique(near)]) - radius
    rounding = 1e-6 * grid.resolution
    is_polygon = shapely.get_dimensions(core[0]) > 0
    too_near = (gaps <= margin) if is_polygon else (gaps < margin - rounding)
    if not too_near.any():
        return
    assert path.start_moved > 0
    last = np.flatnonzero(too_near.any(axis=1))[-1]
    travel = np.hypot(*np.diff(path.poses[: last // 4 + 1, :2], axis=0).T).sum()
    obstacles = oracles.squares(grid, (grid.cells >= settings.occupied_threshold) | keepout)
    to_obstacles = np.nan_to_num(shapely.distance(core[: last + 1], obstacles), nan=1e9) - radius
    may_ease_away = settings.plans_headings and settings.start_tolerance and to_obstacles[0] > 0
    body_lengths = 3 * 2 * settings.robot.radius if may_ease_away else 0
    assert travel <= settings.start_tolerance + body_lengths + rounding
    assert last < len(core) - 1
    if is_polygon:
        assert not ((gaps[1:] == 0) & (gaps[:-1] > 0)).any()
        nearest = to_obstacles
    else:
        assert (np.diff(np.minimum(gaps, 0), axis=0) >= -rounding).all()
        nearest = gaps.min(axis=1)
    widest_yet = np.maximum.accumulate(np.minimum(nearest, margin))
    if is_polygon or settings.robot.turning_radius:
        # The product looks at other moments than these, which may be a hair's breadth off.
        assert (nearest >= np.minimum(widest_yet, widest_yet / 2) - 0.01 * grid.resolution).all()
    else:
        assert (nearest >= widest_yet - rounding).all()


def assert_moved_through_nothing(path, grid, settings, goal, keepout=False):
    """From the goal to where the path ends, a line only ever leaves obstacles."""
    solid = (grid.cells >= settings.occupied_threshold) | keepout
    line = np.linspace(goal[:2], path.poses[-1, :2], 400)[1:]
    inside = [solid[oracles.cell_of(grid, point)] for point in line]
    assert inside == sorted(inside, reverse=True)
