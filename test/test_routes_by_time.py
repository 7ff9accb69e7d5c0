"""A speed limit counts by the time that it takes."""

import numpy as np
import pytest

from astar_planner import NavigationStack, OccupancyMap, Planner
from astar_planner.cli.main import main
from support.maps import save
from support.zones import box

START, GOAL = (2, 10, 0), (18, 10, 0)
BODIES = [{}, {"algorithm": "dstar_lite"}, {"algorithm": "theta_star"}, {"min_turning_radius": 0.5}]


def floor():
    return OccupancyMap(np.zeros((200, 200)), 0.1)


def slow(max_speed, half_width=2):
    return [box("speed", 8, 10 - half_width, 12, 10 + half_width, max_speed=max_speed)]


def enters(poses, half_width=2):
    return bool((np.abs(poses[:, :2] - 10) < (1.9, half_width - 0.1)).all(axis=1).any())


@pytest.mark.parametrize("body", BODIES, ids=str)
@pytest.mark.parametrize(
    ("limit", "max_speed", "half_width", "goes_through"),
    [
        (0.1, 0.5, 2, False),
        (0.48, 0.5, 2, True),
        (0.5, 2, 2, False),
        (0.25, 0.5, 8, True),
        (0.05, 2, 8, False),
    ],
)
def test_the_robot_goes_round_a_slow_zone_if_that_is_quicker(
    body, limit, max_speed, half_width, goes_through
):
    planner = Planner(floor(), zones=slow(limit, half_width), max_speed=max_speed, **body)
    path = planner.plan(START, GOAL)
    assert enters(path.poses, half_width) == goes_through
    barred = [box("keepout", 8, 10 - half_width, 12, 10 + half_width)]
    other = Planner(floor(), zones=barred if goes_through else [], **body).plan(START, GOAL)
    assert enters(other.poses, half_width) != goes_through
    assert planner.trajectory(path).duration < planner.trajectory(other).duration


def test_the_cost_is_the_time_as_metres_at_top_speed():
    planner = Planner(floor(), zones=slow(0.1, half_width=10))
    assert planner.plan(START, GOAL).cost == pytest.approx(12 + 4 * 5, rel=0.03)


def test_a_path_still_keeps_away_from_walls_inside_a_slow_zone():
    grid = floor()
    grid.cells[:100, 98:102] = 100
    everywhere = [box("speed", 0, 0, 20, 20, max_speed=0.1)]
    poses = Planner(grid, zones=everywhere).plan((7, 9), (13, 9)).poses
    assert poses[:, 1].max() > 10.3


def test_a_zone_that_does_not_slow_this_robot_costs_nothing():
    assert (Planner(floor(), zones=slow(0.6)).costmap == Planner(floor()).costmap).all()


def test_a_speed_mask_counts_too(tmp_path):
    pixels = np.full((200, 200), 255, np.uint8)
    pixels[80:120, 80:120] = 25
    (tmp_path / "mask.pgm").write_bytes(b"P5 200 200 255\n" + pixels.tobytes())
    scale = "mode: scale\nnegate: 0\nfree_thresh: 0\noccupied_thresh: 1\n"
    (tmp_path / "mask.yaml").write_text(
        f"image: mask.pgm\nresolution: 0.1\norigin: [0, 0, 0]\n{scale}"
    )
    assert not enters(Planner(floor(), speed_mask=tmp_path / "mask.yaml").plan(START, GOAL).poses)


@pytest.mark.parametrize(("max_speed", "goes_through"), [(0.5, True), (2, False)])
def test_a_stack_and_the_command_go_by_the_robots_top_speed(tmp_path, max_speed, goes_through):
    stack = NavigationStack(floor(), zones=slow(0.5), max_speed=max_speed, use_scan=False)
    stack.set_goal(GOAL)
    stack.set_pose(0, START)
    stack.command(0)
    assert enters(stack.path.poses) == goes_through
    words = [save(tmp_path, floor()), "--start", *START, "--goal", *GOAL, "--zones", slow(0.5)]
    words += ["--max-speed", max_speed, "--csv", tmp_path / "path.csv"]
    assert main(["plan", *map(str, words)]) == 0
    table = np.genfromtxt(tmp_path / "path.csv", delimiter=",", names=True)
    assert enters(np.column_stack((table["x"], table["y"]))) == goes_through
