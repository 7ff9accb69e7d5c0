"""Laps: smooth lines along the walls and round the obstacles, as near as the body can go."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from astar_planner.coverage.edge_following import Edge, EdgeFollower, Gait
from astar_planner.coverage.floor import RIM_CELLS, Floor
from astar_planner.hybrid_astar.room import Room
from astar_planner.maps.frame import Floats
from astar_planner.motion.lines import distances_along
from astar_planner.paths.curves import poses_along
from astar_planner.paths.path import STOP_JUMP

# An arc of a lap is this share of the larger of the body and the tool, and at least so many cells.
_STRIDE_SHARE = 0.2
_LEAST_STRIDE_CELLS = 1.5
# The stations are this share of a stride apart, so that a robot that falls behind can catch up.
_STATION_SHARE = 0.8
# The most that one arc turns, and the shares of that among which a lap chooses.
_SHARPEST_RAD = 0.8
_TURN_SHARES = 1 / 48, 1 / 12, 1 / 4, 1 / 2, 1
# A change of turn from one arc to the next costs this many squares of the stride, times its square
# root. So many small changes cost more than one large one, and a lap does not weave.
_STEERING_COST = 1.2
# Breaking off costs at least the floor that this many body radii of a lap clean. A body that steers
# needs a manoeuvre to begin again, and a circle only a turn on the spot.
_BREAK_RADII = {True: 1.5, False: 0.5}
# A lap ends this many strides short of its beginning, which leaves room for a link between them.
_SEAM_STRIDES = 4
# A body that steers can join a wall only gently, so its lap is not closed. It runs on past its
# beginning, by up to this many strides.
_OVERLAP_STRIDES = 14


class Lap(NamedTuple):
    """Strokes along one edge, to be driven in their order."""

    strokes: list[Floats]
    """Each is (N, 3) grid poses."""
    is_closed: bool
    """Whether the last stroke leads back to the first, so that the lap may begin anywhere."""


class Laps:
    """Plans the laps of one job. `side` is 1 to keep the walls on the right, or -1 on the left."""

    def __init__(self, floor: Floor, side: int) -> None:
        self._floor = floor
        self._side = side
        self._gait = _gait_for(floor)
        self._follower = EdgeFollower(Room(floor.body.grid), floor.allowed, self._gait)

    def along(self, outlines: list[Floats]) -> list[Lap]:
        """Return the laps that are worth driving along some outlines, and mark them as planned."""
        laps = []
        for outline in sorted(outlines, key=len, reverse=True):
            stations = self._stations(outline)
            if len(stations) > 1:
                laps += self._grouped(self._strokes(stations))
        return laps

    def _stations(self, outline: Floats) -> Floats:
        """Return evenly spaced poses round a closed outline, beginning where it is straightest."""
        points = outline[:-1][:: self._side] @ (1, 1j)
        if len(points) < 3:
            return np.empty((0, 3))
        points = _blurred(points, 1.0)
        broad = _blurred(points, _SEAM_STRIDES * self._gait.stride)
        bends = ndimage.uniform_filter1d(abs(points - broad), 9, mode="wrap")
        points = np.roll(points, -bends.argmin())
        along = np.append(0, abs(np.diff(points)).cumsum())
        stride = self._gait.stride
        seam = 0.0 if self._floor.body.steers else min(_SEAM_STRIDES * stride, along[-1] / 8)
        length = along[-1] - seam
        places = np.arange(0, length, _STATION_SHARE * stride)
        courses = _blurred(np.roll(points, -1) - np.roll(points, 1), 1.5)
        stations = np.interp(places, along, points)
        yaws = np.angle(np.interp(places, along, courses))
        return np.column_stack((stations.real, stations.imag, yaws))

    def _strokes(self, stations: Floats) -> list[Floats]:
        floor = self._floor
        gains = np.append(0.0, floor.gains(stations, floor.dirty))
        if not gains.any():
            return []
        # Cells are counted whole, so one station may get what its neighbours sweep too.
        gains = ndimage.uniform_filter1d(gains, 3).clip(0)
        if floor.body.steers:
            overlap = min(_OVERLAP_STRIDES, len(stations) // 4)
            stations = np.concatenate((stations, stations[:overlap]))
            gains = np.concatenate((gains, gains[:overlap]))
        edge = Edge(stations, gains, self._side)
        strokes = []
        for start, turns in self._follower.lines_along(edge, floor.budget):
            motions = np.zeros((len(turns), 3))
            motions[:, 0] = self._gait.stride
            motions[:, 1] = turns
            poses, _ = poses_along(start, motions)
            # The follower has kept the robot's middle to its cells, but knows nothing of the tool.
            strokes += (floor if floor.tool_offset else floor.body).safe_parts(poses)
        for stroke in strokes:
            floor.plan(stroke, RIM_CELLS)
        return strokes

    def _grouped(self, strokes: list[Floats]) -> list[Lap]:
        """Return one edge's strokes as laps. A wide gap between two of them begins another lap."""
        if not strokes:
            return []
        widest = _SEAM_STRIDES * self._gait.stride + 2 * self._gait.farthest
        following = [*strokes[1:], strokes[0]]
        gaps = [math.dist(a[-1, :2], b[0, :2]) for a, b in zip(strokes, following, strict=True)]
        if self._floor.body.steers:
            gaps[-1] = math.inf
        ends = [index + 1 for index, gap in enumerate(gaps) if gap > widest]
        if not ends:
            length = sum(distances_along(stroke[:, :2])[-1] for stroke in strokes)
            return [Lap(strokes, is_closed=length > 2 * sum(gaps))]
        twice = strokes + strokes
        stops = [*ends[1:], ends[0] + len(strokes)]
        return [Lap(twice[first:stop], False) for first, stop in zip(ends, stops, strict=True)]


def _blurred(loop: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(loop, sigma, mode="wrap")


def _gait_for(floor: Floor) -> Gait:
    """Return the arcs that suit a job's robot, and their costs."""
    body = floor.body
    size = max(body.grid.body_reach, floor.radius, body.turning_radius)
    stride = max(_STRIDE_SHARE * size, _LEAST_STRIDE_CELLS)
    sharpest = _SHARPEST_RAD
    if body.turning_radius:
        sharpest = min(0.999 * stride / body.turning_radius, sharpest)
    turns = sharpest * np.sort([0, *_TURN_SHARES, *(-share for share in _TURN_SHARES)])
    changes = abs(turns - turns[:, None])
    seconds = np.array([floor.pace.on_arc(stride, turn) for turn in turns])
    costs = floor.pace.least_rate * seconds + _STEERING_COST * stride**2 * np.sqrt(changes)
    if body.turning_radius:
        costs[changes > STOP_JUMP * sharpest] = math.inf
    break_cost = floor.pace.least_rate * floor.pace.half_turn
    break_cost += _BREAK_RADII[body.steers] * size * floor.spacing
    return Gait(
        stride,
        turns,
        costs,
        break_cost,
        farthest=2 * size + 2,
        # A circle can always turn away at the last moment, so it need not tell its ways apart well.
        offset_bins=28 if body.steers else 14,
        heading_bins=25 if body.steers else 13,
        room_to_join=body.swing(1, 2 * size),
        room_to_leave=body.swing(-1, size),
    )
