"""Hybrid A*'s paths and some closed-loop drives, which may get better but no worse.

After a change that is meant to alter them:
PYTHONPATH=test python -m support.recorded_motion > test/recorded_motion.json
"""

import json

import pytest

from support import ROOT
from support.data import needs_data
from support.recorded_motion import DRIVES, PLANS, drive, plans

RECORD = json.loads((ROOT / "test" / "recorded_motion.json").read_text())


@needs_data
@pytest.mark.parametrize("case", PLANS)
def test_hybrid_astar_solves_as_many_trips_at_about_the_same_cost(case):
    pairs = [pair for pair in zip(plans(case), RECORD[case], strict=True) if pair[1] is not None]
    costs, recorded = zip(*pairs, strict=True)
    assert len(costs) >= 10
    assert None not in costs
    assert sum(costs) <= 1.01 * sum(recorded)


@pytest.mark.slow
@pytest.mark.parametrize("case", DRIVES)
def test_a_drive_takes_about_as_long_and_touches_nothing(case):
    outcome, recorded = drive(case), RECORD[case]
    assert (outcome["reached"], outcome["collisions"]) == (True, 0)
    assert outcome["metres"] == pytest.approx(recorded["metres"], rel=0.05)
    assert outcome["seconds"] <= 1.05 * recorded["seconds"]
