"""A site's places as the starts and goals of a schedule."""

import json

import numpy as np
import pytest

from astar_planner import InputError, Planner
from astar_planner.cli.main import main
from astar_planner.fleet import Fleet, plan_on_cells, read_trips
from support.maps import save, walled

HALL = walled(5, 4)
CHARGER = {"pose": [4, 1, 0], "approach_distance": 0.5}
SITE = {"version": 1, "places": {"desk": [4.02, 3.02, 1], "bin": [1.02, 1.52], "charger": CHARGER}}


@pytest.mark.parametrize("shares_a_planner", [False, True])
def test_a_name_stands_for_a_start_or_a_goal(shares_a_planner):
    fleet = Fleet(Planner(HALL, site=SITE)) if shares_a_planner else Fleet(HALL, site=SITE)
    ada, ben = fleet.plan({"ada": ("bin", "Desk"), "ben": ("charger", (1, 3))}).tracks
    assert ada[0, :2].tolist() == [1.02, 1.52]
    assert ada[-1, :3].tolist() == [4.02, 3.02, 1]
    assert ben[[0, -1], :2].tolist() == [[4, 1], [1, 3]]


def test_on_cells_a_name_stands_for_the_cell_that_its_place_is_in():
    (path,) = plan_on_cells(HALL, [("bin", "desk")], site=SITE).paths
    assert path[[0, -1]].tolist() == [[20, 30], [80, 60]]


@pytest.mark.parametrize(
    ("trip", "words"),
    [
        (("bim", "desk"), "the start of robot ada: .* the nearest names are 'bin'"),
        (("bin", "charger"), "the goal of robot ada is the place 'charger', which has an approach"),
        ("ab", "must be a .start, goal."),
    ],
)
def test_an_unknown_name_and_a_goal_at_a_dock_are_refused(trip, words):
    with pytest.raises(InputError, match=words):
        Fleet(HALL, site=SITE).plan({"ada": trip})
    with pytest.raises(InputError, match=words):
        plan_on_cells(HALL, {"ada": trip}, site=SITE)


def test_a_dock_is_refused_by_its_pose_too():
    with pytest.raises(InputError, match="approach_distance"):
        Fleet(HALL, site=SITE).plan([((1, 1), (4, 1, 0))])


def test_a_fleet_file_may_name_places(tmp_path, capsys):
    trips = tmp_path / "trips.yaml"
    trips.write_text("ada: {start: bin, goal: desk}\nben: {start: [1, 3], goal: null}\n")
    assert read_trips(trips) == {"ada": ("bin", "desk"), "ben": ((1, 3), None)}
    site = tmp_path / "site.yaml"
    site.write_text(json.dumps(SITE))
    command = ["fleet", str(save(tmp_path, HALL)), str(trips), "--json"]
    assert main([*command, "--site", str(site)]) == 0
    ada, _ = json.loads(capsys.readouterr().out)["paths"]
    assert np.array(ada)[[0, -1]].tolist() == [[1.02, 1.52], [4.02, 3.02]]
