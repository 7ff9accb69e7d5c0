"""A dock: a pose that a robot drives into along a straight line, and leaves along the same line."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CONTACT_M = 0.08
"""Within this of a dock's pose, whatever the body is about to touch is taken to be the dock."""

# A robot is on a dock's line if it is this near to it, and heads along it.
_ON_LINE_M = 0.1
_ON_LINE_RAD = 0.25


class DockOffset(NamedTuple):
    """Where a pose is, as seen from a dock. For an array of poses, each field is an array."""

    to_go: Any
    """The metres along the line that are left to the dock."""
    aside: Any
    """The metres to the left of the line, for a robot that heads along it."""
    turned: Any
    """The radians by which the robot is turned to the left."""


class Dock(NamedTuple):
    """A pose with a straight approach, such as a charger or a pallet."""

    pose: tuple[float, ...]
    """The robot's (x, y, yaw) when it is docked, in metres and radians."""
    approach_distance: float
    """The length of the line in metres. It is negative if the robot backs in."""

    @property
    def gear(self) -> int:
        """+1 if the robot drives in forward, and -1 if it backs in."""
        return 1 if self.approach_distance > 0 else -1

    @property
    def length(self) -> float:
        """The length of the line in metres."""
        return abs(self.approach_distance)

    @property
    def entry(self) -> tuple[float, ...]:
        """The (x, y, yaw) at which the line begins."""
        return self.pose_before(self.length)

    def pose_before(self, metres: float) -> tuple[float, ...]:
        """Return the (x, y, yaw) on the line from which so many metres are left to go."""
        x, y, yaw = self.pose
        point = complex(x, y) - cmath.rect(self.gear * metres, yaw)
        return point.real, point.imag, yaw

    def with_yaw(self, pose: Sequence[float]) -> tuple[float, ...]:
        """Return a pose as (x, y, yaw). One that has no yaw is taken to head along the line."""
        return (*pose, self.pose[2])[:3]

    def offset_of(self, poses: Sequence[float] | NDArray[np.float64]) -> DockOffset:
        """Measure from the dock to one (x, y, yaw) pose, or to each of an (N, 3) array."""
        x, y, yaw = np.transpose(poses)
        dock_x, dock_y, dock_yaw = self.pose
        local = (x - dock_x + 1j * (y - dock_y)) * cmath.rect(1, -dock_yaw)
        turned = (yaw - dock_yaw + math.pi) % math.tau - math.pi
        return DockOffset(-self.gear * local.real, local.imag, turned)

    def holds(self, poses: Sequence[float] | NDArray[np.float64]) -> Any:
        """Tell whether a robot is on the line, at one (x, y, yaw) pose or at each of an array."""
        to_go, aside, turned = self.offset_of(poses)
        is_level = (to_go >= -CONTACT_M) & (to_go <= self.length + 1e-9)
        return is_level & (np.abs(aside) <= _ON_LINE_M) & (np.abs(turned) <= _ON_LINE_RAD)

    def is_reached_at(self, pose: Sequence[float]) -> bool:
        """Tell whether a robot at an (x, y, yaw) pose is docked, or all but."""
        return bool(self.holds(pose) and self.offset_of(pose).to_go <= CONTACT_M)
