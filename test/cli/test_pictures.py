"""What a command's picture says agrees with what it draws and prints, and can all be read."""

import re

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from PIL import Image

from astar_planner import OccupancyMap, Planner, PlanningError, Reason
from astar_planner.cli import outputs
from astar_planner.viz.picture import draw_plan
from astar_planner.viz.searches import animate_search
from support.cars import rectangle
from support.maps import hall, save


@pytest.fixture
def figures(monkeypatch):
    """Those that a command would save."""
    drawn = []
    monkeypatch.setattr(outputs, "plot", lambda file, figure: drawn.append(figure))
    return drawn


def test_each_panel_of_compare_draws_the_expansions_that_it_names(run, figures, tmp_path):
    file = save(tmp_path, hall((3, 0, 3.2, 3)))
    line = "--start 1 1 --goal 5 1 --algorithms astar dijkstra --plot a.png"
    assert run("compare", file, *line.split())[0] == 0
    closed = np.rint(255 * np.array(to_rgb("#f3d060")))
    assert len(figures[0].axes) == 2
    for axes in figures[0].axes:
        (named,) = re.findall(r"(\d+) expansions", axes.get_title())
        assert (axes.images[0].get_array() == closed).all(axis=2).sum() == int(named) > 1000


def test_the_search_for_a_footprints_outline_is_recorded_too():
    planner = Planner(hall((3, 0, 3.2, 1.6), (3, 2.4, 3.2, 4)), footprint=rectangle(1.0, 0.4))
    recording = planner.record((1, 1, 0), (5, 1, 0))
    assert len(recording) >= recording.outcome.expanded > 0


@pytest.mark.parametrize("end", ["", "--end 1 3"])
def test_a_tour_draws_the_numbers_that_it_prints(run, figures, tmp_path, end):
    line = f"--start 1 2 --stop 4 2 --stop 2 2 --stop 3 2 {end} --plot a.png"
    assert run("tour", save(tmp_path, hall()), *line.split())[0] == 0
    numbers = {text.get_text(): tuple(map(float, text.xy)) for text in figures[0].axes[0].texts}
    assert numbers == {"1": (4, 2), "2": (2, 2), "3": (3, 2)}


@pytest.mark.parametrize("shape", [(20, 1200), (100, 600), (200, 600), (400, 400), (1200, 40)])
@pytest.mark.parametrize("words", [1, 40])
def test_a_title_is_whole_on_a_map_of_any_shape(shape, words):
    planner = Planner(OccupancyMap(np.zeros(shape, dtype=np.int8), 0.05))
    failure = PlanningError(Reason.UNREACHABLE, "no way at (12.5, 3) m; " * words)
    figure = draw_plan(planner, [(0.5, 0.5), (1.5, 0.5)], failure, "map.yaml")
    FigureCanvasAgg(figure).draw()
    for corner in figure.axes[0].title.get_window_extent().corners():
        assert figure.bbox.contains(*corner)


def test_a_film_on_a_wide_map_has_room_for_the_reason_that_it_failed(tmp_path):
    cells = np.zeros((160, 400), dtype=np.int8)
    cells[:, 200] = 100
    planner, stops = Planner(OccupancyMap(cells, 0.05)), [(1, 1), (19, 1)]
    recording = planner.record(*stops)
    recording.outcome = PlanningError(Reason.UNREACHABLE, "no way at (12.5, 3) m; " * 16)
    animate_search(planner, stops, recording, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as film:
        assert np.asarray(film.convert("L"))[:2].min() > 240
