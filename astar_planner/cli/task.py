"""`astar-planner task`."""

import argparse
import json
import sys
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.loading import load_grid
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.tasks import TaskPlan, TaskSettings, load_places, plan_task


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "find the cheapest plan for a PDDL task"
    parser = options.add_command(commands, "task", about, run, plot="draw the moves on the map")
    parser.add_argument("domain", type=Path, metavar="DOMAIN", help="a PDDL domain")
    parser.add_argument("problem", type=Path, metavar="PROBLEM", help="one of its problems")
    parser.add_argument("--map", type=Path, help=f"{options.MAP_HELP}, whose paths are the moves")
    parser.add_argument(
        "--places", type=Path, metavar="FILE", help="YAML with `name: [x, y]` for each place on it"
    )
    options.add_settings(parser, Settings, TaskSettings)


def run(arguments: argparse.Namespace) -> int:
    """Solve a task, and return the exit code: 0 with a plan, and 1 with none."""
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
    moves = [path for path in result.paths if path]
    if arguments.plot and moves:
        draw = outputs.viz("picture").draw_errand
        outputs.plot(arguments.plot, draw(planner, places, moves, arguments.problem.name))
    elif arguments.plot:
        print(f"the plan has no move, so {arguments.plot} was not written", file=sys.stderr)
    print(_as_json(result) if arguments.json else _as_plan_file(result))
    for note in result.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def _planner(arguments: argparse.Namespace, settings: Settings) -> Planner | None:
    if (arguments.map is None) != (arguments.places is None):
        raise InputError("--map and --places must be given together")
    if arguments.map is None:
        return None
    each_path = replace(settings, max_planning_time=settings.job_time_limit)
    planner = Planner(load_grid(arguments.map, settings.max_memory), each_path)
    outputs.protect_inputs(arguments, *planner.files)
    return planner


def _as_json(result: TaskPlan) -> str:
    paths = [path and outputs.as_json(path) for path in result.paths]
    return json.dumps(outputs.as_json(replace(result, paths=())) | {"paths": paths})


def _as_plan_file(result: TaskPlan) -> str:
    kind = "unit" if result.unit_cost else "general"
    return "\n".join([*result.plan, f"; cost = {result.cost} ({kind} cost)"])
