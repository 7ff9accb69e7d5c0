"""The folder of saved incidents: where it is, which of its files are ours, and how much it holds.

A file is ours if it is a regular file, with a name that `name_for` could have given it. No other
file is counted or deleted, so renaming an incident keeps it.
"""

import math
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from astar_planner.errors import InputError
from astar_planner.files import SCRATCH_SUFFIX, parse_file, reading, saving_folder, write_atomically
from astar_planner.navigation.incident import FORMAT
from astar_planner.settings import AUTO

_NAME = re.compile(r"incident_\d{8}T\d{6}_\d{6}Z\.json")
# On most file systems, a file takes up whole blocks of this size.
_BLOCK_BYTES = 4096


class _Entry(NamedTuple):
    """One of our files. Entries sort from the oldest to the newest."""

    modified_ns: int
    file: Path
    disk_bytes: int


def folder_for(setting: str, namespace: str) -> Path:
    """Return the folder that the setting `incident_folder` names. Raises InputError."""
    if setting == AUTO:
        return saving_folder(namespace) / "incidents"
    return parse_file("incident_folder", setting).absolute()


def name_for(time: datetime) -> str:
    """Return the name of the file for an incident that began at some time."""
    return f"incident_{time.astimezone(UTC):%Y%m%dT%H%M%S_%f}Z.json"


def store(file: Path, content: bytes, limit_bytes: float) -> None:
    """Write an incident's file, after deleting the oldest that would exceed the folder's limit.

    Raises:
        InputError: The content alone is too large, or the folder cannot be written to.
    """
    needed = _disk_bytes(len(content))
    if len(content) > FORMAT.max_bytes:
        raise InputError(f"it takes {needed:,} bytes, and a file may hold {FORMAT.max_bytes:,}")
    if needed > limit_bytes:
        raise InputError(f"it takes {needed:,} bytes; raise incident_disk_limit")
    try:
        entries = _entries(file.parent.glob("incident_*"))
        total = needed + sum(entry.disk_bytes for entry in entries)
        while total > limit_bytes:
            oldest = entries.pop(0)
            oldest.file.unlink(missing_ok=True)
            total -= oldest.disk_bytes
    except OSError as error:
        raise InputError(f"cannot make room in {file.parent}: {error.strerror}") from error
    write_atomically(file, content)


def newest_in(folder: Path) -> Path:
    """Return the newest incident's file in a folder or below it. Raises InputError if none."""
    with reading(folder):
        entries = _entries(folder.rglob("incident_*.json"))
    if not entries:
        raise InputError(
            f"no incident has been saved in {folder}; name a file, or the node's incident_folder"
        )
    return entries[-1].file


def _entries(files: Iterable[Path]) -> list[_Entry]:
    """Return those of some files that are ours, oldest first. A half-written one counts too."""
    entries = []
    for file in files:
        if not _NAME.fullmatch(file.name.removesuffix(SCRATCH_SUFFIX)):
            continue
        # Another node that shares the folder may have just deleted it.
        with suppress(FileNotFoundError):
            status = file.lstat()
            if stat.S_ISREG(status.st_mode):
                entries.append(_Entry(status.st_mtime_ns, file, _disk_bytes(status.st_size)))
    return sorted(entries)


def _disk_bytes(size: int) -> int:
    return math.ceil(size / _BLOCK_BYTES) * _BLOCK_BYTES
