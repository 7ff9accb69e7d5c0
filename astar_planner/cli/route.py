"""`astar-planner route`."""

import argparse
import json
import math
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from astar_planner.cli import options, outputs
from astar_planner.errors import PlanningError
from astar_planner.navigation.params import read_params
from astar_planner.routes import GraphRoute, load_route_graph, plan_route
from astar_planner.routes.planning import locate
from astar_planner.routes.settings import GraphSettings, RouteSettings


def register(commands: Any) -> None:
    """Add the command to argparse's subparsers."""
    about = "plan a route on a GeoJSON graph"
    parser = options.add_command(commands, "route", about, run, plot="draw the graph and the route")
    parser.add_argument("graph", type=Path, metavar="GRAPH", help="a Nav2 route graph (.geojson)")
    for name in ("start", "goal"):
        parser.add_argument(
            f"--{name}",
            required=True,
            nargs="+",
            metavar=("ID|X", "Y"),
            help="a node's id; or x and y, or longitude and latitude, for the nearest node",
        )
    parser.add_argument(
        "--trace",
        action="store_true",
        help="print g, h and f at each step; with --json, to standard error",
    )
    options.add_settings(parser, RouteSettings, GraphSettings)


def _read_params(file: Path) -> dict[str, Any]:
    return read_params(file, node="route", groups=(RouteSettings, GraphSettings))


def run(arguments: argparse.Namespace) -> int:
    """Plan a route, and return the exit code: 0 with a route, and 1 with none."""
    settings = options.settings_from(arguments, RouteSettings, _read_params)
    outputs.protect_inputs(arguments, arguments.graph)
    reading = options.settings_from(arguments, GraphSettings, _read_params)
    graph = load_route_graph(arguments.graph, **asdict(reading))
    start = _place(arguments.start)
    goal = _place(arguments.goal)
    show = partial(print, file=sys.stderr if arguments.json else sys.stdout)

    outcome: GraphRoute | PlanningError
    try:
        trace = show if arguments.trace else None
        outcome = plan_route(graph, start, goal, trace=trace, **asdict(settings))
    except PlanningError as error:
        outcome = error
    if arguments.plot:
        start_node, _ = locate(graph, start, "start")
        goal_node, _ = locate(graph, goal, "goal")
        draw_route = outputs.viz("routes").draw_route
        figure = draw_route(graph, start_node, goal_node, outcome, arguments.graph.name)
        outputs.plot(arguments.plot, figure)
    if isinstance(outcome, GraphRoute):
        print(json.dumps(outputs.as_json(outcome)) if arguments.json else _summary(outcome))
        return 0
    return outputs.report_failure(outcome, arguments.json, "route")


def _place(words: list[str]) -> Any:
    """Return one word as a node's id, and several as a point."""
    return words[0] if len(words) == 1 else words


def _summary(route: GraphRoute) -> str:
    quality = "" if route.bound == 1 else f" (at most {route.bound:.4g} times the optimum)"
    if math.isinf(route.bound):
        quality = " (with no bound)"
    lines = [
        f"route of {route.length:.2f} m, cost {route.cost:.2f}{quality}; "
        f"{route.expanded} nodes expanded in {1000 * route.planning_time:.1f} ms",
        " -> ".join(map(str, route.nodes)),
        *(f"note: {note}" for note in route.notes),
    ]
    return "\n".join(lines)
