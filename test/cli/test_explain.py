"""`astar-planner explain`, on good files and on bad ones."""

import json
import os
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import pytest

from astar_planner.files import pack_bytes
from astar_planner.navigation.incident import FORMAT
from support import ROOT
from support.incidents import Robot, blocked_at_the_door

STORED = ROOT / "test" / "stored" / "incident_version_1.json"


def changed(stop=None, **changes):
    """The stored file with other values, and a checksum that fits them."""
    body = json.loads(STORED.read_text())["incident"] | changes
    body["stop"] |= stop or {}
    return FORMAT.encode(body)


def test_a_file_of_version_1_is_read_whole(run):
    status, printed, _ = run("explain", STORED, "--json")
    told = json.loads(printed)
    assert status == 0
    assert (told["reason"], told["pose"], told["goal"]) == ("unreachable", [1, 2, 0], [5, 3, 1])
    assert told["via"] == [[4, 2]]
    assert told["path"][-1] == pytest.approx([5, 3])
    assert told["map"] == {"rows": 80, "columns": 120, "resolution": 0.05, "origin": [0, 0, 0]}
    assert list(told["obstacles"]) == ["lidar", "camera"]
    assert told["obstacles"]["lidar"][0][0] == pytest.approx(2.7, abs=0.01)
    assert [zone["name"] for zone in told["zones"]] == ["spill"]
    assert told["settings"]["robot_radius"] == 0.2


def test_the_newest_of_any_namespace_is_told_and_drawn(run, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib", reason="needs matplotlib")
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))
    status, _, errors = run("explain")
    assert (status, "no incident has been saved" in errors) == (2, True)
    Robot(tmp_path / "home/astar_planner/incidents").go((50, 2))
    (file,) = blocked_at_the_door(tmp_path / "home/astar_planner/ada/incidents").files
    status, printed, _ = run("explain")
    assert status == 0
    assert "reason:   unreachable" in printed
    assert "'camera' had marked" in printed
    assert Path(f"{file.stem}.png").exists()
    assert "goal_outside_map" in run("explain", tmp_path / "home/astar_planner/incidents")[1]


def test_text_stays_text(run, tmp_path):
    matplotlib = pytest.importorskip("matplotlib", reason="needs matplotlib")
    (file,) = blocked_at_the_door(tmp_path, sensors=(r"_$\oops$", "<b>\x1b[2J")).files
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        status, printed, _ = run("explain", file, "--plot", "near.svg", "--around", 2)
    assert status == 0
    assert "\x1b" not in printed
    texts = set(ElementTree.parse("near.svg").getroot().itertext())
    assert {r"seen by _$\oops$", "seen by <b> [2J"} <= texts


@pytest.mark.parametrize(
    "stop",
    [{"pose": None, "goal": None, "via": [], "path": ""}, {"pose": [1e300, -1e300]}],
    ids=["nothing known", "far off the map"],
)
def test_an_odd_stop_is_drawn(run, stop):
    Path("odd.json").write_bytes(changed(stop, obstacles={}))
    assert run("explain", "odd.json")[0] == 0


BAD_FILES = {
    "empty": (lambda: b"", "is not a saved incident"),
    "truncated": (lambda: STORED.read_bytes()[:2000], "it is damaged"),
    "edited": (lambda: STORED.read_bytes().replace(b"lidar", b"radar"), "checksum is wrong"),
    "newer": (lambda: b'{"version": 2}', "its version is 2, and this release reads 1"),
    "a job": (STORED.with_name("job_10b5b22.json").read_bytes, "is not a saved incident"),
    "nested": (lambda: b"[" * 100_000, "it is damaged"),
    "huge map": (lambda: changed(frame=[10**5, 10**5, 0.05, 0, 0, 0]), "is too large"),
    "no map": (lambda: changed(frame=[0, 5, 0.05, 0, 0, 0]), "no map has 0 rows"),
    "few cells": (lambda: changed(cells=pack_bytes(bytes(7))), "it is damaged"),
    "no sensors": (lambda: changed(obstacles=[1]), "it is damaged"),
    "no body": (lambda: changed(settings={}), "it has no 'robot_radius'"),
    "bad pose": (lambda: changed({"pose": [float("nan"), 0]}), "must be finite"),
    "bad time": (lambda: changed({"time": 5}), "it is damaged"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_bad_input(run, kind):
    make, cause = BAD_FILES[kind]
    Path("bad.json").write_bytes(make())
    status, _, errors = run("explain", "bad.json")
    assert status == 2
    assert errors.startswith("error: bad.json: ")
    assert cause in errors


def test_an_oversized_file_is_not_read(run):
    Path("big.json").touch()
    os.truncate("big.json", FORMAT.max_bytes + 1)
    tracemalloc.start()
    status, _, errors = run("explain", "big.json")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, "bytes at most" in errors) == (2, True)
    assert peak_bytes < FORMAT.max_bytes / 4
