"""Puts our plugin in place of Nav2's planners, in the tree of a parameter file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from astar_planner.errors import InputError
from astar_planner.nav2.parameters import OF_THE_NODE, OURS
from astar_planner.nav2.stock import stock_planner

PLUGIN = "astar_planner::Planner"
_SERVER = "planner_server"
_PARAMETERS = "ros__parameters"


def swapped_file(file: Path) -> dict[str, Any]:
    """Return the contents of a parameter file, after `swap_planners`."""
    try:
        # As Nav2's own launch files read it.
        tree = yaml.safe_load(file.read_bytes())
        if not isinstance(tree, dict):
            raise InputError("it is not a ROS parameter file")
        swap_planners(tree)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except RecursionError as error:
        raise InputError(f"{file}: it is nested too deeply") from error
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{file}: {error}") from error
    return tree


def swap_planners(tree: dict[str, Any]) -> None:
    """Replace each of Nav2's planners with this plugin, in place. Other plugins stay.

    A setting of ours that stands beside `planner_plugins` goes to each planner that lacks it.
    """
    servers = list(_servers(tree, ""))
    if not servers:
        if tree.get(_SERVER):
            raise InputError(f"{_SERVER} has no {_PARAMETERS}")
        servers = [{}]
        tree[_SERVER] = {_PARAMETERS: servers[0]}
    for server in servers:
        _flatten(server)
        if misplaced := sorted(server.keys() & OF_THE_NODE):
            raise InputError(f"{_SERVER} takes no {', '.join(misplaced)}: that is Nav2's job")
        shared = {name: server.pop(name) for name in server.keys() & OURS}
        names = server.get("planner_plugins", ["GridBased"])
        if not isinstance(names, list):
            raise InputError('planner_plugins must be a list, such as ["GridBased"]')
        for name in names:
            plugin = server.get(f"{name}.plugin", PLUGIN)
            if stock_planner(plugin):
                server[f"{name}.replaces"] = plugin
            elif plugin != PLUGIN:
                continue
            server[f"{name}.plugin"] = PLUGIN
            for setting, value in shared.items():
                server.setdefault(f"{name}.{setting}", value)


def _servers(tree: dict[Any, Any], node: str) -> Iterator[dict[str, Any]]:
    """Yield the planner server's sections, under any namespace or wildcard."""
    for key, value in tree.items():
        if not isinstance(value, dict):
            continue
        if key != _PARAMETERS:
            yield from _servers(value, str(key))
        elif node.split("/")[-1] == _SERVER or "planner_plugins" in value:
            yield value


def _flatten(values: dict[str, Any]) -> None:
    """Flatten nested parameters in place, as ROS does: `a: {b: 1}` becomes `a.b: 1`."""
    for name, value in list(values.items()):
        if isinstance(value, dict):
            inner = dict(values.pop(name))
            _flatten(inner)
            values.update({f"{name}.{key}": each for key, each in inner.items()})
