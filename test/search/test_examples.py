"""The scripts in examples/, run as a user would, and held to independent answers."""

import runpy
import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import networkx as nx
import pytest

from astar_planner.search import astar, check_heuristic
from support import ROOT


def run(name, capsys):
    names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    return SimpleNamespace(**names), capsys.readouterr().out.splitlines()


def test_arad_to_bucharest(capsys):
    roads, lines = run("road_network", capsys)
    steps = []
    found = astar(*roads.TRIP, trace=steps.append)
    assert found.cost == 418
    assert found.states == ("Arad", "Sibiu", "Rimnicu Vilcea", "Pitesti", "Bucharest")
    assert [visit.f for visit in steps[0].opened] == [393, 447, 449]
    assert lines[:4] == [
        "admissible on all 20 states",
        "consistent on all 20 states",
        "1. expand Arad  g=0 h=366 f=366",
        "     Sibiu  g=140 h=253 f=393",
    ]
    assert lines[-1].startswith("greedy: 450 km")


def test_the_arm_turns_the_least_and_through_zero(capsys):
    arm, lines = run("two_link_arm", capsys)
    torus = nx.grid_2d_graph(arm.STEPS, arm.STEPS, periodic=True)
    joints = product(range(arm.STEPS), repeat=2)
    torus.remove_nodes_from([pair for pair in joints if not arm.is_clear(pair)])
    steps = nx.single_source_shortest_path_length(torus, arm.START)
    misses = {pair: abs(arm.elbow_and_hand(pair)[1] - arm.TARGET) for pair in steps}
    fewest = min(steps[pair] for pair, miss in misses.items() if miss <= arm.TOLERANCE_M)

    found = astar(*arm.REACHING)
    assert found.cost == pytest.approx(fewest * arm.STEP_RAD)
    assert lines[-2].startswith(f"{found.cost:.2f} rad")
    assert {0, arm.STEPS - 1} <= {shoulder for shoulder, _ in found.states}
    report = check_heuristic(*arm.REACHING)
    assert (report.overestimate, report.inconsistency, report.complete) == (None, None, True)


def test_the_puzzle_is_solved_in_the_fewest_moves(capsys):
    puzzle, (summary, moves) = run("fifteen_puzzle", capsys)
    board, tiles = list(puzzle.SHUFFLED), [int(tile) for tile in moves.split()[1:]]
    for tile in tiles:
        gap, place = board.index(0), board.index(tile)
        assert abs(gap // 4 - place // 4) + abs(gap % 4 - place % 4) == 1
        board[gap], board[place] = tile, 0
    assert board == [*range(1, 16), 0]
    assert summary.startswith(f"{len(tiles)} moves")
    reference = astar(puzzle.SHUFFLED, puzzle.slides, puzzle.SOLVED.__eq__, puzzle.manhattan)
    assert len(tiles) == reference.cost == 34


@pytest.mark.slow
def test_the_warehouse_shift_passes_every_pick_and_docks(tmp_path):
    command = [sys.executable, ROOT / "examples" / "warehouse_shift.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    order, _, arrival, _ = done.stdout.splitlines()
    assert sorted(map(int, order.split()[3:])) == list(range(1, 21))
    assert arrival.startswith("arrived at (1, 1) m")
    assert (tmp_path / "warehouse_shift.png").stat().st_size > 50_000
