"""The list of a robot's sensors, as the setting `sensors` gives it."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file, parse_yaml, read_yaml
from astar_planner.settings import SettingGroup, setting
from astar_planner.zones import is_inline

MOST_SENSORS = 16

_HEIGHT: dict[str, Any] = {"unit": "m", "limits": (-100.0, 100.0), "automatic": True}
_CLOUD_BAND_M = 0.1, 2.0
_TOPIC = re.compile(r"(~?/)?[A-Za-z_]\w{0,99}(/[A-Za-z_]\w{0,99}){0,9}", re.ASCII)


@dataclass(frozen=True)
class Sensor(SettingGroup):
    """One entry of `sensors`."""

    topic: str = setting("", "Where its messages come.")
    type: str = setting("scan", "LaserScan or PointCloud2.", choices=("scan", "cloud"))
    range: float | None = setting(
        None,
        "How far it marks and clears. auto is scan_range.",
        float,
        automatic=True,
        unit="m",
        limits=(0.01, 200.0),
    )
    min_height: float | None = setting(
        None,
        "What it hits below this height over the robot's frame is floor. auto is 0.1 m for a "
        "cloud, and no limit for a scan.",
        float,
        **_HEIGHT,
    )
    max_height: float | None = setting(
        None,
        "The robot passes under what it hits above this. auto is 2 m for a cloud, and no limit "
        "for a scan.",
        float,
        **_HEIGHT,
    )
    frame: str = setting("", "The sensor's own frame, for a cloud that comes in another.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _TOPIC.fullmatch(self.topic) or len(self.topic) > 200:
            raise InputError(f"topic must be the name of a topic, not {shown(self.topic)}")
        if self.band[0] >= self.band[1]:
            raise InputError("min_height {:g} m must be below max_height {:g} m".format(*self.band))
        if self.frame and self.type == "scan":
            raise InputError("frame is for a cloud; a scan comes in its own")

    @property
    def band(self) -> tuple[float, float]:
        """The two heights, with auto resolved."""
        low, high = _CLOUD_BAND_M if self.type == "cloud" else (-math.inf, math.inf)
        return (
            low if self.min_height is None else self.min_height,
            high if self.max_height is None else self.max_height,
        )


USUAL_SENSORS = Sensor("scan"), Sensor("cloud", "cloud")


def sensors_setting(value: Any) -> str:
    """The list, or a file of it, as checked JSON. Raises InputError."""
    if isinstance(value, str) and is_inline(value):
        value = parse_yaml("sensors", value.encode(errors="replace"))
    elif value and not isinstance(value, list | tuple | Mapping):
        value = read_yaml(parse_file("sensors", value))
    if not value:
        return ""
    if not isinstance(value, list | tuple) or len(value) > MOST_SENSORS:
        raise InputError(f"sensors must be a list of up to {MOST_SENSORS}, not {shown(value)}")
    sensors = [_parse(number, entry) for number, entry in enumerate(value, 1)]
    if len({sensor.topic for sensor in sensors}) < len(sensors):
        raise InputError("sensors names a topic twice; sensors that share one need only one entry")
    return json.dumps([_given(sensor) for sensor in sensors])


@lru_cache(maxsize=4)
def listed(checked: str) -> tuple[Sensor, ...]:
    """From what `sensors_setting` returned."""
    return tuple(Sensor(**entry) for entry in json.loads(checked or "[]"))


def _parse(number: int, entry: Any) -> Sensor:
    try:
        if not isinstance(entry, Mapping):
            raise InputError(f"it must be like {{topic: points, type: cloud}}, not {shown(entry)}")
        return Sensor.from_mapping({str(key).lower(): value for key, value in entry.items()})
    except InputError as error:
        raise InputError(f"sensor {number}: {error}") from error


def _given(sensor: Sensor) -> dict[str, Any]:
    values = {item.name: getattr(sensor, item.name) for item in fields(sensor)}
    return {name: value for name, value in values.items() if value not in (None, "")}
