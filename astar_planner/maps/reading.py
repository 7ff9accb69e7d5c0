"""Names the file in whatever goes wrong while a map is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from astar_planner.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to open, decode or parse into an InputError that begins with the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: {error.reason}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
