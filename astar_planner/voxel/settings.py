"""The settings of a 3-D planner."""

import math
from dataclasses import dataclass
from typing import Any

from astar_planner.errors import InputError
from astar_planner.settings import Settings, setting

_HEIGHT: dict[str, Any] = {"unit": "m", "limits": (-1e9, 1e9), "automatic": True}
_ONLY_IN_2D = {
    "algorithm": "in 3-D use astar, which searches from both ends, or dijkstra",
    "heuristic": "in 3-D use auto, which is the distance over 26 neighbours, or zero",
    "connectivity": "in 3-D the search steps to 26 neighbours",
    "map_is_costmap": "a 3-D map holds occupancy",
    "terrain_mask": "a drone does not touch the ground",
    "site": "in 3-D there is only keepout_mask",
    "zones": "in 3-D there is only keepout_mask",
    "speed_mask": "in 3-D, slow_distance slows a drone near obstacles",
    "layers": "in 3-D there is only keepout_mask",
    "approach_distance": "in 3-D, give a via point",
}


@dataclass(frozen=True)
class FlightSettings(Settings):
    """The settings of a planner on a 3-D map: those of `Settings`, and four for a drone.

    `Planner` takes each of them by name when it is given a `VoxelMap`.

    Raises:
        InputError: A value is out of range, a setting that is only for 2-D maps is changed, `land`
            is set without `floor`, or `floor` is not below `ceiling`.
    """

    floor: float | None = setting(
        None,
        "The height (z) that the drone's whole body stays above. With auto, the map sets the "
        "limit.",
        float,
        **_HEIGHT,
    )
    """The z in metres that the whole body stays above. With None, the map sets the limit."""
    ceiling: float | None = setting(
        None,
        "The height (z) that the drone's whole body stays below. With auto, the map sets the "
        "limit.",
        float,
        **_HEIGHT,
    )
    """The z in metres that the whole body stays below. With None, the map sets the limit."""
    land: bool | None = setting(
        None,
        "Land on a goal that is too near the floor, by a straight descent, instead of refusing it. "
        "auto does so if floor is 0, which is taken to be the ground.",
        bool,
        automatic=True,
    )
    """Whether to descend to a goal that is too near `floor`. None does so if `floor` is 0."""
    climb_cost: float = setting(
        0.0, "What each metre gained in height adds to a path's cost.", limits=(0.0, 1000.0)
    )
    """The cost, in metres of travel, that each metre of climb adds to a path."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.robot.turning_radius:
            raise InputError("a turning radius is for 2-D maps; a drone is taken to hover")
        works_in_3d = {"algorithm": self.traits.in_3d, "heuristic": self.heuristic == "zero"}
        for name, advice in _ONLY_IN_2D.items():
            value = getattr(self, name)
            if value != getattr(Settings, name) and not works_in_3d.get(name):
                raise InputError(f"{name} {value} is for 2-D maps; {advice}")
        if self.land and self.floor is None:
            raise InputError("land needs a floor, which is the ground to land on")
        if self.floor is not None and self.ceiling is not None and self.floor >= self.ceiling:
            raise InputError(f"floor {self.floor:g} m must be below ceiling {self.ceiling:g} m")

    @property
    def lands(self) -> bool:
        """Whether the drone lands on a goal near the floor: `land`, with None resolved."""
        return self.floor == 0 if self.land is None else self.land

    @property
    def clear_height(self) -> float:
        """The least z in metres at which the body and its margin are off `floor`."""
        return -math.inf if self.floor is None else self.floor + self.robot.radius + self.margin
