"""Reads the robot, its frames and its sensors from Nav2's `global_costmap` parameters."""

import json
import math
from dataclasses import dataclass, field

from astar_planner.errors import InputError
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.ros.parameters import Values
from astar_planner.settings import DISTANCE, Settings, Spec

_RENAMED = {
    "global_frame": "map_frame",
    "robot_base_frame": "robot_frame",
    "robot_radius": "robot_radius",
    "footprint": "footprint",
    "lethal_cost_threshold": "occupied_threshold",
}
# Nav2's defaults, where they matter and the file may be silent.
_USUAL_LAYERS = {
    "static_layer": "StaticLayer",
    "obstacle_layer": "ObstacleLayer",
    "inflation_layer": "InflationLayer",
}
_USUAL_INFLATION = {"inflation_radius": 0.55, "cost_scaling_factor": 10.0}
_USUAL_SCAN_RANGE_M = 2.5


@dataclass
class CostmapParams:
    """What that part comes to here."""

    values: Values = field(default_factory=dict)
    """Under our own names."""
    map_topic: str = "map"
    scan_topics: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What it asks for that will not be done."""


def read_costmap_params(given: Values) -> CostmapParams:
    """`given` has dotted names, as a node gets them. Raises InputError for a bad value."""
    found = CostmapParams({ours: given[name] for name, ours in _RENAMED.items() if name in given})
    try:
        _pad(found.values, given.get("footprint_padding", 0))
        _read_layers(given, found)
        for group in NODE_GROUPS:
            group.picked_from(found.values)
    except InputError as error:
        raise InputError(f"global_costmap: {error}") from error
    for name in names_in(given, "filters", []):
        if given.get(f"{name}.enabled") is not False:
            found.warnings.append(f"the filter {name} is not applied; for zones, set keepout_mask")
    if given.get("rolling_window"):
        found.warnings.append("rolling_window is ignored: the costmap is always the whole map")
    return found


def names_in(given: Values, key: str, default: list[str]) -> list[str]:
    """A parameter that lists plugins."""
    names = given.get(key, default)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{key} must be a list of names, such as ["a", "b"], not {names!r}')
    return names


def section(given: Values, name: str) -> Values:
    """What is set under `name.`, without that prefix."""
    return {
        key.removeprefix(f"{name}."): value
        for key, value in given.items()
        if key.startswith(f"{name}.") and value is not None
    }


def _pad(values: Values, padding: object) -> None:
    metres = Spec(float, "", **DISTANCE).parse("footprint_padding", padding)
    body = Settings.picked_from(values)
    if metres and body.footprint:
        corners = [[x + math.copysign(metres, x) if x else x for x in xy] for xy in body.footprint]
        values["footprint"] = json.dumps(corners)
    elif metres:
        values["robot_radius"] = body.robot_radius + metres


def _read_layers(given: Values, found: CostmapParams) -> None:
    for name in names_in(given, "plugins", list(_USUAL_LAYERS)):
        layer = section(given, name)
        kind = str(layer.get("plugin", _USUAL_LAYERS.get(name, "")))
        if layer.get("enabled") is False or not (layer or "plugins" in given):
            continue
        if kind.endswith("StaticLayer"):
            found.map_topic = str(layer.get("map_topic", given.get("map_topic", "map")))
        elif kind.endswith("InflationLayer"):
            found.values |= {key: layer.get(key, usual) for key, usual in _USUAL_INFLATION.items()}
            found.values["inflate_unknown"] = layer.get("inflate_around_unknown", False)
        elif kind.endswith(("ObstacleLayer", "VoxelLayer")):
            for source in str(layer.get("observation_sources", "")).split():
                _read_source(f"{name}.{source}", section(layer, source), found)
        else:
            found.warnings.append(f"the layer {name} is not applied")
    if not found.scan_topics:
        found.scan_topics = ["scan"]
        if "plugins" in given:
            found.values["use_scan"] = False


def _read_source(name: str, source: Values, found: CostmapParams) -> None:
    if source.get("data_type", "LaserScan") != "LaserScan":
        found.warnings.append(f"{name} is not read: only a LaserScan can mark obstacles")
    elif source.get("marking") is not False:
        topic = str(source.get("topic", name.rpartition(".")[2]))
        found.scan_topics += [] if topic in found.scan_topics else [topic]
        reach = source.get("obstacle_max_range", _USUAL_SCAN_RANGE_M)
        reach = Spec(float, "", **DISTANCE).parse(f"{name}.obstacle_max_range", reach)
        found.values["scan_range"] = max(reach, found.values.get("scan_range", 0.0))
