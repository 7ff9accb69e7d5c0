"""The settings that only a 3-D planner has."""

from dataclasses import dataclass
from typing import Any

from astar_planner.errors import InputError
from astar_planner.settings import SettingGroup, setting

_HEIGHT: dict[str, Any] = {"unit": "m", "limits": (-1e9, 1e9), "automatic": True}


@dataclass(frozen=True)
class FlightSettings(SettingGroup):
    """How to fly."""

    floor: float | None = setting(
        None,
        "The z that the whole body stays above. With auto, the map sets the limit.",
        float,
        **_HEIGHT,
    )
    ceiling: float | None = setting(
        None,
        "The z that the whole body stays below. With auto, the map sets the limit.",
        float,
        **_HEIGHT,
    )
    climb_cost: float = setting(
        0.0, "What each metre gained in height adds to a path's cost.", limits=(0.0, 1000.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.floor is not None and self.ceiling is not None and self.floor >= self.ceiling:
            raise InputError(f"floor {self.floor:g} m must be below ceiling {self.ceiling:g} m")
