"""What a navigator tells its mission, and what it gets back."""

from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

from astar_planner.maps.frame import Pose
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import World
from astar_planner.paths.path import Path
from astar_planner.planner import Planner


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a mission steers by. The inputs are fresh, and the planner has caught up with them."""

    world: World
    planner: Planner
    settings: NavigationSettings
    pose: Pose
    now: float
    cancel: Event
    """It is set once the outcome is no longer wanted."""
    path: Path | None
    """The path that the robot is on; None if it stands."""
    held: Path | None
    """The last path for this mission, if that is still worth keeping."""
    changed: bool
    """Whether the map has changed since the path was last checked."""
    due: bool
    """Whether to plan: the map has changed, someone waits for a path, or a failure is retried."""
    stuck: bool
    """Whether a robot that makes no progress is to be given a new start."""
    tolerance: float
    """How many metres short of the end of `path` its controller may have stopped."""
    speed: float
    """The robot's top speed in m/s."""


class Order(NamedTuple):
    """The path that a mission wants the robot to be on."""

    path: Path
    kept: bool
    """Whether it is just the rest of the one that the robot has."""
    message: str = ""
    """What to report, if not the usual."""
    stops_short: bool = False
    """Whether the path ends where the robot is to wait, so that getting there is not arriving."""
