"""`astar-planner plan` and `astar-planner demo`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path as FilePath
from typing import Any

from astar_planner import samples
from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.loading import load_grid
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.settings import Settings

_STANDARD_OUTPUT = FilePath("-")


def register(commands: Any) -> None:
    """Add both commands to argparse's subparsers."""
    plan = commands.add_parser("plan", help="plan a path on a map")
    options.add_trip(plan)
    plan.add_argument(
        "--via",
        action="append",
        default=[],
        nargs="+",
        type=float,
        metavar=("X Y", "YAW"),
        help="a point to pass through; repeat it for more",
    )
    demo = commands.add_parser("demo", help="plan on a sample map and write demo.png")
    for parser in (plan, demo):
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.add_argument(
            "--csv", type=FilePath, metavar="FILE", help="write x,y,yaw rows; - prints them"
        )
        parser.add_argument(
            "--plot", type=FilePath, metavar="FILE", help="draw the path, or why there is none"
        )
        options.add_settings(parser, Settings)
        parser.set_defaults(run=run)
    demo.set_defaults(
        map=samples.OFFICE,
        start=samples.OFFICE_START,
        goal=samples.OFFICE_GOAL,
        via=[],
        plot=FilePath("demo.png"),
    )


def run(arguments: argparse.Namespace) -> int:
    """0 with a path, 1 with none."""
    settings = options.settings_from(arguments, Settings)
    if arguments.json and arguments.csv == _STANDARD_OUTPUT:
        raise InputError("--json and --csv - cannot both print; give --csv a file name")
    if arguments.plot:
        outputs.require_picture(arguments.plot)
    planner = Planner(load_grid(arguments.map, settings.max_memory), **asdict(settings))
    outputs.protect_inputs((arguments.plot, arguments.csv), (*planner.files, arguments.params))

    outcome: Path | PlanningError
    try:
        outcome = planner.plan(arguments.start, arguments.goal, arguments.via)
    except PlanningError as error:
        outcome = error
    if arguments.plot:
        _write_picture(arguments, planner, outcome)
    if isinstance(outcome, PlanningError):
        if arguments.json:
            print(json.dumps({"reason": outcome.reason, "message": outcome.message}))
        else:
            print(f"no path ({outcome.reason}): {outcome.message}", file=sys.stderr)
        return 1
    _report(arguments, outcome)
    return 0


def _write_picture(
    arguments: argparse.Namespace, planner: Planner, outcome: Path | PlanningError
) -> None:
    # Matplotlib is optional, and slow to import.
    from astar_planner.viz.picture import draw_plan

    stops = [arguments.start, *arguments.via, arguments.goal]
    with outputs.writing(arguments.plot):
        draw_plan(planner, stops, outcome, arguments.map.name).savefig(arguments.plot)
    print(f"wrote {arguments.plot}", file=sys.stderr)


def _report(arguments: argparse.Namespace, path: Path) -> None:
    if arguments.csv == _STANDARD_OUTPUT:
        print(_as_csv(path), end="")
    elif arguments.csv:
        with outputs.writing(arguments.csv):
            arguments.csv.write_text(_as_csv(path), encoding="utf-8")
    if arguments.json:
        print(json.dumps(outputs.as_json(path)))
        return
    stream = sys.stderr if arguments.csv == _STANDARD_OUTPUT else sys.stdout
    print(
        f"path of {path.length:.2f} m, cost {path.cost:.2f}, {len(path.poses)} poses; "
        f"{path.expanded} states expanded in {1000 * path.planning_time:.1f} ms",
        file=stream,
    )
    for note in path.notes:
        print(f"note: {note}", file=stream)


def _as_csv(path: Path) -> str:
    return "x,y,yaw\n" + "".join(f"{x!r},{y!r},{yaw!r}\n" for x, y, yaw in path.poses.tolist())
