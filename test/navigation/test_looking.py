"""A drone with a forward camera flies only where it has looked."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from astar_planner.sensing.frustum import Frustum
from support.clutter import flown, gaps, trip

RADIUS = 0.3


def directions(bearings, elevations):
    bearing, elevation = map(np.ravel, np.radians(np.meshgrid(bearings, elevations)))
    return Rotation.from_euler("ZY", np.column_stack((bearing, -elevation))).apply((1, 0, 0))


@pytest.mark.parametrize(
    ("bearings", "elevations", "seen"),
    [
        ((-40, 40), (-29, 29), (-29, 29)),
        ((140, 220), (-29, -2), (-29, 15)),
        ((-40, 40), (-90, -45), (-90, -45)),
    ],
    ids=["forward", "backward, under an open sky", "downward"],
)
def test_the_view_is_where_the_returns_have_been(bearings, elevations, seen):
    view = Frustum()
    view.widen(directions(np.linspace(*bearings, 9), np.linspace(*elevations, 5)))
    assert np.degrees(view.elevations) == pytest.approx(seen)
    assert math.cos(view.bearing - math.radians(np.mean(bearings))) > 0.99
    assert not view.is_all_round


@pytest.mark.slow
@pytest.mark.parametrize("height", [0, 1])
def test_it_does_not_climb_into_a_canopy_that_it_has_not_seen(height):
    canopy = np.array([((6, 4, 1.8), (8, 6, 1.9))])
    flight = flown(canopy, (7, 5, height, 0), (7, 5, 3))
    assert flight.outcome.reached, flight.outcome
    assert gaps(flight.trail, canopy).min() > RADIUS + 0.05


@pytest.mark.slow
def test_it_turns_to_look_before_it_flies_to_a_goal_behind_it():
    post = np.array([((6.2, 4.9, 0), (6.4, 5.1, 4))])
    flight = flown(post, (7, 5, 1, 0), (3, 5, 1))
    x, _, _, yaw = np.transpose(flight.trail)
    assert x[np.cos(yaw) > 0].min() > 6.99
    assert flight.outcome.reached
    assert gaps(flight.trail, post).min() > RADIUS + 0.05


@pytest.mark.slow
def test_at_the_foot_of_a_shaft_it_says_that_it_cannot_see():
    corners = ((6.2, 4.2), (6.4, 5.8)), ((7.6, 4.2), (7.8, 5.8))
    corners += ((6.2, 4.2), (7.8, 4.4)), ((6.2, 5.6), (7.8, 5.8))
    shaft = np.array([((*low, 0), (*high, 3)) for low, high in corners])
    flight = flown(shaft, (7, 5, 0, 0), (7, 5, 2.5))
    assert flight.outcome.reason == "cannot_see", flight.outcome
    assert np.array(flight.trail)[:, 2].max() < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_it_gets_through_unknown_clutter(seed):
    result, flight = trip(seed)
    assert result.arrived, flight.outcome
    assert result.gap > 0.05
