"""Public maps, against their published answers."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from astar_planner import InputError, Planner, load_map
from support import oracles
from support.data import (
    DATA,
    REFERENCE_MAPS,
    needs_data,
    recorded_map,
    reference_costs,
    reference_queries,
)

pytestmark = needs_data

MOVINGAI = sorted(DATA.glob("movingai/*.map"))
ROS_MAPS = sorted(DATA.glob("ros_maps/*/*.yaml"))
MISSING_IMAGES = {"porto.yaml": "map.pgm", "invalid_image.yaml": "invalid.png"}


@pytest.mark.slow
@pytest.mark.parametrize("landmarks", [False, True])
@pytest.mark.parametrize("file", MOVINGAI, ids=[file.stem for file in MOVINGAI])
def test_every_movingai_scenario_has_its_published_length(file, landmarks):
    planner = Planner(load_map(file), robot_radius=0, inflation_radius=0, smooth=False)
    if landmarks:
        planner.prepare()
    scenarios = np.loadtxt(f"{file}.scen", skiprows=1, usecols=range(4, 9))
    paths = [planner.plan(row[0:2] + 0.5, row[2:4] + 0.5) for row in scenarios]
    assert len(paths) > 100
    assert [path.length for path in paths] == pytest.approx(scenarios[:, 4], rel=1e-5)
    assert [path.cost for path in paths] == pytest.approx(scenarios[:, 4], rel=1e-5)


@pytest.mark.parametrize("name", REFERENCE_MAPS)
def test_costmaps_match_nav2s_but_for_the_cells_where_the_body_would_overlap_a_wall(name):
    grid = recorded_map(name)
    ours = Planner(grid, safety_margin=0, inflate_unknown=False).costmap
    theirs = np.asarray(Image.open(DATA / "nav2_reference" / f"costmap_{name}.png"))[::-1]
    # Nav2 measures to a wall cell's centre. Its square reaches up to half a diagonal nearer.
    to_wall = ndimage.distance_transform_edt(grid.cells < 65) * grid.resolution
    in_ring = (to_wall > 0.22) & (to_wall < 0.22 + grid.resolution * 0.5**0.5)
    agreed = ~(in_ring & (ours == 253))
    assert np.abs(ours.astype(int) - theirs)[agreed].max() <= 1
    assert np.array_equal(np.maximum(ours, 252)[agreed], np.maximum(theirs, 252)[agreed])


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE_MAPS)
def test_reference_queries_cost_what_dijkstra_finds(name):
    grid = recorded_map(name)
    planner = Planner(grid, safety_margin=0, smooth=False)
    queries = reference_queries(name)
    costs = [planner.plan(*query).cost for query in queries]
    edges = oracles.graph(planner.costmap, grid.resolution)
    columns = grid.cells.shape[1]
    best = [
        oracles.cheapest(edges, columns, *(oracles.cell_of(grid, end) for end in query), cost + 1)
        for query, cost in zip(queries, costs, strict=True)
    ]
    assert costs == pytest.approx(best, rel=1e-6)
    planner.prepare()
    assert [planner.plan(*query).cost for query in queries] == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("name", REFERENCE_MAPS)
def test_smoothed_paths_cost_within_one_percent_of_theta_stars(name):
    planner = Planner(recorded_map(name), safety_margin=0)
    for _ in ("without landmarks", "with them"):
        paths = [planner.plan(*query) for query in reference_queries(name)]
        assert all(path.smoothed for path in paths)
        assert sum(path.cost for path in paths) <= 1.01 * sum(reference_costs(name, "theta_star"))
        planner.prepare()


@pytest.mark.parametrize(
    "file", ROS_MAPS, ids=[f"{file.parent.name}/{file.stem}" for file in ROS_MAPS]
)
def test_every_ros_map_plans_or_is_refused_for_its_missing_image(file):
    if file.name in MISSING_IMAGES:
        with pytest.raises(InputError, match=f"{MISSING_IMAGES[file.name]}: No such file"):
            load_map(file)
        return
    grid = load_map(file)
    radius = 0.22 if grid.cells.size > 1000 else 0
    planner = Planner(grid, robot_radius=radius)
    labels, _ = ndimage.label(planner.costmap < 253)
    cells = np.argwhere(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
    occupied, unknown = grid.cells >= 65, grid.cells < 0
    solid = occupied | unknown & ~oracles.specks(unknown, occupied, grid.resolution)
    obstacles = oracles.squares(grid, solid & ~ndimage.binary_erosion(solid))
    for ends in np.random.default_rng(0).choice(cells, (3, 2)):
        path = planner.plan(*(oracles.centre(grid, end) for end in ends))
        assert path.smoothed
        assert path.goal_moved == 0
        assert oracles.clearance(path.poses, obstacles) > radius - 1e-9
