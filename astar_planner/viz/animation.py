"""An animated GIF of a simulated drive or flight."""

import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Circle, Rectangle
from PIL import Image

from astar_planner.paths.path import Path
from astar_planner.sim.simulation import Simulation
from astar_planner.sim.world import PERSON_RADIUS_M
from astar_planner.viz.canvas import (
    ANIMATION_PIXELS,
    FAULT,
    GOAL,
    START,
    body_patch,
    draw_costmap,
    draw_path,
    draw_zones,
    fit_view,
    map_figure,
    render,
    save_gif,
    thinned,
)
from astar_planner.viz.flight import Cuts

_MAX_FRAMES = 80
_CUTS_INCHES = 8.0
_CUTS_DPI = 90


class _Moment(NamedTuple):
    frame: Any
    costs: Any
    path: Path | None
    trail_length: int
    boxes: int
    people: Any
    caption: str


class Animation:
    """Records a simulation, and saves it as a GIF.

    It keeps ever fewer of the steps, so that any drive takes about the same memory.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._moments: list[_Moment] = []
        self._steps = 0
        self._stride = 1
        self._voxels = simulation.planner.frame.axes == 3 and simulation.robot.world.voxels.copy()

    def record(self) -> None:
        """Note the simulation's present state. Call this after each step."""
        if self._steps % self._stride == 0:
            self._moments.append(self._now())
        self._steps += 1
        if len(self._moments) > _MAX_FRAMES:
            self._moments = self._moments[::2]
            self._stride *= 2

    def save(self, file: os.PathLike[str]) -> None:
        """Draw the frames, ending on the present."""
        draw: Any = self._draw_drive
        if self._voxels:
            cuts = Cuts(self._voxels, np.array(self._simulation.trail)[:, :3], _CUTS_INCHES, 0)
            cuts.figure.set_dpi(_CUTS_DPI)
            draw = partial(self._draw_flight, cuts)
        save_gif(map(draw, (*self._moments, self._now())), file)

    def _now(self) -> _Moment:
        simulation = self._simulation
        outcome = simulation.outcome
        report = simulation.navigator.report
        caption = (
            f"{outcome.seconds:.0f} s, {outcome.distance:.1f} m: {report.state}; "
            f"replans {outcome.replans}, collisions {outcome.collisions}"
        )
        costs = None if self._voxels else thinned(simulation.planner.costmap, ANIMATION_PIXELS)
        return _Moment(
            simulation.planner.frame,
            costs,
            report.path,
            len(simulation.trail),
            outcome.boxes,
            () if self._voxels else simulation.robot.world.people,
            caption,
        )

    def _draw_drive(self, moment: _Moment) -> Image.Image:
        simulation = self._simulation
        figure, axes = map_figure(simulation.robot.world.frame, np.zeros((1, 1), dtype=np.uint8))
        draw_costmap(axes, moment.frame, moment.costs)
        fit_view(axes, np.array(simulation.robot.world.frame.corners()))
        draw_zones(axes, simulation.planner.zones)
        for corners in simulation.robot.world.boxes[: moment.boxes]:
            axes.fill(*np.transpose(corners), color=FAULT, linewidth=0)
        for person in moment.people:
            axes.add_patch(Circle((person.real, person.imag), PERSON_RADIUS_M, color=FAULT))
        if moment.path:
            draw_path(axes, moment.path)
        trail = simulation.trail[: moment.trail_length]
        axes.plot(*np.transpose(trail)[:2], color=START, linewidth=1.6)
        axes.plot(*simulation.goal[:2], "*", color=GOAL, markersize=12)
        axes.add_patch(body_patch(simulation.planner.settings, trail[-1], color=START, zorder=3))
        axes.set_title(moment.caption, fontsize=10)
        return render(figure)

    def _draw_flight(self, cuts: Cuts, moment: _Moment) -> Image.Image:
        """Draw one frame of a flight, on the same two cuts through the true world as the rest."""
        simulation = self._simulation
        steps = moment.trail_length
        for axes in (cuts.above, cuts.beside):
            for artist in (*axes.lines, *axes.patches):
                artist.remove()
        for low, high in simulation.robot.world.boxes[: moment.boxes]:
            cuts.above.add_patch(Rectangle(low[:2], *(high - low)[:2], color=FAULT, linewidth=0))
            under = ((cuts.line >= low) & (cuts.line <= high))[:, :2].all(axis=1)
            if under.any():
                first, last = cuts.flown[under][[0, -1]]
                bottom, top = low[2], high[2]
                cuts.beside.fill([first, last, last, first], [bottom, bottom, top, top], FAULT)
        if moment.path:
            draw_path(cuts.above, moment.path)
        cuts.trace(slice(steps), color=START, linewidth=1.6)
        cuts.mark(-1, simulation.goal, "*", color=GOAL, markersize=12)
        cuts.mark(steps - 1, simulation.trail[steps - 1], "o", color=START, markersize=8)
        cuts.above.set_title(moment.caption, fontsize=10)
        frame = render(cuts.figure)
        cuts.figure.set_layout_engine("none")
        return frame
