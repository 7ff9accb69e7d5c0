"""The body's room, its fitting headings and the refusals that rest on them, against Shapely."""

import itertools
import math
import os

import numpy as np
import pytest
import shapely
from scipy import ndimage

from astar_planner import OccupancyMap, Planner, PlanningError, Settings
from astar_planner.grid.costmap import Costmap
from astar_planner.hybrid_astar.headings import FittingHeadings
from astar_planner.hybrid_astar.room import Room
from astar_planner.hybrid_astar.swept_footprint import SweptFootprint
from support import oracles
from support.cars import random_outline
from support.costmaps import rectangle
from support.maps import room
from support.safety import CancelAfter, beyond

SEEDS = range(int(os.environ.get("ASTAR_PLANNER_SEEDS", 150)) // 15)
PIVOTING = {"algorithm": "hybrid_astar", "min_turning_radius": 0}


def cluttered(rng, side=40):
    """Specks and short walls, on cells of 1 m."""
    cells = np.where(rng.random((side, side)) < 0.004, 100, 0).astype(np.int8)
    for row, column, length in rng.integers(0, side, (5, 3)):
        lines = cells if rng.random() < 0.5 else cells.T
        lines[row, column : column + length // 2] = 100
    return OccupancyMap(cells, 1.0)


def gaps(grid, outline, poses):
    """The distance from the body at each pose to the obstacles and the map's edge."""
    corners = np.outer(np.exp(1j * poses[:, 2]), np.dot(outline, (1, 1j)))
    corners += (poses[:, :2] @ (1, 1j))[:, None]
    bodies = shapely.polygons(np.stack((corners.real, corners.imag), axis=-1))
    solid = [*shapely.get_parts(oracles.squares(grid, grid.cells > 0)), *beyond(grid)]
    tree = shapely.STRtree(solid)
    return tree.query_nearest(bodies, return_distance=True, all_matches=False)[1]


def case(seed):
    rng = np.random.default_rng([25, seed])
    grid, outline, margin = cluttered(rng), random_outline(rng, 1.0), rng.choice([0, 0.4])
    costmap = Costmap(grid, Settings(footprint=outline, safety_margin=margin, **PIVOTING))
    poses = rng.uniform((0, 0, -4), (40, 40, 4), (400, 3))
    return grid, costmap, poses, gaps(grid, outline, poses) - margin


@pytest.mark.parametrize("seed", SEEDS)
def test_the_room_round_a_clear_body_is_exact(seed):
    _, costmap, poses, expected = case(seed)
    body = SweptFootprint(costmap, Room(costmap))
    is_near = (expected > 0.1) & (expected < 1.5)
    assert is_near.sum() >= 10
    for pose, gap in zip(poses[is_near], expected[is_near], strict=True):
        body.can_drive(pose, 0, 0)
        assert body.room == pytest.approx(gap, abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_hopeful_headings_miss_no_pose_that_fits(seed):
    _, costmap, poses, expected = case(seed)
    headings = FittingHeadings(costmap, Room(costmap), hopeful=True)
    fitting = poses[expected > 0.08]
    assert len(fitting) >= 20
    for pose in fitting:
        assert len(headings.states_near(np.array([(*pose, 0.0)]), 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_trip_with_a_roomy_way_is_never_refused(seed):
    """The oracle joins poses on a lattice that have room for the step to each neighbour."""
    rng = np.random.default_rng([26, seed])
    grid, outline, turns = cluttered(rng, 30), rectangle(rng.uniform(4, 7), 2.0), 48
    axes = np.arange(0.25, 30, 0.5), np.arange(0.25, 30, 0.5), np.arange(turns) * math.tau / turns
    poses = np.array(list(itertools.product(*axes)))
    has_room = gaps(grid, outline, poses) > 0.6
    parts = ndimage.label(has_room.reshape(60, 60, turns))[0].ravel()
    largest = np.flatnonzero(parts == np.bincount(parts[has_room]).argmax())
    planner = Planner(grid, footprint=outline, safety_margin=0, goal_tolerance=0, **PIVOTING)
    for start, goal in poses[rng.choice(largest, (10, 2))]:
        path = planner.plan(start, goal)
        assert gaps(grid, outline, path.poses).min() > 0


def test_a_refusal_is_forgotten_when_a_door_opens():
    door = room((2.4, 0, 2.6, 2.2), (2.4, 2.8, 2.6, 5))
    planner = Planner(door, footprint=[[0.1, 0.5], [-0.6, 0.5], [-0.6, -0.1], [0.1, -0.1]])
    ends = (1, 2.5, 0), (4, 2.5, 0)
    for _ in range(2):
        with pytest.raises(PlanningError, match=r"0\.6 m wide, at \(2\.\d+, 2\.5\)"):
            planner.plan(*ends, cancel=CancelAfter(500))
    planner.update(room((2.4, 0, 2.6, 2.2), (2.4, 2.95, 2.6, 5)).cells)
    assert planner.plan(*ends).goal_moved == 0


def test_the_search_for_a_way_keeps_to_max_memory():
    halves = room((19.9, 0, 20.1, 19.7), (19.9, 20.3, 20.1, 40), size=800)
    body = [[0.1, 0.5], [-0.6, 0.5], [-0.6, -0.1], [0.1, -0.1]]
    planner = Planner(halves, footprint=body, max_memory=38e6, **PIVOTING)
    with pytest.raises(PlanningError, match="max_memory"):
        planner.plan((5, 5, 0), (30, 30, 0))
