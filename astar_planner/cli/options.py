"""The flags that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

from astar_planner.errors import InputError
from astar_planner.maps.layers import MASKS
from astar_planner.navigation.params import read_params
from astar_planner.settings import SettingGroup, shown_default, spec_of

MAP_HELP = "a map_server .yaml or a MovingAI .map; in 3-D, a .bt, .ot or .3dmap"

Group = TypeVar("Group", bound=SettingGroup)


class _Once(argparse.Action):
    """For a file of which a second would seem to add to the first, but would replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{flag} takes one file, and is given two; merge them")
        setattr(namespace, self.dest, value)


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
            help="metres and radians in the map's frame; in 3-D, X Y Z [YAW]",
        )


def add_settings(parser: argparse.ArgumentParser, *groups: type[SettingGroup]) -> None:
    """`--params`, and a flag for each setting."""
    parser.add_argument(
        "--params",
        action=_Once,
        type=Path,
        metavar="FILE",
        help="the node's YAML; flags override it",
    )
    add_groups(parser, *groups)


def add_groups(parser: argparse.ArgumentParser, *groups: type[SettingGroup]) -> None:
    """A flag for each setting."""
    for group in groups:
        section = parser.add_argument_group(str(group.__doc__).rstrip("."))
        for item in fields(group):
            _add_flag(section, item)


def _add_flag(section: Any, item: Field[Any]) -> None:
    spec, flag = spec_of(item), item.name.replace("_", "-")
    details: dict[str, Any] = {"metavar": spec.unit.upper() or "VALUE"}
    if spec.kind is bool:
        details = {"nargs": "?", "const": True, "metavar": "BOOL"}
    elif spec.choices:
        details = {"metavar": "{" + ",".join(map(str, spec.choices)) + "}"}
    elif item.name in MASKS:
        details["action"] = _Once
    description = f"{spec.description} (default: {shown_default(item)})"
    section.add_argument(f"--{flag}", help=description, **details)
    if spec.kind is bool:
        section.add_argument(
            f"--no-{flag}",
            dest=item.name,
            action="store_const",
            const=False,
            help=f"the same as --{flag} false",
        )


def refuse_flags(arguments: argparse.Namespace, names: Iterable[str], why: str) -> None:
    """Raise InputError if any of some flags is given, rather than pass it over."""
    for name in names:
        if getattr(arguments, name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} {why}")


def names_of(group: type[SettingGroup], but: Iterable[str] = ()) -> list[str]:
    """Those of a group's settings."""
    return [item.name for item in fields(group) if item.name not in but]


def settings_from(
    arguments: argparse.Namespace,
    group: type[Group],
    read: Callable[[Path], dict[str, Any]] = read_params,
) -> Group:
    """The defaults, overridden by `--params`, overridden by flags."""
    values = read(arguments.params) if arguments.params else {}
    values |= {name: value for name, value in vars(arguments).items() if value is not None}
    return group.picked_from(values)
