"""plan, simulate and info on 3-D maps."""

import json

import numpy as np
import pytest
from PIL import Image

from astar_planner import Planner, load_map, samples
from astar_planner.cli.main import main
from support import ROOT
from support.maps import room, save
from support.voxels import hall, save_octomap

TRIP = f"{samples.HANGAR} --start 1 1 1 --goal 11 6 1 1.57"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        assert main([*line.split(), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return command


def test_plan_gives_the_librarys_path_a_table_and_a_picture(run):
    result = run(f"plan {TRIP} --climb-cost 1 --ceiling 3.5 --csv path.csv --plot path.png")
    path = Planner(load_map(samples.HANGAR), climb_cost=1, ceiling=3.5).plan(
        (1, 1, 1), (11, 6, 1, 1.57)
    )
    assert (result["poses"], result["bound"]) == (path.poses.tolist(), 1)
    table = np.genfromtxt("path.csv", delimiter=",", names=True)
    assert table.dtype.names == ("x", "y", "z", "yaw")
    assert table.tolist() == list(map(tuple, result["poses"]))
    with Image.open("path.png") as picture:
        assert (np.asarray(picture)[..., :3] == (0x14, 0x56, 0xC4)).all(axis=2).sum() > 2000


def test_no_path_exits_1_and_is_drawn_too(run, tmp_path):
    line = f"plan {samples.HANGAR} --start 1 1 1 --goal 11 6 40 --plot why.svg"
    assert run(line, 1)["reason"] == "goal_outside_map"
    assert "goal_outside_map" in (tmp_path / "why.svg").read_text()


def test_the_preset_serves_as_params(run):
    preset = ROOT / "config" / "flight" / "drone.yaml"
    result = run(f"plan {samples.HANGAR} --start 1 1 0 --goal 11 6 1 --params {preset}")
    assert (result["bound"], 0.4 <= result["start_moved"] <= 0.6) == (2, True)


def test_fly_raises_a_2d_map(run, tmp_path):
    file = save(tmp_path, room((2, 0, 2.1, 4)), "floor")
    poses = np.array(run(f"plan {file} --fly --start 1 1 0.5 --goal 4 1 2.5")["poses"])
    assert (poses[:, 1].max() > 4.22, poses[-1, :3].tolist()) == (True, [4, 1, 2.5])
    assert run(f"info {file} --fly --map-height 2 --voxel-size 0.25")["size"] == [20, 20, 9]
    refusal = run(f"plan {file} --start 1 1 --goal 4 1 --ceiling 2", 2)
    assert refusal["message"] == "--ceiling needs a 3-D map, or --fly"


def test_bad_input_exits_2(run, tmp_path):
    (tmp_path / "cut.bt").write_bytes(samples.HANGAR.read_bytes()[:3000])
    assert "cut.bt: cut off" in run("plan cut.bt --start 1 1 1 --goal 2 2 1", 2)["message"]
    assert "(x, y, z)" in run(f"plan {samples.HANGAR} --start 1 1 --goal 2 2", 2)["message"]
    assert "too large" in run(f"plan {TRIP} --max-memory 1000", 2)["message"]
    assert "this one is 3-D" in run(f"plan {TRIP} --voxel-size 0.5", 2)["message"]
    assert "for the flight node" in run(f"plan {TRIP} --map-reach 5", 2)["message"]


def test_info_describes_a_3d_map(run, capsys):
    assert run(f"info {samples.HANGAR}")["unknown"] == 14 * 40 * 34
    assert main(["info", str(samples.HANGAR)]) == 0
    assert "132 x 92 x 40 voxels of 0.1 m" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["--boxes 2 --seed 1", "--known 0 --scan-range 2"])
def test_a_simulated_drone_gets_past_what_it_did_not_know_of(run, tmp_path, trouble):
    voxels = hall((5, 0, 0, 5.2, 3, 1.6), size=(45, 15, 15), resolution=0.2)
    file = save_octomap(tmp_path / "hall.bt", voxels.cells, 0.2)
    limits = "--max-speed 3 --max-acceleration 4"
    line = f"simulate {file} --start 0.5 1.5 1 --goal 8.5 1.5 1 2 {limits} {trouble}"
    outcome = run(line)
    assert (outcome["reached"], outcome["collisions"], outcome["replans"] > 0) == (True, 0, True)
    if "boxes" in trouble:
        assert run(line) == outcome
    blind = run(f"{line} --no-use-scan", 1)
    assert (blind["reached"], blind["collisions"] > 0) == (True, True)


def test_a_flight_that_is_given_up_is_filmed(run):
    assert run(f"simulate {TRIP} --time-limit 0.3 --animate f.gif", 1)["reason"] == "time_limit"
    with Image.open("f.gif") as film:
        assert film.n_frames > 1
