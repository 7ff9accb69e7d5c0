"""A plot of a trajectory's speed and turn rate against time."""

import numpy as np
from matplotlib.figure import Figure

from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.viz.canvas import FAULT, PATH


def draw_speeds(trajectory: Trajectory, limits: MotionLimits | None = None) -> Figure:
    """Plot a trajectory's speed (m/s) and turn rate (rad/s) against time (s).

    Args:
        trajectory: The trajectory, from `Planner.trajectory`.
        limits: The robot's limits, whose top speed and turn rate are drawn as dashed lines.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.
    """
    figure = Figure((9, 5), dpi=130, layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    times = trajectory.times
    above.plot(times, trajectory.speeds, color=PATH)
    above.set(ylabel="speed (m/s)", title=f"{trajectory.duration:.1f} s")
    below.stairs(np.diff(np.unwrap(trajectory.poses[:, -1])) / np.diff(times), times, color=PATH)
    below.set(xlabel="time (s)", ylabel="turn rate (rad/s)")
    if limits:
        rate = limits.max_turn_rate
        for axes, limit in ((above, limits.max_speed), (below, rate), (below, -rate)):
            axes.axhline(limit, color=FAULT, linestyle="--", linewidth=0.8)
    return figure
