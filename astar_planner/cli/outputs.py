"""Writes the files that commands are asked for."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner.errors import InputError, PlanningError

PICTURE_TYPES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def require_picture(file: Path, suffixes: tuple[str, ...] = PICTURE_TYPES) -> None:
    """Raise InputError if such a picture could not be drawn."""
    if file.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {file}: its name must end in {', '.join(suffixes)}")
    if find_spec("matplotlib") is None:
        raise InputError("pictures need Matplotlib: pip install matplotlib")


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise InputError rather than overwrite a file that was read, or another output."""
    taken = {os.path.realpath(file): "one of the inputs" for file in inputs if file}
    for file in filter(None, outputs):
        if use := taken.get(os.path.realpath(file)):
            raise InputError(f"cannot write {file}: it is {use}")
        taken[os.path.realpath(file)] = "named for two outputs"


def report_failure(error: PlanningError, in_json: bool, wanted: str = "path", **more: Any) -> int:
    """Say why there is no `wanted`; in JSON, with `more` fields. Returns the exit code."""
    if in_json:
        print(json.dumps({"reason": error.reason, "message": error.message, **more}))
    else:
        print(f"no {wanted} ({error.reason}): {error.message}", file=sys.stderr)
    return 1


def as_json(result: Any) -> dict[str, Any]:
    """A dataclass's fields in JSON's types. It has no infinity, so that becomes null."""
    return {name: _plain(value) for name, value in asdict(result).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if isinstance(value, float) and math.isinf(value) else value


@contextmanager
def writing(file: Path) -> Iterator[None]:
    """Turns a failure to write into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
