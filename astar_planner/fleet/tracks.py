"""Tracks: (N, 4) arrays of x, y, yaw and time, which a robot follows in straight lines."""

import math

import numpy as np

from astar_planner.maps.frame import Floats


def step_times(paths: list[Floats], speed: float, shortest: float) -> Floats:
    """Each step lasts as long as its longest move needs, or one of length `shortest`."""
    longest = np.full(max(map(len, paths)) - 1, shortest)
    for path in paths:
        lengths = np.hypot(*np.diff(path, axis=0).T)
        longest[: len(lengths)] = np.maximum(longest[: len(lengths)], lengths)
    return np.concatenate(([0.0], longest.cumsum() / speed))


def track_of(path: Floats, times: Floats, spacing: float, yaws: tuple[float, ...]) -> Floats:
    """Heads along the travel, and while it waits, along the next move.

    `yaws` are the start's, for a robot that never moves, and then the goal's if it has one.
    """
    moves = np.diff(path, axis=0)
    headings = [math.atan2(dy, dx) for dx, dy in moves.tolist() if dx or dy]
    yaw = headings[-1] if headings else yaws[0]
    rows = [np.array([[*path[-1], (*yaws[1:], yaw)[0], times[len(path) - 1]]])]
    for step in reversed(range(len(moves))):
        if length := math.hypot(*moves[step]):
            yaw = headings.pop()
        pieces = max(1, math.ceil(length / spacing - 1e-9))
        begin, end = ((*path[each], yaw, times[each]) for each in (step, step + 1))
        rows.append(np.linspace(begin, end, pieces, endpoint=False))
    return np.concatenate(rows[::-1])


def pose_at(track: Floats, time: float) -> tuple[float, float, float]:
    """Before a track begins and after it ends, the robot stands."""
    x, y = (float(np.interp(time, track[:, 3], track[:, axis])) for axis in (0, 1))
    passed = int(np.searchsorted(track[:, 3], time, "right"))
    return x, y, float(track[max(0, passed - 1), 2])


def part_of(track: Floats, begin: float, end: float) -> Floats:
    """From one time up to, but without, another."""
    inside = track[(track[:, 3] > begin) & (track[:, 3] < end)]
    return np.concatenate(([(*pose_at(track, begin), begin)], inside))
