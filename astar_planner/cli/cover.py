"""`astar-planner cover` and `astar-planner simulate-cover`."""

import argparse
import json
import sys
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from astar_planner.cleaning.job import CleaningSettings, read_cleaning_params
from astar_planner.cli import options, outputs
from astar_planner.cli.simulate import play
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.coverage.route import CoveragePath
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Pose, parse_pose
from astar_planner.maps.geojson import PolygonMap, Projection
from astar_planner.maps.loading import load_grid
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.planner import Planner
from astar_planner.settings import Settings
from astar_planner.sim.cleaning import CleaningScenario, CleaningSimulation

_LEAST_COVERED = 0.5
_MASKS = "floor", "free", "rooms"
_SIMULATED = (
    NavigationSettings,
    FollowerSettings,
    CleaningScenario,
    CoverageSettings,
    CleaningSettings,
    DriverSettings,
)


def register(commands: Any) -> None:
    """Add both commands to argparse's subparsers."""
    files = {
        "csv": "write x,y,yaw,cleaning rows",
        "geojson": "write the route as lines, in the map file's degrees or metres",
        "plot": "draw the route",
    }
    cover = options.add_command(
        commands, "cover", "plan a route that cleans the floor", run, **files
    )
    options.add_map(cover, "start")
    ending = cover.add_mutually_exclusive_group()
    ending.add_argument("--dock", help="where the route ends", **options.POSE)
    ending.add_argument("--return-to-dock", action="store_true", help="end it at the start")
    about = "the start and the dock are LONGITUDE LATITUDE [YAW], on a .geojson map in degrees"
    cover.add_argument("--degrees", action="store_true", help=about)
    options.add_settings(cover, CoverageSettings, MotionLimits, Settings)
    about = "drive a cleaning job, with a lidar"
    simulate = options.add_command(
        commands, "simulate-cover", about, run_simulation, animate="film the job"
    )
    options.add_map(simulate, "start")
    options.add_settings(simulate, *_SIMULATED[::-1], Settings)


def run(arguments: argparse.Namespace) -> int:
    """Plan a cleaning route. The exit code is 0 if it does most of the job, and 1 if not."""
    settings_of = partial(options.settings_from, arguments, read=read_cleaning_params)
    settings = settings_of(Settings)
    job = settings_of(CoverageSettings)
    limits = settings_of(MotionLimits)
    grid = load_grid(arguments.map, settings.max_memory)
    planner = Planner(grid, settings)
    outputs.protect_inputs(arguments, *planner.files)
    projection = grid.projection if isinstance(grid, PolygonMap) else None
    start = arguments.start
    dock = start if arguments.return_to_dock else arguments.dock
    if arguments.degrees:
        start = _in_metres("start", start, projection)
        dock = dock and _in_metres("dock", dock, projection)

    outcome: CoveragePath | PlanningError
    try:
        outcome = planner.cover(start, dock=dock, **asdict(job), **asdict(limits))
    except PlanningError as error:
        outcome = error
    if arguments.plot:
        stops = [start, dock] if dock else [start]
        draw = outputs.viz("picture").draw_cover
        outputs.plot(arguments.plot, draw(planner, stops, job.zone, outcome, arguments.map.name))
    if isinstance(outcome, PlanningError):
        return outputs.report_failure(outcome, arguments.json)
    if arguments.csv:
        with outputs.writing(arguments.csv, announce=False):
            arguments.csv.write_text(_as_csv(outcome), encoding="utf-8")
    if arguments.geojson:
        with outputs.writing(arguments.geojson, announce=False):
            arguments.geojson.write_text(json.dumps(outcome.as_geojson(projection)), "utf-8")
    area = int(outcome.floor.sum()) * planner.frame.resolution**2
    print(json.dumps(_as_json(outcome, area)) if arguments.json else _summary(outcome, area))
    if outcome.covered < _LEAST_COVERED:
        print(f"most of the job is undone: it covers {outcome.covered:.1%}", file=sys.stderr)
        return 1
    return 0


def _in_metres(name: str, pose: Pose, projection: Projection | None) -> Pose:
    if projection is None:
        raise InputError("--degrees needs a .geojson map whose coordinates are degrees")
    longitude, latitude, *yaw = parse_pose(name, pose)
    return *projection.to_metres((longitude, latitude)).tolist(), *yaw


def run_simulation(arguments: argparse.Namespace) -> int:
    """Simulate a cleaning job, and return 0 if it was done without a collision, or else 1."""
    groups: tuple[Any, ...] = (Settings, *_SIMULATED)
    planning, *others = (
        options.settings_from(arguments, group, read_cleaning_params) for group in groups
    )
    grid = load_grid(arguments.map, planning.max_memory)
    outputs.protect_inputs(arguments, *grid.files)
    return play(CleaningSimulation(grid, arguments.start, planning, *others), arguments)


def _as_json(route: CoveragePath, floor_area: float) -> dict[str, Any]:
    values = outputs.as_json(replace(route, **dict.fromkeys(_MASKS), patches=()))  # type: ignore[arg-type]
    values = {name: it for name, it in values.items() if name not in _MASKS}
    patches = [patch._asdict() | {"cells": patch.cells.tolist()} for patch in route.patches]
    return values | {
        "floor_area": floor_area,
        "free_area": _free_area(route, floor_area),
        "patches": patches,
    }


def _free_area(route: CoveragePath, floor_area: float) -> float:
    return floor_area * int(route.free.sum()) / int(route.floor.sum())


def _as_csv(route: CoveragePath) -> str:
    rows = zip(route.poses.tolist(), route.cleaning.tolist(), strict=True)
    lines = (f"{x!r},{y!r},{yaw!r},{cleaning:d}\n" for (x, y, yaw), cleaning in rows)
    return "x,y,yaw,cleaning\n" + "".join(lines)


def _summary(route: CoveragePath, floor_area: float) -> str:
    lines = [
        f"route of {route.length:.1f} m, of which {route.cleaning_length:.1f} m clean; "
        f"{len(route.poses)} poses in {1000 * route.planning_time:.0f} ms",
        f"it takes {route.duration / 60:.1f} minutes",
        f"covers {route.covered:.2%} of {floor_area:.1f} m^2; patches left: {len(route.patches)}",
        f"that is {route.covered_of_free:.2%} of all {_free_area(route, floor_area):.1f} m^2 "
        f"of free floor; rooms: {len(set(route.rooms[route.floor].tolist()))}",
    ]
    return "\n".join([*lines, *(f"note: {note}" for note in route.notes)])
