"""The timetable's kernel, against a table of all the pairs of points."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from astar_planner.fleet.dispatch.timetable import Timetable

ROBOTS, LENGTH, SEPARATION, GAP = 8, 30, 0.8, 0.1


class Routes:
    """Random walks that are due `stagger` seconds after each other, and end far apart."""

    def __init__(self, seed, stagger):
        rng = self.rng = np.random.default_rng(seed)
        walks = rng.normal(0, 0.3, (ROBOTS, LENGTH, 2)).cumsum(axis=1)
        # The squares repeat, so some of the far ends share one.
        walks[:, [0, -1], 0] += 102.4 * np.arange(1, ROBOTS + 1)[:, None]
        times = rng.uniform(0.1, 1, (ROBOTS, LENGTH)).cumsum(axis=1)
        times += stagger * rng.permutation(ROBOTS)[:, None]
        self.points = walks.reshape(-1, 2)
        self.owners = np.arange(ROBOTS, dtype=np.intc).repeat(LENGTH)
        self.ends = np.column_stack((times[:, 1:], np.full(ROBOTS, np.inf))).ravel()
        times[:, 0] = -np.inf
        self.begins = times.ravel()
        near = cdist(self.points, self.points) <= SEPARATION
        differ = self.owners[:, None] != self.owners
        self.follows = near & differ & (self.begins[:, None] > self.begins)
        self.timetable = Timetable(
            self.points, self.owners, self.begins, self.ends, SEPARATION, np.empty((0, 5))
        )


@pytest.mark.parametrize("seed", range(10))
def test_the_robots_that_are_due_at_a_held_point_are_found(seed):
    routes = Routes(seed, stagger=1.5 * seed)
    is_early = (routes.follows & (routes.begins[:, None] <= routes.ends)).any(axis=1)
    assert routes.timetable.early_robots() == np.unique(routes.owners[is_early]).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_each_point_is_reached_as_soon_as_those_before_it_are_left(seed):
    routes = Routes(seed, stagger=LENGTH)
    seconds = routes.rng.uniform(0.05, 0.5, ROBOTS * LENGTH)
    seconds[::LENGTH] = -1
    times = np.full(len(seconds), 7.0)
    for point in np.argsort(routes.begins)[ROBOTS:]:
        left_at = times[np.flatnonzero(routes.follows[point]) + 1]
        times[point] = (left_at + GAP).max(initial=times[point - 1] + seconds[point])
    assert routes.timetable.earliest_times(seconds, 7.0) == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_robot_waits_at_the_first_point_that_another_has_yet_to_pass(seed):
    routes = Routes(seed, stagger=2)
    reached = (np.arange(ROBOTS) * LENGTH + routes.rng.integers(LENGTH, size=ROBOTS)).astype("i")
    waits = routes.follows & (np.arange(ROBOTS * LENGTH) >= reached[routes.owners])
    for first in range(ROBOTS * LENGTH):
        stop = (first // LENGTH + 1) * LENGTH
        point = next((each for each in range(first, stop) if waits[each].any()), stop)
        leader = -1
        if point < stop:
            leader = routes.owners[np.where(waits[point], routes.begins, np.inf).argmin()]
        assert routes.timetable.first_wait(first, stop, reached) == (point, leader)


@pytest.mark.parametrize("seed", range(5))
def test_a_place_is_held_just_while_another_robot_is_within_reach(seed):
    routes = Routes(seed, stagger=2)
    places = routes.rng.normal(0, 2, (200, 2))
    reaches = routes.rng.uniform(0.5, 1, len(places))
    taken, begins, ends = routes.timetable.holds(3, places, reaches)
    assert (begins[1:] >= begins[:-1]).all()
    is_near = (cdist(places, routes.points) <= reaches[:, None]) & (routes.owners != 3)
    for time in np.linspace(0, 40, 200):
        is_held = (is_near & (routes.begins <= time) & (time <= routes.ends)).any(axis=1)
        assert set(taken[(begins <= time) & (time <= ends)]) == set(np.flatnonzero(is_held))


@pytest.mark.parametrize(("step", "early"), [(-0.1, []), (0.1, [0])])
def test_a_robot_that_stands_too_near_another_may_only_move_away(step, early):
    points = np.array([(0, 0), (step, 0), (0.5, 0)])
    owners = np.array([0, 0, 1], dtype=np.intc)
    begins, ends = np.array([(-np.inf, 1, -np.inf), (1, np.inf, np.inf)])
    too_near = np.array([(0, 1, 0.5, 0, 0.5), (1, 0, 0, 0, 0.5)])
    timetable = Timetable(points, owners, begins, ends, SEPARATION, too_near)
    assert timetable.early_robots() == early
    assert timetable.first_wait(1, 2, np.array([0, 2], dtype=np.intc)) == (
        (1, 1) if early else (2, -1)
    )
