"""Closed-loop drives. Shapely judges the trail, and SciPy whether the goal could be reached."""

import json
import math
import os

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from astar_planner import Settings, load_map, samples
from astar_planner.cli.main import main
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from support import ROOT, oracles
from support.cars import bodies, rectangle
from support.data import DATA, needs_data
from support.maps import hall, room

DRIVES_PER_MAP = int(os.environ.get("ASTAR_PLANNER_DRIVES", 20)) // 5
MAPS = [
    "depot/depot.yaml",
    "aws_small_house/map.yaml",
    "aws_bookstore/map.yaml",
    "turtlebot4_maze/maze.yaml",
    "willow/willow-2010-02-18-0.10.yaml",
]
OFFICE = ["simulate", str(samples.OFFICE), "--start", "-6.6", "-3.9", "--goal"]


def drive(grid, start, goal, navigation=None, planning=None, **scenario):
    settings = (
        Settings(**planning or {}),
        NavigationSettings(**navigation or {}),
        FollowerSettings(),
    )
    simulation = Simulation(grid, start, goal, *settings, Scenario(**scenario))
    while simulation.step():
        pass
    return simulation


def clearance_of(grid, simulation):
    """From the map's own obstacles: a box may have fallen where the robot had been."""
    solid = grid.cells >= 65
    outlines = oracles.squares(grid, solid & ~ndimage.binary_erosion(solid))
    return oracles.clearance(np.array(simulation.trail), outlines)


def regions(grid, solid):
    """Where the body surely has its margin from obstacles, unknown cells and the map's edge."""
    room = ndimage.distance_transform_edt(np.pad(~solid & (grid.cells >= 0), 1))[1:-1, 1:-1]
    return ndimage.label(room > 0.24 / grid.resolution + math.sqrt(0.5))[0]


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("seed", range(DRIVES_PER_MAP))
@pytest.mark.parametrize("name", MAPS)
def test_every_reachable_goal_is_reached_without_a_collision(name, seed, record_property):
    grid, rng = load_map(DATA / "ros_maps" / name), np.random.default_rng([11, seed])
    labels = regions(grid, grid.cells >= 65)
    cells = np.argwhere(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
    start = rng.choice(cells)
    goal = rng.choice(cells[np.hypot(*(cells - start).T) * grid.resolution > 6])
    ends = [(*oracles.centre(grid, cell), rng.uniform(-3, 3)) for cell in (start, goal)]

    simulation = drive(grid, *ends, boxes=3, seed=seed)
    outcome = simulation.outcome
    record_property("outcome", str(outcome))
    assert outcome.collisions == 0
    assert clearance_of(grid, simulation) >= 0.22
    if outcome.reached:
        assert math.dist(simulation.robot.pose[:2], ends[1][:2]) <= 0.25
    else:
        labels, (row, column) = (
            regions(grid, simulation.robot.world.solid),
            oracles.cell_of(grid, simulation.robot.pose),
        )
        assert outcome.reason in ("unreachable", "goal_blocked")
        assert labels[tuple(goal)] not in set(
            labels[row - 1 : row + 2, column - 1 : column + 2].flat
        ) - {0}


@pytest.mark.parametrize("known", [0.99, 1])
@pytest.mark.parametrize(("door", "reason"), [(0.45, "unreachable"), (0.65, "")])
def test_the_margin_is_the_nodes_however_much_is_known(known, door, reason):
    grid = hall((2.9, 0, 3.1, 1.8), (2.9, 1.8 + door, 3.1, 4))
    planning = {"robot_radius": 0.21, "allow_unknown": True}
    # Walls all round keep the robot from leaving the map.
    grid.cells[[0, -1]] = grid.cells[:, [0, -1]] = 100
    outcome = drive(grid, (1, 2), (5, 2), planning=planning, known=known).outcome
    assert (outcome.reached, outcome.reason) == (not reason, reason)


@pytest.mark.slow
@pytest.mark.parametrize("known", [0, 0.5, 1])
def test_the_office_is_crossed_however_little_of_it_is_known(known):
    grid = load_map(samples.OFFICE)
    simulation = drive(grid, samples.OFFICE_START, samples.OFFICE_GOAL, known=known)
    assert (simulation.outcome.reached, simulation.outcome.collisions) == (True, 0)
    assert simulation.robot.pose == pytest.approx(samples.OFFICE_GOAL, abs=0.011)
    assert clearance_of(grid, simulation) >= 0.22
    assert (simulation.outcome.replans == 0) == (known == 1)
    trail = np.array(simulation.trail)[:, :2]
    assert simulation.outcome.distance == pytest.approx(np.hypot(*np.diff(trail.T)).sum(), rel=0.01)


def test_a_box_is_avoided_with_the_lidar_and_hit_without_it():
    grid = room(size=200)
    seeing, blind = (
        drive(grid, (1, 5), (9, 5), {"use_scan": sees}, boxes=1, seed=2) for sees in (True, False)
    )
    assert (seeing.outcome.boxes, seeing.outcome.collisions, blind.outcome.collisions) == (1, 0, 1)
    box = oracles.squares(grid, seeing.robot.world.solid)
    assert oracles.clearance(np.array(seeing.trail), box) >= 0.22


def test_a_start_against_a_wall_is_no_collision():
    outcome = drive(room((2, 0, 2.05, 5)), (1.9, 2.5), (0.5, 1)).outcome
    assert (outcome.reached, outcome.collisions) == (True, 0)


@pytest.mark.slow
def test_the_command_reports_the_drive_and_films_it(tmp_path, capsys):
    assert main([*OFFICE, "-4", "0", "--json", "--animate", str(tmp_path / "drive.gif")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["reached"], result["collisions"], result["replans"]) == (True, 0, 0)
    assert 5 < result["distance"] < 7
    assert Image.open(tmp_path / "drive.gif").n_frames > 20


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["-5", "-2.8"], 1, "stopped (goal_blocked)"),
        (["0", "0", "--time-limit", "1"], 1, "stopped (time_limit)"),
        (["0", "0", "--known", "2"], 2, "known must be"),
        (["0", "0", "--fly", "--delay", "0.1"], 2, "--delay is for a drive"),
        (["0", "0", "--animate", "drive.mp4"], 2, "must end in .gif"),
        (["0", "0", "--keepout-mask", "none.yaml"], 2, "cannot read none.yaml"),
    ],
)
def test_the_command_says_why_it_did_not_get_there(capsys, words, status, text):
    assert main([*OFFICE, *words]) == status
    assert text in "".join(capsys.readouterr())


def outcome_of(capsys, *words):
    main([*OFFICE, "-6.6", "-2", "--json", *words])
    return json.loads(capsys.readouterr().out)


def test_the_command_takes_the_followers_settings_from_the_nodes_file(tmp_path, capsys):
    file = tmp_path / "robot.yaml"
    file.write_text("/**/follower_node: {ros__parameters: {max_speed: 0.2, control_rate: 7}}")
    slow = outcome_of(capsys, "--params", str(file))
    assert slow["reached"]
    assert slow == outcome_of(capsys, "--max-speed", "0.2", "--control-rate", "7")
    assert slow["seconds"] > slow["distance"] / 0.2 > outcome_of(capsys)["seconds"]
    assert outcome_of(capsys, "--params", str(ROOT / "gazebo" / "diff.yaml"))["reached"]


@pytest.mark.slow
@pytest.mark.parametrize(("boxes", "most_replans"), [(0, 2), (3, 30)])
def test_a_noisy_pose_does_not_keep_the_route_changing(boxes, most_replans):
    flaws = {"pose_noise": 0.01, "delay": 0.1, "boxes": boxes, "seed": 3}
    outcome = drive(load_map(samples.OFFICE), (-6.6, -3.9), (6.5, -4.1), **flaws).outcome
    assert (outcome.reached, outcome.collisions) == (True, 0)
    assert outcome.replans <= most_replans


def test_noise_and_delay_change_the_drive_but_not_its_outcome():
    grid = room((2, 0, 2.05, 3))
    plain, late, noisy, again = (
        drive(grid, (1, 1), (3, 1), **flaws)
        for flaws in ({}, {"delay": 0.32}, *[{"pose_noise": 0.01, "delay": 0.1}] * 2)
    )
    first_moves = [np.diff(each.trail, axis=0).any(axis=1).argmax() for each in (plain, late)]
    assert first_moves[1] - first_moves[0] in (3, 4)
    assert plain.trail != noisy.trail == again.trail
    for each in (plain, late, noisy):
        assert (each.outcome.reached, each.outcome.collisions) == (True, 0)
        assert clearance_of(grid, each) > 0.22


def test_the_drivers_own_stop_keeps_the_robot_off_what_the_planner_overlooks():
    outcome = drive(room(size=200), (1, 5), (9, 5), {"scan_range": 0.1}, boxes=1, seed=2).outcome
    assert (outcome.reason, outcome.collisions) == ("stalled", 0)
    assert "obstacle just ahead" in outcome.message


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.6, 0])
@pytest.mark.parametrize("seed", range(4))
def test_a_steered_robot_drives_its_cusps_and_goes_round_boxes(seed, radius):
    grid, body = room((0, 3, 6, 3.2), (4, 6, 10, 6.2), size=200), rectangle(0.7, 0.4)
    planning = {"algorithm": "hybrid_astar", "footprint": body, "min_turning_radius": radius}
    goal = (5.2, 6.8, math.pi / 2)
    simulation = drive(grid, (3, 2.4, math.pi / 2), goal, None, planning, boxes=2, seed=seed)
    trail = np.array(simulation.trail)
    assert (simulation.outcome.reached, simulation.outcome.collisions) == (True, 0)
    assert simulation.outcome.replans >= 1
    assert simulation.robot.pose == pytest.approx(goal, abs=0.02)
    assert not shapely.intersects(bodies(trail, body), oracles.squares(grid, grid.cells > 0)).any()
    steps = np.diff(trail[:, 0] + 1j * trail[:, 1]) * np.exp(-1j * trail[:-1, 2])
    assert radius == 0 or steps.real.min() < -0.02
    assert (np.abs(np.diff(np.unwrap(trail[:, 2]))) * radius <= 0.0501).all()
