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

    topic: str = setting("", "The topic on which the sensor publishes.")
    type: str = setting(
        "scan",
        "The message type: scan for LaserScan, or cloud for PointCloud2.",
        choices=("scan", "cloud"),
    )
    range: float | None = setting(
        None,
        "The sensor marks and clears obstacles up to this distance. With auto it is scan_range.",
        float,
        automatic=True,
        unit="m",
        limits=(0.01, 200.0),
    )
    min_height: float | None = setting(
        None,
        "Hits lower than this are taken for floor. A cloud's are measured from the floor that it "
        "shows, ramps included. A scan's are measured from the robot's frame, as are a cloud's if "
        "this is under 0.05 m. With auto it is 0.1 m for a cloud, and there is no limit for a "
        "scan.",
        float,
        **_HEIGHT,
    )
    max_height: float | None = setting(
        None,
        "Hits higher than this above the robot's frame, or above a ramp that a cloud shows, are "
        "ignored, since the robot passes under them. With auto it is 2 m for a cloud, and there "
        "is no limit for a scan.",
        float,
        **_HEIGHT,
    )
    frame: str = setting(
        "", "The sensor's own TF frame, if its clouds are published in another frame."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _TOPIC.fullmatch(self.topic) or len(self.topic) > 200:
            raise InputError(f"topic must be the name of a topic, not {shown(self.topic)}")
        low, high = self.band
        if low >= high:
            raise InputError(f"min_height {low:g} m must be below max_height {high:g} m")
        if self.frame and self.type == "scan":
            raise InputError("frame is for a cloud; a scan comes in its own")

    @property
    def band(self) -> tuple[float, float]:
        """The pair (`min_height`, `max_height`) in metres, with auto resolved."""
        low, high = _CLOUD_BAND_M if self.type == "cloud" else (-math.inf, math.inf)
        return (
            low if self.min_height is None else self.min_height,
            high if self.max_height is None else self.max_height,
        )


USUAL_SENSORS = Sensor("scan"), Sensor("cloud", "cloud")


def sensors_setting(value: Any) -> str:
    """Check a list of sensors, or a file of one, and return it as JSON. Raises InputError."""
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
    """Return the sensors in the JSON that `sensors_setting` made."""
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
