"""An animated GIF of a fleet's schedule."""

import os
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import EllipseCollection, LineCollection
from PIL import Image

from astar_planner.fleet import Schedule
from astar_planner.maps.costs import LETHAL, NO_INFORMATION
from astar_planner.maps.frame import GridFrame
from astar_planner.maps.occupancy import FREE, Cells
from astar_planner.settings import Settings
from astar_planner.viz.canvas import (
    ANIMATION_PIXELS,
    map_figure,
    save_gif,
    thinned,
)

_MAX_FRAMES = 150
_FRAMES_PER_STEP = 3
_MOST_NAMED = 30
_RADIUS_ON_CELLS = 0.35
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}


def animate_fleet(
    file: os.PathLike[str],
    frame: GridFrame,
    cells: Cells,
    settings: Settings,
    schedule: Schedule,
) -> None:
    """Write a GIF of a schedule, with discs to scale and each goal as a cross in its colour."""
    save_gif(_frames(frame, cells, settings, schedule), file)


def _frames(
    frame: GridFrame, cells: Cells, settings: Settings, schedule: Schedule
) -> Iterator[Image.Image]:
    """Yield the frames. The map is drawn once, and the robots over a copy of it each time."""
    on_cells = not schedule.tracks
    shades = np.zeros(cells.shape, dtype=np.uint8)
    shades[cells < FREE] = NO_INFORMATION
    shades[cells >= settings.lethal_threshold] = LETHAL
    if on_cells:
        frame = GridFrame(frame.rows, frame.columns, 1.0, (-0.5, -0.5, 0.0))
    figure, axes = map_figure(frame, thinned(shades, ANIMATION_PIXELS))
    colours = colormaps["tab10"](np.arange(len(schedule.paths)) % 10)
    axes.add_collection(LineCollection(schedule.paths, colors=colours, linewidths=1, alpha=0.45))
    goals = schedule.places_at(schedule.times[-1])
    axes.scatter(goals[:, 0], goals[:, 1], c=colours, marker="x", s=24)
    if on_cells:
        axes.set(xlabel="x", ylabel="y")
        axes.invert_yaxis()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    width = 2 * (_RADIUS_ON_CELLS if on_cells else settings.robot.radius)
    bodies = EllipseCollection(
        width, width, 0, units="xy", offset_transform=axes.transData, facecolors=colours
    )
    axes.add_collection(bodies, autolim=False)
    names = schedule.names if len(schedule.names) <= _MOST_NAMED else ()
    labels = [
        axes.text(0, 0, name, fontsize=7, va="bottom", parse_math=False, bbox=_BACKING)
        for name in names
    ]
    count = min(_FRAMES_PER_STEP * schedule.makespan + 1, _MAX_FRAMES)
    for time in np.linspace(0, schedule.times[-1], count):
        places = schedule.places_at(time)
        bodies.set_offsets(places)
        for label, place in zip(labels, places, strict=False):
            label.set_position(place + 0.35 * width * np.array([1, -1 if on_cells else 1]))
        moment = f"step {time:.0f}" if on_cells else f"{time:.0f} s"
        title = axes.set_title(f"{moment}; sum of costs {schedule.sum_of_costs}", fontsize=10)
        canvas.restore_region(background)
        for artist in (bodies, *labels, title):
            axes.draw_artist(artist)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
