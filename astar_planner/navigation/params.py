"""Reads settings out of a ROS 2 parameter file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from astar_planner.errors import InputError
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.settings import SettingGroup, Spec, as_parameter, require_known
from astar_planner.yaml_file import read_mapping

_SECTION = "ros__parameters"
_BUILT_INTO_ROS = ("use_sim_time", "qos_overrides")
_MAX_NAMESPACE_DEPTH = 4


def read_params(
    path: Path,
    namespace: str | None = None,
    node: str = "planner_node",
    groups: Sequence[type[SettingGroup]] = NODE_GROUPS,
) -> dict[str, Any]:
    """The values, as text, for a node or a wildcard, or those of the file's only node.

    Given a `namespace`, what is for a node in another is left out.
    """
    sections = dict(_sections(read_mapping(path)))
    ours = [name for name in sections if name.rsplit("/", 1)[-1] in ("**", "*", node)]
    if namespace is not None:
        places = ("", "*", "**", namespace.strip("/"))
        ours = [name for name in ours if name.rpartition("/")[0].strip("/") in places]
    if not ours and (len(sections) != 1 or namespace is not None):
        raise InputError(f"{path}: expected `{node}:` or `/**:`, with `{_SECTION}:` under it")
    named = [name for name in ours if not name.endswith("*")]
    if len(named) > 1:
        raise InputError(f"{path}: it has settings for {' and '.join(named)}; keep only one")
    values: dict[str, Any] = {}
    for name in sorted(ours or sections, key=lambda name: name in named):
        values |= sections[name]
    try:
        require_known((name for name in values if name not in _BUILT_INTO_ROS), *groups)
        for group in groups:
            group.picked_from(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return values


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


def _sections(tree: dict[str, Any], *names: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, branch in tree.items():
        if name == _SECTION and isinstance(branch, dict):
            yield "/".join(names), branch
        elif isinstance(branch, dict) and len(names) <= _MAX_NAMESPACE_DEPTH:
            yield from _sections(branch, *names, name)
