"""`astar-planner task`. It imports `astar_planner.tasks` only when it is the command that runs."""

import argparse
import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.loading import load_grid
from astar_planner.planner import Planner, Pose
from astar_planner.settings import Settings

if TYPE_CHECKING:
    from astar_planner.tasks import TaskPlan

_HELP = "find the cheapest plan for a PDDL task"


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers. Its words pass through, for `run` to parse."""
    task = commands.add_parser("task", help=_HELP, add_help=False, prefix_chars="\0")
    task.add_argument("words", nargs="*")
    parser = type(task)(prog=task.prog, description=_HELP, conflict_handler="resolve")
    task.set_defaults(run=lambda arguments: run(parser, arguments.words))


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("domain", type=Path, metavar="DOMAIN", help="a PDDL domain")
    parser.add_argument("problem", type=Path, metavar="PROBLEM", help="one of its problems")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--map", type=Path, help=f"{options.MAP_HELP}, whose paths are the moves")
    parser.add_argument(
        "--places", type=Path, metavar="FILE", help="YAML with `name: [x, y]` for each place on it"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the moves on the map")


def run(parser: argparse.ArgumentParser, words: list[str]) -> int:
    """0 with a plan, 1 with none."""
    from astar_planner.tasks import TaskSettings, load_places, plan_task

    _add_arguments(parser)
    options.add_settings(parser, Settings, TaskSettings)
    arguments = parser.parse_args(words)
    if arguments.map is None and arguments.places is None:
        own = ("max_planning_time", "max_memory", *options.names_of(TaskSettings))
        for_maps = [*options.names_of(Settings, but=own), "distance_function", "plot"]
        options.refuse_flags(arguments, for_maps, "needs --map and --places")
    # Where both groups have a name, the flag is the task's and --params is the path planner's.
    flags = {item.name: vars(arguments).pop(item.name) for item in fields(TaskSettings)}
    chosen = TaskSettings(**{name: value for name, value in flags.items() if value is not None})
    settings = options.settings_from(arguments, Settings)
    planner = _planner(arguments, settings)
    places = load_places(arguments.places) if planner else None
    try:
        result = plan_task(
            arguments.domain,
            arguments.problem,
            planner,
            places,
            max_planning_time=settings.max_planning_time,
            max_memory=settings.max_memory,
            **asdict(chosen),
        )
    except PlanningError as error:
        return outputs.report_failure(error, arguments.json, "plan")
    if arguments.plot and planner and places:
        _write_picture(arguments, planner, places, result)
    print(_as_json(result) if arguments.json else _as_plan_file(result))
    for note in result.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def _planner(arguments: argparse.Namespace, settings: Settings) -> Planner | None:
    if (arguments.map is None) != (arguments.places is None):
        raise InputError("--map and --places must be given together")
    if arguments.map is None:
        return None
    if arguments.plot:
        outputs.require_picture(arguments.plot)
    each_path = replace(settings, max_planning_time=settings.job_time_limit)
    planner = Planner(load_grid(arguments.map, settings.max_memory), **asdict(each_path))
    outputs.protect_inputs([arguments.plot], planner.files)
    return planner


def _write_picture(
    arguments: argparse.Namespace, planner: Planner, places: Mapping[str, Pose], result: "TaskPlan"
) -> None:
    # Matplotlib is optional, and slow to import.
    from astar_planner.viz.errand import draw_errand

    moves = [path for path in result.paths if path]
    if not moves:
        print(f"the plan has no move, so {arguments.plot} was not written", file=sys.stderr)
        return
    with outputs.writing(arguments.plot):
        draw_errand(planner, places, moves, arguments.problem.name).savefig(arguments.plot)
    print(f"wrote {arguments.plot}", file=sys.stderr)


def _as_json(result: "TaskPlan") -> str:
    paths = [path and outputs.as_json(path) for path in result.paths]
    return json.dumps(outputs.as_json(replace(result, paths=())) | {"paths": paths})


def _as_plan_file(result: "TaskPlan") -> str:
    kind = "unit" if result.unit_cost else "general"
    return "\n".join([*result.plan, f"; cost = {result.cost} ({kind} cost)"])
