"""The flags that several commands share."""

import argparse
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from astar_planner.cli.params import read_params
from astar_planner.errors import InputError
from astar_planner.settings import AUTO, Settings, spec_of

MAP_HELP = "a map_server .yaml or a MovingAI .map"


def add_settings(parser: argparse.ArgumentParser) -> None:
    """A flag for each setting, and `--params`."""
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--params", type=Path, metavar="FILE", help="the node's YAML; flags override it"
    )
    for item in fields(Settings):
        spec, flag = spec_of(item), item.name.replace("_", "-")
        default = AUTO if spec.automatic else str(item.default or "none").lower()
        details: dict[str, Any] = {"metavar": spec.unit.upper() or "VALUE"}
        if spec.kind is bool:
            default = str(item.default).lower()
            details = {"nargs": "?", "const": True, "metavar": "BOOL"}
        elif spec.choices:
            details = {"metavar": "{" + ",".join(map(str, spec.choices)) + "}"}
        group.add_argument(f"--{flag}", help=f"{spec.description} (default: {default})", **details)
        if spec.kind is bool:
            group.add_argument(
                f"--no-{flag}",
                dest=item.name,
                action="store_const",
                const=False,
                help=f"the same as --{flag} false",
            )


def settings_from(arguments: argparse.Namespace) -> Settings:
    """The defaults, overridden by `--params`, overridden by flags."""
    values: dict[str, Any] = {}
    if arguments.params:
        from_file = read_params(arguments.params)
        try:
            values = asdict(Settings.from_mapping(from_file))
        except InputError as error:
            raise InputError(f"{arguments.params}: {error}") from error
    flags = {item.name: getattr(arguments, item.name) for item in fields(Settings)}
    return Settings(**values | {name: value for name, value in flags.items() if value is not None})


def add_trip(parser: argparse.ArgumentParser) -> None:
    """The map, `--start` and `--goal`."""
    parser.add_argument("map", type=Path, metavar="MAP", help=MAP_HELP)
    for name in ("start", "goal"):
        parser.add_argument(
            f"--{name}",
            required=True,
            nargs="+",
            type=float,
            metavar=("X Y", "YAW"),
            help="metres and radians in the map's frame",
        )
