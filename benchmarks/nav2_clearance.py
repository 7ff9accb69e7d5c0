"""How far a robot's real body stays from a costmap's lethal cells, by Shapely alone."""

from typing import Any, NamedTuple

import numpy as np
import shapely
import yaml
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats, GridFrame

FAR_CELLS = 4
"""Clearances are measured up to this many cells, and any more counts as that."""
_STEP_CELLS = 0.1
"""No corner moves farther than this between the poses at which a sweep is measured."""
_CHORD_CELLS = 2
"""A path's direction is that of the chord from this far behind a pose to this far ahead."""


class Body(NamedTuple):
    """A robot without Nav2's padding: its corners in metres, or if it has none, a disc."""

    corners: Floats
    radius_m: float
    """Of the circle that holds it."""

    @classmethod
    def of_costmap(cls, parameters: dict[str, Any]) -> "Body":
        """Read a costmap's parameters as Nav2 does, where a footprint overrides a radius."""
        corners = np.array(yaml.safe_load(parameters.get("footprint") or "[]"), dtype=float)
        if corners.size:
            return cls(corners, np.hypot(*corners.T).max())
        return cls(np.empty((0, 2)), parameters.get("robot_radius", 0.1))


class Gauge:
    """Measures a body's clearance from some cells, each of which is a whole square."""

    def __init__(self, body: Body, frame: GridFrame, lethal: NDArray[np.bool_]) -> None:
        self._body = body
        self.resolution = frame.resolution
        edges = np.diff(lethal.astype(np.int8), axis=1, prepend=0, append=0)
        rows, firsts = np.nonzero(edges == 1)
        _, ends = np.nonzero(edges == -1)
        runs = shapely.box(*frame.to_world(firsts, rows), *frame.to_world(ends, rows + 1))
        self._tree = shapely.STRtree(runs)

    def clearance(self, poses: Floats) -> float:
        """Return the least distance in metres as the body moves through (N, 3) poses.

        Position and yaw change evenly from each pose to the next. It is 0 or less at a touch.
        """
        if self._body.corners.size:
            return self._distance(self._outlines(self._swept(poses)), radius_m=0.0)
        points = poses[:, :2]
        segments = shapely.linestrings(np.stack((points[:-1], points[1:]), axis=1))
        # A lone pose has no segment.
        shapes = np.r_[segments, shapely.points(points)]
        return self._distance(shapes, self._body.radius_m)

    def _distance(self, shapes: NDArray[np.object_], radius_m: float) -> float:
        far_m = radius_m + FAR_CELLS * self.resolution
        _, distances = self._tree.query_nearest(shapes, far_m, return_distance=True)
        return distances.min(initial=far_m) - radius_m

    def _swept(self, poses: Floats) -> Floats:
        """Return the poses with enough others between them. Each turn goes the shorter way."""
        poses = np.column_stack((poses[:, :2], np.unwrap(poses[:, 2])))
        moves = np.diff(poses, axis=0)
        travel_m = np.hypot(moves[:, 0], moves[:, 1]) + self._body.radius_m * abs(moves[:, 2])
        counts = np.ceil(travel_m / (_STEP_CELLS * self.resolution)).astype(int)
        steps = zip(poses[:-1], poses[1:], counts, strict=True)
        between = [np.linspace(here, there, count, endpoint=False) for here, there, count in steps]
        return np.vstack([*between, poses[-1]])

    def _outlines(self, poses: Floats) -> NDArray[np.object_]:
        x, y, yaw = poses.T
        turned = np.outer(np.exp(1j * yaw), self._body.corners @ (1, 1j))
        corners = turned + (x + 1j * y)[:, None]
        return shapely.polygons(np.stack((corners.real, corners.imag), axis=-1))


def headed_along(points: Floats, start_yaw: float, goal_yaw: float, resolution: float) -> Floats:
    """Return poses for a path that has no headings, as a differential robot would drive it.

    It turns on the spot to face along the path, follows it, and turns on the spot to the goal's
    yaw. Directions are those of short chords, since a grid planner's single steps jitter.
    """
    steps_m = np.hypot(*np.diff(points, axis=0).T)
    along_m = np.r_[0, np.cumsum(steps_m)]
    places = points @ (1, 1j)
    reach_m = _CHORD_CELLS * resolution
    ahead = np.interp(along_m + reach_m, along_m, places)
    behind = np.interp(along_m - reach_m, along_m, places)
    poses = np.column_stack((points, np.angle(ahead - behind)))
    return np.vstack(((*points[0], start_yaw), poses, (*points[-1], goal_yaw)))
