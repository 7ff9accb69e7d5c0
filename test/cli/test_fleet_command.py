import json

import numpy as np
import pytest
from PIL import Image

from astar_planner import load_map, samples
from astar_planner.cli.main import main
from astar_planner.fleet import read_scen
from astar_planner.fleet.settings import FLEET_GROUPS
from astar_planner.navigation.params import read_params
from support import ROOT
from support.fleets import cell_graph, checked_cost, least_distance
from support.maps import room, save

AISLES, SCEN = (samples.OFFICE.with_name(f"aisles.{kind}") for kind in ("map", "scen"))
CONFIG = ROOT / "config" / "fleet" / "fleet.yaml"


@pytest.fixture
def fleet(capsys, tmp_path):
    """Runs the command with --json. Text in place of a scenario is written to a file."""

    def run(grid, scenario, *words, suffix=".scen"):
        if isinstance(scenario, str):
            (tmp_path / f"robots{suffix}").write_bytes(scenario.encode())
            scenario = tmp_path / f"robots{suffix}"
        status = main(["fleet", *map(str, (grid, scenario, *words)), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def tracks_of(result):
    times = np.array(result["times"])
    return [np.column_stack((it, times[: len(it)], times[: len(it)])) for it in result["points"]]


def test_on_a_movingai_map_it_prints_whole_cells_for_the_first_robots(fleet):
    status, result = fleet(AISLES, SCEN, "--agents", 6)
    assert status == 0
    assert {type(number) for path in result["paths"] for cell in path for number in cell} == {int}
    cost = checked_cost(cell_graph(load_map(AISLES)), read_scen(SCEN)[:6], result["paths"])
    assert cost == result["sum_of_costs"] == result["lower_bound"]


def test_robots_too_wide_to_follow_each_other_on_cells_are_planned_as_discs(fleet, tmp_path):
    (tmp_path / "open.map").write_text("type octile\nheight 5\nwidth 5\nmap\n" + ".....\n" * 5)
    rows = "0 open.map 5 5 0 1 4 1 4\n0 open.map 5 5 4 1 0 1 4\n"
    result = fleet(tmp_path / "open.map", rows, "--robot-radius", 0.7, "--allow-unknown")[1]
    assert [path[0] for path in result["paths"]] == [[0, 1], [4, 1]]
    assert least_distance(tracks_of(result)) >= 1.4


def test_on_a_ros_map_a_scen_counts_pixels_from_the_top(fleet, tmp_path):
    rows = "version 1\n0\tmap\t100\t100\t10\t10\t90\t10\t80\n0\tmap\t100\t100\t90\t10\t10\t10\t80\n"
    status, result = fleet(save(tmp_path, room((0, 0, 5, 2))), rows)
    assert status == 0
    assert [result["paths"][0][at] for at in (0, -1)] == [[10, 10], [90, 10]]
    assert result["points"][0][0] == pytest.approx([0.525, 4.475])
    assert least_distance(tracks_of(result)) >= 0.44 + 0.04 - 1e-9


def test_yaml_is_in_metres_and_either_nodes_parameters_will_do(fleet, tmp_path):
    text = "ada: {start: [1, 1], Goal: [4, 1.01]}\nben: {start: [2.5, 1]}\n"
    for config in (CONFIG, ROOT / "config" / "planner.yaml"):
        words = "--params", config, "--robot-gap", 0.5
        result = fleet(save(tmp_path, room()), text, *words, suffix=".yaml")[1]
        assert result["names"] == ["ada", "ben"]
        assert [path[-1] for path in result["paths"]] == [[4, 1.01], [2.5, 1]]
        assert least_distance(tracks_of(result)) >= 0.94


@pytest.mark.parametrize("nothing", ["null", "~", ""])
def test_a_null_goal_is_none(fleet, nothing):
    text = f"ada:\n  start: [0, 0]\n  goal: {nothing}\n"
    assert fleet(samples.OFFICE, text, suffix=".yaml")[1]["paths"] == [[[0, 0]]]


def test_the_shipped_parameters_are_the_defaults():
    values = read_params(CONFIG, "", "fleet_node", FLEET_GROUPS)
    assert [group.picked_from(values) for group in FLEET_GROUPS] == [it() for it in FLEET_GROUPS]


def test_a_scenario_as_windows_or_an_editor_saves_it_reads_the_same(fleet):
    text = SCEN.read_text().replace("version", "Version").replace("aisles.map", "my aisles.map")
    text = "\ufeff" + text.replace("\t", "  ").replace("\n", " \r\n\r\n")
    assert fleet(AISLES, text)[1]["paths"] == fleet(AISLES, SCEN)[1]["paths"]


def test_no_schedule_exits_1_with_the_reason_and_the_robots(fleet):
    status, result = fleet(AISLES, "0 m 17 9 0 0 5 0 5\n0 m 17 9 1 0 5 0 4\n")
    assert (status, result["reason"], result["robots"]) == (1, "goal_blocked", ["0", "1"])


@pytest.mark.parametrize(
    ("scenario", "suffix", "words", "message"),
    [
        (SCEN, "", ["--agents", 11], "from 1 to the 10 in"),
        (SCEN, "", ["--agents", 0], "from 1 to the 10 in"),
        (SCEN, "", ["--suboptimality", 0.5], "suboptimality must be"),
        (SCEN, "", ["--animate", "film.mp4"], "must end in .gif"),
        (SCEN, "", ["--animate", SCEN / "film.gif", "--agents", 1], "cannot write"),
        (SCEN.with_name("none.scen"), "", [], "cannot read"),
        (samples.OFFICE.with_suffix(".png"), "", [], "not UTF-8"),
        ("version 1\n", ".scen", [], "no robots"),
        ("version 1\n\n0 m 17 9 0 0 5 0\n", ".scen", [], "line 3: expected bucket, map"),
        ("0 m 17 9 0 0.5 5 0 5\n", ".scen", [], "whole cells"),
        ("0 m 9 17 0 0 5 0 5\n", ".scen", [], "for a map of 9 x 17 cells, not 17 x 9"),
        ("ada: {start: [1, 1], gaol: [2, 2]}", ".yaml", [], "robot ada must have"),
        ("ada: {start: [1, one]}", ".yaml", [], "the start of robot ada"),
        ("ada: {start: [1, 1]}\nada: {start: [2, 1]}", ".yaml", [], "'ada' is given twice"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(fleet, scenario, suffix, words, message):
    status, result = fleet(AISLES, scenario, *words, suffix=suffix)
    assert status == 2
    assert message in result["message"]


@pytest.mark.parametrize("in_metres", [False, True])
def test_the_animation_shows_the_robots_move(fleet, tmp_path, in_metres):
    film = tmp_path / "film.gif"
    if in_metres:
        text = "$\\oops{$: {start: [1, 1], goal: [2, 1]}"
        assert fleet(save(tmp_path, room()), text, "--animate", film, suffix=".yaml")[0] == 0
    else:
        assert fleet(AISLES, "0 m 17 9 0 0 2 0 2", "--animate", film)[0] == 0
    with Image.open(film) as image:
        below_the_title = slice(image.height // 10, None)
        first = np.asarray(image.convert("RGB"))[below_the_title]
        image.seek(image.n_frames - 1)
        assert (np.asarray(image.convert("RGB"))[below_the_title] != first).any()


def test_simulate_runs_a_fleet_and_reports_its_throughput(capsys):
    words = ["simulate", str(samples.OFFICE), "--json"]
    assert (
        main([*words, "--robots", "3", "--duration", "40", "--max-speed", "1", "--stalls", "1"])
        == 0
    )
    outcome = json.loads(capsys.readouterr().out)
    assert outcome["jobs_per_minute"] == outcome["jobs"] * 1.5 > 0
    for flags, why in (
        ("--robots 3 --boxes 1", "is for one robot"),
        ("--robots 900", "has room for only"),
        ("--start 0 0 --goal 1 0 --stalls 1", "needs --robots"),
        ("--start 0 0", "needs --start and --goal"),
    ):
        assert main([*words, *flags.split()]) == 2
        assert why in capsys.readouterr().err
