"""A flag that a command would pass over is refused."""

import pytest

from astar_planner.samples import OFFICE
from astar_planner.tasks.samples import ARM_DOMAIN, ARM_PROBLEM

TRIP = f"{OFFICE} --start -6.6 -3.9 --goal 6.6 3.6"
TASK = f"task {ARM_DOMAIN} {ARM_PROBLEM}"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"plan {TRIP} --keepout-mask a.yaml --keepout-mask {OFFICE}", "takes one file"),
        (f"plan {TRIP} --params a.yaml --params b.yaml", "--params takes one file"),
        (f"compare {TRIP} --algorithm jps --algorithms astar", "cannot go with --algorithms"),
        (f"compare {TRIP} --heuristic zero --heuristics octile", "cannot go with --heuristics"),
        (f"world {OFFICE} --keepout-mask {OFFICE}", "would not change the world"),
        (f"{TASK} --robot-radius 0.5", "--robot-radius needs --map"),
        (f"{TASK} --distance-function way", "--distance-function needs --map"),
        (f"fleet {OFFICE} {OFFICE.with_name('office_fleet.yaml')} --connectivity 4", "a fleet's"),
    ],
    ids=range(8),
)
def test_it_is_bad_input(run, words, cause):
    status, _, errors = run(*words.split())
    assert status == 2
    assert cause in errors
