"""What a cleaning route should cover and what it does, by SciPy alone; and rooms to clean."""

import itertools
import math

import numpy as np
import shapely
from scipy import ndimage

from astar_planner import OccupancyMap
from astar_planner.cleaning.job import CleaningSettings
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.cleaning import CleaningSimulation
from support import oracles
from support.cars import bodies

MAPS = {
    "aws_small_house": ("map", (4.0, -2.0)),
    "aws_bookstore": ("map", (1.0, 2.0)),
    "turtlebot4_maze": ("maze", (-3.0, 0.0)),
    "depot": ("depot", (3.0, 7.0)),
    "willow": ("willow-2010-02-18-0.10", (30.0, 17.0)),
}
"""By folder in ros_maps: the map's file, and a start on its main floor."""


SCRUBBER = {"footprint": [[0.7, 0.33], [0.7, -0.33], [-0.3, -0.33], [-0.3, 0.33]]}
FORWARD_SCRUBBER = SCRUBBER | {"min_turning_radius": 0.8, "allow_reverse": False}
SCRUBBING = {"tool_width": 0.6, "max_speed": 0.9, "max_acceleration": 0.5, "max_turn_rate": 0.7}
HALLS = {"depot": (3.0, 8.0, 0.0), "user_nobleo_basement": (-14.0, 4.0, 0.0)}
"""A scrubber's start on each of two maps."""


def in_cells(grid, poses):
    """(N, 2) of column and row, counted from the centre of the first cell."""
    x, y, yaw = grid.origin
    poses = np.asarray(poses)
    points = (poses[:, 0] - x + 1j * (poses[:, 1] - y)) / grid.resolution / np.exp(1j * yaw)
    return np.column_stack((points.real, points.imag)) - 0.5


def free(grid):
    return (grid.cells >= 0) & (grid.cells < 65)


def floor(grid, start, body_radius, tool_width, exact=False):
    """The free cells within the tool's radius, less one cell, of one that the centre can reach.

    The body keeps the default margin or, if `exact`, just clears the squares.
    """
    if exact:
        reach = math.ceil(body_radius / grid.resolution) + 1
        gaps = np.maximum(np.abs(np.arange(-reach, reach + 1)) - 0.5, 0) * grid.resolution
        body = np.hypot(gaps[:, None], gaps) <= body_radius
        solid = ~free(grid) & ~oracles.specks(grid.cells < 0, grid.cells >= 65, grid.resolution)
        room = free(grid) & ~ndimage.binary_dilation(solid, body, border_value=1)
    else:
        room = oracles.default_costmap(grid.cells, grid.resolution, body_radius) < 253
    labels = ndimage.label(room)[0]
    column, row = np.rint(in_cells(grid, [start])[0]).astype(int)
    assert labels[row, column]
    reach = max(tool_width / 2 / grid.resolution - 1, 0)
    return free(grid) & (
        ndimage.distance_transform_edt(labels != labels[row, column]) <= reach + 1e-6
    )


def swept(grid, poses, tool_width, on=None):
    """The free cells whose centres come within the tool's radius of the steps that are `on`."""
    points, radius = in_cells(grid, poses) @ (1, 1j), tool_width / 2 / grid.resolution
    on = slice(None) if on is None else on[:-1]
    begins, steps = points[:-1][on], np.diff(points)[on]
    middles, squares = np.rint(begins + steps / 2), np.maximum(np.abs(steps) ** 2, 1e-30)
    reach = math.ceil(radius + np.abs(steps).max() / 2 + 1)
    result = np.pad(np.zeros(grid.cells.shape, dtype=bool), reach + 1)
    for column, row in itertools.product(range(-reach, reach + 1), repeat=2):
        centres = middles + complex(column, row)
        shares = (((centres - begins) * steps.conj()).real / squares).clip(0, 1)
        near = centres[np.abs(begins + shares * steps - centres) <= radius + 1e-6]
        result[near.imag.astype(int) + reach + 1, near.real.astype(int) + reach + 1] = True
    return result[reach + 1 : -reach - 1, reach + 1 : -reach - 1] & free(grid)


def share(cleaned, wanted):
    return (cleaned & wanted).sum() / wanted.sum()


def effort(grid, poses, tool_width, cleaned):
    """Length times tool width, over the swept area."""
    length = np.hypot(*np.diff(np.asarray(poses)[:, :2], axis=0).T).sum()
    return length * tool_width / (cleaned.sum() * grid.resolution**2)


def clearance(grid, poses):
    """Metres from a polyline to the nearest occupied cell, taken as a square."""
    rows, columns = np.nonzero(grid.cells >= 65)
    if len(rows) == 0:
        return math.inf
    points = in_cells(grid, poses)
    squares = shapely.STRtree(shapely.box(columns - 0.5, rows - 0.5, columns + 0.5, rows + 0.5))
    pairs = np.stack((points[:-1], points[1:]), axis=1)
    moves = (pairs[:, 0] != pairs[:, 1]).any(axis=1)
    steps = [*shapely.linestrings(pairs[moves]), shapely.Point(points[0])]
    return squares.query_nearest(steps, return_distance=True)[1].min() * grid.resolution


def outline_gap(grid, poses, footprint):
    """Metres from a footprint, between some poses too, to the nearest cell that is occupied."""
    solid = shapely.STRtree(shapely.get_parts(oracles.squares(grid, grid.cells >= 65)))
    near = solid.query_nearest(bodies(poses, footprint), 0.2, return_distance=True)[1]
    return near.min(initial=0.2)


def carved(size, *shapes, holes=()):
    """Solid cells of 0.05 m, but for those whose centres lie in some shapes and in no hole."""
    y, x = (np.indices((size, size)) + 0.5) * 0.05
    inside = shapely.union_all(shapes).difference(shapely.union_all(holes))
    return OccupancyMap(~shapely.contains_xy(inside, x, y), 0.05)


def simulated(grid, start, planning, scenario, values=None):
    """A job's outcome, the map with its boxes, the trail, and where the tool was on.

    `values` are the other settings, by name.
    """
    groups = (
        NavigationSettings,
        FollowerSettings,
        CoverageSettings,
        CleaningSettings,
        DriverSettings,
    )
    navigation, limits, *others = (group.picked_from(values or {}) for group in groups)
    simulation = CleaningSimulation(grid, start, planning, navigation, limits, scenario, *others)
    tool, going = [], True
    while going:
        going = simulation.step()
        tool.append(simulation.cleaner.tool_on)
    cells = np.where(simulation.robot.world.solid, 100, grid.cells)
    truth = OccupancyMap(cells, grid.resolution, grid.origin)
    return simulation.outcome, truth, simulation.trail, np.array([*tool, False])
