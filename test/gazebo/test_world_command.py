"""`astar-planner world`, against the map's own squares."""

from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from astar_planner import VoxelMap, load_map, samples
from astar_planner.cli.main import main
from astar_planner.sim.gazebo_world import voxel_world_sdf
from support import oracles, sdf
from support.maps import random_map, room, save


@pytest.fixture
def world(capsys):
    def world(*words):
        assert main(["world", *map(str, words)]) == 0
        return ElementTree.fromstring(capsys.readouterr().out)

    return world


def walls(root, kind="collision"):
    return sdf.shapes(root.find(".//model[@name='walls']"), kind)


@pytest.mark.parametrize("seed", range(40))
def test_the_walls_cover_each_occupied_cell_once_and_nothing_else(world, tmp_path, seed):
    grid = random_map(np.random.default_rng(seed))
    threshold = (65, 30)[seed % 2]
    root = world(save(tmp_path, grid), "--occupied-threshold", threshold)
    expected = shapely.union_all(oracles.squares(grid, grid.cells >= threshold).geoms)
    speck = 1e-3 * grid.resolution**2
    for kind in ("collision", "visual"):
        boxes = walls(root, kind)
        assert (shapely.union_all(boxes) ^ expected).area < speck
        assert sum(box.area for box in boxes) == pytest.approx(expected.area, abs=speck)


def test_cells_are_merged_into_few_boxes(world, tmp_path):
    assert len(walls(world(save(tmp_path, room((0, 0, 5, 1), (2, 1, 2.5, 5)))))) == 2
    assert len(walls(world(save(tmp_path, room())))) == 0
    occupied = np.count_nonzero(load_map(samples.OFFICE).cells == 100)
    assert len(walls(world(samples.OFFICE))) < occupied / 20


def times_covered(root, voxels, kind="collision"):
    """How many of the world's boxes hold each voxel, as a (layers, rows, columns) array."""
    counts = np.zeros(voxels.cells.shape, dtype=int)
    corners = (sdf.corners(root, "walls", kind) - voxels.origin) / voxels.resolution
    assert corners == pytest.approx(corners.round(), abs=1e-6)
    for (x, y, z), (end_x, end_y, end_z) in corners.round().astype(int):
        counts[z:end_z, y:end_y, x:end_x] += 1
    return counts


@pytest.mark.parametrize("seed", range(20))
def test_the_boxes_cover_each_occupied_voxel_once_and_nothing_else(seed):
    random = np.random.default_rng(seed)
    cells = random.choice([-1, 0, 100, 100], size=random.integers(1, 6, 3))
    cells = cells.repeat(2, axis=seed % 3)
    voxels = VoxelMap(cells, 0.25, random.uniform(-3, 3, 3).round(2))
    root = ElementTree.fromstring(voxel_world_sdf(voxels))
    for kind in ("collision", "visual"):
        assert np.array_equal(times_covered(root, voxels, kind), cells == 100)
    floor = root.find(".//model[@name='floor']//collision")
    assert sdf.pose_of(floor)[2] == min(voxels.origin[2], 0)


def test_the_hangars_voxels_are_merged_into_few_boxes(world):
    root, hangar = world(samples.HANGAR), load_map(samples.HANGAR)
    assert np.array_equal(times_covered(root, hangar), hangar.cells == 100)
    assert len(sdf.corners(root, "walls")) < 20


@pytest.mark.parametrize("flag", ["--wall-height", "--occupied-threshold"])
def test_a_flag_for_2d_maps_is_refused_with_a_3d_one(capsys, flag):
    assert main(["world", str(samples.HANGAR), flag, "50"]) == 2
    assert f"{flag} is for a 2-D map" in capsys.readouterr().err


def test_walls_stand_on_the_floor_and_nothing_is_fetched(world, tmp_path):
    root = world(save(tmp_path, room((1, 1, 2, 2)), "a<b & c"), "--wall-height", 2.5)
    for part in root.findall(".//model[@name='walls']/link/*"):
        assert (sdf.pose_of(part)[2], sdf.numbers(part, "geometry/box/size")[2]) == (1.25, 2.5)
    assert root.find(".//uri") is None


def test_a_file_gets_what_would_be_printed(tmp_path, capsys):
    assert main(["world", str(samples.OFFICE), "-o", str(tmp_path / "office.sdf")]) == 0
    assert main(["world", str(samples.OFFICE), "-o", "-"]) == 0
    assert capsys.readouterr().out == (tmp_path / "office.sdf").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("map.yaml --wall-height 0", "--wall-height must be a number from"),
        ("map.yaml --wall-height nan", "--wall-height must be a number from"),
        ("map.yaml -o map.png", "it is one of the inputs"),
        ("map.yaml -o none/world.sdf", "cannot write none/world.sdf"),
        ("none.yaml", "cannot read none.yaml"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, capsys, words, message):
    save(tmp_path, room())
    monkeypatch.chdir(tmp_path)
    assert main(["world", *words.split()]) == 2
    out, error = capsys.readouterr()
    assert not out
    assert message in error
