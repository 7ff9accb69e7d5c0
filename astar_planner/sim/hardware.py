"""The kinds of robot that can be simulated: how their localiser, wheels and lidar fall short."""

import math
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, kw_only=True)
class LidarModel:
    """A planar lidar at the robot's centre. The defaults are a perfect one's."""

    beams: int = 720
    field_of_view: float = math.tau
    """In radians, round straight ahead."""
    range_min: float = 0.0
    range_max: float = 10.0
    period: float = 0.1
    """The seconds from one scan to the next."""
    sweeps: bool = False
    """Whether the beams are measured one after another, all through the period."""
    is_stamped_at_end: bool = False
    """Whether the driver stamps a sweep with its end, as ld08_driver does, and not its start."""
    is_reversed: bool = False
    """Whether the driver lists the beams from the last measured to the first, as sllidar does."""
    noise: float = 0.0
    """The standard deviation of a range, in metres."""
    dropout_share: float = 0.0
    """The share of the beams that give no return, though they met something."""
    stray_share: float = 0.0
    """The share of the scans that have one false return, somewhere short of a true one."""
    no_return: float = math.inf
    """What the driver writes for a beam without a return."""


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """A robot's localiser, odometry, base and lidar. The defaults are a perfect robot's."""

    position_error: float = 0.0
    """The root mean square of the distance by which the localiser is off, in metres."""
    yaw_error: float = 0.0
    """The same for the yaw, in radians."""
    has_odometry: bool = False
    """Whether the robot reports odometry, beside its pose on the map."""
    distance_drift: tuple[float, float] = (0.0, 0.0)
    """The least and the greatest share by which the odometry's distances are off."""
    turn_drift: tuple[float, float] = (0.0, 0.0)
    """The same for its turns."""
    delay: float = 0.0
    """The seconds that a command takes to reach the wheels."""
    lag: float = 0.0
    """The time constant, in seconds, with which the speeds then approach the command."""
    limits_acceleration: bool = False
    """Whether the base can change its speeds no faster than the settings say."""
    lidar: LidarModel = field(default_factory=LidarModel)


IDEAL = Hardware()
USUAL = Hardware(
    position_error=0.05,
    yaw_error=0.02,
    has_odometry=True,
    distance_drift=(0.01, 0.03),
    turn_drift=(0.02, 0.06),
    delay=0.1,
    lag=0.1,
    limits_acceleration=True,
    lidar=LidarModel(
        beams=360,
        range_min=0.1,
        range_max=12.0,
        sweeps=True,
        noise=0.01,
        dropout_share=0.01,
        stray_share=0.2,
    ),
)
HARSH = replace(
    USUAL,
    position_error=0.1,
    yaw_error=0.04,
    lidar=replace(USUAL.lidar, period=0.2, range_max=6.0, no_return=0.0),
)
STOCK_AMCL = replace(USUAL, position_error=0.14, yaw_error=0.035)
"""The usual robot, with the errors that Nav2's AMCL leaves on it with its stock parameters."""
HARDWARE = {"ideal": IDEAL, "usual": USUAL, "harsh": HARSH, "amcl": STOCK_AMCL}
