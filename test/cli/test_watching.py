"""`compare`, and `plan` with --trace and --animate."""

import json
from weakref import WeakSet

import numpy as np
import pytest
from PIL import Image

from astar_planner import Planner
from support.maps import room, save

TRIP = ["--start", 1.025, 1.025, "--goal", 4.025, 1.025]


@pytest.fixture
def walled(tmp_path):
    return save(tmp_path, room((2, 0, 2.1, 3)))


def test_compare_gives_each_algorithm_with_each_heuristic(run, walled):
    names = ["--algorithms", "astar,Dijkstra", "greedy", "--heuristics", "zero", "octile"]
    status, out, _ = run("compare", walled, *TRIP, *names, "--json")
    rows = {(row["algorithm"], row["heuristic"]): row for row in json.loads(out)["results"]}
    assert status == 0
    assert len(rows) == 5
    best, blind = rows["astar", "octile"], rows["dijkstra", "auto"]
    assert blind["cost"] == pytest.approx(best["cost"])
    assert blind["expanded"] == rows["astar", "zero"]["expanded"] > best["expanded"]
    assert rows["greedy", "octile"]["cost"] > best["cost"]
    assert (best["bound"], rows["greedy", "octile"]["bound"]) == (1, None)


def test_compare_prints_a_table_and_draws_it(run, walled):
    status, out, _ = run("compare", walled, *TRIP, "--cost-weight", 2, "--plot", "all.png")
    heading, *rows = out.splitlines()
    assert status == 0
    assert all(word in heading for word in ("cost", "expansions", "time"))
    assert len(rows) == 8
    assert "jps cannot follow cost_weight" in rows[4]
    with Image.open("all.png") as picture:
        assert picture.width > 1500


def test_compare_says_why_it_has_nothing(run, walled):
    status, out, _ = run("compare", walled, *TRIP[:4], 9, 9, "--json", "--plot", "all.png")
    assert status == 1
    assert {row["reason"] for row in json.loads(out)["results"]} == {"goal_outside_map"}
    status, _, err = run("compare", walled, *TRIP, "--algorithms", "bfs")
    assert status == 2
    assert "algorithm must be" in err
    assert run("compare", walled, *TRIP, "--plot", walled.with_suffix(".png"))[0] == 2


def test_a_trace_prints_g_h_and_f_and_keeps_out_of_json(run, walled):
    status, out, _ = run("plan", walled, *TRIP, "--trace", 2)
    assert status == 0
    assert out.startswith("step 1: expand (1.025, 1.025) m  g=0.000 h=3.000 f=3.000\n")
    assert "  open (1.075, 1.025) m  g=0.050 h=2.950 f=3.000\n" in out
    assert out.count("expand ") == 2
    _, out, err = run("plan", walled, *TRIP, "--trace", "--json")
    assert json.loads(out)["bound"] == 1
    assert err.count("expand ") == 10
    assert run("plan", walled, *TRIP, "--trace", 0)[0] == 2


def test_the_film_shows_the_closed_set_growing(run, walled, monkeypatch):
    monkeypatch.setattr("astar_planner.viz.searches._FRAMES", 4)
    assert run("plan", walled, *TRIP, "--animate", "search.gif")[0] == 0
    closed = []
    with Image.open("search.gif") as film:
        for number in range(film.n_frames):
            film.seek(number)
            away = np.abs(np.asarray(film.convert("RGB")).astype(int) - (0xF3, 0xD0, 0x60))
            closed.append(np.count_nonzero(away.max(axis=2) < 24))
    assert len(closed) == 5
    assert (np.diff(closed) > 0).all()
    assert run("plan", walled, *TRIP[:4], 9, 9, "--animate", "none.gif")[0] == 1
    assert run("plan", walled, *TRIP, "--animate", "search.mp4")[0] == 2


def test_ara_star_reports_each_path(run, walled):
    status, out, err = run("plan", walled, *TRIP, "--algorithm", "ara_star", "--json")
    assert (status, json.loads(out)["bound"]) == (0, 1)
    assert [line.split()[-1] for line in err.splitlines()] == ["3", "2", "1.5", "1"]


def test_compare_prints_one_json_document_whatever_fails(run, walled):
    jps = ["compare", walled, *TRIP, "--json", "--algorithms", "jps"]
    for flags, cause in (("--plot no/all.png", "cannot write"), ("--connectivity 4", "cannot fol")):
        status, out, _ = run(*jps, *flags.split())
        assert status == 2
        assert cause in json.loads(out)["message"]


def test_compare_goes_on_past_a_search_that_needs_more_memory(run, walled):
    flags = ["--algorithms", "bidirectional", "astar", "--max-memory", 51 * 100 * 100, "--json"]
    status, out, _ = run("compare", walled, *TRIP, *flags)
    refused, planned = json.loads(out)["results"]
    assert (status, planned["bound"]) == (0, 1)
    assert "max_memory" in refused["message"]


def test_compare_holds_one_planner_at_a_time(run, walled, monkeypatch):
    alive, counts = WeakSet(), []

    def make(*arguments, **settings):
        counts.append(len(alive))
        alive.add(planner := Planner(*arguments, **settings))
        return planner

    monkeypatch.setattr("astar_planner.comparison.Planner", make)
    run("compare", walled, *TRIP)
    assert counts == [0] * 8
