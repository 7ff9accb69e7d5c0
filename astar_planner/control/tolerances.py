"""How exactly a robot has to keep to its path: as exactly as the room round it demands."""

from typing import NamedTuple

# These are multiples of `precision`, which is 2 cm by default.
_ON_PATH = 0.6
_ASTRAY = 3.0
# The standard deviations of the pose by which the limits for stopping are widened.
_POSE_DEVIATIONS = 2.0
# While a sensor shows that the way back is clear, the robot steers back from as far as this.
_GUARDED_ASTRAY_M = 0.25
# The share of the gap to the nearest obstacle that errors may use up.
_SPARE_SHARE = 0.4
# A moving robot takes a new path without a stop only if its heading error is within these, plus so
# many radians for each metre of spare room.
_MERGING_RAD = 0.1
_MERGING_RAD_KEEPING_HEADING = 0.03
_MERGING_RAD_PER_METRE = 2.5
# Its base may take this many periods to get to the new command, plus so many for each such metre.
_MERGING_PERIODS = 2.0
_MERGING_PERIODS_PER_METRE = 75.0


class Tolerances(NamedTuple):
    """The follower's limits on its errors, in metres unless they say otherwise."""

    precision: float
    pose_error: float = 0.0
    """The standard deviation of the robot's position. Chasing that would gain nothing."""
    room: float = 0.0
    """The least gap between the body and what its sensors see, or 0 if that is not known."""
    is_way_back_clear: bool = False
    """Whether a sensor shows that steering back to the path would touch nothing."""

    @property
    def spare_room(self) -> float:
        """How far the body may be off its path without coming near anything."""
        return _SPARE_SHARE * self.room

    @property
    def on_path(self) -> float:
        """Within this, a robot counts as being on a new path."""
        return max(_ON_PATH * self.precision + self.pose_error, self.spare_room)

    @property
    def astray(self) -> float:
        """Beyond this, a disc or a sliding base stops, and crosses straight to its path."""
        least = _ASTRAY * self.precision + _POSE_DEVIATIONS * self.pose_error
        least = max(least, 2 * self.on_path)
        return max(least, _GUARDED_ASTRAY_M) if self.is_way_back_clear else least

    @property
    def at_end(self) -> float:
        """Within this many metres and radians, a robot that stands is at the end of its path."""
        return self.precision + _POSE_DEVIATIONS * self.pose_error

    @property
    def merging_periods(self) -> float:
        """How many periods the base may take to get from its command to that for a new path."""
        return _MERGING_PERIODS + _MERGING_PERIODS_PER_METRE * self.spare_room

    def merging_angle(self, keeps_heading: bool) -> float:
        """Return the largest heading error, in radians, with which to take a new path at speed."""
        if keeps_heading:
            return _MERGING_RAD_KEEPING_HEADING + self.spare_room
        return _MERGING_RAD + _MERGING_RAD_PER_METRE * self.spare_room
