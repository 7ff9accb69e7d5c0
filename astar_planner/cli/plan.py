"""`astar-planner plan`, `tour` and `demo`."""

import argparse
import json
import logging
import math
import sys
from itertools import islice
from pathlib import Path as FilePath
from typing import Any, TextIO

import numpy as np

from astar_planner import samples
from astar_planner.cli import options, outputs
from astar_planner.errors import InputError, PlanningError
from astar_planner.files import read_yaml, reading
from astar_planner.grid.recording import Visit
from astar_planner.maps.frame import describe_point, parse_pose
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.navigation.flight_settings import read_flight_params
from astar_planner.navigation.params import read_params
from astar_planner.paths.path import Path
from astar_planner.planner import Planner
from astar_planner.settings import Settings, Spec
from astar_planner.tours import Tour

_USUAL_STEPS = 10
_STEPS = Spec(int, "", limits=(1, 1e9))


def register(commands: Any) -> None:
    """Add the commands to argparse's subparsers."""
    files = {
        "csv": "write x,y,yaw rows; - prints them",
        "plot": "draw the path, or why there is none",
        "plot-speed": "draw the speed and the turn rate against time",
        "animate": "film the open and closed sets",
    }
    plan = options.add_command(commands, "plan", "plan a path on a map", run, **files)
    options.add_map(plan, "start", "goal")
    options.add_via(plan)
    options.add_flight(plan)
    demo = options.add_command(
        commands, "demo", "plan on a sample map and write demo.png", run, **files
    )
    del files["animate"]
    tour = options.add_command(commands, "tour", "visit some stops in the best order", run, **files)
    options.add_map(tour, "start")
    about = "a place to visit; repeat it for each"
    stops = tour.add_mutually_exclusive_group(required=True)
    stops.add_argument("--stop", action="append", help=about, **options.POSE)
    about = "a YAML list of the stops, each a place's name or [x, y]"
    stops.add_argument("--stops", type=FilePath, metavar="FILE", help=about)
    tour.add_argument("--end", help="where to finish (default: at any stop)", **options.POSE)
    options.add_flight(tour)
    tour.set_defaults(trace=None, animate=None)
    for parser in (plan, demo):
        about = f"print g, h and f for the search's first steps (default: {_USUAL_STEPS})"
        parser.add_argument("--trace", nargs="?", const=_USUAL_STEPS, metavar="STEPS", help=about)
        parser.set_defaults(stop=None, stops=None)
    for parser, groups in ((plan, options.FLYING), (tour, options.FLYING), (demo, [Settings])):
        about = "give --csv the trajectory: t, the pose and its velocity"
        parser.add_argument("--trajectory", action="store_true", help=about)
        about = "the robot's speed along the path as it begins (default: 0)"
        parser.add_argument("--start-speed", default=0.0, metavar="M/S", help=about)
        options.add_settings(parser, *groups, MotionLimits)
    demo.set_defaults(map=samples.OFFICE, start=samples.OFFICE_START, goal=samples.OFFICE_GOAL)
    demo.set_defaults(via=[], plot=FilePath("demo.png"))


def run(arguments: argparse.Namespace) -> int:
    """Plan a path or a tour, and return the exit code: 0 with a path, and 1 with none."""
    steps = _checked_steps(arguments)
    watched = steps or arguments.animate
    planner: Planner = Planner(*options.load(arguments))
    read = read_flight_params if options.flies(arguments) else read_params
    limits = options.settings_from(arguments, MotionLimits, read)
    outputs.protect_inputs(arguments, *planner.files, *filter(None, [arguments.stops]))
    if arguments.stops:
        arguments.stop = _read_stops(arguments.stops, planner)
    outcome = _watch(arguments, planner, steps) if watched else _plan(arguments, planner)
    if arguments.plot:
        draw_plan = outputs.viz("picture").draw_plan
        figure = draw_plan(planner, _stops(arguments, outcome), outcome, arguments.map.name)
        outputs.plot(arguments.plot, figure)
    if isinstance(outcome, PlanningError):
        return outputs.report_failure(outcome, arguments.json)
    try:
        trajectory = planner.trajectory(outcome, limits, start_speed=arguments.start_speed)
    except PlanningError as error:
        return outputs.report_failure(error, arguments.json)
    if arguments.plot_speed:
        outputs.plot(arguments.plot_speed, outputs.viz("speeds").draw_speeds(trajectory, limits))
    _report(arguments, outcome, trajectory)
    return 0


def _read_stops(file: FilePath, planner: Planner) -> list[Any]:
    entries = read_yaml(file)
    with reading(file):
        if not (entries and isinstance(entries, list)):
            raise InputError("it must be a list of stops, with lines like `- desk` or `- [2, 5]`")
        return [
            planner.site.place(entry).pose
            if isinstance(entry, str)
            else parse_pose(f"stop {number}", entry, planner.frame.axes)
            for number, entry in enumerate(entries, 1)
        ]


def _checked_steps(arguments: argparse.Namespace) -> int:
    """Return how many steps to trace. Raise InputError for output flags that do not go together."""
    if arguments.json and arguments.csv == outputs.STANDARD_OUTPUT:
        raise InputError("--json and --csv - cannot both print; give --csv a file name")
    steps = 0 if arguments.trace is None else _STEPS.parse("--trace", arguments.trace)
    if (steps or arguments.animate) and options.flies(arguments):
        raise InputError("--trace and --animate show a 2-D search; in 3-D, use --plot")
    if arguments.trajectory and not arguments.csv:
        raise InputError("--trajectory is for --csv; the JSON always has it")
    return steps


def _stops(arguments: argparse.Namespace, outcome: Path | PlanningError) -> list[Any]:
    """Return the poses that the path goes through, in its order."""
    if not arguments.stop:
        return [arguments.start, *arguments.via, arguments.goal]
    order = outcome.order if isinstance(outcome, Tour) else range(len(arguments.stop))
    stops = [arguments.start, *(arguments.stop[index] for index in order)]
    if arguments.end:
        stops.append(arguments.end)
    return stops


def _plan(arguments: argparse.Namespace, planner: Planner) -> Path | PlanningError:
    try:
        if arguments.stop:
            return planner.tour(arguments.start, arguments.stop, arguments.end)
        trip = arguments.start, arguments.goal, arguments.via
        if not planner.settings.traits.anytime:
            return planner.plan(*trip)
        for path in planner.improve(*trip):
            time = f"{1000 * path.planning_time:.1f} ms"
            print(f"after {time}: cost {path.cost:.2f}, bound {path.bound:g}", file=sys.stderr)
    except PlanningError as error:
        return error
    return path


def _watch(arguments: argparse.Namespace, planner: Planner, steps: int) -> Path | PlanningError:
    """Plan while recording the search, and print its first steps or film it."""
    recording = planner.record(arguments.start, arguments.goal, arguments.via)
    if not recording.complete:
        logging.warning("max_memory had room for only the first %d steps", len(recording))
    for number, step in enumerate(islice(recording, steps), 1):
        print(f"step {number}: expand {_describe(step.expanded)}", file=_prose_stream(arguments))
        for visit in step.opened:
            print(f"  open {_describe(visit)}", file=_prose_stream(arguments))
    if arguments.animate:
        animate_search = outputs.viz("searches").animate_search
        with outputs.writing(arguments.animate):
            animate_search(planner, (arguments.start, arguments.goal), recording, arguments.animate)
    return recording.outcome


def _describe(visit: Visit) -> str:
    return f"{describe_point(visit[:2])}  g={visit.g:.3f} h={visit.h:.3f} f={visit.f:.3f}"


def _prose_stream(arguments: argparse.Namespace) -> TextIO:
    """Return the stream for text, which is standard error while standard output carries data."""
    return sys.stderr if arguments.json or arguments.csv == outputs.STANDARD_OUTPUT else sys.stdout


def _report(arguments: argparse.Namespace, path: Path, trajectory: Trajectory) -> None:
    if arguments.csv:
        outputs.write_text(arguments.csv, _as_csv(trajectory if arguments.trajectory else path))
    if arguments.json:
        timing = outputs.as_json(trajectory) | {"duration": trajectory.duration}
        more = {"curvatures": path.curvatures.tolist(), "trajectory": timing}
        print(json.dumps(outputs.as_json(path) | more))
        return
    stream = _prose_stream(arguments)
    print(
        f"path of {path.length:.2f} m, cost {path.cost:.2f}, {len(path.poses)} poses; "
        f"{path.expanded} states expanded in {1000 * path.planning_time:.1f} ms",
        file=stream,
    )
    print(
        f"it takes {trajectory.duration:.1f} s, at up to {trajectory.speeds.max():.2g} m/s",
        file=stream,
    )
    if isinstance(path, Tour):
        print(f"stops in order: {' '.join(str(it + 1) for it in path.order)}", file=stream)
    if 1 < path.bound < math.inf:
        print(f"it may cost up to {path.bound:.3g} times the optimum", file=stream)
    for note in path.notes:
        print(f"note: {note}", file=stream)


def _as_csv(route: Path | Trajectory) -> str:
    rows = route.poses
    axes = "xyz"[: rows.shape[1] - 1]
    names = [*axes, "yaw"]
    if isinstance(route, Trajectory):
        names = ["t", *names, *(f"v{axis}" for axis in axes), "yaw_rate"]
        rows = np.column_stack((route.times, rows, route.velocities))
    return "".join(",".join(map(str, row)) + "\n" for row in (names, *rows.tolist()))
