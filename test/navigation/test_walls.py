"""The parts that place scans and weigh them, each against an oracle of its own."""

import math

import numpy as np
import pytest
import shapely
from scipy import ndimage

from astar_planner import InputError, NavigationStack, Planner
from astar_planner.control.odometry import JumpRemover
from astar_planner.sensing.scans import Scan, sensor_matrix
from astar_planner.sensing.strays import StrayFilter
from astar_planner.sensing.walls import Walls
from support import oracles
from support.maps import hall, random_map


@pytest.mark.parametrize("seed", range(20))
def test_the_nearest_face_is_the_nearest_edge_that_faces_the_beam(seed):
    rng = np.random.default_rng(seed)
    grid = random_map(rng, 30)
    solid = np.pad(grid.cells >= 65, 1)
    rows, columns = grid.cells.shape
    reach = 6 * grid.resolution
    for u, v, bearing in rng.uniform((-3, -3, 0), (columns + 3, rows + 3, math.tau), (20, 3)):
        du, dv = (-1 if part > 0 else 1 for part in (math.cos(bearing), math.sin(bearing)))
        edges = []
        for row, column in np.argwhere(grid.cells >= 65):
            if not solid[row + 1, column + 1 + du]:
                edges.append([(column + (du > 0), row), (column + (du > 0), row + 1)])
            if not solid[row + 1 + dv, column + 1]:
                edges.append([(column, row + (dv > 0)), (column + 1, row + (dv > 0))])
        gaps = [shapely.LineString(edge).distance(shapely.Point(u, v)) for edge in edges]
        expected = min(gaps, default=math.inf) * grid.resolution
        point = np.array([complex(*oracles.to_world(grid, u, v))])
        beam = np.exp([1j * (bearing + grid.origin[2])])
        (found,), _ = Walls(grid, 65).nearest(point, beam, reach)
        assert abs(found) == pytest.approx(expected if expected <= reach else math.inf)


def test_a_return_behind_a_thin_wall_belongs_to_its_near_side():
    walls = Walls(hall((3, 0, 3.05, 4)), 65)
    distances, normals = walls.nearest(np.array([2.9 + 2j, 3.1 + 2j]), np.array([1, 1 + 0j]), 0.5)
    assert distances == pytest.approx([0.1, -0.1])
    assert normals == pytest.approx([-1, -1])


@pytest.mark.parametrize(
    ("ranges", "believed"),
    [
        ([4, 4, 1, 4, 4], [False, True]),
        ([4, 1, 1, 4, 4], [True, True]),
        ([1, math.nan, 1, 4, 4], [True, True]),
        ([1, 1, 2.5, 4, 4], [False, False]),
    ],
    ids=["a stray or a thin post", "two beams", "a dropout between", "a split beam"],
)
def test_a_return_is_believed_once_another_bears_it_out(ranges, believed):
    scan = Scan(
        0, (0, 0, 0), sensor_matrix((0, 0, 0)), np.radians(range(5)), np.array(ranges), 0, 9
    )
    beams, strays = scan.beams_that_hit(9), StrayFilter()
    assert [strays.believes(scan, beams)[beams == 2].item() for _ in believed] == believed


def test_a_correction_is_taken_out_of_the_motion_but_an_emergency_stop_is_not():
    xs = np.minimum(0.025 * np.arange(60), 1.0)
    ys = np.where(np.arange(60) < 20, 0.0, 0.08)
    remover = JumpRemover()
    poses = [remover.smoothed(0.05 * n, (xs[n], ys[n], 0.0)) for n in range(60)]
    assert poses[30] == pytest.approx((0.75, 0, 0))
    assert poses[-1] == pytest.approx((1, 0, 0))


def test_the_costs_round_marks_follow_them_through_random_changes():
    rng = np.random.default_rng(4)
    grid = hall((2, 1, 2.5, 1.5))
    planner, marks = Planner(grid), np.zeros(grid.cells.shape, dtype=bool)
    for _ in range(25):
        row, column = rng.integers((70, 110))
        patch = marks[row : row + 10, column : column + 10] = rng.random((10, 10)) < rng.choice(
            [0, 0.02]
        )
        planner.mark(patch, row, column, polite_distance=0.5)
        plain = Planner(grid)
        plain.mark(marks)
        gaps = ndimage.distance_transform_edt(~marks) * 0.05 - 0.22 if marks.any() else 9
        expected = np.maximum(plain.costmap, 252 * np.clip(1 - gaps / 0.5, 0, 1))
        assert np.abs(planner.costmap - expected).max() <= 1
    assert marks.any()
    planner.mark(np.zeros_like(marks), polite_distance=0.5)
    assert np.array_equal(planner.costmap, Planner(grid).costmap)


@pytest.mark.parametrize(
    "ranges", [[1.0], [math.nan] * 50, [1e300] * 50, [-math.inf] * 50, [1] * 50]
)
@pytest.mark.parametrize("angle_increment", [0, -0.01, 1e6])
@pytest.mark.parametrize("time_increment", [0, -0.002, 0.5])
def test_odd_scans_leave_the_stack_running(ranges, angle_increment, time_increment):
    stack = NavigationStack(hall((3, 0, 3.1, 2)))
    stack.set_goal((5, 1))
    for now in (0, 0.1, 0.2, 0.1, 1e9):
        stack.set_odometry(now, (now % 7, 0, 0))
        stack.set_pose(now, (1, 1, 0))
        stack.add_scan(now, ranges, 0, angle_increment, 0.1, math.inf, time_increment)
        assert np.isfinite(stack.command(now)).all()
    assert math.isfinite(stack.localisation_error)


def test_a_sweep_that_no_lidar_has_is_refused():
    with pytest.raises(InputError, match="time_increment"):
        NavigationStack(hall()).add_scan(0, [1] * 360, 0, 0.01, 0.1, 9, time_increment=1)


def test_the_noise_of_a_pose_is_not_taken_for_jumps():
    remover, rng = JumpRemover(), np.random.default_rng(0)
    poses = 0.01 * rng.normal(size=(10_000, 3))
    yaws = [remover.smoothed(0.05 * step, tuple(pose))[2] for step, pose in enumerate(poses)]
    assert np.ptp((yaws - poses[:, 2])[100:]) < 1e-9
