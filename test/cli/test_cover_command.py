"""`astar-planner cover` and `simulate-cover`."""

import json

import numpy as np
import pytest
from PIL import Image

from astar_planner import Planner
from astar_planner.cli.main import main
from support import ROOT
from support.maps import save, walled

ROOM = walled(2, 1.6)
PRESET = ROOT / "config" / "cleaning" / "vacuum.yaml"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = save(tmp_path, ROOM)

    def command(*words, name="cover", start=(1, 1)):
        status = main([name, str(file), "--start", *map(str, (*start, *words))])
        return status, *capsys.readouterr()

    return command


def test_json_and_csv_hold_the_librarys_route(run):
    status, out, _ = run("--tool-width", 0.3, "--return-to-dock", "--json", "--csv", "route.csv")
    result, route = json.loads(out), Planner(ROOM).cover((1, 1), 0.3, dock=(1, 1))
    assert status == 0
    assert (result["poses"], result["cleaning"]) == (route.poses.tolist(), route.cleaning.tolist())
    assert (result["covered"], result["duration"]) == (route.covered, route.duration)
    assert (len(result["patches"]), result["length"]) == (len(route.patches), route.length)
    assert result["floor_area"] == pytest.approx(route.floor.sum() * 0.05**2)
    rows = np.loadtxt("route.csv", delimiter=",", skiprows=1)
    assert np.array_equal(rows, np.column_stack((route.poses, route.cleaning)))


def test_the_preset_is_read_and_flags_override_it(run):
    preset = json.loads(run("--params", PRESET, "--lane-overlap", 0.1, "--json")[1])
    planner = Planner(ROOM, robot_radius=0.17, inflation_radius=0.35)
    route = planner.cover((1, 1), 0.34, lane_overlap=0.1, max_speed=0.3)
    assert preset["poses"] == route.poses.tolist()


@pytest.mark.parametrize(("start", "status"), [((1, 1), 0), ((9, 9), 1)])
def test_a_picture_is_drawn_with_a_route_or_without(run, start, status):
    words = ["--plot", "out.png", "--zone", "[[0,0],[2,0],[0,2]]", "--dock", 1.5, 1]
    found, out, err = run(*words, start=start)
    assert found == status
    assert "start_outside_map" in err if status else "it takes 0." in out
    with Image.open("out.png") as picture:
        assert picture.width > 1000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--tool-width", "-1"], "tool_width must be"),
        (["--zone", "[[0,0]"], "zone must be"),
        (["--degrees"], "needs a .geojson map"),
        (["--dock", 1, 1, "--return-to-dock"], "not allowed with"),
        (["--plot", "map.png"], "one of the inputs"),
        (["--csv", "no/such.csv"], "cannot write"),
    ],
)
def test_bad_input_exits_2(run, words, cause):
    status, out, _ = run(*words, "--json")
    assert status == 2
    assert cause in json.loads(out)["message"]


def test_a_job_that_is_mostly_undone_exits_1_and_still_writes_its_route(run, tmp_path):
    save(tmp_path, walled(6, 2, (2, 0.3, 2.1, 2)))
    status, out, err = run("--csv", "route.csv")
    assert status == 1
    assert "note: room 2, with 7." in out
    assert "most of the job is undone" in err
    assert (tmp_path / "route.csv").exists()


def test_a_job_is_simulated(run):
    status, out, _ = run("--params", PRESET, "--max-speed", 1, "--json", name="simulate-cover")
    result = json.loads(out)
    assert (status, result["reached"], result["collisions"]) == (0, True, 0)
    assert result["covered"] > 0.98
