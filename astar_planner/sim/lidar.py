"""A simulated planar lidar, with the flaws of a real one."""

import math

import numpy as np

from astar_planner.control.odometry import Odometry
from astar_planner.sensing.scans import Scan, sensor_matrix
from astar_planner.sim.hardware import LidarModel
from astar_planner.sim.world import SimWorld

# A sweep is cast in this many sectors, each from the robot's position in its middle.
_SECTORS = 8
_AT_ORIGIN = 0.0, 0.0, 0.0
NAME = "lidar"


class Lidar:
    """Measures the true world from a robot's true poses."""

    def __init__(self, model: LidarModel, world: SimWorld, rng: np.random.Generator) -> None:
        self.model = model
        self._world = world
        self._rng = rng
        self._range_max = max(model.range_max, 20 * world.frame.resolution)
        half = model.field_of_view / 2
        is_all_round = model.field_of_view >= math.tau
        self._angles = np.linspace(-half, half, model.beams, endpoint=not is_all_round)
        self._sweep_time = model.period * (model.beams - 1) / model.beams if model.sweeps else 0.0

    def scan(self, history: Odometry, now: float) -> Scan:
        """Return the scan that ends now, as its driver gives it: in the robot's own frame.

        `history` holds the robot's true poses.
        """
        model = self.model
        times = now + np.linspace(-self._sweep_time, 0.0, model.beams)
        stamp = now if model.is_stamped_at_end else float(times[0])
        points, yaws = history.poses_at(times[::-1] if model.is_reversed else times)
        directions = np.exp(1j * (yaws + self._angles))
        ranges = np.empty(model.beams)
        for sector in np.array_split(np.arange(model.beams), _SECTORS if model.sweeps else 1):
            origin = complex(points[sector[len(sector) // 2]])
            ranges[sector] = self._world.ranges(origin, directions[sector], self._range_max)
        return Scan(
            stamp,
            _AT_ORIGIN,
            sensor_matrix(_AT_ORIGIN),
            self._angles,
            self._spoilt(ranges),
            model.range_min,
            self._range_max,
            NAME,
            sweep_time=self._sweep_time,
        )

    def _spoilt(self, ranges: np.ndarray) -> np.ndarray:
        """Return true ranges with noise, a stray return and dropouts."""
        model = self.model
        rng = self._rng
        if model.noise:
            ranges = ranges + rng.normal(0.0, model.noise, len(ranges))
        if rng.random() < model.stray_share:
            beam = rng.integers(len(ranges))
            ranges[beam] = rng.random() * min(ranges[beam], self._range_max)
        has_return = (ranges >= model.range_min) & (ranges < self._range_max)
        has_return &= rng.random(len(ranges)) >= model.dropout_share
        return np.where(has_return, ranges, model.no_return)
