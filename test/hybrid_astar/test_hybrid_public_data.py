"""Hybrid A* on public parking cases, and on the queries that Nav2's Smac Hybrid-A* solved."""

import numpy as np
import pytest
import shapely

from support.cars import PARKING_CAR, assert_drivable, bodies, car, cusps, parking_case
from support.data import (
    DATA,
    REFERENCE_MAPS,
    needs_data,
    recorded_map,
    reference_queries,
    reference_rows,
)

pytestmark = needs_data
CASES = sorted(DATA.glob("parking/*.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("file", CASES, ids=[file.stem for file in CASES])
def test_every_parking_case_ends_on_its_exact_pose_without_touching(file):
    """How long they take is for the benchmark to say."""
    grid, start, goal, obstacles = parking_case(file)
    steering = {"wheelbase": 2.8, "max_steering_angle": 0.75, "safety_margin": 0}
    planner = car(grid, footprint=PARKING_CAR, goal_tolerance=0, max_planning_time=120, **steering)
    path = planner.plan(start, goal)
    assert (tuple(path.poses[0]), tuple(path.poses[-1])) == (start, goal)
    assert_drivable(path, 3.005, 0.05, slip=1e-5)
    assert not shapely.intersects(obstacles, bodies(path.poses - grid.origin, PARKING_CAR)).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE_MAPS)
def test_paths_are_no_longer_than_smacs_and_have_no_more_cusps(name):
    planner = car(recorded_map(name), robot_radius=0.22, safety_margin=0)
    theirs = [row for row in reference_rows("results", name) if row["planner"] == "smac_hybrid"]
    for _ in ("without landmarks", "with them"):
        paths = [planner.plan(*query) for query in reference_queries(name)]
        assert not any(path.notes for path in paths)
        for ours, column in [
            (lambda path: path.length, "length_m"),
            (lambda path: len(cusps(path)), "cusps"),
        ]:
            assert np.mean([*map(ours, paths)]) <= np.mean([float(row[column]) for row in theirs])
        planner.prepare()
