"""The flags that several commands share."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

from astar_planner.errors import InputError, shown
from astar_planner.maps.layers import FILES
from astar_planner.maps.loading import is_voxel_file, load_grid, load_map
from astar_planner.navigation.flight_settings import MappingSettings, read_flight_params
from astar_planner.navigation.params import read_params
from astar_planner.settings import AUTO, SettingGroup, Settings, shown_default, spec_of
from astar_planner.sites import load_site
from astar_planner.voxel.settings import FlightSettings

MAP_HELP = "a map_server .yaml, a MovingAI .map or a .geojson; in 3-D, a .bt, .ot or .3dmap"

POSE: dict[str, Any] = {"nargs": "+", "metavar": ("X Y", "YAW")}
_POSE_FLAGS = "start", "goal", "end", "dock"
_REPEATED_POSE_FLAGS = "via", "stop"
FLYING = Settings, FlightSettings, MappingSettings

Group = TypeVar("Group", bound=SettingGroup)


class _Once(argparse.Action):
    """The action of a flag that takes one file. It refuses a second, which would replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{flag} takes one file, and is given two; merge them")
        setattr(namespace, self.dest, value)


def add_command(
    commands: Any, name: str, about: str, run: Callable[[Any], int], **files: str
) -> argparse.ArgumentParser:
    """Add a command with `--json`, and return its parser.

    Each keyword of `files` becomes a flag for a file to write, and its value is the flag's help.
    """
    parser = commands.add_parser(name, help=about, conflict_handler="resolve")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    for flag, text in files.items():
        metavar = "FILE.gif" if flag == "animate" else "FILE"
        parser.add_argument(f"--{flag}", type=Path, metavar=metavar, help=text)
    parser.set_defaults(run=run)
    return parser


def add_map(parser: argparse.ArgumentParser, *poses: str, required: bool = True) -> None:
    """Add the MAP argument, and a flag for each of the named poses on that map."""
    parser.add_argument("map", type=Path, metavar="MAP", help=MAP_HELP)
    for name in poses:
        about = "metres and radians, or the name of a place on --site; in 3-D, X Y Z [YAW]"
        parser.add_argument(f"--{name}", required=required, help=about, **POSE)
    parser.set_defaults(has_poses=True)


def add_via(parser: argparse.ArgumentParser) -> None:
    """Add the `--via` flag, which may be repeated."""
    about = "a waypoint to pass through; repeat it for more"
    parser.add_argument("--via", action="append", default=[], help=about, **POSE)


def resolve_poses(arguments: argparse.Namespace) -> None:
    """Replace the words of each flag that takes a pose by its numbers, or by its place's pose."""
    for flag in _POSE_FLAGS:
        if words := getattr(arguments, flag, None):
            setattr(arguments, flag, pose_from(arguments, flag, words))
    for flag in _REPEATED_POSE_FLAGS:
        if poses := getattr(arguments, flag, None):
            setattr(arguments, flag, [pose_from(arguments, flag, words) for words in poses])


def pose_from(arguments: argparse.Namespace, flag: str, words: Sequence[Any]) -> list[float]:
    """Return the pose that some words give. Raises InputError."""
    if len(words) > 1:
        with suppress(ValueError):
            return [float(word) for word in words]
    site = "" if flies(arguments) else settings_from(arguments, Settings).site
    name = " ".join(words)
    if not site:
        forms = "X Y [YAW] or, with --site, a place's name"
        raise InputError(f"--{flag} must be {forms}, not {shown(name)}")
    return list(load_site(site).place(name).pose)


def add_flight(parser: argparse.ArgumentParser) -> None:
    """Add `--fly`. The command must also take the flags of the `FLYING` groups of settings."""
    about = "raise a 2-D map into walls; there, as on a 3-D map, a pose is X Y Z [YAW]"
    parser.add_argument("--fly", action="store_true", help=about)


def add_settings(parser: argparse.ArgumentParser, *groups: type[SettingGroup]) -> None:
    """Add `--params`, and a flag for each setting of the groups."""
    parser.add_argument(
        "--params",
        action=_Once,
        type=Path,
        metavar="FILE",
        help="the node's YAML; flags override it",
    )
    added: set[str] = set()
    for group in groups:
        section = parser.add_argument_group(str(group.__doc__).rstrip("."))
        for item in fields(group):
            if item.name not in added:
                added.add(item.name)
                _add_flag(section, item)


def _add_flag(section: Any, item: Field[Any]) -> None:
    spec = spec_of(item)
    flag = item.name.replace("_", "-")
    details: dict[str, Any] = {"metavar": spec.unit.upper() or "VALUE"}
    if spec.kind is bool:
        details = {"nargs": "?", "const": True, "metavar": "BOOL"}
    elif spec.choices and spec.kind is not list:
        choices = (AUTO, *spec.choices) if spec.automatic else spec.choices
        details = {"metavar": "{" + ",".join(map(str, choices)) + "}"}
    elif item.name in FILES:
        details["action"] = _Once
    description = f"{spec.description} (default: {shown_default(item)})"
    # To argparse, a per cent sign begins a placeholder.
    section.add_argument(f"--{flag}", help=description.replace("%", "%%"), **details)
    if spec.kind is bool:
        section.add_argument(
            f"--no-{flag}",
            dest=item.name,
            action="store_const",
            const=False,
            help=f"the same as --{flag} false",
        )


def refuse_flags(arguments: argparse.Namespace, names: Iterable[str], why: str) -> None:
    """Raise InputError if any of the named flags is given, rather than ignore it."""
    for name in names:
        if getattr(arguments, name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} {why}")


def names_of(group: type[SettingGroup], but: Iterable[str] = ()) -> list[str]:
    """Return the names of a group's settings, without those in `but`."""
    return [item.name for item in fields(group) if item.name not in but]


def settings_from(
    arguments: argparse.Namespace,
    group: type[Group],
    read: Callable[[Path], dict[str, Any]] = read_params,
) -> Group:
    """Return a group's settings: the defaults, overridden by `--params` and then by flags."""
    values = read(arguments.params) if arguments.params else {}
    values |= {name: value for name, value in vars(arguments).items() if value is not None}
    return group.picked_from(values)


def flies(arguments: argparse.Namespace) -> bool:
    """Return whether the map is to be 3-D. Raise InputError for a flag that would be ignored."""
    of_flight = names_of(FlightSettings, but=names_of(Settings))
    of_raising = names_of(MappingSettings, but=names_of(FlightSettings))
    refuse_flags(arguments, ["map_reach"], "is for the flight node, which makes a map from clouds")
    if is_voxel_file(arguments.map):
        refuse_flags(arguments, of_raising, "is for raising a 2-D map, but this one is 3-D")
    elif not getattr(arguments, "fly", False):
        refuse_flags(arguments, of_raising, "needs --fly")
        refuse_flags(arguments, of_flight, "needs a 3-D map, or --fly")
        return False
    return True


def load(
    arguments: argparse.Namespace, read: Callable[[Path], dict[str, Any]] = read_params
) -> tuple[Any, Settings]:
    """Return the map, in 2-D or in 3-D, and the settings to plan on it with."""
    if not flies(arguments):
        settings = settings_from(arguments, Settings, read)
        return load_grid(arguments.map, settings.max_memory), settings
    flying = settings_from(arguments, MappingSettings, read_flight_params)
    return flying.raised(load_map(arguments.map, flying.max_memory)), flying
