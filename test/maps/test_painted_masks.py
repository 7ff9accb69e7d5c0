"""Paint on a mask is kept to, or refused by name."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from astar_planner import InputError, Planner, PlanningError, VoxelMap
from support.maps import hall, write_map

WEST, EAST = (1, 2), (5, 2)
PAINTS = {
    "red": (237, 28, 36, 255),
    "mid grey": (127, 127, 127, 255),
    "light grey": (195, 195, 195, 255),
    "yellow": (255, 242, 0, 255),
    "green": (34, 177, 76, 255),
    "half-transparent black": (0, 0, 0, 128),
}
WHITE, UNMAPPED, CLEAR = (254, 254, 254, 255), (205, 205, 205, 255), (0, 0, 0, 0)


def painted(paint, background=WHITE, rows=slice(None), columns=slice(50, 70)):
    """A picture of the hall, by default with a band across it from x = 2.5 to 3.5."""
    pixels = np.full((80, 120, 4), background, dtype=np.uint8)
    pixels[rows, columns] = paint
    return Image.fromarray(pixels)


def assert_barred(grid, start, goal, **settings):
    with pytest.raises(PlanningError) as refusal:
        Planner(grid, **settings).plan(start, goal)
    assert refusal.value.reason == "unreachable"


@pytest.mark.parametrize("paint", PAINTS)
@pytest.mark.parametrize("background", [WHITE, UNMAPPED, CLEAR], ids=["white", "grey", "clear"])
@pytest.mark.parametrize("free_thresh", [0.196, 0.25])
def test_any_paint_keeps_the_robot_out(tmp_path, paint, background, free_thresh):
    picture = painted(PAINTS[paint], background, rows=slice(20, 80))
    mask = write_map(tmp_path, picture, free_thresh=free_thresh)
    planner = Planner(hall(), keepout_mask=mask)
    assert np.array_equal(planner.costmap, Planner(hall((2.5, 0, 3.5, 3))).costmap)
    assert planner.plan(WEST, EAST).poses[:, 1].max() > 3.22


@pytest.mark.parametrize("paint", ["red", "mid grey"])
@pytest.mark.parametrize("image", ["mask.png", "mask.jpg", "mask.gif", "mask.bmp"])
def test_a_pencil_line_is_a_barrier_in_any_format(tmp_path, paint, image):
    picture = painted(PAINTS[paint], columns=60).convert("RGB")
    assert_barred(hall(), WEST, EAST, keepout_mask=write_map(tmp_path, picture, image))


@pytest.mark.parametrize("mode", ["trinary", "scale", "raw"])
def test_a_colour_keeps_a_robot_and_a_drone_out_in_every_mode(tmp_path, mode):
    mask = write_map(tmp_path, painted(PAINTS["green"]), mode=mode, occupied_thresh=1)
    assert_barred(hall(), WEST, EAST, keepout_mask=mask)
    air = VoxelMap(np.zeros((20, 40, 60), dtype=np.int8), 0.1)
    assert_barred(air, (*WEST, 1), (*EAST, 1), keepout_mask=mask)


def test_grey_paint_on_a_negated_mask(tmp_path):
    picture = painted(PAINTS["mid grey"], (0, 0, 0, 255)).convert("L")
    planner = Planner(hall(), keepout_mask=write_map(tmp_path, picture, negate=1))
    assert np.array_equal(planner.costmap, Planner(hall((2.5, 0, 3.5, 4))).costmap)


def test_the_unmapped_grey_and_the_specks_of_a_copied_map_are_no_paint(tmp_path):
    pixels = np.array(painted(UNMAPPED).convert("L"))
    pixels[::7, 3:45:7] = 150
    planner = Planner(hall(), keepout_mask=write_map(tmp_path, pixels))
    assert np.array_equal(planner.costmap, Planner(hall()).costmap)


@pytest.mark.parametrize("name", ["terrain_mask", "speed_mask"])
@pytest.mark.parametrize("paint", PAINTS)
def test_paint_that_gives_no_cost_or_speed_is_refused(tmp_path, name, paint):
    mask = write_map(tmp_path, painted(PAINTS[paint]))
    with pytest.raises(InputError, match=rf"{name}: .*map.yaml: .*pixel \(50, 0\).*mode: scale"):
        Planner(hall(), **{name: mask})


def test_the_soft_edge_of_black_terrain_is_not_refused(tmp_path):
    picture = painted((0, 0, 0, 255)).convert("L").filter(ImageFilter.GaussianBlur(1))
    planner = Planner(hall(), terrain_mask=write_map(tmp_path, picture))
    assert planner.costmap[40, 60] == 252


def test_a_speed_mask_sets_a_limit_or_is_refused(tmp_path):
    shades = {"mode": "scale", "free_thresh": 0, "occupied_thresh": 1}
    planner = Planner(hall(), speed_mask=write_map(tmp_path, painted(PAINTS["red"]), **shades))
    trajectory = planner.trajectory(planner.plan(WEST, EAST))
    # Red is as dark as grey 91, which is the value 64 and so 36% of the top speed.
    assert trajectory.speeds[np.abs(trajectory.poses[:, 0] - 3) < 0.5] == pytest.approx(0.18)
    with pytest.raises(InputError, match=r"speed_mask .*map\.yaml sets no limit anywhere"):
        Planner(hall(), speed_mask=write_map(tmp_path, painted((0, 0, 0, 255)), **shades))
