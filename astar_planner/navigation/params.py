"""Reads settings out of a ROS 2 parameter file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from astar_planner.errors import InputError
from astar_planner.files import read_mapping
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.registry import ALGORITHMS
from astar_planner.settings import AUTO, SettingGroup, Spec, as_parameter, require_known

BUILT_INTO_ROS = ("use_sim_time", "qos_overrides", "start_type_description_service")

_FORMER_FLEET_NAMES = {"fleet_pose_timeout": "pose_timeout", "stall_timeout": "progress_timeout"}
_SECTION = "ros__parameters"
_WILDCARDS = {"*": "/[^/]+", "**": "(/[^/]+)*"}


def read_params(
    path: Path,
    namespace: str | None = None,
    node: str = "planner_node",
    groups: Sequence[type[SettingGroup]] = NODE_GROUPS,
) -> dict[str, Any]:
    """The values, as text, for a node or a wildcard, or those of the file's only node.

    Given a `namespace`, what is for a node in another is left out.
    """
    sections: dict[str, dict[str, Any]] = {}
    known = {item.name for group in groups for item in fields(group)}
    for names, key, value in _entries(read_mapping(path)):
        if key == _SECTION and isinstance(value, dict):
            sections.setdefault("/".join(names), {}).update(value)
        elif key in known and (not names or any(_is_for(name, node) for name in names)):
            place = f"`{names[-1]}:`" if names else "no node"
            raise InputError(
                f"{path}: {key} is under {place}; expected `{node}:` or `/**:`, with "
                f"`{_SECTION}:` under it and the settings under that"
            )
    ours = [name for name in sections if _is_for(name, node)]
    if namespace is not None:
        ours = [name for name in ours if _reaches(name, namespace)]
    if not ours and (len(sections) != 1 or namespace is not None):
        raise InputError(f"{path}: expected `{node}:` or `/**:`, with `{_SECTION}:` under it")
    named = [name for name in ours if not name.endswith("*")]
    placed = {_place(name): name for name in ours if _place(name).strip("*/")}
    for rivals in (named, placed.values() if namespace is None else ()):
        if len(rivals) > 1:
            raise InputError(f"{path}: it has settings for {' and '.join(rivals)}; keep only one")
    values: dict[str, Any] = {}
    for name in sorted(ours or sections, key=lambda name: name in named):
        values |= sections[name]
    values = migrated(values, node)
    try:
        require_known((name for name in values if name not in BUILT_INTO_ROS), *groups)
        for group in groups:
            group.picked_from(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return values


def migrated(values: Mapping[str, Any], node: str) -> dict[str, Any]:
    """Return the values of a parameter file that was written for an earlier release, as of now."""
    values = dict(values)
    for former, name in _FORMER_FLEET_NAMES.items():
        if former in values:
            value = values.pop(former)
            # Only the fleet read that name, even from a section that it shared with other nodes.
            if node == "fleet_node":
                values[name] = value
    # Release 0.1.0's planner.yaml gave every robot a turning radius, for hybrid_astar alone.
    algorithm = str(values.get("algorithm")).lower()
    is_grid_search = algorithm in ALGORITHMS and not ALGORITHMS[algorithm].steers
    if is_grid_search and str(values.get("min_turning_radius")) == "0.4":
        values["min_turning_radius"] = AUTO
    return values


def has_section(path: Path, node: str) -> bool:
    """Whether a file names a node."""
    entries = _entries(read_mapping(path))
    return any("/".join(names).rpartition("/")[2] == node for names, _, _ in entries)


def as_parameters(
    values: Mapping[str, Any], groups: Sequence[type[SettingGroup]]
) -> dict[str, Any]:
    """`use_sim_time` and every setting of some groups, in the types that ROS parameters have."""
    typed = {
        "use_sim_time": Spec(bool, "").parse("use_sim_time", values.get("use_sim_time", False))
    }
    for group in groups:
        settings = group.picked_from(values)
        for item in fields(group):
            typed[item.name] = as_parameter(item, getattr(settings, item.name))
    return typed


def _entries(tree: dict[str, Any], *names: str) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    """Each section, and each value that is in none, with the names that lead to it."""
    for key, value in tree.items():
        if key != _SECTION and isinstance(value, dict):
            yield from _entries(value, *names, key)
        else:
            yield names, key, value


def _is_for(name: str, node: str) -> bool:
    return name.rpartition("/")[2] in (*_WILDCARDS, node)


def _place(name: str) -> str:
    return name.rpartition("/")[0].strip("/")


def _reaches(name: str, namespace: str) -> bool:
    """Whether a section is for a namespace, as ROS matches it. One that names none is for all."""
    if _place(name) in ("", "*"):
        return True
    words = (name if name.endswith("**") else _place(name) + "/*").split("/")
    pattern = "".join(_WILDCARDS.get(word, f"/{re.escape(word)}") for word in words if word)
    return bool(re.fullmatch(pattern, re.sub("/+", "/", f"/{namespace}/node")))
