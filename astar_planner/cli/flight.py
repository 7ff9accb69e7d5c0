"""What `plan`, `simulate` and `info` do differently on a 3-D map."""

import argparse
from dataclasses import asdict, fields
from typing import Any

from astar_planner.cli import options
from astar_planner.errors import InputError
from astar_planner.maps.loading import is_voxel_file, load_map
from astar_planner.maps.voxels import VoxelMap
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.flight_world import Rules
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.settings import SettingGroup, Settings
from astar_planner.sim.flight import FlightSimulation
from astar_planner.sim.simulation import Scenario
from astar_planner.voxel.planner import FlightPlanner
from astar_planner.voxel.settings import FlightSettings


def add_options(parser: argparse.ArgumentParser) -> None:
    """`--fly`, and the settings of flight."""
    parser.add_argument(
        "--fly",
        action="store_true",
        help="raise a 2-D map into walls; there, as on a 3-D map, a pose is X Y Z [YAW]",
    )
    options.add_groups(parser, FlightSettings, MappingSettings)


def is_wanted(arguments: argparse.Namespace) -> bool:
    """Raises InputError for a setting of flight that would be passed over."""
    given = vars(arguments)
    _refuse(given, ["map_reach"], "is for the flight node, which makes a map from clouds")
    if is_voxel_file(arguments.map):
        _refuse(given, _names(MappingSettings), "is for raising a 2-D map, but this one is 3-D")
    elif not given.get("fly"):
        _refuse(given, _names(MappingSettings), "needs --fly")
        _refuse(given, _names(FlightSettings), "needs a 3-D map, or --fly")
        return False
    return True


def load(arguments: argparse.Namespace) -> tuple[VoxelMap, Rules]:
    """The map in 3-D, and the settings to plan on it with."""
    flight, mapping = _read(arguments, FlightSettings), _read(arguments, MappingSettings)
    rules = Rules(_read(arguments, Settings), flight, mapping)
    source = load_map(arguments.map, rules.planning.max_memory)
    return rules.mapping.raised(source, rules.planning, rules.flight), rules


def planner_from(arguments: argparse.Namespace) -> FlightPlanner:
    """For `plan`."""
    if any(vars(arguments).get(flag) for flag in ("trace", "animate")):
        raise InputError("--trace and --animate show a 2-D search; in 3-D, use --plot")
    voxels, rules = load(arguments)
    return FlightPlanner(voxels, **asdict(rules.planning), **asdict(rules.flight))


def simulation_from(arguments: argparse.Namespace) -> FlightSimulation:
    """For `simulate`."""
    voxels, rules = load(arguments)
    return FlightSimulation(
        voxels,
        arguments.start,
        arguments.goal,
        rules,
        _read(arguments, NavigationSettings),
        _read(arguments, FollowerSettings),
        _read(arguments, Scenario),
    )


def _read(arguments: argparse.Namespace, group: type[options.Group]) -> options.Group:
    return options.settings_from(arguments, group, read_flight_params)


def _names(group: type[SettingGroup]) -> list[str]:
    return [item.name for item in fields(group)]


def _refuse(given: dict[str, Any], names: list[str], why: str) -> None:
    for name in names:
        if given.get(name) is not None:
            raise InputError(f"--{name.replace('_', '-')} {why}")
