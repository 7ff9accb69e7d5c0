"""`astar-planner cover` and `astar-planner simulate-cover`."""

import argparse
import json
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from astar_planner.cli import options, outputs
from astar_planner.cli.simulate import play
from astar_planner.coverage.route import CoveragePath
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import PlanningError
from astar_planner.maps.loading import load_grid
from astar_planner.navigation.driver import DriverSettings
from astar_planner.navigation.follower import FollowerSettings
from astar_planner.navigation.job import CleaningSettings, read_cleaning_params
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.sim.cleaning import CleaningScenario, CleaningSimulation

_SIMULATED = (
    NavigationSettings,
    FollowerSettings,
    CleaningScenario,
    CoverageSettings,
    CleaningSettings,
    DriverSettings,
)
_POSE: dict[str, Any] = {"nargs": "+", "type": float, "metavar": ("X Y", "YAW")}


def register(commands: Any) -> None:
    """Add both commands to argparse's subparsers."""
    cover = commands.add_parser("cover", help="plan a route that cleans the floor")
    simulate = commands.add_parser("simulate-cover", help="drive a cleaning job, with a lidar")
    for parser in (cover, simulate):
        parser.add_argument("map", type=Path, metavar="MAP", help=options.MAP_HELP)
        parser.add_argument("--start", required=True, help="in the map's frame", **_POSE)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    ending = cover.add_mutually_exclusive_group()
    ending.add_argument("--dock", help="where the route ends", **_POSE)
    ending.add_argument("--return-to-dock", action="store_true", help="end it at the start")
    cover.add_argument("--csv", type=Path, metavar="FILE", help="write x,y,yaw,cleaning rows")
    cover.add_argument("--plot", type=Path, metavar="FILE", help="draw the route")
    options.add_settings(cover, CoverageSettings, Settings)
    cover.set_defaults(run=run)
    simulate.add_argument("--animate", type=Path, metavar="FILE.gif", help="film the job")
    options.add_settings(simulate, *_SIMULATED[::-1], Settings)
    simulate.set_defaults(run=run_simulation)


def run(arguments: argparse.Namespace) -> int:
    """0 with a route, 1 with none."""
    settings_of = partial(options.settings_from, arguments, read=read_cleaning_params)
    settings, job = settings_of(Settings), settings_of(CoverageSettings)
    if arguments.plot:
        outputs.require_picture(arguments.plot)
    planner = Planner(load_grid(arguments.map, settings.max_memory), **asdict(settings))
    outputs.protect_inputs((arguments.plot, arguments.csv), (*planner.files, arguments.params))
    dock = arguments.start if arguments.return_to_dock else arguments.dock

    outcome: CoveragePath | PlanningError
    try:
        outcome = planner.cover(arguments.start, dock=dock, **asdict(job))
    except PlanningError as error:
        outcome = error
    if arguments.plot:
        # Matplotlib is optional, and slow to import.
        from astar_planner.viz.cleaning import draw_cover

        stops = [arguments.start, dock] if dock else [arguments.start]
        with outputs.writing(arguments.plot):
            draw_cover(planner, stops, job.zone, outcome, arguments.map.name).savefig(
                arguments.plot
            )
        print(f"wrote {arguments.plot}", file=sys.stderr)
    if isinstance(outcome, PlanningError):
        return outputs.report_failure(outcome, arguments.json)
    if arguments.csv:
        with outputs.writing(arguments.csv):
            arguments.csv.write_text(_as_csv(outcome), encoding="utf-8")
    area = int(outcome.floor.sum()) * planner.frame.resolution**2
    print(json.dumps(_as_json(outcome, area)) if arguments.json else _summary(outcome, area))
    return 0


def run_simulation(arguments: argparse.Namespace) -> int:
    """0 if the job was done without a collision, otherwise 1."""
    groups: tuple[Any, ...] = (Settings, *_SIMULATED)
    planning, *others = (
        options.settings_from(arguments, group, read_cleaning_params) for group in groups
    )
    if arguments.animate:
        outputs.require_picture(arguments.animate, (".gif",))
    grid = load_grid(arguments.map, planning.max_memory)
    outputs.protect_inputs((arguments.animate,), (*grid.files, arguments.params))
    return play(CleaningSimulation(grid, arguments.start, planning, *others), arguments)


def _as_json(route: CoveragePath, floor_area: float) -> dict[str, Any]:
    values = outputs.as_json(replace(route, floor=route.floor[:0], patches=()))
    del values["floor"], values["tight_gaps"]
    patches = [patch._asdict() | {"cells": patch.cells.tolist()} for patch in route.patches]
    return values | {"floor_area": floor_area, "patches": patches}


def _as_csv(route: CoveragePath) -> str:
    rows = zip(route.poses.tolist(), route.cleaning.tolist(), strict=True)
    lines = (f"{x!r},{y!r},{yaw!r},{cleaning:d}\n" for (x, y, yaw), cleaning in rows)
    return "x,y,yaw,cleaning\n" + "".join(lines)


def _summary(route: CoveragePath, floor_area: float) -> str:
    lines = [
        f"route of {route.length:.1f} m, of which {route.cleaning_length:.1f} m clean; "
        f"{len(route.poses)} poses in {1000 * route.planning_time:.0f} ms",
        f"covers {route.covered:.2%} of {floor_area:.1f} m^2; patches left: {len(route.patches)}",
    ]
    return "\n".join([*lines, *(f"note: {note}" for note in route.notes)])
