"""The settings that say how scans and clouds become live obstacles."""

from dataclasses import dataclass

from astar_planner.sensing.sensors import sensors_setting
from astar_planner.settings import DISTANCE, DURATION, SettingGroup, setting


@dataclass(frozen=True)
class SensingSettings(SettingGroup):
    """Which sensors are read, and how long what they saw is kept."""

    use_scan: bool = setting(True, "Mark and clear live obstacles from the lidar.")
    sensors: str = setting(
        "",
        "Each sensor's topic, type, range and heights. By default, a LaserScan on `scan` and a "
        "PointCloud2 on `cloud`.",
        parser=sensors_setting,
    )
    scan_range: float = setting(
        5.0, "How far from the sensor cells are marked and cleared.", unit="m", limits=(0.0, 200.0)
    )
    scan_noise: float = setting(
        0.03,
        "A hit this near a wall of the map is taken for that wall. The error in the robot's pose "
        "is allowed for on top of this. 0 marks every hit.",
        **DISTANCE,
    )
    polite_distance: float = setting(
        0.6,
        "Where there is room, paths keep the body this far from people and other live obstacles. "
        "0 treats them like walls.",
        unit="m",
        limits=(0.0, 5.0),
    )
    blocked_mark_lifetime: float = setting(
        10.0,
        "While there is no path, forget the live obstacles that have not been seen for this long, "
        "except those within 2 m of the robot. 0 keeps them.",
        **DURATION,
    )
    mark_lifetime: float = setting(
        0.0,
        "Forget a live obstacle that has not been seen for this long. 0 keeps it until the "
        "sensor sees that it has gone.",
        **DURATION,
    )
