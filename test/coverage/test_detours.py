"""`Planner.detour`: round a new obstacle, and back onto the same lane."""

import numpy as np
import pytest

from astar_planner import InputError, Planner, PlanningError
from support import cleaning
from support.maps import walled

ROOM = walled(6, 3)
WHOLE = 10**6


@pytest.fixture
def planner():
    return Planner(ROOM, robot_radius=0.17)


def block(planner, *box):
    changed = walled(6, 3, box)
    planner.update(changed.cells)
    return changed


def cleaning_points(route):
    return [tuple(point) for point in route.poses[route.cleaning, :2].tolist()]


def test_a_safe_route_is_kept(planner):
    route = planner.cover((1, 1))
    assert planner.detour(route, (1, 1), WHOLE) is route
    block(planner, 4, 1.4, 4.2, 1.6)
    assert planner.detour(route, (1, 1), 5) is route


def test_only_the_blocked_poses_are_lost_and_the_rest_keep_their_order(planner):
    route = planner.cover((1, 1), dock=(1, 1, 2))
    changed = block(planner, 2.8, 1.3, 3.2, 1.7)
    mended = planner.detour(route, (1, 1), WHOLE)
    assert cleaning.clearance(changed, mended.poses) >= 0.17
    assert np.hypot(*np.diff(mended.poses[:, :2], axis=0).T).max() <= 0.05 + 1e-9
    assert mended.poses[-1].tolist() == [1, 1, 2]

    def far(points):
        return [(x, y) for x, y in points if max(abs(x - 3), abs(y - 1.5)) > 0.55]

    assert far(cleaning_points(mended)) == far(cleaning_points(route))


def test_what_is_cut_off_is_left_out_but_the_dock_is_not(planner):
    plain, docking = planner.cover((1, 1)), planner.cover((1, 1), dock=(0.6, 2))
    beyond = planner.cover((1, 1), zone=[(4, 0), (6, 0), (6, 3), (4, 3)])
    stranded = planner.cover((1, 1), dock=(5, 1))
    block(planner, 3, 0, 3.1, 3)
    assert planner.detour(plain, (1, 1), WHOLE).poses[:, 0].max() < 3
    assert planner.detour(docking, (1, 1), WHOLE).poses[-1, :2].tolist() == [0.6, 2]
    assert planner.detour(beyond, (1, 1), WHOLE) is None
    with pytest.raises(PlanningError, match=r"dock .* cannot be reached"):
        planner.detour(stranded, (1, 1), WHOLE)


def test_a_robot_that_is_elsewhere_rejoins_where_it_left(planner):
    route = planner.cover((1, 1))
    first = np.flatnonzero(route.cleaning)[300]
    rest = route.part(first, len(route.poses) - 1)
    mended = planner.detour(rest, (5, 2), WHOLE, rejoin=True)
    assert mended.poses[0, :2] == pytest.approx((5, 2))
    assert cleaning_points(mended) == cleaning_points(rest)


def test_a_dock_at_the_end_of_the_last_stroke_is_still_a_dock(planner):
    zone = [(4, 1), (4.05, 1), (4.05, 1.05), (4, 1.05)]
    route = planner.cover((1, 1), zone=zone, dock=(4.025, 1.025), min_work_rate=0)
    assert route.cleaning[-2:].tolist() == [True, False]
    block(planner, 3, 0, 3.1, 3)
    with pytest.raises(PlanningError, match=r"dock .* cannot be reached"):
        planner.detour(route.part(0, len(route.poses) - 1), (1, 1), WHOLE)


def test_bad_input_is_named(planner):
    with pytest.raises(InputError, match="needs a route from cover, not Path"):
        planner.detour(planner.plan((1, 1), (2, 2)), (1, 1), 5)
    with pytest.raises(InputError, match="steps must be a whole number"):
        planner.detour(planner.cover((1, 1)), (1, 1), None)
