"""Files as each release shipped them, which every later release must read whole.

Each file in `stored/` is named after its format and its commit. The cleaning job's is tested with
the cleaner.
"""

from dataclasses import fields

import pytest
import yaml

from astar_planner import Planner, Settings
from astar_planner.fleet import read_trips
from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.settings import spec_of
from astar_planner.tasks import load_places
from support import ROOT
from support.maps import room

STORED = ROOT / "test" / "stored"
RENAMED = {"fleet_pose_timeout": "pose_timeout", "stall_timeout": "progress_timeout"}


@pytest.mark.parametrize("commit", ["770a902", "10b5b22"])
@pytest.mark.parametrize(
    ("stem", "node", "groups"),
    [("planner", "planner_node", NODE_GROUPS), ("fleet_node", "fleet_node", FLEET_GROUPS)],
)
def test_each_parameter_keeps_its_value(commit, stem, node, groups):
    file = STORED / f"{stem}_{commit}.yaml"
    (section,) = yaml.safe_load(file.read_text()).values()
    written = {RENAMED.get(name, name): it for name, it in section["ros__parameters"].items()}
    values = read_params(file, node=node, groups=groups)
    # The first release gave every robot a turning radius, which only hybrid_astar read.
    assert Settings.picked_from(values).robot.turning_radius == 0
    written.pop("min_turning_radius", None)
    for group in groups:
        settings = group.picked_from(values)
        for item in fields(group):
            if item.name in written:
                expected = spec_of(item).parse(item.name, written.pop(item.name))
                assert getattr(settings, item.name) == expected
    assert written == {}


def test_a_fleets_trips():
    file = STORED / "fleet_770a902.yaml"
    trips = read_trips(file)
    assert list(trips) == list(yaml.safe_load(file.read_text()))
    assert tuple(trips["ada"]) == ((-6.6, -3.9), (6.6, 3.6, 1.57))


def test_places():
    file = STORED / "places_770a902.yaml"
    written = yaml.safe_load(file.read_text())
    assert load_places(file) == {name: tuple(pose) for name, pose in written.items()}


def test_zones():
    spill, lane = Planner(room(size=300), zones=STORED / "zones_10b5b22.yaml").zones
    assert (spill.kind, spill.name, spill.polygon[2]) == ("keepout", "spill", (12.5, 2.6))
    assert (lane.kind, lane.direction) == ("one_way", pytest.approx(1.57, abs=0.001))
