"""Stops in turn, with a wait at each."""

import numpy as np
import pytest

from astar_planner import InputError
from astar_planner.navigation.stops import StopsWatch
from support.maps import hall
from support.sites import simulation

IN_THE_CRATE = (3, 3)


def begun(stops, first=0, repeats=0, **settings):
    drive = simulation(hall((2.4, 2.4, 3.6, 3.6)), (1, 1), (1, 1), (), **settings)
    return drive, StopsWatch(drive.navigator, stops, 0, first, repeats)


def gone_through(drive, watch):
    while (outcome := watch.outcome(drive.outcome.seconds)) is None:
        drive.step()
        assert drive.outcome.seconds < 120
    return outcome


def rests(trail):
    """The places at which the robot stood for at least 2 s, in turn."""
    points = np.array(trail)[:, :2]
    stands = np.abs(points[20:] - points[:-20]).max(axis=1) < 0.01
    begins = np.flatnonzero(np.diff(stands, prepend=False) & stands)
    return points[begins].round(1).tolist()


def test_it_waits_at_each_stop_and_lists_those_that_it_missed():
    stops = [(2, 1), IN_THE_CRATE, (9, 9), (5, 1), (5, 3)]
    drive, watch = begun(stops, waypoint_wait=2.5, goal_patience=1, hardware="usual")
    assert gone_through(drive, watch).reason == ""
    assert rests(drive.trail) == [[2, 1], [5, 1], [5, 3]]
    missed = [(index, why.reason) for index, why in watch.missed]
    assert missed == [(1, "goal_blocked"), (2, "goal_outside_map")]


def test_it_begins_at_any_stop_and_repeats_the_whole_list():
    drive, watch = begun([(2, 1), (3, 1), (3, 1)], first=1, repeats=1, waypoint_wait=2.5)
    assert (gone_through(drive, watch).reason, watch.missed) == ("", [])
    assert rests(drive.trail) == [[3, 1], [2, 1], [3, 1]]


@pytest.mark.parametrize("steps", [5, 45])
@pytest.mark.parametrize("reason", ["cancelled", "replaced"])
def test_a_cancel_or_another_goal_ends_the_list_even_during_a_wait(steps, reason):
    drive, watch = begun([(2, 1), (5, 1)], waypoint_wait=10)
    for _ in range(steps):
        drive.step()
        assert watch.outcome(drive.outcome.seconds) is None
    drive.navigator.cancel() if reason == "cancelled" else drive.navigator.set_goal((1, 3))
    assert watch.outcome(drive.outcome.seconds).reason == reason
    assert watch.missed == []


@pytest.mark.parametrize(("stops", "first"), [([], 0), ([(2, 1)], 1), ([(2, 1)] * 1001, 0)])
def test_a_bad_list_is_refused(stops, first):
    with pytest.raises(InputError, match="must be"):
        begun(stops, first)
