"""What a simulation needs of a robot, on the ground or in the air."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from astar_planner.maps.frame import Floats
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.world import World
from astar_planner.paths.path import Path
from astar_planner.settings import DISTANCE, SettingGroup, setting
from astar_planner.sim.hardware import HARDWARE, IDEAL, Hardware


@dataclass(frozen=True)
class Scenario(SettingGroup):
    """The conditions of a simulated trip: what the robot knows, and what hinders it."""

    known: float = setting(
        1.0,
        "The share of the map that the robot knows at first. Below 1, it may cross unknown space.",
        limits=(0.0, 1.0),
    )
    first_map: float = setting(
        0.0,
        "The robot's map is at first a square this wide round it, and grows with what it sees, as "
        "in SLAM. 0 gives it the whole map.",
        **DISTANCE,
    )
    boxes: int = setting(
        0, "How many boxes fall on the path ahead of the robot.", limits=(0, 10_000)
    )
    box_size: float = setting(0.5, "The length of a falling box's side.", **DISTANCE)
    people: int = setting(
        0, "How many people walk about near the robot's path at a time.", limits=(0, 100)
    )
    hardware: str = setting(
        "ideal",
        "The robot's localiser, wheels and lidar. usual has a pose like AMCL's that is 5 cm off, "
        "drifting odometry, a late base and a spinning lidar. harsh has 10 cm, and a slower lidar. "
        "amcl is usual with 14 cm, as Nav2's stock AMCL was measured to have.",
        choices=tuple(HARDWARE),
    )
    camera_width: float = setting(
        0.0,
        "The horizontal field of view of a drone's forward depth camera, which it then has in "
        "place of an all-round lidar. The camera's height is two thirds of this.",
        unit="degrees",
        limits=(0.0, 160.0),
    )
    pose_noise: float = setting(
        0.0,
        "The standard deviation of more noise on each reading of x and y. The yaw gets the same "
        "number in radians.",
        unit="m",
        limits=(0.0, 1.0),
    )
    delay: float = setting(
        0.0, "How much longer a command takes to reach the wheels.", unit="s", limits=(0.0, 10.0)
    )
    seed: int = setting(
        0,
        "The random seed for what is known, the boxes, the people and the noise.",
        limits=(0, 2**32),
    )
    time_limit: float = setting(
        3600.0, "Simulated time after which the drive is given up.", unit="s", limits=(0.0, 1e9)
    )

    @property
    def kit(self) -> Hardware:
        """The figures of the hardware that `hardware` names."""
        return HARDWARE[self.hardware]

    @property
    def is_changeable(self) -> bool:
        """Whether what blocks the robot now may be gone later: a person, or a sensor's error."""
        return self.people > 0 or self.kit != IDEAL

    @property
    def explores(self) -> bool:
        """Whether the robot maps as it goes."""
        return self.known < 1 or self.first_map > 0


class SimRobot(ABC):
    """A body with its lidar and its controller, in the world as it really is."""

    world: Any
    """The true world, with the `boxes` that have been dropped and a method `drop_box`."""
    belief: World
    """What the robot knows of the world."""
    stopping_distance = 0.0
    """The stopping distance in metres. No box falls nearer, since it could not be avoided."""

    def __init__(self, pose: tuple[float, ...]) -> None:
        self.pose = pose
        self.distance = 0.0
        self.collisions = 0
        self._colliding = False

    def serve(self, navigator: Navigator) -> None:  # noqa: B027
        """Take the navigator whose paths the robot will get, before the first of them."""

    @abstractmethod
    def follow(self, path: Path | None) -> None:
        """Take a new path, or with None, stop."""

    @abstractmethod
    def sense(self, navigator: Navigator, now: float) -> None:
        """Give the navigator the robot's pose, and what its lidar sees."""

    @abstractmethod
    def move_until(self, time: float) -> bool:
        """Move until a time in seconds, and return whether it is at rest at the end of its path."""

    def stall(self, patience: float) -> str:
        """Return why the controller has held the robot for over `patience` seconds, or else ""."""
        return ""

    def move_people(self, seconds: float, poses_ahead: Floats) -> None:  # noqa: B027
        """Let any people walk for some seconds, near the rest of the robot's path."""

    def _count(self, deeper: bool, overlaps: bool) -> None:
        """Count a collision if the body has begun to go deeper into an obstacle.

        A robot that starts too near is let off for as long as it only gets clearer.
        """
        if deeper and not self._colliding:
            self.collisions += 1
        self._colliding = overlaps and (deeper or self._colliding)
