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
    """Return the settings that a ROS 2 parameter file gives a node, with their values as text.

    A section that names the node overrides a wildcard's. If the file has neither, but has just one
    section, and no namespace is given, that section is used.

    Args:
        path: The YAML file.
        namespace: The node's namespace. If given, sections for other namespaces are left out.
        node: The node's name.
        groups: The groups of settings that the node has.

    Raises:
        InputError: The file cannot be read, has no section for the node or two that compete, or
            has a setting that is misplaced, unknown or invalid.
    """
    sections = _read_sections(path, node, groups)
    values: dict[str, Any] = {}
    for name in _sections_for(path, list(sections), node, namespace):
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
    """Return a node's parameters, with those of earlier releases translated to this one's."""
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
    """Tell whether a parameter file has a section that names a node."""
    entries = _entries(read_mapping(path))
    return any("/".join(names).rpartition("/")[2] == node for names, _, _ in entries)


def as_parameters(
    values: Mapping[str, Any], groups: Sequence[type[SettingGroup]]
) -> dict[str, Any]:
    """Return `use_sim_time` and every setting of some groups, in ROS's parameter types."""
    typed = {
        "use_sim_time": Spec(bool, "").parse("use_sim_time", values.get("use_sim_time", False))
    }
    for group in groups:
        settings = group.picked_from(values)
        for item in fields(group):
            typed[item.name] = as_parameter(item, getattr(settings, item.name))
    return typed


def _read_sections(
    path: Path, node: str, groups: Sequence[type[SettingGroup]]
) -> dict[str, dict[str, Any]]:
    """Return a file's sections by name. Raises InputError for a node's setting outside them."""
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
    return sections


def _sections_for(path: Path, names: list[str], node: str, namespace: str | None) -> list[str]:
    """Return the names of the sections that apply to a node. Later ones override earlier ones."""
    matching = [name for name in names if _is_for(name, node)]
    if namespace is not None:
        matching = [name for name in matching if _reaches(name, namespace)]
    if not matching:
        if len(names) == 1 and namespace is None:
            return names
        raise InputError(f"{path}: expected `{node}:` or `/**:`, with `{_SECTION}:` under it")

    wildcards = [name for name in matching if name.endswith("*")]
    named = [name for name in matching if not name.endswith("*")]
    _require_at_most_one(path, named)
    if namespace is None:
        by_namespace = {
            _namespace_of(name): name for name in matching if _namespace_of(name).strip("*/")
        }
        _require_at_most_one(path, list(by_namespace.values()))
    return wildcards + named


def _require_at_most_one(path: Path, sections: list[str]) -> None:
    if len(sections) > 1:
        raise InputError(f"{path}: it has settings for {' and '.join(sections)}; keep only one")


def _entries(tree: dict[str, Any], *names: str) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    """Yield (parent keys, key, value) for each section, and for each value outside any."""
    for key, value in tree.items():
        if key != _SECTION and isinstance(value, dict):
            yield from _entries(value, *names, key)
        else:
            yield names, key, value


def _is_for(name: str, node: str) -> bool:
    """Tell whether a section's name ends in the node's name or in a wildcard."""
    return name.rpartition("/")[2] in (*_WILDCARDS, node)


def _namespace_of(name: str) -> str:
    return name.rpartition("/")[0].strip("/")


def _reaches(name: str, namespace: str) -> bool:
    """Tell whether ROS would match a section to a namespace. One that names none matches all."""
    if _namespace_of(name) in ("", "*"):
        return True
    any_node = name if name.endswith("**") else _namespace_of(name) + "/*"
    words = [word for word in any_node.split("/") if word]
    pattern = "".join(_WILDCARDS.get(word, f"/{re.escape(word)}") for word in words)
    full_name = re.sub("/+", "/", f"/{namespace}/node")
    return bool(re.fullmatch(pattern, full_name))
