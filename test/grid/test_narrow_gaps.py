"""What a refusal says of a narrow gap, against Shapely."""

import math
import os
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
import shapely

from astar_planner import OccupancyMap, Planner, PlanningError
from support import oracles
from support.maps import hall

MAPS = int(os.environ.get("ASTAR_PLANNER_GAPS", "60"))
START, GOAL = (1, 2, 0), (5, 2, 0)


class Refusal(NamedTuple):
    message: str
    width: float
    place: tuple[float, float]


def refusal(planner, start=START, goal=GOAL):
    with pytest.raises(PlanningError) as caught:
        planner.plan(start, goal)
    return read(caught.value.message)


def read(message):
    width, x, y = re.search(r"is (\S+) m wide, at \((\S+), (\S+)\)", message).groups()
    return Refusal(message, float(width), (float(x), float(y)))


def rough_walls(rng, needed):
    """Walls across 100 x 60 cells, each with ragged doors that are about `needed` cells wide."""
    v, u = np.indices((60, 100)) + 0.5
    solid = np.zeros(u.shape, dtype=bool)
    for middle in rng.choice([34, 50, 66], rng.integers(1, 3), replace=False):
        local = (u - middle + 1j * (v - 30)) * np.exp(1j * rng.choice([0, rng.uniform(-0.4, 0.4)]))
        wall = np.abs(local.real) < rng.uniform(1, 4)
        for door in rng.choice([-18, 0, 18], rng.integers(1, 4), replace=False):
            width = needed + rng.uniform(-3, 2)
            ragged = rng.choice([0, 1]) * rng.random(u.shape)
            wall &= (
                np.abs(local.imag - door - rng.uniform(0, 0.5) * local.real) > width / 2 + ragged
            )
        solid |= wall
    origin = (*rng.uniform(-3, 3, 2), rng.choice([0, rng.uniform(-3, 3)]))
    return OccupancyMap(solid, rng.choice([0.03, 0.05, 0.1]), origin)


def open_floor(grid):
    rows, columns = grid.cells.shape
    u, v = np.array([0, columns, columns, 0]), np.array([0, 0, rows, rows])
    outline = shapely.Polygon(np.column_stack(oracles.to_world(grid, u, v)))
    squares = shapely.get_parts(oracles.squares(grid, grid.cells > 0))
    return outline.difference(shapely.union_all(shapely.buffer(squares, 1e-7, join_style="mitre")))


def disc_passes(floor, width, *places):
    """Whether a disc so wide can get from each place to the others."""
    parts = shapely.get_parts(floor.buffer(-width / 2, quad_segs=32))
    return any(shapely.contains_xy(part, *np.transpose(places)).all() for part in parts)


def test_on_random_maps_the_width_the_place_and_the_cause_are_true():
    rng, causes = np.random.default_rng(4), Counter()
    for _ in range(MAPS):
        needed_cells = rng.uniform(5, 14)
        grid = rough_walls(rng, needed_cells)
        needed = needed_cells * grid.resolution
        margin = rng.choice([0, 0.02, 0.04])
        planner = Planner(grid, robot_radius=needed / 2 - margin, safety_margin=margin)
        start, goal = oracles.centre(grid, (30, 10)), oracles.centre(grid, (30, 89))
        try:
            planner.plan(start, goal)
            continue
        except PlanningError as error:
            message, width, place = read(error.message)
        floor, rounding = open_floor(grid), 0.006 * width
        room = floor.boundary.distance(shapely.Point(place))
        assert 2 * room == pytest.approx(width, abs=rounding + 0.002)
        if "too narrow" in message:
            causes["narrow"] += 1
            assert width < needed + rounding
            assert disc_passes(floor, width - rounding, start, goal)
            assert not disc_passes(floor, width + rounding, start, goal)
            # The place is a neck: the wider floor round it is in two pieces.
            wider = floor.buffer(-(width + rounding) / 2, quad_segs=32)
            assert len(shapely.get_parts(wider & shapely.Point(place).buffer(width + 0.8))) > 1
        else:
            causes["cells"] += 1
            assert f"cells of {grid.resolution:g} m are too coarse" in message
            assert f"{needed:.3g} m is enough" in message
            assert needed - rounding < width < needed + 2 * grid.resolution
            assert disc_passes(floor, needed - rounding, start, goal)
    assert causes["narrow"] > MAPS / 5
    assert causes["cells"] > MAPS / 20


def test_a_slanted_gap_that_the_body_fits_is_put_down_to_the_cells():
    grid = hall((0, 0, 3, 1.5), (3.2, 2, 6, 4))
    message, width, place = refusal(Planner(grid, robot_radius=0.245), (1, 3), (5, 1))
    assert width == pytest.approx(math.hypot(0.2, 0.5), abs=0.001)
    assert place == pytest.approx((3.1, 1.75))
    assert "too narrow" not in message
    assert "cells of 0.05 m are too coarse" in message
    assert "0.53 m is enough" in message


def test_of_two_gaps_that_the_body_fits_the_one_that_the_cells_close_is_named():
    walls = (2, 0, 2.05, 1), (2, 1.55, 2.05, 4), (4, 0, 4.05, 3), (4, 3.5, 4.05, 4)
    assert refusal(Planner(hall(*walls)))[1:] == (0.5, (4.025, 3.25))


@pytest.mark.parametrize("wider_first", [True, False])
def test_the_widest_of_two_doors_is_named_though_it_is_only_a_cell_wider(wider_first):
    first, second = (0.4, 0.35) if wider_first else (0.35, 0.4)
    walls = (3, 0, 3.05, 1), (3, 1 + first, 3.05, 3), (3, 3 + second, 3.05, 4)
    assert refusal(Planner(hall(*walls)))[1:] == (0.4, (3.025, 1.2 if wider_first else 3.2))


@pytest.mark.parametrize("allow_unknown", [False, True])
@pytest.mark.parametrize("length", [0.05, 6])
def test_a_neck_on_a_large_map_is_not_mistaken_for_its_outer_wall(allow_unknown, length):
    cells = np.full((400, 1600), 100)
    cells[1:-1, 1:-1] = 0
    cells[:, 800 : 800 + round(length / 0.05)] = 100
    cells[1:17, 1:-1] = 0
    planner = Planner(OccupancyMap(cells, 0.05), robot_radius=0.5, allow_unknown=allow_unknown)
    _, width, (x, y) = refusal(planner, (5, 10), (75, 10))
    assert (width, y) == (0.8, 0.45)
    assert 40 <= x <= 40 + length


def test_a_gap_at_an_edge_that_the_body_may_overhang_is_measured_too():
    slit = (3, 0, 3.05, 3.9)
    assert refusal(Planner(hall(slit), allow_unknown=True))[1:] == (0.1, (3.025, 3.95))
    slit_and_door = (3, 0, 3.05, 1), (3, 1.4, 3.05, 3.9)
    assert refusal(Planner(hall(*slit_and_door), allow_unknown=True))[1:] == (0.4, (3.025, 1.2))


def test_a_gap_that_a_costmaps_own_inflation_closes_is_not_blamed_on_the_body():
    grid = hall((3, 0, 3.05, 1.6), (3, 2.4, 3.05, 4))
    grid.cells[32:48, 55:66] = 99
    planner = Planner(grid, map_is_costmap=True, robot_radius=0.2, safety_margin=0.05)
    message, width, place = refusal(planner)
    assert (width, place) == (0.8, (3.025, 2))
    assert "too narrow for the robot that the costmap was inflated for" in message
