"""The Moving AI Lab's voxel scenarios and OctoMap's sample. benchmarks.flight runs more."""

import hashlib

import numpy as np
import pytest

from astar_planner import Planner, load_map
from support.data import DATA, needs_data
from support.voxels import along, centres, clearance, gaps, hidden

pytestmark = needs_data
FOLDER = DATA / "voxel"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Simple", "Complex", "A1"])
def test_500_scenarios_have_their_published_length_within_a_gigabyte(name):
    file = FOLDER / f"{name}.3dmap"
    voxels, rows = load_map(file), np.loadtxt(f"{file}.3dscen", skiprows=2, max_rows=500)
    planner = Planner(voxels, smooth=False, max_memory=0.8e9, max_planning_time=60)
    costs = [planner.plan(row[:3] + 0.5, row[3:6] + 0.5).cost for row in rows]
    np.testing.assert_allclose(costs, rows[:, 6], rtol=1e-6)

    planner, cubes = Planner(voxels), np.loadtxt(file, skiprows=1) + 0.5
    paths = [planner.plan(row[:3] + 0.5, row[3:6] + 0.5) for row in rows[:20]]
    assert (np.array([path.length for path in paths]) <= rows[:20, 6] + 1e-6).all()
    assert gaps(np.vstack([along(path.poses) for path in paths]), cubes, 1, 0.3).min() >= 0.22


def test_geb079_has_the_voxels_that_octomap_reads():
    """The figures are those of OctoMap 1.9.7: readBinary, expand, and each leaf into an array."""
    voxels = load_map(FOLDER / "geb079.bt")
    assert (voxels.frame.size, voxels.resolution) == ((487, 187, 39), 0.08)
    assert voxels.origin == pytest.approx((-8, -7.52, -0.32))
    assert voxels.counts() == {"free": 950_759, "occupied": 185_673, "unknown": 2_415_259}
    digest = "51b3a9e13461911221a84d9163c48986355ee20cca86b00aa27ed00180ec114e"
    assert hashlib.sha256(voxels.cells.tobytes()).hexdigest() == digest


def test_a_drone_crosses_geb079():
    voxels = load_map(FOLDER / "geb079.bt")
    path = Planner(voxels).plan((-5, 0, 1.2), (26, 0, 1.2))
    assert (path.goal_moved, path.bound) == (0, 1)
    assert 31 < path.length < 33.5
    assert clearance(path.poses, voxels, reach=0.25) >= 0.24
    unseen = centres(hidden(voxels.cells, 2)[:, 70:120], 0.08, np.add(voxels.origin, (0, 5.6, 0)))
    assert gaps(along(path.poses, 4), unseen, 0.08, 0.25).min() >= 0.24
