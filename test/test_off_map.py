"""A mask or a zone that lies off the map is refused by name, or holds once the map reaches it."""

import json

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, Planner, Settings, VoxelMap
from astar_planner.cli.main import main
from astar_planner.fleet import Fleet, plan_on_cells
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from support.costmaps import Costmap
from support.maps import hall, save, write_map
from support.zones import box

KINDS = {"keepout": {}, "one_way": {"direction": 0}, "speed": {"max_speed": 1}, "cost": {"cost": 9}}
BEYOND = box("keepout", 8, 0, 9, 3, name="pit")
SHADES = {"mode": "scale", "free_thresh": 0, "occupied_thresh": 1}


def longer_hall():
    return OccupancyMap(np.zeros((80, 240), dtype=np.int8), 0.05)


def mask_beyond(folder, grey=0, **keys):
    """It covers the hall and more, and marks the same floor as BEYOND."""
    pixels = np.full((80, 240), 255)
    pixels[20:, 160:180] = grey
    return str(write_map(folder, pixels, "mask.png", "mask.yaml", **keys))


@pytest.fixture(params=["zones", "keepout_mask"])
def pit(request, tmp_path):
    """Settings that keep the robot out of a place beyond the hall, and the name that it has."""
    if request.param == "zones":
        return {"zones": json.dumps([BEYOND])}, "keep-out zone 'pit'"
    return {"keepout_mask": mask_beyond(tmp_path)}, "mask.yaml"


def assert_goes_round(poses):
    assert poses[np.abs(poses[:, 0] - 8.5) < 0.5, 1].min() > 3.2


@pytest.mark.parametrize("kind", KINDS)
def test_a_zone_off_the_map_is_refused_and_one_that_reaches_it_is_not(kind):
    reaching = box(kind, 5.9, 1, 9, 2, **KINDS[kind])
    zones = [reaching, box(kind, 6.1, 1, 9, 2, name="far", **KINDS[kind])]
    planner = Planner(hall(), zones=[reaching])
    for attempt in (lambda: Planner(hall(), zones=zones), lambda: planner.set_zones(zones)):
        with pytest.raises(InputError, match="zone 'far' lies wholly off the map"):
            attempt()
    assert len(planner.zones) == 1


@pytest.mark.parametrize("name", ["keepout_mask", "terrain_mask", "speed_mask"])
@pytest.mark.parametrize("origin", [[0, 0, 0], [100, -50, 1]])
def test_a_mask_whose_marks_are_off_the_map_is_refused(tmp_path, name, origin):
    mask = mask_beyond(tmp_path, 60, origin=origin, **SHADES)
    with pytest.raises(InputError, match=rf"{name} .*mask\.yaml lies wholly off the map"):
        Planner(hall(), **{name: mask})
    Planner(hall(), **{name: mask_beyond(tmp_path, 255, **SHADES)})


def test_a_drone_refuses_a_mask_that_would_not_keep_it_out(tmp_path):
    short = VoxelMap(np.zeros((20, 40, 60), dtype=np.int8), 0.1)
    long = VoxelMap(np.zeros((20, 40, 120), dtype=np.int8), 0.1)
    with pytest.raises(InputError, match=r"mask\.yaml lies wholly off the map"):
        Planner(short, keepout_mask=mask_beyond(tmp_path))
    planner = Planner(short, keepout_mask=mask_beyond(tmp_path), map_may_grow=True)
    planner.set_map(long)
    assert_goes_round(planner.plan((7, 1, 1), (10, 1, 1)).poses)
    with pytest.raises(InputError, match=r"mask\.yaml has shaded areas"):
        Planner(long, keepout_mask=mask_beyond(tmp_path, 127, **SHADES))


def test_fleets_refuse_it(pit):
    settings, name = pit
    with pytest.raises(InputError, match=f"{name} lies wholly off"):
        Fleet(hall(), **settings)
    with pytest.raises(InputError, match=f"{name} lies wholly off"):
        plan_on_cells(hall(), [((1, 1), (2, 2))], **settings)


@pytest.mark.parametrize(
    "line",
    [
        "plan --start 1 1 --goal 5 1",
        "tour --start 1 1 --stop 5 1",
        "compare --start 1 1 --goal 5 1",
        "cover --start 1 1",
        "simulate --start 1 1 --goal 5 1",
        "simulate --robots 2 --duration 1",
        "simulate-cover --start 1 1",
    ],
)
def test_the_commands_refuse_it(pit, tmp_path, capsys, line):
    settings, name = pit
    ((setting, value),) = settings.items()
    command, *flags = line.split()
    flags += [f"--{setting.replace('_', '-')}", value]
    assert main([command, str(save(tmp_path, hall())), *flags]) == 2
    assert f"{name} lies wholly off" in capsys.readouterr().err


def test_it_holds_once_a_planners_map_has_grown(pit):
    planner = Planner(hall(), map_may_grow=True, **pit[0])
    planner.set_map(longer_hall())
    assert_goes_round(planner.plan((7, 1), (10, 1)).poses)


def test_a_node_warns_and_keeps_to_it_once_the_map_has_grown(pit, caplog):
    world = GridWorld(Settings(**pit[0]))
    world.set_map(hall())
    assert world.catch_up().planner.plan((1, 1), (5, 1)).length == pytest.approx(4)
    world.set_map(longer_hall())
    assert_goes_round(world.catch_up().planner.plan((7, 1), (10, 1)).poses)
    assert [f"{pit[1]} lies wholly off" in message for message in caplog.messages] == [True]


def test_it_holds_once_a_rolling_window_reaches_it(pit):
    world = GridWorld(Settings(**pit[0]))
    for x, is_reached in ((-20, False), (7, True)):
        world.make_room((x, 1, 0), (), NavigationSettings(rolling_window=16))
        assert (world.catch_up().planner.costmap == 254).any() == is_reached
    assert_goes_round(world.planner.plan((7, 2.5), (10, 2.5)).poses)


def test_the_plugin_warns_and_keeps_to_it_once_the_costmap_has_grown(pit):
    costmap = Costmap(hall())
    plugin = costmap.plugin(**pit[0])
    assert plugin.plan([(1, 1, 0), (5, 1, 0)], lambda: False)[-1, 0] == pytest.approx(5)
    costmap.set_map(longer_hall())
    assert_goes_round(plugin.plan([(7, 1, 0), (10, 1, 0)], lambda: False))
    assert sum(f"{pit[1]} lies wholly off" in line for line in costmap.log) == 1
