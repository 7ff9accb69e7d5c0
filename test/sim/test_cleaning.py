"""Simulated cleaning jobs, measured on the robot's trail."""

import os

import pytest

from astar_planner import Settings, load_map
from astar_planner.sim.cleaning import CleaningScenario
from support import cleaning
from support.cleaning import simulated
from support.data import DATA, needs_data
from support.maps import walled
from support.ordinary import vacuum_job


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTAR_PLANNER_JOBS", 1))))
def test_what_stays_reachable_is_cleaned_though_boxes_fall(seed):
    grid, start = walled(4.5, 3, (2.2, 0, 2.25, 1.4)), (0.8, 0.8)
    scenario = CleaningScenario(boxes=3, box_size=0.3, seed=seed, time_limit=1000)
    outcome, truth, trail, tool = simulated(grid, start, Settings(robot_radius=0.17), scenario)
    assert outcome.boxes >= 2
    assert (outcome.reached, outcome.collisions) == (True, 0), outcome.message
    wanted = cleaning.floor(truth, trail[-1], 0.17, 0.34)
    share = cleaning.share(cleaning.swept(truth, trail, 0.34, tool), wanted)
    assert share >= 0.98
    assert outcome.covered == pytest.approx(share, abs=0.015)


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("flaws", [{"hardware": "usual"}, {"pose_noise": 0.01, "delay": 0.1}])
def test_the_vacuum_takes_no_wall_of_a_real_map_for_an_obstacle(flaws):
    grid = load_map(DATA / "ros_maps" / "user_sentry_scans" / "scans.yaml")
    job = vacuum_job(grid, (1.65, 0.25, 0.0), **flaws)
    assert job.docked, job.message
    assert job.swept >= 0.97
    assert job.clearance > 0
