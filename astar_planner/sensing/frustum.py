"""The directions in which a drone's sensor sees, worked out from where its returns have been."""

import math

import numpy as np
from numpy.typing import NDArray

from astar_planner.maps.frame import Floats

# The sky gives no returns. A sensor that sees the ground up to this angle under the horizon is
# taken to see as far above the horizon.
_SKY_RAD = math.radians(15)
# A sensor that spans less than this is a camera, which sees less high toward its sides.
_WIDEST_CAMERA_RAD = math.radians(170)
_ALL_ROUND_RAD = math.radians(340)


class Frustum:
    """The bounds of one sensor's returns so far. Directions and angles are in the drone's frame."""

    def __init__(self) -> None:
        self._axis: float | None = None
        """The mean bearing of the first returns, from which `_right` and `_left` are measured."""
        self._right = self._lowest = math.inf
        self._left = self._highest = -math.inf

    def widen(self, directions: Floats) -> None:
        """Take in the (N, 3) vectors from the sensor to some returns."""
        forward, left, up = directions.T
        level = forward + 1j * left
        if len(level) == 0:
            return
        if self._axis is None:
            self._axis = float(np.angle(np.exp(1j * np.angle(level)).sum()))
        bearings = np.angle(level * np.exp(-1j * self._axis))
        elevations = np.arctan2(up, abs(level))
        self._right = min(self._right, bearings.min())
        self._left = max(self._left, bearings.max())
        self._lowest = min(self._lowest, elevations.min())
        self._highest = max(self._highest, elevations.max())

    @property
    def is_known(self) -> bool:
        """Whether the sensor has had any return."""
        return self._axis is not None

    @property
    def is_all_round(self) -> bool:
        """Whether it sees every bearing, so that the drone need not turn to look."""
        return self._left - self._right > _ALL_ROUND_RAD

    @property
    def bearing(self) -> float:
        """The radians by which the middle of the view lies to the left of the drone's nose."""
        return (self._axis or 0.0) + (self._left + self._right) / 2

    @property
    def elevations(self) -> tuple[float, float]:
        """The lowest and the highest angle above the horizon that it sees, in radians."""
        if self._highest < -_SKY_RAD:
            return self._lowest, self._highest
        return self._lowest, max(self._highest, min(-self._lowest, _SKY_RAD))

    def has_elevation(self, offsets: Floats, spare: float) -> NDArray[np.bool_]:
        """Tell which of some (N, 3) offsets a level drone can turn to see, by `spare` radians."""
        lowest, highest = self.elevations
        angles = np.arctan2(offsets[:, 2], np.hypot(offsets[:, 0], offsets[:, 1]))
        return (lowest + spare <= angles) & (angles <= highest - spare)

    def fan(self, step: float) -> Floats:
        """Return (N, 3) unit vectors that fill the view, at most `step` radians apart."""
        width = math.tau if self.is_all_round else self._left - self._right
        lowest, highest = self.elevations
        bearings, elevations = np.meshgrid(
            np.linspace(-width / 2, width / 2, math.ceil(width / step) + 1),
            np.linspace(lowest, highest, math.ceil((highest - lowest) / step) + 1),
        )
        if width < _WIDEST_CAMERA_RAD:
            elevations = np.arctan(np.tan(elevations) * np.cos(bearings))
        level = np.cos(elevations) * np.exp(1j * (bearings + self.bearing))
        return np.column_stack((level.real.ravel(), level.imag.ravel(), np.sin(elevations).ravel()))
