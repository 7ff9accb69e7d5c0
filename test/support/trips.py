"""Seeded trips between random poses, chosen with SciPy alone so that no planner has a say."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from support import oracles

MAPS = {
    "depot": "depot.yaml",
    "aws_small_house": "map.yaml",
    "aws_bookstore": "map.yaml",
    "user_nobleo_basement": "basement.yaml",
}
"""The public maps in ros_maps on which whole stacks drive, and the file of each."""


class Trip(NamedTuple):
    """Two (x, y, yaw) poses, and the seed of the robot's drift and noise."""

    start: tuple
    goal: tuple
    seed: int = 0


class TripRules(NamedTuple):
    """Which trips are drawn. All are in metres, and room is measured from the robot's centre."""

    shortest: float
    longest: float
    """The limits on the shortest path along the grid's eight directions.

    That is at most 8.3% longer than the shortest of all.
    """
    radius: float
    """The room that this path keeps."""
    end_room: float
    """The room at both ends."""
    way_room: float
    """The room that some way between the ends has."""


def random_trips(grid, rules, seed):
    """Yield trips without end."""
    rng = np.random.default_rng(seed)
    room = ndimage.distance_transform_edt(grid.cells == 0) * grid.resolution
    regions, _ = ndimage.label(room >= rules.way_room)
    largest = np.bincount(regions[regions > 0]).argmax()
    ends = np.argwhere((regions == largest) & (room >= rules.end_room))
    edges = oracles.graph(np.where(room > rules.radius, 0, 254), grid.resolution)
    while True:
        start, goal = rng.choice(ends, size=2)
        length = oracles.cheapest(edges, grid.frame.columns, start, goal, rules.longest)
        if rules.shortest <= length <= rules.longest:
            start_yaw, goal_yaw = rng.uniform(-math.pi, math.pi, size=2).tolist()
            yield Trip(
                start=(*map(float, oracles.centre(grid, start)), start_yaw),
                goal=(*map(float, oracles.centre(grid, goal)), goal_yaw),
                seed=int(rng.integers(2**32)),
            )
