"""A picture of an errand: its moves, and the named places."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

from matplotlib.figure import Figure

from astar_planner.paths.path import Path, joined
from astar_planner.planner import Planner, Pose
from astar_planner.viz.picture import draw_plan


def draw_errand(
    planner: Planner, places: Mapping[str, Pose], moves: Sequence[Path], title: str = ""
) -> Figure:
    """Each place has its name, and the numbers of the moves that end there. There must be one."""
    ends = [move.poses[-1].tolist() for move in moves]
    figure = draw_plan(planner, [moves[0].poses[0].tolist(), *ends], reduce(joined, moves), title)
    for name, (x, y, *_) in places.items():
        visits = [str(n) for n, end in enumerate(ends, 1) if math.dist(end[:2], (x, y)) < 1e-6]
        figure.axes[0].annotate(
            f"{', '.join(visits)}: {name}" if visits else name,
            (x, y),
            xytext=(12, 8),
            textcoords="offset points",
            fontsize=9,
            parse_math=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5},
        )
    return figure
