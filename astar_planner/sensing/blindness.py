"""Tells a sensor that has gone blind from one that has nothing to see.

Either sends blank scans: ones with no return from beyond the robot's own body. Drivers write a beam
without a return as infinity, 0 or NaN, and write a failed beam in the same ways. So a blank scan
is held against what the same sensor saw just before, and against the map.
"""

import math
from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from astar_planner.maps.frame import Floats
from astar_planner.robot import Robot
from astar_planner.sensing.scans import BODY_SLACK_M, Cloud, GroundCloud, GroundScan, Scan

# A sensor is only counted on within this share of its range, and never farther than this.
_SURE_SHARE_OF_RANGE = 0.8
_FARTHEST_M = 200.0
# If a smaller share of the beams than this meets the map, that may be only a speck.
_LEAST_SHARE_OF_BEAMS = 0.05
# Something smaller than this, such as a pallet, may have been taken away since the map was made.
_SHORTEST_WALL_M = 2.0
# What fills more of the horizon than this cannot leave between two scans.
_WIDEST_LOSS_RAD = math.radians(90)
# The limit is lower where neither the map nor an infinite beam confirms that the space is open.
_WIDEST_UNCONFIRMED_LOSS_RAD = math.radians(30)
_BEARINGS = 72
_BIN_RAD = math.tau / _BEARINGS
_ELEVATIONS = _BEARINGS // 2 + 1
# Until it has seen a point, a 3-D sensor is taken to look all round, this many bins up and down.
_USUAL_FAN_BINS = 3
_MOST_POINTS = 1000


class Surroundings(Enum):
    """What a map says of the space that a sensor looks into."""

    WALLS = auto()
    OPEN = auto()
    UNKNOWN = auto()
    """There is no map of it, or the map has only something that may have been taken away."""

    @classmethod
    def from_hits(cls, hits: Floats, beams: int, is_on_known_space: bool) -> "Surroundings":
        """Judge by the points, in metres, at which some of a sensor's beams meet the map."""
        share = len(hits) / beams
        if share < _LEAST_SHARE_OF_BEAMS:
            return cls.OPEN if is_on_known_space else cls.UNKNOWN
        # A narrow beam meets only a little of a wall, but then that fills most of its view.
        if share > 0.5 or np.ptp(hits, axis=0).max() > _SHORTEST_WALL_M:
            return cls.WALLS
        return cls.UNKNOWN


MapQuery = Callable[[Floats, Floats], Surroundings]
"""Takes a sensor's (x, y, z) and the (N, 3) ends of its beams, in the map's frame."""


class BlindnessCheck:
    """Judges the scans or clouds of one sensor, in the order in which they come."""

    def __init__(self) -> None:
        self._filled_rad: float | None = None
        """How much of the horizon near things filled in the last good scan, if there was one."""
        self._said_infinity = False
        """Whether most beams of the last good scan were infinite."""
        self._field_of_view = np.zeros((_BEARINGS, _ELEVATIONS), dtype=np.bool_)
        """The directions, from the robot's heading, in which there has ever been a return."""

    def why_blind(
        self, scan: GroundScan | Cloud, yaw: float, body: Robot, reach: float, ask_map: MapQuery
    ) -> str:
        """Return why a scan suggests that its sensor is blind, or "" if it does not.

        `yaw` is the robot's heading in radians. `reach` is the range in metres of a cloud that
        names none. `ask_map` is only called for a blank scan.
        """
        reach = _SURE_SHARE_OF_RANGE * _range_of(scan, reach)
        returns = _returns(scan, body)
        infinite_share = np.isinf(scan.readings).mean() if isinstance(scan, Scan) else 0.0
        if len(returns) == 0:
            origin = _origin(scan)
            surroundings = ask_map(origin, origin + reach * self._beams(scan, yaw))
            if surroundings is Surroundings.WALLS:
                return f"it sees nothing, though the map has walls within {reach:.3g} m of it"
            problem = self._why_not_open(surroundings, has_infinity=infinite_share > 0)
            if problem:
                return problem
        self._remember(returns, yaw, reach)
        self._said_infinity = bool(infinite_share > 0.5)
        return ""

    def _why_not_open(self, surroundings: Surroundings, has_infinity: bool) -> str:
        """Return why a blank scan cannot be put down to open space, or "" if it can."""
        if self._said_infinity and not has_infinity:
            return "none of its beams is valid any more"
        is_confirmed = has_infinity or surroundings is Surroundings.OPEN
        if self._filled_rad is None:
            return "" if is_confirmed else "it has seen nothing yet, and no map says that is right"
        if self._filled_rad > (_WIDEST_LOSS_RAD if is_confirmed else _WIDEST_UNCONFIRMED_LOSS_RAD):
            return "it sees nothing, and all that it saw nearby vanished at once"
        return ""

    def _remember(self, returns: Floats, yaw: float, reach: float) -> None:
        x, y, z = returns.T
        level_distances = np.hypot(x, y)
        bearings = np.rint((np.arctan2(y, x) - yaw) / _BIN_RAD).astype(int) % _BEARINGS
        elevations = np.rint(np.arctan2(z, level_distances) / _BIN_RAD).astype(int)
        self._field_of_view[bearings, elevations + _ELEVATIONS // 2] = True
        is_near = np.hypot(level_distances, z) < reach
        self._filled_rad = len(np.unique(bearings[is_near])) * _BIN_RAD

    def _beams(self, scan: GroundScan | Cloud, yaw: float) -> Floats:
        """Return the (N, 3) directions in which the sensor looks, for a cloud as seen so far."""
        if isinstance(scan, Scan):
            x, y = scan.sensor[:, :2] @ (np.cos(scan.angles), np.sin(scan.angles))
            return np.column_stack((x, y, np.zeros_like(x)))
        view = self._field_of_view
        level = _ELEVATIONS // 2
        if not view.any():
            view = np.zeros_like(view)
            view[:, level - _USUAL_FAN_BINS : level + _USUAL_FAN_BINS + 1] = True
        bearing_bins, elevation_bins = np.nonzero(view)
        bearings = yaw + bearing_bins * _BIN_RAD
        elevations = (elevation_bins - level) * _BIN_RAD
        x = np.cos(elevations) * np.cos(bearings)
        y = np.cos(elevations) * np.sin(bearings)
        return np.column_stack((x, y, np.sin(elevations)))


def _range_of(scan: GroundScan | Cloud, usual: float) -> float:
    if isinstance(scan, Scan):
        return min(scan.range_max, scan.reach or _FARTHEST_M)
    return scan.reach or usual


def _origin(scan: GroundScan | Cloud) -> Floats:
    if isinstance(scan, Scan):
        return np.append(scan.origin, 0.0)
    cloud = scan.cloud if isinstance(scan, GroundCloud) else scan
    return np.array(cloud.sensor, dtype=float)


def _returns(scan: GroundScan | Cloud, body: Robot) -> Floats:
    """Return the (N, 3) offsets from the sensor to its hits beyond the body. A cloud is sampled."""
    if isinstance(scan, Scan):
        hits = scan.points
        points = np.column_stack((hits, np.zeros(len(hits))))
    else:
        cloud = scan.cloud if isinstance(scan, GroundCloud) else scan
        points = np.reshape(cloud.points, (-1, 3))
        points = points[:: len(points) // _MOST_POINTS + 1]
        points = points[(np.abs(points) < 1e100).all(axis=1)]
    if isinstance(scan, Cloud):
        is_beyond = np.linalg.norm(points - scan.robot, axis=1) > body.radius
    else:
        is_beyond = body.depth(scan.robot, points[:, :2]) < -BODY_SLACK_M
    return points[is_beyond] - _origin(scan)
