"""`astar-planner simulate`."""

import argparse
import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from astar_planner.cli import options, outputs
from astar_planner.control.settings import DriverSettings, FollowerSettings
from astar_planner.errors import InputError
from astar_planner.fleet.settings import FLEET_GROUPS, DispatchSettings, FleetSettings
from astar_planner.navigation.flight_settings import read_flight_params
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.navigation.params import has_section, read_params
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.fleet import FleetScenario, FleetSimulation
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Outcome, Simulation

_OF_FLEETS = FleetScenario, FleetSettings, DispatchSettings
_PROGRESS = "{percentage:3.0f}% {bar} {n:.1f} of {total:.1f} m{postfix}"


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "drive a robot with a lidar to a goal, or run a fleet"
    parser = options.add_command(commands, "simulate", about, run, animate="film the drive")
    options.add_map(parser, "start", "goal", required=False)
    options.add_via(parser)
    options.add_flight(parser)
    groups = Scenario, FollowerSettings, DriverSettings, NavigationSettings
    options.add_settings(parser, *groups, *_OF_FLEETS, *options.FLYING)


def run(arguments: argparse.Namespace) -> int:
    """Run the simulation, and return 0 if the robot arrived without a collision, or else 1."""
    if arguments.robots is not None:
        return _run_fleet(arguments)
    for group in _OF_FLEETS:
        options.refuse_flags(arguments, options.names_of(group), "needs --robots")
    if not (arguments.start and arguments.goal):
        raise InputError("simulate needs --start and --goal, or else --robots")
    read: Any = _read_params
    if options.flies(arguments):
        read = read_flight_params
        names = ["hardware", "people", "pose_noise", "delay", *options.names_of(DriverSettings)]
        options.refuse_flags(arguments, names, "is for a drive, not for a flight")
    source, planning = options.load(arguments, read)
    groups: Any = NavigationSettings, FollowerSettings, Scenario, DriverSettings
    others: Any = [options.settings_from(arguments, group, read) for group in groups]
    outputs.protect_inputs(arguments, *source.files)
    trip: Any = source, arguments.start, arguments.goal, planning, *others, arguments.via
    return play(Simulation(*trip), arguments)


def _run_fleet(arguments: argparse.Namespace) -> int:
    """Simulate a fleet's shift, and return 0 if there was no collision, or else 1."""
    alone = options.names_of(Scenario, but=("pose_noise", "delay", "seed"))
    alone += ["start", "goal", "animate", *options.names_of(NavigationSettings)]
    options.refuse_flags(arguments, alone, "is for one robot, not for --robots")
    if arguments.via or options.flies(arguments):
        raise InputError("a fleet drives on a 2-D map, with no --via")
    read = partial(read_params, node="fleet_node", groups=(*FOLLOWER_GROUPS, *FLEET_GROUPS))
    grid, planning = options.load(arguments, read)
    groups: Any = (
        FleetScenario,
        FollowerSettings,
        Scenario,
        DriverSettings,
        FleetSettings,
        DispatchSettings,
    )
    others: Any = [options.settings_from(arguments, group, read) for group in groups]
    shift = FleetSimulation(grid, planning, *others)
    for _ in tqdm(iter(shift.step, False), disable=None, leave=False):
        pass
    outcome = shift.outcome
    summary = (
        f"{outcome.jobs} jobs in {outcome.seconds:g} s: {outcome.jobs_per_minute:.1f} a minute; "
        f"collisions {outcome.collisions}, longest wait {outcome.longest_wait:.0f} s"
    )
    print(json.dumps(outputs.as_json(outcome)) if arguments.json else summary)
    return 1 if outcome.collisions > 0 else 0


def play(simulation: Simulation, arguments: argparse.Namespace) -> int:
    """Run a simulation to its end, print and film it as asked, and return the exit code."""
    animation = outputs.viz("animation").Animation(simulation) if arguments.animate else None
    outcome = simulation.outcome
    with tqdm(total=1e-9, bar_format=_PROGRESS, disable=None, leave=False) as progress:
        while simulation.step():
            progress.total = outcome.distance + simulation.metres_left + 1e-9
            progress.set_postfix(replans=outcome.replans, refresh=False)
            progress.update(outcome.distance - progress.n)
            if animation:
                animation.record()
    if animation:
        with outputs.writing(arguments.animate, announce=False):
            animation.save(arguments.animate)
    print(json.dumps(asdict(outcome)) if arguments.json else _summary(outcome))
    return 0 if outcome.reached and not outcome.collisions else 1


def _read_params(path: Path) -> dict[str, Any]:
    """Read the planner's parameters, with the follower's own from its section of the file."""
    values = read_params(path, groups=FOLLOWER_GROUPS)
    if has_section(path, "follower_node"):
        own = read_params(path, node="follower_node", groups=FOLLOWER_GROUPS)
        names = options.names_of(FollowerSettings) + options.names_of(DriverSettings)
        values |= {name: value for name, value in own.items() if name in names}
    return values


def _summary(outcome: Outcome) -> str:
    ending = (
        outcome.message if outcome.reached else f"stopped ({outcome.reason}): {outcome.message}"
    )
    return (
        f"{ending}\ntravelled {outcome.distance:.2f} m in {outcome.seconds:.1f} s; boxes "
        f"{outcome.boxes}, replans {outcome.replans}, collisions {outcome.collisions}"
    )
