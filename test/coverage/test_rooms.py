import numpy as np
import pytest

from astar_planner import InputError, Planner, load_map, samples
from support import cleaning
from support.data import DATA, needs_data
from support.maps import walled

# Three rooms in a row, with doors of 0.9 m. The first has a table.
FLAT = walled(9, 4, (3, 0.95, 3.1, 4), (6, 0, 6.1, 3.05), (1, 2, 2, 2.8))
NAMES = {"Kitchen": (0.5, 1), "hall": (4.5, 2), "bedroom": (8, 2)}
START = (4.5, 2)


def visits(grid, route):
    """The rooms in which the tool works, in turn."""
    columns, rows = np.floor(cleaning.in_cells(grid, route.poses) + 0.5).astype(int).T
    rooms = route.rooms[rows, columns][route.cleaning]
    # A curve may clip the corner of one cell of the next room.
    rooms = rooms[1:][rooms[1:] == rooms[:-1]]
    return rooms[np.diff(rooms, prepend=-1) != 0].tolist()


def cover(grid=FLAT, start=START, **job):
    return Planner(grid, robot_radius=0.17).cover(start, **{"min_work_rate": 0} | job)


def test_rooms_end_at_their_doors_and_are_numbered_the_same_from_anywhere():
    rooms = cover().rooms
    assert [
        np.unique(rooms[1:-1, at]).tolist() for at in (np.s_[2:58], np.s_[64:118], np.s_[124:179])
    ] == [[0, 1], [2], [3]]
    assert np.array_equal(cover(start=(8, 1)).rooms, rooms)
    assert cover(door_width=0).rooms.max() == 1


def test_two_walls_that_face_each_other_make_a_doorway_however_wide():
    assert cover(walled(9, 6, (4, 0, 4.1, 1), (4, 5, 4.1, 6))).rooms.max() == 2
    assert cover(walled(9, 6, (4, 0, 4.1, 1), (3, 2, 4, 4), (5, 2, 6, 4))).rooms.max() == 1


def test_the_office_has_its_corridor_and_seven_rooms_each_cleaned_in_one_visit():
    grid = load_map(samples.OFFICE)
    route = cover(grid, samples.OFFICE_START[:2])
    assert sorted(visits(grid, route)) == list(range(1, 9))
    assert route.covered > 0.999


@pytest.mark.parametrize(
    ("rooms", "order"),
    [("bedroom, kitchen", [3, 1]), (["KITCHEN", 3, "hall"], [1, 3, 2]), ("2", [2])],
)
def test_the_user_chooses_the_rooms_and_their_order(rooms, order):
    route = cover(room_names=NAMES, rooms=rooms)
    assert visits(FLAT, route) == order
    assert np.unique(route.rooms[route.floor]).tolist() == sorted(order)
    assert route.covered == 1


def test_a_room_that_has_been_begun_is_finished_first():
    cleaned = np.zeros(FLAT.cells.shape, dtype=bool)
    cleaned[:40, 62:120] = True
    assert visits(FLAT, cover(cleaned=cleaned))[0] == 2


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"rooms": "attic", "room_names": NAMES}, "no room 'attic'; room_names has kitchen, hall"),
        ({"rooms": "4"}, "the floor has rooms 1 to 3"),
        (
            {"rooms": "a", "room_names": "{a: [1.5, 2.4]}"},
            r"room 'a' is at \(1.5, 2.4\) m, which is not",
        ),
        ({"room_names": "[a, b]"}, "room_names must be like"),
        ({"room_names": {"a": [1]}}, "room a must be the finite numbers"),
        ({"room_names": {"a": {"points": []}}}, r"room a must be \[x, y\], \{points"),
        ({"room_names": {"a": {"polygon": [[0, 0], [1, 1]]}}}, "must be 3 to 1000 corners"),
        ({"room_names": {"a": [1, 1], "A": [2, 2]}}, "a name twice"),
        ({"zone": [[[0, 0], [1, 0], [1, 1]], [[0, 0]]]}, "zone must be"),
    ],
    ids=str,
)
def test_a_bad_room_is_named(job, words):
    with pytest.raises(InputError, match=words):
        cover(**job)


def test_several_zones_are_all_cleaned():
    zones = [[[x, 1], [x + 1, 1], [x + 1, 2], [x, 2]] for x in (4, 7)]
    for given in (zones, str(zones)):
        route = cover(zone=given)
        assert (route.floor.sum(), route.covered) == (800, 1)


def test_the_honest_figure_counts_what_the_tool_cannot_reach():
    grid = walled(6, 3, (4, 0.3, 4.1, 3))
    route, free = cover(grid, (1, 1)), cleaning.free(grid)
    assert route.patches == ()
    assert np.array_equal(route.free, free)
    swept = cleaning.swept(grid, route.poses, 0.34, route.cleaning)
    assert route.covered_of_free == pytest.approx(cleaning.share(swept, free), abs=0.002)
    assert route.covered_of_free < 0.7


def test_two_names_in_one_open_space_split_it():
    hall, names = walled(8, 4), {"kitchen": (1, 2), "lounge": (6, 2)}
    route = cover(hall, (4, 2), room_names=names, rooms="kitchen")
    x = route.poses[route.cleaning, 0]
    assert x.min() < 0.3 < 3.2 < x.max() < 3.6
    assert (route.rooms.max(), route.covered) == (2, 1)


def test_a_name_with_several_points_merges_their_rooms():
    route = cover(room_names={"living": {"points": [(0.5, 1), (4.5, 2)]}}, rooms="living")
    assert route.rooms.max() == 2
    assert route.floor[:, :115].sum() > 0.95 * route.floor.sum() > 7000
    assert route.covered == 1


def test_a_room_can_be_drawn_across_a_door():
    drawn = {"polygon": [(2, 0), (4, 0), (4, 1.5), (2, 1.5)]}
    route = cover(room_names={"mat": drawn, "hall": (5, 3)}, rooms="mat")
    x, y = route.poses[route.cleaning, :2].T
    assert (2 <= x.min() < 2.3 < 3.7 < x.max() <= 4, y.max() <= 1.5) == (True, True)
    assert route.covered == 1


def test_a_room_behind_too_narrow_a_door_is_named_and_counts_as_not_covered():
    grid = walled(6, 3, (4, 0.3, 4.1, 3))
    route = cover(grid, (1, 1), room_names={"store": (5, 2)})
    assert route.unreached == ("room store",)
    assert "room store, with 5." in route.notes[0]
    assert route.covered == pytest.approx(0.66, abs=0.03)


@needs_data
def test_streaks_of_the_laser_are_no_rooms_and_rooms_that_meet_differ_in_colour():
    picture = pytest.importorskip("astar_planner.viz.picture")
    stem, start = cleaning.MAPS["willow"]
    grid = load_map(DATA / "ros_maps" / "willow" / f"{stem}.yaml")
    rooms = cover(grid, start, min_work_rate=0.5).rooms
    in_streaks = [(10, 23), (9, 19.5), (40, 55), (53, 40), (39, 28.5), (23.8, 14.5)]
    areas = np.bincount(rooms.ravel()) * grid.resolution**2
    assert min(areas[rooms[grid.frame.cell_at(*it)]] for it in in_streaks) > 40
    tints = np.array(picture._unlike_neighbours(rooms))[rooms]
    for own, tint in ((rooms, tints), (rooms.T, tints.T)):
        meet = (own[1:] != own[:-1]) & (own[1:] > 0) & (own[:-1] > 0)
        assert (tint[1:] != tint[:-1])[meet].all()


@needs_data
@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("aws_small_house", 3, 3), ("aws_bookstore", 1, 1), ("willow", 8, 15)],
)
def test_public_floors_take_one_visit_a_room_for_little_more_driving(name, least, most):
    stem, start = cleaning.MAPS[name]
    grid = load_map(DATA / "ros_maps" / name / f"{stem}.yaml")
    route, whole = (cover(grid, start, min_work_rate=0.03, **it) for it in ({}, {"door_width": 0}))
    order = visits(grid, route)
    assert least <= len(order) == len(set(order)) <= most
    assert route.length < 1.1 * whole.length
    swept = cleaning.swept(grid, route.poses, 0.34, route.cleaning)
    assert cleaning.share(swept, cleaning.floor(grid, start, 0.19, 0.34, exact=True)) >= 0.99
