"""Checks the name of a file that a caller gives."""

import os
from pathlib import Path
from typing import Any

from astar_planner.errors import InputError, shown


def parse_file(name: str, file: Any) -> Path:
    """The path, with `~` expanded. Raises InputError, which calls the file `name`."""
    try:
        if b"\0" not in os.fsencode(file):
            return Path(os.path.expanduser(os.fsdecode(file)))
    except (TypeError, UnicodeError):
        pass
    raise InputError(f"{name} must be the name of a file, not {shown(file)}")
