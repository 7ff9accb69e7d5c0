"""`astar-planner compare`."""

import argparse
import json
from dataclasses import fields, replace
from typing import Any

from astar_planner.cli import options, outputs
from astar_planner.comparison import Trial, trials
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import parse_pose
from astar_planner.maps.loading import load_grid
from astar_planner.paths.path import Path
from astar_planner.registry import ALGORITHMS
from astar_planner.settings import Settings, spec_of

_ROW = "{:14}{:11}{:>10}{:>10}{:>7}{:>12}{:>10}  {}"
_HEADINGS = ("algorithm", "heuristic", "cost", "length", "bound", "expansions", "time (ms)", "")


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    parser = options.add_command(
        commands,
        "compare",
        "run several searches on one query",
        run,
        plot="draw the searches side by side",
    )
    options.add_map(parser, "start", "goal")
    parser.add_argument(
        "--algorithms", nargs="+", metavar="NAME", help="default: all but hybrid_astar"
    )
    parser.add_argument("--heuristics", nargs="+", metavar="NAME", help="default: auto")
    options.add_settings(parser, Settings)


def run(arguments: argparse.Namespace) -> int:
    """Run the searches, and return 0 if any found a path, or else 1.

    Raise InputError if none of them could be run.
    """
    settings = _settings(arguments)
    algorithms = _algorithms(arguments, settings)
    heuristics = _names("heuristic", arguments.heuristics or [settings.heuristic])
    stops = parse_pose("start", arguments.start), parse_pose("goal", arguments.goal)
    grid = load_grid(arguments.map, settings.max_memory)
    sheet = outputs.viz("searches").Sheet(stops) if arguments.plot else None
    rows: list[dict[str, Any]] = []
    for trial in trials(grid, settings, stops, algorithms, heuristics):
        if sheet and trial.planner:
            outputs.protect_inputs(arguments, *trial.planner.files)
            sheet.add(trial)
        if not arguments.json:
            if not rows:
                print(_ROW.format(*_HEADINGS).rstrip())
            print(_line(trial))
        rows.append(_as_json(trial))
        del trial  # Its planner must go before the next is made.
    if all(row.get("reason") == "bad_input" for row in rows):
        raise InputError(rows[0]["message"])
    if sheet:
        outputs.plot(arguments.plot, sheet.draw())
    if arguments.json:
        print(json.dumps({"results": rows}))
    return 0 if any("cost" in row for row in rows) else 1


def _settings(arguments: argparse.Namespace) -> Settings:
    """Return the settings that all the searches share. Raise InputError for flags that clash."""
    for name in ("algorithm", "heuristic"):
        if getattr(arguments, f"{name}s"):
            options.refuse_flags(arguments, [name], f"cannot go with --{name}s; add it to those")
    settings = options.settings_from(arguments, Settings)
    # Smoothing would hide the differences between the searches.
    return settings if arguments.smooth else replace(settings, smooth=False)


def _algorithms(arguments: argparse.Namespace, settings: Settings) -> list[str]:
    """Return the algorithms that the flags name, or else all that do not steer."""
    if arguments.algorithms:
        return _names("algorithm", arguments.algorithms)
    if arguments.algorithm:
        return _names("algorithm", [settings.algorithm])
    return _names("algorithm", [name for name in ALGORITHMS if not ALGORITHMS[name].steers])


def _names(setting: str, words: Any) -> list[str]:
    """Return the checked values of a setting, from words that may be joined by commas."""
    spec = next(spec_of(item) for item in fields(Settings) if item.name == setting)
    return [spec.parse(setting, name) for word in words for name in word.strip(",").split(",")]


def _line(trial: Trial) -> str:
    path = trial.outcome
    figures = ["-"] * 5
    if isinstance(path, Path):
        figures = [f"{path.cost:.3f}", f"{path.length:.3f}", f"{path.bound:.3g}"]
        figures += [str(path.expanded), f"{1000 * path.planning_time:.2f}"]
    return _ROW.format(trial.algorithm, trial.heuristic, *figures, trial.remark).rstrip()


def _as_json(trial: Trial) -> dict[str, Any]:
    row = {"algorithm": trial.algorithm, "heuristic": trial.heuristic, "message": trial.remark}
    if isinstance(trial.outcome, Path):
        path = outputs.as_json(trial.outcome)
        names = ("cost", "length", "bound", "expanded", "planning_time")
        return row | {name: path[name] for name in names}
    error = trial.outcome
    return row | {"reason": error.reason if isinstance(error, PlanningError) else "bad_input"}
