"""Reads users' files and saves the nodes' own, and turns their faults into InputErrors.

YAML's values all stay text.
"""

import base64
import codecs
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray

from astar_planner.errors import InputError, shown

# These two leave room for the largest list of zones, however it is laid out.
MAX_BYTES = 20_000_000
MAX_VALUES = 700_000
_MAX_DEPTH = 100
# libyaml is ten times as fast, and PyYAML's wheels and distributions' packages all have it.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
# What parsing raises when a saved file has a value that is missing, or of the wrong kind.
_DAMAGE = ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError, zlib.error

SCRATCH_SUFFIX = ".new"
"""What `write_atomically` adds to a file's name until the file is whole."""

T = TypeVar("T")


class _Anchored(NamedTuple):
    """What an alias stands for, and how large that is."""

    value: Any
    values: int
    characters: int
    depth: int


class _Document:
    """Builds text, lists and dicts from YAML's events, and stops as soon as there are too many.

    An alias counts as all that it stands for, since a few lines of them can stand for more than any
    reader could walk through. Its methods raise `yaml.YAMLError`.
    """

    def __init__(self, text: str) -> None:
        self._next_event = _LOADER(text).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def read(self) -> Any:
        """Return the only document's value, or None if there is no document."""
        self._next_event()  # The stream's start.
        if isinstance(self._next_event(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next_event(), 0)
        self._next_event()  # The document's end.
        event = self._next_event()
        if not isinstance(event, yaml.StreamEndEvent):
            raise _fault("it has a second document", event)
        return value

    def _value(self, event: Any, depth: int) -> Any:
        """Return the value that begins with an event, inside `depth` lists and mappings."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(f"alias {shown(event.anchor)} names no earlier, whole value", event)
            anchored = self._anchors[event.anchor]
            self._count(event, anchored.values, anchored.characters, depth + anchored.depth)
            return anchored.value
        if event.anchor is None:
            return self._written_value(event, depth)
        values_before = self._values
        characters_before = self._characters
        deepest_before = self._deepest
        self._deepest = depth
        value = self._written_value(event, depth)
        self._anchors[event.anchor] = _Anchored(
            value,
            values=self._values - values_before,
            characters=self._characters - characters_before,
            depth=self._deepest - depth,
        )
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _written_value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
            return event.value
        self._count(event, 1, 0, depth)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items = []
        while not isinstance(event := self._next_event(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        """Read a mapping.

        A key with two values is refused, since ROS and PyYAML would each take a different one.
        """
        mapping: dict[str, Any] = {}
        first_events: dict[str, Any] = {}
        while not isinstance(event := self._next_event(), yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise _fault("a key must be text, not a list or a mapping", event)
            value = self._value(self._next_event(), depth)
            first = first_events.setdefault(key, event)
            if mapping.setdefault(key, value) != value:
                raise _fault(f"{shown(key)} is given twice, with different values", first)
        return mapping

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
        if depth > _MAX_DEPTH:
            raise _fault("it is nested too deeply", event)
        if self._values > MAX_VALUES:
            raise _fault(f"it may hold {MAX_VALUES:,} values at most", event)
        if self._characters > MAX_BYTES:
            raise _fault("its aliases make it too large", event)


def _fault(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _text_of(content: bytes) -> str:
    """Decode a file's bytes.

    A stray byte is replaced, which does no harm as it is mostly in a comment.
    """
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    # JSON writes an emoji as two escapes, which libyaml refuses.
    return _SURROGATE_PAIR.sub(
        lambda pair: bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"), text
    )


def read_mapping(path: Path) -> dict[str, Any]:
    """Return the `key: value` pairs of a YAML file. Raises InputError for anything else."""
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected YAML with `key: value` lines")
    return document


def read_yaml(path: Path) -> Any:
    """Return what a YAML file holds, as text, lists and dicts. Raises InputError."""
    content = bytearray()
    with reading(path), path.open("rb") as file:
        while len(content) <= MAX_BYTES and (block := file.read(1 << 16)):
            content += block
    return parse_yaml(path, bytes(content))


def parse_yaml(source: Path | str, content: bytes) -> Any:
    """Return what some bytes of YAML hold, as text, lists and dicts.

    Raises InputError, whose message begins with `source`.
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"{source}: a YAML file may hold {MAX_BYTES:,} bytes at most")
    text = _text_of(content)
    try:
        return _Document(text).read()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or ""
        if error.problem_mark and problem.startswith("found character that"):
            found = text[error.problem_mark.index :][:1]
            problem = f"found {shown(found)}, which cannot begin or indent a value"
        if "\xa0" in text:
            problem += "; is a no-break space in place of a space?"
        raise InputError(f"{source}{line}: not valid YAML: {problem}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source}: not UTF-8 text: {error.reason}") from error
    except (OverflowError, ValueError) as error:  # An escape such as "\UFFFFFFFF".
        raise InputError(f"{source}: not valid YAML: {error}") from error


def parse_file(name: str, file: Any) -> Path:
    """Return a file's path, with `~` expanded. Raises InputError, which calls the file `name`."""
    try:
        if b"\0" not in os.fsencode(file):
            return Path(os.path.expanduser(os.fsdecode(file)))
    except (TypeError, UnicodeError):
        pass
    raise InputError(f"{name} must be the name of a file, not {shown(file)}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to open, decode or parse a file into an InputError that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: {error.reason}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def saving_folder(namespace: str = "") -> Path:
    """Return the folder in ROS_HOME, or in ~/.ros, where the nodes of a namespace save files."""
    home = parse_file("ROS_HOME", os.environ.get("ROS_HOME") or "~/.ros")
    return home / "astar_planner" / namespace.strip("/")


def write_atomically(file: Path, content: bytes) -> None:
    """Write a file, and make its folder. The file holds either all of the content or what it had.

    Raises InputError, and then leaves no part of the content on the disk.
    """
    scratch = file.with_name(file.name + SCRATCH_SUFFIX)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(file)
    except OSError as error:
        with suppress(OSError):
            scratch.unlink()
        raise InputError(f"cannot write {file}: {error.strerror}") from error


class SavedFormat(NamedTuple):
    """A kind of file that a node saves.

    The file is JSON. It has a `version`, a body under the format's name, and in `crc32` the CRC-32
    of the body's JSON with its keys sorted.
    """

    name: str
    """What one file holds, such as "job"."""
    version: int
    max_bytes: int

    def encode(self, body: dict[str, Any]) -> bytes:
        """Return the content of a file that holds `body`."""
        document = {"version": self.version, "crc32": _checksum(body), self.name: body}
        return json.dumps(document).encode()

    def read(self, file: Path, parse: Callable[[dict[str, Any]], T]) -> T:
        """Return what `parse` makes of a file's body.

        Raises:
            InputError: The file is unreadable, too large, of another version or damaged. A body
                that `parse` fails on counts as damaged.
        """
        with reading(file):
            size = file.stat().st_size
            if size > self.max_bytes:
                raise InputError(f"a saved {self.name} may hold {self.max_bytes:,} bytes at most")
            with file.open("rb") as stream:
                content = stream.read(size)
            try:
                return parse(self._body_of(json.loads(content)))
            except InputError:
                raise
            except _DAMAGE as error:
                problem = f"it has no {error}" if isinstance(error, KeyError) else error
                raise InputError(
                    f"it is damaged, or is not a saved {self.name}: {problem}"
                ) from error

    def _body_of(self, document: dict[str, Any]) -> dict[str, Any]:
        version = document["version"]
        if version != self.version:
            raise InputError(
                f"its version is {shown(version)}, and this release reads {self.version}"
            )
        body = document[self.name]
        if _checksum(body) != document["crc32"]:
            raise InputError("it is damaged: its checksum is wrong")
        return body


def _checksum(body: Any) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True).encode())


def pack_bytes(data: bytes) -> str:
    """Return some bytes as text for JSON: compressed with zlib, and in base64."""
    return base64.b64encode(zlib.compress(data)).decode()


def unpack_bytes(text: str, size: int) -> bytes:
    """Return the bytes that `pack_bytes` was given, but never more than `size`, which is over 0."""
    return zlib.decompressobj().decompress(base64.b64decode(text), size)


def pack_mask(mask: NDArray[np.bool_]) -> str:
    """Return a mask as text for JSON: its bits, row by row, as `pack_bytes` packs them."""
    return pack_bytes(np.packbits(mask).tobytes())


def unpack_mask(text: str, rows: int, columns: int) -> NDArray[np.bool_]:
    """Return the mask that `pack_mask` was given. Raises ValueError if it has too few cells."""
    data = unpack_bytes(text, rows * columns // 8 + 1)
    bits = np.unpackbits(np.frombuffer(data, dtype=np.uint8))[: rows * columns]
    return bits.reshape(rows, columns).view(np.bool_)
