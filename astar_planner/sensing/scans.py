"""Laser scans and point clouds, each with where it was taken."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.poses import Points, as_points, as_rows, seen_from
from astar_planner.sensing.range_image import RangeImage

# A return this near the body is taken for the body, since ranges are noisy.
BODY_SLACK_M = 0.01
AHEAD_RAD = math.radians(45)
"""What lies within this angle of the robot's heading is ahead of it."""
WEAK_EVIDENCE = 0.25
"""How much a scan counts against an obstacle that it may simply have missed. A sure one is 1."""
# Between two beams that are farther apart than this, nothing has been seen.
_WIDEST_WEDGE_RAD = math.radians(3)
_WIDEST_SHADOW_RAD = math.radians(22.5)
# A beam that passes this near a point would have met even a thin obstacle there.
_SURE_PASS_M = 0.015
_LONGEST_SWEEP_S = 60.0
_FARTHEST_RETURN_M = 10_000.0
# However small the cells are. Cells that lie between these rays are seen by a later scan.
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
    sweep_time: float = 0.0
    """The seconds from the first beam to the last, as the driver gives them."""
    slack: Floats | float = 0.0
    """The metres by which each return may be misplaced on the map, since the pose is not exact."""
    working: NDArray[np.bool_] | None = None
    """Which beams are known to work, so that a range of theirs that is not valid met nothing."""

    def __post_init__(self) -> None:
        if not (np.isfinite(self.angles).all() and np.isfinite(self.sensor).all()):
            raise InputError("a scan's angles and its sensor's pose must be finite")
        if not 0 <= self.range_min < self.range_max:
            raise InputError(
                f"a scan needs 0 <= range_min < range_max, not {self.range_min:g} and "
                f"{self.range_max:g}"
            )
        if not abs(self.sweep_time) <= _LONGEST_SWEEP_S:
            raise InputError(
                f"a scan's time_increment gives a sweep of {self.sweep_time:g} s, and the limit is "
                f"{_LONGEST_SWEEP_S:g} s"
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
        farthest = min(self.range_max, _FARTHEST_RETURN_M)
        ranges = np.where((farthest <= ranges) & (ranges <= self.range_max), math.inf, ranges)
        usable = (ranges >= self.range_min) & ((ranges < self.range_max) | (ranges == math.inf))
        return np.where(usable & (self.ranges != 0), ranges, math.nan)

    @cached_property
    def directions(self) -> Points:
        """The way in which each beam points on the map. A tilted lidar's are shorter than 1."""
        forward, left, _ = as_points(self.sensor.T)
        return forward * np.cos(self.angles) + left * np.sin(self.angles)

    @cached_property
    def ends(self) -> Points:
        """Where on the map each beam's return lies. It is NaN for a beam that has none."""
        ranges = np.where(np.isfinite(self.readings), self.readings, math.nan)
        return complex(*self.origin) + ranges * self.directions

    @cached_property
    def beam_spacing(self) -> float:
        """The mean angle in radians between two beams, or a whole turn if there is only one."""
        count = len(self.angles)
        return abs(float(self.angles[-1] - self.angles[0])) / (count - 1) if count > 1 else math.tau

    @property
    def is_sparse(self) -> bool:
        """Whether the beams are so far apart, as a sonar's are, that each stands alone."""
        return self.beam_spacing > _WIDEST_WEDGE_RAD

    @property
    def slacks(self) -> Floats:
        """`slack`, as one number for each beam."""
        return self.slack + np.zeros(len(self.ranges))

    @property
    def points(self) -> Floats:
        """The (x, y) of every return, at any range and height."""
        return as_rows(self.ends[np.isfinite(self.readings)])

    def beams_that_hit(self, reach: float) -> NDArray[np.intp]:
        """Return the indices of the beams that met an obstacle within `reach` metres."""
        return np.flatnonzero((self.readings < reach) & self.in_band)

    def hits(self, reach: float, depth: float) -> Floats:
        """Return the (x, y) that lie `depth` metres behind each hit within `reach` metres."""
        beams = self.beams_that_hit(reach)
        return as_rows(self.ends[beams] + depth * self.directions[beams])

    def sees_past(self, points: Floats, noise: float) -> Floats:
        """Return how strongly, from 0 to 1, the scan says that nothing is at each (x, y, ...).

        The beams on both sides of a point must have gone past it by more than `noise` metres and
        their slack. That is only `WEAK_EVIDENCE` if either gave no return, since a failed reading
        looks the same, or if a thin obstacle could stand between the two.
        """
        fan = self._fan
        offsets = as_points(points) - complex(*self.origin)
        distances = np.abs(offsets)
        beams, angles = fan.beside(offsets)
        goes_past = fan.lengths[beams] > distances + noise
        passes_close = angles * distances < _SURE_PASS_M
        is_narrow_wedge = angles.sum(axis=0) <= _WIDEST_WEDGE_RAD
        is_seen = np.where(
            is_narrow_wedge, goes_past.all(axis=0), (goes_past & passes_close).any(axis=0)
        )
        is_seen &= distances >= self.range_min
        is_sure = (passes_close & fan.has_return[beams]).any(axis=0)
        return np.where(is_seen, np.where(is_sure, 1.0, WEAK_EVIDENCE), 0.0)

    def looks_toward(self, points: Floats) -> NDArray[np.bool_]:
        """Tell which (x, y) lie within the field of view, whatever may be in the way.

        The shadow of a mast does not count against that.
        """
        fan = self._fan.only(self._fan.works)
        if len(fan.bearings) == 0:
            return np.zeros(len(points), dtype=np.bool_)
        _, (before, after) = fan.beside(as_points(points) - complex(*self.origin))
        beam_width = min(max(self.beam_spacing, _WIDEST_WEDGE_RAD), _WIDEST_SHADOW_RAD)
        return (np.minimum(before, after) <= beam_width) | (before + after <= _WIDEST_SHADOW_RAD)

    @cached_property
    def _fan(self) -> "_Fan":
        has_return = np.isfinite(self.readings)
        is_valid = ~np.isnan(self.readings)
        works = np.ones_like(is_valid) if self.working is None else self.working
        lengths = np.where(has_return, self.readings, min(self.range_max, _FARTHEST_RETURN_M))
        lengths = lengths - self.slack
        lengths = lengths.clip(min=0) * np.abs(self.directions)
        lengths[~(is_valid if self.working is None else works)] = 0.0
        bearings = np.angle(self.directions)
        return _Fan(bearings, lengths, has_return, works).only(bearings.argsort())

    def rays(self, reach: float, spacing: float) -> Floats:
        """Return the (x, y) ends of rays, `spacing` metres apart, over all that was seen through.

        Far off, beams are more than a cell apart. The wedge between neighbours counts as seen too,
        as far as the shorter of them.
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


class _Fan(NamedTuple):
    """A scan's beams, in the order of their bearings on the map."""

    bearings: Floats
    lengths: Floats
    """The metres for which each beam surely met nothing."""
    has_return: NDArray[np.bool_]
    works: NDArray[np.bool_]

    def only(self, beams: np.ndarray) -> "_Fan":
        """Return the fan of some beams, which are given by a mask or by their indices."""
        return _Fan(
            self.bearings[beams], self.lengths[beams], self.has_return[beams], self.works[beams]
        )

    def beside(self, offsets: Points) -> tuple[NDArray[np.intp], Floats]:
        """Return, as (2, N) arrays, the two beams beside each offset and their angles from it."""
        bearings = np.angle(offsets)
        after = self.bearings.searchsorted(bearings)
        beams = np.array((after - 1, after)) % len(self.bearings)
        angles = np.abs((self.bearings[beams] - bearings + math.pi) % math.tau - math.pi)
        return beams, angles


class Cloud(NamedTuple):
    """(N, 3) points, and the (x, y, z) of the sensor and of the robot, in the map's frame."""

    stamp: float
    points: Floats
    sensor: Pose
    robot: Pose
    frame: str = ""
    reach: float | None = None
    attitude: Floats | None = None
    """The 3 x 3 rotation from the robot's frame to the map's. None stands for no rotation."""


class GroundCloud:
    """A point cloud for a robot on wheels, to which only a band of heights matters."""

    slack = 0.0
    """The metres by which its points may be misplaced on the map, since the pose is not exact."""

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

    def sees_past(self, points: Floats, noise: float) -> Floats:
        """Return 1 for each (x, y, z) at which the cloud shows that nothing is, and else 0.

        `noise` is ignored. It is there so that a cloud can stand in for a `Scan`.
        """
        return self.image.sees_past(np.ascontiguousarray(points)).astype(float)

    def looks_toward(self, points: Floats) -> NDArray[np.bool_]:
        """Tell which (x, y) lie within the field of view, whatever may be in the way.

        A cloud may have been filtered down to its obstacles, so the way ahead always counts.
        """
        is_ahead = np.abs(np.angle(seen_from(self.robot, as_points(points)))) < AHEAD_RAD
        return is_ahead | self.image.looks_toward(np.ascontiguousarray(points))


GroundScan = Scan | GroundCloud


def sensor_matrix(pose: Pose) -> Floats:
    """Return a scan's `sensor`, for a lidar whose (x, y, yaw) on the map is `pose`."""
    x, y, yaw = pose
    return np.array([[math.cos(yaw), -math.sin(yaw), x], [math.sin(yaw), math.cos(yaw), y]])
