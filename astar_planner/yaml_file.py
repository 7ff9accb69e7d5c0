"""Reads the YAML of maps and of parameters. Every value stays text, for its reader to parse."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from astar_planner.errors import InputError

MAX_BYTES = 1_000_000


class _TextLoader(yaml.BaseLoader):
    """Refuses a key with two values, since ROS and PyYAML would each take a different one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep=True)
        for key, value in node.value:
            if self.construct_object(value, deep=True) != mapping[key.value]:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice, with different values",
                    problem_mark=key.start_mark,
                )
        return mapping


def read_mapping(path: Path) -> dict[str, Any]:
    """The `key: value` pairs of a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a YAML file may hold {MAX_BYTES:,} bytes at most")
        document = yaml.load(content, _TextLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: not UTF-8 text: {error.reason}") from error
    except RecursionError as error:
        raise InputError(f"{path}: not valid YAML: it is nested too deeply") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected YAML with `key: value` lines")
    return document
