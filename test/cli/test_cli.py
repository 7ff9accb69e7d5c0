import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from astar_planner import Planner, load_map, samples
from support import ROOT
from support.maps import room, save, write_map

OFFICE = ["plan", samples.OFFICE, "--start", -6.6, -3.9]


def test_json_and_csv_hold_the_librarys_path(run):
    expected = Planner(load_map(samples.OFFICE), robot_radius=0.3).plan((-6.6, -3.9), (0, -1e-3, 1))
    flags = ["--goal", 0, "-1e-3", 1, "--robot-radius", 0.3]
    status, out, _ = run(*OFFICE, *flags, "--json", "--csv", "path.csv")
    result = json.loads(out)
    assert status == 0
    assert (result["length"], result["cost"]) == (expected.length, expected.cost)
    assert np.array_equal(result["poses"], expected.poses)
    assert np.array_equal(np.loadtxt("path.csv", delimiter=",", skiprows=1), expected.poses)
    assert run(*OFFICE, *flags, "--csv", "-")[1].splitlines()[:2] == [
        "x,y,yaw",
        f"-6.6,-3.9,{float(expected.poses[0, 2])!r}",
    ]


def test_via_points_and_notes_are_reported(run):
    status, out, _ = run(*OFFICE, "--goal", 3.35, 0, "--via", -2, 4.2, "--via", 0, 0)
    assert status == 0
    assert "note: the goal is 0.05 m from an obstacle" in out


@pytest.mark.parametrize("flags", [["--no-smooth"], ["--smooth", "false"], ["--smooth=False"]])
def test_a_switch_can_be_turned_off(run, flags):
    assert json.loads(run(*OFFICE, "--goal", 0, 0, "--json", *flags)[1])["smoothed"] is False


def test_no_path_exits_1_with_the_reason(run):
    status, out, _ = run(*OFFICE, "--goal", -5, -2.8, "--json", "--csv", "path.csv")
    assert (status, json.loads(out)["reason"]) == (1, "goal_blocked")
    assert not os.path.exists("path.csv")
    status, out, err = run(*OFFICE, "--goal", 99, 0)
    assert (status, out) == (1, "")
    assert "outside the map" in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--goal", 1], "goal must be"),
        (["--goal", "nan", 1], "must be finite"),
        (
            ["--goal", "1,5", 1],
            "X Y [YAW] or, with --site, a place's name, not '1,5",
        ),
        ([], "required: --goal"),
        (["--goal", 0, 0, "--robot-radius", -1], "robot_radius must be"),
        (["--goal", 0, 0, "--max-memory", "1e6"], "max_memory leaves 1,000,000"),
        (["--goal", 0, 0, "--keepout-mask", "none.yaml"], "keepout_mask: cannot read"),
        (["--goal", 0, 0, "--params", "none.yaml"], "cannot read none.yaml"),
        (["--goal", 0, 0, "--plot", "path.doc"], "must end in .png"),
        (["--goal", 0, 0, "--plot", "no/path.png"], "cannot write no/path.png"),
        (["--goal", 0, 0, "--csv", "."], "cannot write ."),
    ],
)
def test_bad_input_exits_2_with_the_cause(run, flags, cause):
    status, out, err = run(*OFFICE, *flags, "--json")
    assert status == 2
    assert cause in err
    assert cause in json.loads(out)["message"]


def test_the_maps_own_image_is_never_overwritten(run, tmp_path):
    file = save(tmp_path, room())
    before = (tmp_path / "map.png").read_bytes()
    status, _, err = run("plan", file, "--start", 1, 1, "--goal", 2, 2, "--plot", "map.png")
    assert (status, (tmp_path / "map.png").read_bytes()) == (2, before)
    assert "one of the inputs" in err


@pytest.mark.parametrize("node", ["/**:\n", "planner_node:\n", "/robot1/planner_node:\n"])
def test_params_are_read_and_flags_override_them(run, tmp_path, node):
    text = f"{node}  ros__parameters:\n    robot_radius: 0.7\n    pose_source: odom\n"
    other = "amcl:\n  ros__parameters:\n    alpha1: 0.2\n"
    (tmp_path / "p.yaml").write_bytes((text + other).replace("\n", "\r\n").encode("utf-8-sig"))
    words = [*OFFICE, "--goal", 0, 0, "--params", "p.yaml"]
    assert "robot_radius 0.7 m" in run(*words)[2]
    assert run(*words, "--robot-radius", 0.2)[0] == 0


def test_a_misspelt_param_is_refused(run, tmp_path):
    (tmp_path / "p.yaml").write_text("/**:\n  ros__parameters:\n    robot_raduis: 0.7\n")
    status, _, err = run(*OFFICE, "--goal", 0, 0, "--params", "p.yaml")
    assert status == 2
    assert "p.yaml: there is no setting 'robot_raduis'; did you mean robot_radius?" in err


@pytest.mark.parametrize("file", sorted(ROOT.glob("config/*.yaml")), ids=lambda file: file.name)
def test_the_shipped_configs_are_accepted(run, file):
    assert run(*OFFICE, "--goal", 0, 0, "--params", file)[0] == 0


def count_colour(file, colour):
    return (
        (np.asarray(Image.open(file).convert("RGB")) == tuple(bytes.fromhex(colour))).all(-1).sum()
    )


def test_demo_draws_its_path(run):
    assert run("demo")[0] == 0
    assert count_colour("demo.png", "1456c4") > 1000


def test_a_failure_is_drawn_with_its_reason_and_what_can_be_reached(run, tmp_path):
    file = save(tmp_path, room((2, 0, 2.05, 5), origin=(0, 0, 0.3)), stem=r"$\frac{a$")
    words = ["plan", file, "--start", 0.5, 1, "--goal", 3, 3]
    assert run(*words, "--plot", "why.png")[0] == run(*words, "--plot", "why.svg")[0] == 1
    assert count_colour("why.png", "c9ebc4") > 50_000
    drawing = (tmp_path / "why.svg").read_text()
    assert all(text in drawing for text in ("obstacles close every way", "x (m)", r"$\frac{a$"))


def test_info(run, tmp_path):
    file = write_map(tmp_path, [[0, 205, 254, 254]], resolution=1, origin=[10, 20, 0])
    result = json.loads(run("info", file, "--json")[1])
    assert [result[key] for key in ("columns", "free", "occupied", "unknown")] == [4, 2, 1, 1]
    assert (result["regions"], result["largest_region_area"]) == (1, 2)
    assert "x from 10 to 14 m and y from 20 to 21 m" in run("info", file)[1]
    assert "regions: 0" in run("info", file, "--robot-radius", 9)[1]


def test_the_module_runs_as_a_program_and_warns_in_one_line(tmp_path):
    write_map(tmp_path, np.full((9, 9), 254))
    file = write_map(tmp_path, None, image="/elsewhere/map.png")
    command = [sys.executable, "-m", "astar_planner", "info", file]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    (line,) = done.stderr.splitlines()
    assert "is not on this machine" in line


def test_a_cars_path_has_its_gears_and_is_drawn_with_its_sweep(run):
    words = [
        "--goal",
        -6.6,
        -3.6,
        0,
        "--params",
        ROOT / "config" / "car.yaml",
        "--goal-tolerance",
        0,
    ]
    result = json.loads(run(*OFFICE, 0, *words, "--json", "--plot", "car.png")[1])
    assert set(result["directions"]) == {1, -1}
    assert len(result["directions"]) == len(result["poses"])
    assert count_colour("car.png", "fbeeb0") > 500
    assert count_colour("car.png", "c2188f") > 20


def test_two_outputs_may_not_share_a_file(run):
    status, _, err = run(*OFFICE, "--goal", 0, 0, "--csv", "a.png", "--plot", "./a.png")
    assert status == 2
    assert "two outputs" in err
