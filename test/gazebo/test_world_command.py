"""`astar-planner world`, against the map's own squares."""

from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from astar_planner import load_map, samples
from astar_planner.cli.main import main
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
