"""Parses the command line, and turns failures into messages and exit codes."""

import argparse
import json
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from astar_planner import __version__
from astar_planner.cli import (
    compare,
    cover,
    explain,
    fleet,
    info,
    options,
    outputs,
    plan,
    route,
    simulate,
    task,
    world,
)
from astar_planner.errors import InputError

_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(allow_abbrev=False, **details)
        # Before Python 3.14, argparse takes a coordinate such as -1e-3 for a flag.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)

    def error(self, message: str) -> Any:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line, with a subparser for each command."""
    parser = _Parser(prog="astar-planner", description="Plan safe paths on occupancy grids.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")
    for module in (plan, compare, route, simulate, cover, fleet, task, explain, info, world):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code: 0 with a result, 1 with none, 2 on bad input."""
    words = sys.argv[1:] if argv is None else argv
    parser = build_parser()
    logging.basicConfig(format="warning: %(message)s")
    try:
        arguments = parser.parse_args(words)
        outputs.require_drawable(arguments)
        if hasattr(arguments, "has_poses"):
            options.resolve_poses(arguments)
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except (InputError, MemoryError) as error:
        message = str(error) if isinstance(error, InputError) else "the machine ran out of memory"
        print(f"error: {message}", file=sys.stderr)
        if "--json" in words:
            print(json.dumps({"reason": "bad_input", "message": message}))
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
