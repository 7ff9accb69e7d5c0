"""Writes the files that commands are asked for."""

import argparse
import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner.errors import InputError, PlanningError

STANDARD_OUTPUT = Path("-")
_PICTURE_TYPES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_PICTURES = {"plot": _PICTURE_TYPES, "plot_speed": _PICTURE_TYPES, "animate": (".gif",)}


def require_drawable(arguments: argparse.Namespace) -> None:
    """Raise InputError if the pictures that are asked for could not be drawn."""
    for flag, suffixes in _PICTURES.items():
        file = getattr(arguments, flag, None)
        if not file:
            continue
        if file.suffix.lower() not in suffixes:
            raise InputError(f"cannot write {file}: its name must end in {', '.join(suffixes)}")
        if find_spec("matplotlib") is None:
            raise InputError("pictures need Matplotlib: pip install matplotlib")


def protect_inputs(arguments: argparse.Namespace, *inputs: Path) -> None:
    """Raise InputError rather than overwrite a file that was read, or another output."""
    files = filter(None, (*inputs, arguments.params))
    taken = {os.path.realpath(file): "one of the inputs" for file in files}
    for flag in (*_PICTURES, "csv", "geojson", "output"):
        file = getattr(arguments, flag, None)
        if not file:
            continue
        real_path = os.path.realpath(file)
        if real_path in taken:
            raise InputError(f"cannot write {file}: it is {taken[real_path]}")
        taken[real_path] = "named for two outputs"


def report_failure(error: PlanningError, in_json: bool, wanted: str = "path", **more: Any) -> int:
    """Print why there is no `wanted`, with `more` fields in JSON, and return the exit code 1."""
    if in_json:
        print(json.dumps({"reason": error.reason, "message": error.message, **more}))
    else:
        print(f"no {wanted} ({error.reason}): {error.message}", file=sys.stderr)
    return 1


def as_json(result: Any) -> dict[str, Any]:
    """Return a dataclass's fields in JSON's types. JSON has no infinity, so that becomes null."""
    return {name: _plain(value) for name, value in asdict(result).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if isinstance(value, float) and math.isinf(value) else value


@contextmanager
def writing(file: Path, announce: bool = True) -> Iterator[None]:
    """Turn a failure to write a file into an InputError, and otherwise announce the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    if announce:
        print(f"wrote {file}", file=sys.stderr)


def write_text(file: Path, text: str) -> None:
    """Write text to a file, or to standard output if the file's name is `-`."""
    if file == STANDARD_OUTPUT:
        sys.stdout.write(text)
    else:
        with writing(file, announce=False):
            file.write_text(text, encoding="utf-8")


def viz(module: str) -> Any:
    """Import a module of `astar_planner.viz` only now, since Matplotlib is optional and slow."""
    return import_module(f"astar_planner.viz.{module}")


def plot(file: Path, figure: Any) -> None:
    """Save a Matplotlib figure."""
    with writing(file):
        figure.savefig(file)
