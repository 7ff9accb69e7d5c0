"""Polygons in GeoJSON as a map, and routes written back, against Shapely."""

import json

import numpy as np
import pytest
import shapely
from shapely.geometry import shape

from astar_planner import InputError, Planner, load_map
from astar_planner.cli.main import main
from support import oracles
from support.data import DATA, needs_data


def square(left, bottom, right, top):
    return [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]]


def feature(*rings, **properties):
    geometry = {"type": "Polygon", "coordinates": list(rings)}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}


YARD = collection(
    feature(square(0, 0, 4, 3), square(1, 1, 1.5, 1.5), name="front", type="mow"),
    feature(square(4, 1.02, 6.03, 2), type="nav"),
    feature(square(6.03, 0, 9, 3), name="back"),
    feature(square(7, 1, 7.5, 2), name="pond", type="obstacle"),
)


@pytest.fixture
def write(tmp_path):
    def written(document, encoding="utf-8"):
        file = tmp_path / "yard.geojson"
        file.write_text(document if isinstance(document, str) else json.dumps(document), encoding)
        return file

    return written


def ground_of(document, *types):
    shapes = {kind: [] for kind in ("mow", "nav", "obstacle")}
    for each in document["features"]:
        shapes[each["properties"].get("type", "mow")].append(
            shapely.make_valid(shape(each["geometry"]))
        )
    ground = shapely.union_all([it for kind in types for it in shapes[kind]])
    return ground.difference(shapely.union_all(shapes["obstacle"]))


def test_the_free_cells_lie_wholly_on_the_ground_and_fill_nearly_all_of_it(write):
    grid = load_map(write(YARD))
    free = shapely.union_all(oracles.squares(grid, grid.cells == 0))
    ground = ground_of(YARD, "mow", "nav")
    assert free.difference(ground).area < 1e-9
    assert ground.buffer(-0.05 * 2**0.5).difference(free).area < 1e-9
    assert [area.name for area in grid.areas] == ["front", "back"]
    assert Planner(grid).plan((0.5, 0.5), (8.5, 2.5)).length < 10


def test_ground_that_may_only_be_crossed_is_not_worked(write):
    route = Planner(load_map(write(YARD)), robot_radius=0.15).cover((0.5, 0.5))
    x = route.poses[route.cleaning, 0]
    assert not ((x > 4.1) & (x < 5.9)).any()
    assert (x.min() < 0.3, x.max() > 8.7, route.covered > 0.99) == (True, True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same(write, encoding):
    clean = load_map(write(YARD))
    text = json.dumps(YARD, indent=2).replace("\n", "\r\n").replace('"mow"', '" Mow"')
    assert np.array_equal(load_map(write(text, encoding)).cells, clean.cells)


def test_a_bare_geometry_an_open_ring_and_a_height_will_do(write):
    ring = [[x, y, 12.5] for x, y in square(0, 0, 2, 1)[:-1]]
    grid = load_map(write({"type": "MultiPolygon", "coordinates": [[ring]]}))
    assert np.count_nonzero(grid.cells == 0) == 800


def test_degrees_become_metres_and_a_route_goes_back_into_degrees(write):
    """At 60 degrees north, a degree is 55,800 m to the east and 111,412 m to the north."""
    corners = square(10, 60, 10.0002, 60.0001)
    grid = load_map(write(feature(corners)))
    assert grid.projection.to_metres(corners[2]) == pytest.approx((11.160, 11.141), abs=0.002)
    route = Planner(grid).cover((1, 1))
    lines = route.as_geojson(grid.projection)["features"]
    points = np.concatenate([line["geometry"]["coordinates"][1:] for line in lines])
    assert grid.projection.to_metres(points) == pytest.approx(route.poses[1:, :2], abs=1e-6)
    assert shapely.contains_xy(shapely.Polygon(corners), *points.T).all()
    assert {line["properties"]["cleaning"] for line in lines} == {True, False}


def test_a_small_loop_in_an_outline_is_mended(write):
    looped = [[0, 0], [2.2, 0], [2.2, 0.3], [1.9, 0.3], [1.9, -0.1], [4, 0], [4, 3], [0, 3]]
    grid = load_map(write(feature(looped)))
    assert (grid.cells[grid.frame.cell_at(2.05, 0.15)], grid.cells[grid.frame.cell_at(3, 2)]) == (
        0,
        0,
    )


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (feature([[0, 0], [4, 3], [4, 0], [0, 3]], name="bow"), "'bow' crosses itself"),
        (feature([[0, 0], [1, 1], [0, 0]], name="line"), "'line' has fewer than three corners"),
        (feature([[0, 0], [1, "a"], [1, 0]]), "'feature 1' must be a list of positions"),
        (feature([[0, 0], [1e300, 1], [1, 0]]), "must be a list of positions"),
        (feature(square(0, 0, 1, 1), name="bed", type="roses"), "'bed' has the type 'roses'"),
        ({"type": "Point", "coordinates": [0, 0]}, "must be a Polygon or a MultiPolygon"),
        ({"type": "Polygon", "coordinates": 3}, "must be a list of rings"),
        (collection(feature(square(0, 0, 1, 1), type="obstacle")), "no polygon of ground"),
        ({"type": "FeatureCollection"}, "needs a list of `features`"),
        (feature(square(0, 0, 1e6, 1e6)), "too large"),
        ('{"type": "Polygon",\n', "not JSON, in line 2"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_file_is_refused_by_name(write, document, words):
    with pytest.raises(InputError, match=words) as caught:
        load_map(write(document))
    assert "yard.geojson" in str(caught.value)


def covered(capsys, file, *words):
    status = main(["cover", str(file), "--json", *map(str, words)])
    return status, json.loads(capsys.readouterr().out)


@needs_data
def test_one_command_mows_all_six_lawns_of_a_garden_and_never_leaves_it(capsys):
    file = DATA / "fields" / "garden.geojson"
    words = "--start -3.187 1.520 2.038 --return-to-dock --robot-radius 0 --tool-width 0.2"
    status, route = covered(capsys, file, *words.split())
    garden = json.loads(file.read_text())
    poses, cleaning = np.array(route["poses"])[:, :2], np.array(route["cleaning"])
    assert (status, route["unreached"]) == (0, [])
    assert ground_of(garden, "mow", "nav").buffer(1e-6).covers(shapely.LineString(poses))
    mown = shapely.STRtree(shapely.points(poses[cleaning]))
    lawns = [it for it in garden["features"] if it["properties"]["type"] == "mow"]
    obstacles = [it for it in garden["features"] if it["properties"]["type"] == "obstacle"]
    assert len(lawns) == 6
    for lawn in lawns:
        ground = ground_of(collection(lawn, *obstacles), "mow")
        points = shapely.points(
            np.random.default_rng(0).uniform(*np.reshape(ground.bounds, (2, 2)), (9000, 2))
        )
        points = points[shapely.contains(ground, points)]
        assert np.mean(mown.query_nearest(points, return_distance=True)[1] < 0.105) > 0.8


@needs_data
def test_another_covers_a_farms_parcel_in_degrees(capsys, tmp_path):
    file, output = DATA / "fields" / "parcel.geojson", tmp_path / "route.geojson"
    words = "--degrees --start 6.0635 51.5120 --robot-radius 1.2 --min-turning-radius 4"
    status, route = covered(capsys, file, *words.split(), "--tool-width", 6, "--geojson", output)
    assert (status, route["covered_of_free"] > 0.99) == (0, True)
    parcel = shape(json.loads(file.read_text())["features"][0]["geometry"])
    lines = [shape(it["geometry"]) for it in json.loads(output.read_text())["features"]]
    assert shapely.contains(parcel, lines).all()
