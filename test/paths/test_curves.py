import math

import numpy as np
import pytest

from astar_planner.paths.curves import shortest_curve

SPECIAL = [(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 0.5, 0), (0, 0, math.pi), (1, 1, math.pi / 2)]
SPECIAL += [(0, 2, math.pi), (2, 2, 0), (0, 4, 0), (1e-9, 0, 0)]


def end_of(start, motions):
    """Turns about each arc's centre, which the package does not."""
    point, yaw = complex(*start[:2]), start[2]
    for length, turn in motions.tolist():
        heading = complex(math.cos(yaw), math.sin(yaw))
        arc = (complex(math.cos(turn), math.sin(turn)) - 1) / (1j * turn) if turn else 1
        point, yaw = point + heading * length * arc, yaw + turn
    return point, yaw


def length_of(start, goal, radius, allow_reverse):
    """Of the shortest curve, once it has been seen to end on its goal and obey its limits."""
    motions = shortest_curve(start, goal, radius, allow_reverse)
    point, yaw = end_of(start, motions)
    assert abs(point - complex(*goal[:2])) + abs(math.remainder(yaw - goal[2], math.tau)) < 1e-7
    assert all(abs(turn) * radius <= abs(length) + 1e-12 for length, turn in motions.tolist())
    assert allow_reverse or motions[:, 0].min() > -1e-6
    return np.abs(motions[:, 0]).sum()


@pytest.mark.slow
@pytest.mark.parametrize("allow_reverse", [True, False])
def test_lengths_match_ompls_on_100_000_pairs(allow_reverse):
    base = pytest.importorskip("ompl.base", reason="needs the oracle ompl: pip install ompl")
    space = (base.ReedsSheppStateSpace if allow_reverse else base.DubinsStateSpace)(1.3)
    rng = np.random.default_rng(14)
    pairs = rng.uniform(-1, 1, (100_000, 2, 3)) * (1, 1, math.pi)
    pairs[:, :, :2] *= rng.choice([0.3, 2, 4, 20], (100_000, 1, 1))
    states = space.allocState(), space.allocState()
    for pair in pairs.tolist():
        for state, (x, y, yaw) in zip(states, pair, strict=True):
            state.setX(x), state.setY(y), state.setYaw(yaw)
        assert abs(length_of(*pair, 1.3, allow_reverse) - space.distance(*states)) < 1e-5


@pytest.mark.parametrize("goal", [*SPECIAL, *np.random.default_rng(15).uniform(-4, 4, (20, 3))])
def test_a_reeds_shepp_curve_is_as_long_both_ways_and_no_longer_than_a_dubins_curve(goal):
    length = length_of((0, 0, 0), goal, 1, True)
    assert length == pytest.approx(length_of(goal, (0, 0, 0), 1, True), abs=1e-6)
    assert length <= length_of((0, 0, 0), goal, 1, False) + 1e-9


@pytest.mark.parametrize("allow_reverse", [True, False])
@pytest.mark.parametrize("yaw", [0, 0.3, -2.9, 40])
def test_a_goal_on_one_arc_or_line_gets_no_extra_loop(yaw, allow_reverse):
    for motion in [(0, 0), (1, 0), (0.7, 0.7), (2, -2), (math.pi, math.pi)]:
        point, end_yaw = end_of((3, -7, yaw), np.array([motion]))
        length = length_of((3, -7, yaw), (point.real, point.imag, end_yaw), 1, allow_reverse)
        assert length == pytest.approx(motion[0], abs=1e-6)
