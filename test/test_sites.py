"""Site files: named places, zones and rooms, in the library, the commands and the editor."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import yaml

from astar_planner import InputError, Planner, load_map, samples
from astar_planner.cli.main import main
from astar_planner.navigation.site_editor import TEMPLATES, Item, SiteEditor
from astar_planner.tasks import load_places
from support import ROOT
from support.maps import walled

STORED = ROOT / "test" / "stored"
SITE = STORED / "site_version_1.yaml"
SQUARE = [[2, 0], [3, 0], [3, 3], [2, 3]]


def office(**settings):
    return Planner(load_map(samples.OFFICE), site=SITE, **settings)


def site_in(folder, text):
    file = folder / "site.yaml"
    file.write_text(text, encoding="utf-8")
    return Planner(walled(6, 4), site=file).site


@pytest.mark.parametrize("robot", [{}, {"min_turning_radius": 0.4}], ids=["disc", "car"])
def test_a_name_stands_for_a_pose_and_a_place_has_its_own_approach(robot):
    planner = office(**robot)
    path = planner.plan("Desk", " charger", via=["lounge"])
    assert path.poses[[0, -1], :2].tolist() == [[6.6, 3.6], [-7.2, -4.1]]
    assert np.hypot(*(path.poses[:, :2] - (1.7, -2)).T).min() < 1e-6
    left = np.hypot(*np.diff(path.poses[::-1, :2], axis=0).T).cumsum()[::-1]
    last = path.poses[:-1][left < 0.81]
    assert np.abs(last[:, 1] + 4.1).max() < 0.002


def test_a_misspelt_name_gets_the_nearest_ones():
    with pytest.raises(InputError, match="no place 'kichen'; the nearest names are 'kitchen', "):
        office().plan("desk", "kichen")


def test_its_zones_hold_beside_others_and_outlast_a_new_map(tmp_path):
    file = tmp_path / "site.yaml"
    zones = [{"kind": "keepout", "polygon": SQUARE}]
    file.write_text(yaml.dump({"version": 1, "places": {"a": [1, 1]}, "zones": zones}))
    planner = Planner(walled(6, 4), site=file)
    file.unlink()
    planner.set_map(walled(7, 4))
    planner.set_zones([{"kind": "speed", "max_speed": 0.1, "polygon": SQUARE}])
    assert [zone.kind for zone in planner.zones] == ["keepout", "speed"]
    assert planner.plan("a", (5, 1)).poses[:, 1].max() > 3.2


def test_its_rooms_can_be_cleaned_by_name():
    route = office(robot_radius=0.17).cover("desk", rooms="store", dock="lounge")
    x, y, _ = route.poses[route.cleaning].T
    assert (x.min() > 2.65, y.max() < -1, route.covered > 0.95) == (True, True, True)


def test_files_of_zones_or_of_places_alone_are_sites_too():
    grid = load_map(samples.OFFICE)
    assert Planner(grid, site=STORED / "places_770a902.yaml").plan("dock", "store").length > 15
    zones = STORED / "zones_10b5b22.yaml"
    as_site, as_zones = (
        Planner(grid, map_may_grow=True, **{it: zones}) for it in ("site", "zones")
    )
    assert as_site.zones == as_zones.zones != ()
    assert load_places(SITE)["kitchen"] == (-5.6, 3, 1.57)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ("version: 2", "its version is '2'"),
        ("places: {a: [1, 1]}", "needs the line `version: 1`"),
        ("version: 1\nplace: {}", "but no 'place'"),
        ("version: 1\nplaces: {a: {pose: [1]}}", "the place 'a' must be the finite numbers"),
        ("version: 1\nplaces: {a: {pos: [1, 1]}}", "the place 'a' needs a name, a pose"),
        ("version: 1\nplaces: {a: [1, 1], A: [2, 2]}", "'A' is given twice"),
        ("version: 1\nplaces: {a: {pose: [1, 1], approach_distance: 1}}", "'a' needs a yaw"),
        ("version: 1\nplaces: {a: {pose: [1, 1, 0], approach_distance: 1e9}}", "-1000 to 1000"),
        ("version: 1\nzones: [{kind: wall}]", "zone 1: kind must be"),
        ("version: 1\nrooms: {hall: {polygon: [[0, 0], [1, 1]]}}", "room hall: its polygon"),
    ],
)
def test_a_bad_file_is_refused_with_the_entry_at_fault_and_is_never_overwritten(
    tmp_path, text, words
):
    file = tmp_path / "site.yaml"
    editor = SiteEditor(file)
    with pytest.raises(InputError, match=f"site.yaml.*{words}"):
        site_in(tmp_path, text)
    with pytest.raises(InputError, match=words):
        editor.add("place", (1, 1))
    assert file.read_text() == text


@pytest.mark.parametrize("robot", [{}, {"min_turning_radius": 0.4}], ids=["disc", "car"])
def test_a_tour_stops_at_its_stops(robot):
    planner = office(**robot)
    tour = planner.tour((-6.6, 0, 0), ["lounge", (0.3, 0), (-4, 0)], end="kitchen")
    trajectory = planner.trajectory(tour, max_speed=1.5)
    for stop in ((0.3, 0), (1.7, -2), (-4, 0)):
        assert trajectory.speeds[np.hypot(*(trajectory.poses[:, :2] - stop).T) < 1e-6].min() == 0
    passing = planner.trajectory(replace(tour, via_poses=()), max_speed=1.5)
    assert passing.duration < trajectory.duration < passing.duration + 3 * 2


def test_commands_take_names_and_a_file_of_stops(tmp_path, capsys):
    (stops := tmp_path / "stops.yaml").write_text("- desk\n- [0, 0]\n- Kitchen\n")
    common = [str(samples.OFFICE), "--site", str(SITE), "--json", "--start", "lounge"]
    assert main(["tour", *common, "--stops", str(stops), "--end", "charger"]) == 0
    tour = json.loads(capsys.readouterr().out)
    assert (sorted(tour["order"]), tour["poses"][-1]) == ([0, 1, 2], [-7.2, -4.1, 3.14])
    assert main(["plan", *common, "--goal", "dsk"]) == 2
    assert "nearest names are 'desk'" in capsys.readouterr().err


def test_info_draws_a_site_whose_names_stay_text(tmp_path):
    pytest.importorskip("matplotlib")
    site, picture = tmp_path / "site.yaml", tmp_path / "site.svg"
    site.write_text(SITE.read_text().replace("desk", r"$\nonsense$ <b>"))
    assert main(["info", str(samples.OFFICE), "--site", str(site), "--plot", str(picture)]) == 0
    assert all(name in picture.read_text() for name in ("nonsense", "lobby", "store"))
    assert "<b>" not in picture.read_text()


def test_what_the_editor_does_is_there_after_a_restart(tmp_path):
    editor = SiteEditor(file := tmp_path / "site.yaml")
    for number, template in enumerate([*sorted(TEMPLATES, key="reverse dock".__eq__), "place"]):
        editor.add(template, (2 * number, 1))
    editor.move(Item("places", "dock 1"), (0.5, 0), math.pi / 2)
    editor.move(Item("zones", 1), (0, 1), math.pi)
    editor.add_corner(Item("rooms", "room 1"), 0)
    editor.move_corner(Item("rooms", "room 1"), 1, (12, 0))
    editor.delete(Item("places", "place 1"))
    with pytest.raises(InputError, match="crosses itself"):
        editor.move_corner(Item("zones", 0), 0, (6, 1))
    site = SiteEditor(file).site
    assert site == editor.site
    docks = ("dock 1", (2.5, 1, 1.571), 0.8), ("reverse dock 1", (14, 1, 0), -0.8)
    assert site.places == (*docks, ("place 2", (16, 1, 0), 0))
    assert (site.zones[1].polygon[0], abs(site.zones[1].direction)) == ((5.25, 1.25), math.pi)
    assert site.rooms["room 1"]["polygon"][:3] == ((11.25, 0.25), (12, 0), (12.75, 0.25))


def test_the_editor_keeps_what_was_typed_into_the_file_meanwhile(tmp_path):
    editor = SiteEditor(file := tmp_path / "site.yaml")
    editor.add("place", (1, 1))
    file.write_text(file.read_text().replace("place 1", "'Café: #1'"), encoding="utf-8")
    editor.add("place", (2, 2))
    assert [place.name for place in SiteEditor(file).site.places] == ["Café: #1", "place 1"]
