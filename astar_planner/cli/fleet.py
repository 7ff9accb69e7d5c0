"""`astar-planner fleet`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, PlanningError
from astar_planner.fleet import Fleet, Schedule, plan_on_cells, read_scen, read_trips
from astar_planner.fleet.mapf.cells import NEAREST_ON_CELLS
from astar_planner.fleet.settings import FLEET_GROUPS, FleetSettings
from astar_planner.maps.frame import GridFrame
from astar_planner.maps.layers import Layers
from astar_planner.maps.loading import load_grid
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS
from astar_planner.settings import Settings

_FOR_ONE_ROBOT = ("heuristic", "heuristic_weight", "connectivity")


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "plan for many robots that must not meet"
    parser = options.add_command(commands, "fleet", about, run, animate="film the schedule")
    options.add_map(parser)
    about = "starts and goals: a MovingAI .scen in cells, or a .yaml in metres"
    parser.add_argument("scenario", type=Path, metavar="SCEN", help=about)
    parser.add_argument("--agents", type=int, metavar="N", help="take only the first N robots")
    options.add_settings(parser, Settings, FleetSettings)


def run(arguments: argparse.Namespace) -> int:
    """Plan for a fleet, and return the exit code: 0 with a schedule, and 1 with none."""
    settings = options.settings_from(arguments, Settings, _read_params)
    options.refuse_flags(arguments, _FOR_ONE_ROBOT, "is for one robot's search, not a fleet's")
    fleet = options.settings_from(arguments, FleetSettings, _read_params)
    grid = load_grid(arguments.map, settings.max_memory)
    layers = Layers(grid, settings)
    outputs.protect_inputs(arguments, *layers.files, arguments.scenario)
    trips = _trips(arguments, grid)

    in_cells = isinstance(trips, list)
    is_movingai = arguments.map.suffix.lower() == ".map"
    is_small = 2 * settings.robot.radius + fleet.gap(settings) <= NEAREST_ON_CELLS
    on_cells = in_cells and is_movingai and is_small
    values = asdict(settings) | asdict(fleet)
    pixels = _Pixels(grid.frame, is_movingai)
    try:
        if on_cells:
            schedule = plan_on_cells(grid, trips, **values)
        else:
            if in_cells:
                trips = [[pixels.to_world(end) for end in trip] for trip in trips]
            schedule = Fleet(grid, **values).plan(trips)
    except PlanningError as error:
        robots = getattr(error, "robots", ())
        return outputs.report_failure(error, arguments.json, "schedule", robots=robots)

    if arguments.animate:
        animate_fleet = outputs.viz("fleet").animate_fleet
        with outputs.writing(arguments.animate):
            animate_fleet(arguments.animate, grid.frame, layers.merged, settings, schedule)
    _report(schedule, pixels if in_cells and not on_cells else None, arguments.json)
    return 0


class _Pixels:
    """Converts between metres and a scenario's cells, whose rows count from the file's top."""

    def __init__(self, frame: GridFrame, is_movingai: bool) -> None:
        self._frame = frame
        self._is_movingai = is_movingai

    def to_world(self, pixel: Any) -> tuple[float, float]:
        column, row = pixel
        return self._frame.centre(self._flipped(row), column)

    def from_world(self, points: Any) -> list[list[int]]:
        columns, rows = np.floor(self._frame.to_grid(*points.T)).astype(int)
        return np.column_stack((columns, self._flipped(rows))).tolist()

    def _flipped(self, row: Any) -> Any:
        return row if self._is_movingai else self._frame.rows - 1 - row


def _read_params(file: Path) -> dict[str, Any]:
    """Read a parameter file that is meant for the fleet's node or for the planner's."""
    return read_params(file, node="fleet_node", groups=(*FLEET_GROUPS, *NODE_GROUPS))


def _trips(arguments: argparse.Namespace, grid: OccupancyMap) -> list[Any] | dict[str, Any]:
    """Read the scenario, and return a list of trips in cells or a dict of trips in metres."""
    file = arguments.scenario
    count = arguments.agents
    in_metres = file.suffix.lower() in (".yaml", ".yml")
    trips: list[Any] = (
        [*read_trips(file).items()] if in_metres else read_scen(file, grid.cells.shape)
    )
    if count is not None and not 1 <= count <= len(trips):
        raise InputError(f"--agents must be from 1 to the {len(trips)} in {file}, not {count}")
    return dict(trips[:count]) if in_metres else trips[:count]


def _report(schedule: Schedule, pixels: _Pixels | None, as_json: bool) -> None:
    if not as_json:
        is_least = schedule.sum_of_costs == schedule.lower_bound
        quality = "the least" if is_least else f"and none is below {schedule.lower_bound}"
        seconds = f" ({schedule.times[-1]:.1f} s)" if schedule.tracks else ""
        print(
            f"schedule for {len(schedule.paths)} robots in {schedule.makespan} steps{seconds}; "
            f"sum of costs {schedule.sum_of_costs}, {quality}; "
            f"planned in {1000 * schedule.planning_time:.0f} ms"
        )
        for note in schedule.notes:
            print(f"note: {note}")
        return
    result = {"paths": [path.tolist() for path in schedule.paths]}
    if schedule.tracks:
        result |= {"points": result["paths"], "times": schedule.times.tolist()}
    if pixels:
        result["paths"] = [pixels.from_world(path) for path in schedule.paths]
    fields = ["names", "sum_of_costs", "lower_bound", "bound", "makespan", "planning_time", "notes"]
    print(json.dumps(result | {name: getattr(schedule, name) for name in fields}))
