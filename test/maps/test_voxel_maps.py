"""VoxelMap, its readers, clouds and walls."""

import math

import numpy as np
import pytest

from astar_planner import InputError, OccupancyMap, VoxelMap, load_map, raise_walls
from astar_planner.maps.loading import load_grid
from astar_planner.maps.octomap import parse_octree, voxels_of
from astar_planner.maps.walls import carry_obstacles
from support.voxels import centres, hall, octree, random_cells, save_octomap

CELLS = random_cells(np.random.default_rng(1), (13, 18, 21), specks=0.01)


def test_voxels_take_two_bits_and_come_back_as_they_were():
    voxels = VoxelMap(CELLS, 0.5, (1, 2, 3))
    assert voxels.bits.nbytes == 13 * 18 * 32 // 4
    assert (voxels.cells == CELLS).all()
    assert (voxels.window(((9, 2, 1), (19, 5, 4))) == CELLS[1:4, 2:5, 9:19]).all()
    assert voxels.occupied_points().tolist() == centres(CELLS == 100, 0.5, (1, 2, 3)).tolist()
    assert list(voxels.counts().values()) == [(value == CELLS).sum() for value in (0, 100, -1)]
    assert VoxelMap([[[64, 65]]]).cells.tolist() == [[[0, 100]]]


def test_boxes_and_windows_change_only_their_own_voxels():
    voxels, expected = VoxelMap(CELLS), CELLS.copy()
    for value, x in ((100, 3), (-1, 7), (0, 15)):
        voxels.fill((x / 10, 0.25, 0.3), (x / 10 + 0.7, 0.9, -5), value)
        expected[:3, 2:9, x : x + 7] = value
    voxels.update(CELLS[:2, :3, :11], layer=5, row=6, column=7)
    expected[5:7, 6:9, 7:18] = CELLS[:2, :3, :11]
    with pytest.raises(InputError, match="not 101"):
        voxels.update([[[100]], [[101]]])
    assert (voxels.cells == expected).all()
    assert (voxels.bits == VoxelMap(expected).bits).all()


@pytest.mark.parametrize("far", [10, 1e18, 1e308])
def test_a_box_may_reach_any_distance_past_the_map(far):
    voxels = hall()
    voxels.fill((2, -far, 1), (far, 3, far))
    voxels.fill((far, 0, 0), (far, 5, 3))
    voxels.add_cloud([], (0, 0, 0))
    assert np.array_equal(voxels.cells, hall((2, 0, 1, 5, 3, 3)).cells)


@pytest.mark.parametrize(
    ("side", "origin"), [(0.1, -0.7), (0.04, 0.13), (0.25, -0.32), (1e-5, 0.3)]
)
def test_obstacles_are_carried_to_just_the_voxels_that_they_reach_into(side, origin):
    cells = random_cells(np.random.default_rng(1), (9, 10, 11), boxes=2, specks=0.02)
    cells[3, 3, 3] = 100
    new = VoxelMap.empty((20, 18, 17), side, (origin,) * 3, unknown=True)
    carry_obstacles(VoxelMap(cells, 0.1), new)
    offsets = centres(new.cells < 101, side, new.origin)[:, None] - centres(cells == 100, 0.1)
    reached = (np.abs(offsets).max(axis=2) < (0.1 + side) / 2 - 1e-9).any(axis=1)
    assert np.array_equal(new.cells.ravel(), np.where(reached, 100, -1))


def test_a_coarser_map_keeps_the_worst_of_each_eight():
    worst = np.pad(np.abs(CELLS), ((0, 1), (0, 0), (0, 1))).reshape(7, 2, 9, 2, 11, 2)
    assert (np.abs(VoxelMap(CELLS).coarsened().cells) == worst.max(axis=(1, 3, 5))).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: VoxelMap(np.zeros((3, 3))),
        lambda: VoxelMap([[[0], [0, 0]]]),
        lambda: VoxelMap([[[math.nan]]]),
        lambda: VoxelMap(CELLS, 0),
        lambda: VoxelMap(CELLS, 1, (0, 0)),
        lambda: VoxelMap(CELLS, 1, (0, 0, 0, 1)),
        lambda: VoxelMap.empty((1, 0, 1)),
        lambda: VoxelMap.empty((1.5, 1, 1)),
        lambda: hall().fill((0, 0, 0), (1, 1, 1), 50),
        lambda: hall().add_cloud([1, 2, 3], (0, 0, 0)),
        lambda: hall().add_cloud([[1, 2, 3]], (0, 0, 0), max_range=math.nan),
        lambda: hall().add_cloud([[1, 2, 3]], (0, 0, 0), max_range=None),
        lambda: hall().add_cloud("points", (0, 0, 0)),
        lambda: raise_walls(OccupancyMap([[0]]), -1),
    ],
)
def test_bad_values_are_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize("name", ["map.bt", "MAP.BT", "map.ot"])
def test_an_octree_file_reads_to_its_voxels(tmp_path, name):
    file = save_octomap(tmp_path / name, CELLS, 0.25, corner=(-7, 3, -16))
    voxels = load_map(file)
    assert (voxels.origin, voxels.resolution, voxels.files) == ((-1.75, 0.75, -4), 0.25, (file,))
    assert (voxels.cells == CELLS).all()
    with pytest.raises(InputError, match="is a 3-D map, but a 2-D one is needed"):
        load_grid(file)


def test_a_coloured_tree_can_be_widened_with_unknown_space():
    tree = parse_octree(octree(CELLS, binary=False, extra=b"rgb")[0], False, "ColorOcTree")
    voxels = voxels_of(tree, 0.1, None, [(-0.3, 0, 0), (1, 1, 1.5)])
    assert (voxels.cells == np.pad(CELLS, ((0, 2), (0, 0), (3, 0)), constant_values=-1)).all()
    with pytest.raises(InputError, match="cannot read a full 'CountingOcTree'"):
        parse_octree(b"", False, "CountingOcTree")


@pytest.mark.parametrize("name", ["map.bt", "map.ot"])
def test_an_octree_file_cut_off_anywhere_is_refused(tmp_path, name):
    file = save_octomap(tmp_path / name, CELLS[:4, :4, :4])
    whole = file.read_bytes()
    for length in range(len(whole)):
        file.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut off"):
            load_map(file)


@pytest.mark.parametrize(
    ("header", "stream", "words"),
    [
        ("size 18\nres 0.1", b"\x03\x00" * 17, "more than 16 levels deep"),
        ("size 3\nres 0.1", b"\x01\x00", "holds 2 nodes, but its size is 3"),
        ("size 2\nres 0.1", b"\x01\x00", "32768 x 32768 x 32768 voxels of 0.1 m is too large"),
        ("size 0\nres 0.1", b"", "is empty"),
        ("size 2\nres nan", b"\x01\x00", "resolution must be"),
        ("size 2", b"\x01\x00", "needs the lines"),
    ],
)
def test_a_damaged_octree_file_is_refused_with_the_cause(tmp_path, header, stream, words):
    text = f"# Octomap OcTree binary file\nid OcTree\n{header}\ndata\n"
    (tmp_path / "map.bt").write_bytes(text.encode() + stream)
    with pytest.raises(InputError, match=f"map.bt: .*{words}"):
        load_map(tmp_path / "map.bt")


@pytest.mark.parametrize(
    "text", ["voxel 3 2 1\n2 1 0\n", "\ufeff\r\nVOXEL\t3  2 1 \r\n\r\n2 1 0\r\n2 1 0"]
)
def test_a_3dmap_lists_its_occupied_voxels(tmp_path, text):
    (tmp_path / "map.3dmap").write_bytes(text.encode())
    voxels = load_map(tmp_path / "map.3dmap")
    assert (voxels.resolution, voxels.origin) == (1, (0, 0, 0))
    assert voxels.cells.tolist() == [[[0, 0, 0], [0, 0, 100]]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "line 1: expected `voxel X Y Z`"),
        ("voxel 3 3 3\n1 1 1\n1 1", "line 3: expected three whole numbers, not '1 1'"),
        ("voxel 3 3 3\n1 -1 1", r"line 2: voxel \(1, -1, 1\) is outside"),
        ("voxel 3 3 3\n1 1 3", "is outside"),
        ("voxel 3 0 3", "at least 1"),
    ],
)
def test_a_bad_3dmap_is_refused_with_the_line(tmp_path, text, words):
    (tmp_path / "map.3dmap").write_text(text)
    with pytest.raises(InputError, match=words):
        load_map(tmp_path / "map.3dmap")


def test_clouds_accumulate_and_clear_along_their_rays():
    voxels, sensor = VoxelMap.empty((10, 1, 1), 1, unknown=True), (0.5, 0.5, 0.5)

    def after(*distances, **details):
        voxels.add_cloud([(x, 0.5, 0.5) for x in distances], sensor, **details)
        return "".join({-1: "?", 0: ".", 100: "#"}[value] for value in voxels.cells.flat)

    assert after(3.0, math.nan, math.inf) == "...#??????"
    assert after(5.5, 3.5) == "...#.#????"
    assert after(1.5) == ".#.#.#????"
    assert after(8.5, max_range=3) == ".....#????"
    assert after(1e30) == ".........."


def test_a_ray_frees_just_the_voxels_that_it_crosses_even_from_off_the_map():
    rng = np.random.default_rng(0)
    middles = centres(np.ones((7, 8, 9)))
    for sensor, point in rng.uniform(-4, 12, (150, 2, 3)):
        voxels = VoxelMap.empty((9, 8, 7), 1, unknown=True)
        voxels.add_cloud([point], sensor)
        faces = (np.array([middles - 0.5, middles + 0.5]) - sensor) / (point - sensor)
        crossed = faces.min(axis=0).max(axis=1).clip(0) < faces.max(axis=0).min(axis=1).clip(max=1)
        hit = (np.abs(middles - point) < 0.5).all(axis=1)
        assert (voxels.cells.ravel() == np.where(hit, 100, crossed - 1)).all()


def test_walls_keep_every_obstacle_of_a_finer_or_turned_map():
    cells = np.zeros((20, 40), dtype=np.int8)
    cells[3, 7], cells[10, 30], cells[15, 15] = 100, -1, 64
    voxels = raise_walls(OccupancyMap(cells, 0.05, (1, 2, 0)), 1.0, resolution=0.1)
    assert (voxels.frame.size, voxels.origin) == ((20, 10, 11), (1, 2, -0.1))
    assert (voxels.cells[0] == 100).all()
    assert np.argwhere(voxels.cells[-1]).tolist() == [[1, 3], [5, 15]]

    grid = OccupancyMap(cells, 0.05, (1, 2, 0.6))
    turned = raise_walls(grid, 1.0)
    places = (grid.frame.centre(*cell) for cell in ((3, 7), (10, 30), (15, 15), (-4, 20)))
    found = np.array([turned.frame.voxel_at((*place, 0.5)) for place in places])
    assert turned.values_at(found).tolist() == [100, -1, 0, -1]
