"""Laser scans and point clouds, each with where it was taken."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.sensing.range_image import RangeImage

# A return this near the body is taken for the body, since ranges are noisy.
BODY_SLACK_M = 0.01
_WIDEST_WEDGE_RAD = math.radians(3)
# However small the cells are. Marks that lie between these rays are cleared by a later scan.
_MOST_RAYS_PER_WEDGE = 32


@dataclass(frozen=True)
class Scan:
    """One sweep of a planar lidar, as in `sensor_msgs/LaserScan`, and where it was taken.

    Ranges follow REP 117: infinity saw nothing, minus infinity saw something nearer than
    `range_min`, and NaN or any number outside the limits is not to be trusted. Nor is 0, which
    many drivers write for a beam that had no return.
    """

    stamp: float
    robot: tuple[float, ...]
    """The robot's (x, y, yaw) at the stamp."""
    sensor: Floats
    """The 2 x 3 matrix that takes the sensor's (x, y, 1) to the map's (x, y)."""
    angles: Floats
    ranges: Floats
    range_min: float
    range_max: float
    frame: str = ""
    """The name of the sensor's frame, which tells it from other sensors."""
    reach: float | None = None
    """The metres within which this scan marks and clears. None leaves that to `scan_range`."""
    in_band: NDArray[np.bool_] | bool = True
    """Whether each beam's hit is at a height at which the robot could collide with it."""

    def __post_init__(self) -> None:
        if not (np.isfinite(self.angles).all() and np.isfinite(self.sensor).all()):
            raise InputError("a scan's angles and its sensor's pose must be finite")
        if not 0 <= self.range_min < self.range_max:
            raise InputError(
                f"a scan needs 0 <= range_min < range_max, not {self.range_min:g} and "
                f"{self.range_max:g}"
            )
        if len(self.ranges) == 0:
            raise InputError("a scan needs at least one range")

    @property
    def origin(self) -> Floats:
        """The sensor's (x, y)."""
        return self.sensor[:, 2]

    @cached_property
    def readings(self) -> Floats:
        """Each beam's range in metres: infinity if it hit nothing, and NaN if it is invalid."""
        ranges = np.where(self.ranges == -math.inf, self.range_min, self.ranges)
        ranges = np.where(ranges == self.range_max, math.inf, ranges)
        usable = (ranges >= self.range_min) & ((ranges < self.range_max) | (ranges == math.inf))
        return np.where(usable & (self.ranges != 0), ranges, math.nan)

    @property
    def points(self) -> Floats:
        """The (x, y) of every return, at any range and height."""
        hit = np.isfinite(self.readings)
        return self._points(self.angles[hit], self.readings[hit])

    def hits(self, reach: float, depth: float) -> Floats:
        """Return the (x, y) that lie `depth` metres behind each hit within `reach` metres."""
        hit = (self.readings < reach) & self.in_band
        return self._points(self.angles[hit], self.readings[hit] + depth)

    def rays(self, reach: float, spacing: float) -> Floats:
        """Return the (x, y) ends of rays, `spacing` metres apart, over all that was seen through.

        Far off, beams are more than a cell apart, and a mark between two would never be cleared.
        So the wedge between neighbours counts as seen, as far as the shorter of them.
        """
        reach = min(reach, self.range_max)
        lengths = np.minimum(self.readings, reach)
        steps = np.diff(self.angles)
        wedges = np.minimum(lengths[:-1], lengths[1:])
        wedges[np.abs(steps) > _WIDEST_WEDGE_RAD] = math.nan
        parts = math.ceil(reach * min(np.abs(steps).max(initial=0), _WIDEST_WEDGE_RAD) / spacing)
        parts = min(parts, _MOST_RAYS_PER_WEDGE)
        between = [self.angles[:-1] + steps * part / parts for part in range(1, parts)]
        angles = np.concatenate([self.angles, *between])
        lengths = np.concatenate([lengths, *[wedges] * len(between)])
        usable = ~np.isnan(lengths)
        return self._points(angles[usable], lengths[usable])

    def _points(self, angles: Floats, lengths: Floats) -> Floats:
        local = np.array([lengths * np.cos(angles), lengths * np.sin(angles), np.ones(len(angles))])
        return (self.sensor @ local).T


class Cloud(NamedTuple):
    """(N, 3) points, and the (x, y, z) of the sensor and of the robot, in the map's frame."""

    stamp: float
    points: Floats
    sensor: Pose
    robot: Pose
    frame: str = ""
    reach: float | None = None


class GroundCloud:
    """A point cloud for a robot on wheels, to which only a band of heights matters."""

    def __init__(
        self,
        cloud: Cloud,
        yaw: float,
        band: tuple[float, float],
        reach: float,
        up: Pose = (0.0, 0.0, 1.0),
    ) -> None:
        """`band` is in metres above the floor, and `up` is the robot's z axis on the map."""
        x, y, z = cloud.robot
        self.cloud = cloud
        self.stamp = cloud.stamp
        self.frame = cloud.frame
        self.robot = (x, y, yaw)
        self.origin = np.array(cloud.sensor[:2])
        self.reach = cloud.reach or reach
        # A robot that leans by more than 45 degrees is not standing on the floor.
        is_upright = up[2] > math.hypot(up[0], up[1])
        gradient = np.divide(up[:2], -up[2]) if is_upright else np.zeros(2)
        ground = z + gradient @ (self.origin - (x, y)), *gradient
        self.image = RangeImage(cloud.points, cloud.sensor, ground, band, self.reach)

    def hits(self, reach: float, depth: float) -> Floats:
        """Return the (x, y) of the nearest obstacle at each bearing, within `reach` metres.

        `depth` is ignored. It is there so that a cloud can stand in for a `Scan`.
        """
        points = self.image.nearest_hits()[:, :2]
        return points[np.hypot(*(points - self.origin).T) < reach]


GroundScan = Scan | GroundCloud


def sensor_matrix(pose: Pose) -> Floats:
    """Return a scan's `sensor`, for a lidar whose (x, y, yaw) on the map is `pose`."""
    x, y, yaw = pose
    return np.array([[math.cos(yaw), -math.sin(yaw), x], [math.sin(yaw), math.cos(yaw), y]])
