"""Reads the planner's settings out of a ROS 2 parameter file."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from astar_planner.errors import InputError
from astar_planner.navigation.settings import NodeSettings
from astar_planner.yaml_file import read_mapping

_SECTION = "ros__parameters"
_OUR_NAMES = ("**", "*", "planner_node")
_NODE_ONLY = {item.name for item in fields(NodeSettings)} | {"use_sim_time", "qos_overrides"}
_MAX_NAMESPACE_DEPTH = 4


def read_params(path: Path) -> dict[str, Any]:
    """The values for `planner_node` or a wildcard, or those of the file's only node."""
    sections = dict(_sections(read_mapping(path)))
    ours = [name for name in sections if name.rsplit("/", 1)[-1] in _OUR_NAMES]
    if not ours and len(sections) != 1:
        raise InputError(f"{path}: expected `planner_node:` or `/**:`, with `{_SECTION}:` under it")
    named = [name for name in ours if not name.endswith("*")]
    if len(named) > 1:
        raise InputError(f"{path}: it has settings for {' and '.join(named)}; keep only one")
    values: dict[str, Any] = {}
    for name in sorted(ours or sections, key=lambda name: name in named):
        values |= sections[name]
    return {name: value for name, value in values.items() if name not in _NODE_ONLY}


def _sections(tree: dict[str, Any], *names: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, branch in tree.items():
        if name == _SECTION and isinstance(branch, dict):
            yield "/".join(names), branch
        elif isinstance(branch, dict) and len(names) <= _MAX_NAMESPACE_DEPTH:
            yield from _sections(branch, *names, name)
