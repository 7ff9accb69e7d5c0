"""Ties the exact starts and goals of discs to the map, and then to a lattice."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import KDTree

from astar_planner.backend import Role, Waypoint
from astar_planner.budget import Budget
from astar_planner.errors import PlanningError, Reason
from astar_planner.fleet.budget import failure
from astar_planner.fleet.mapf.lattice import Lattice, Line
from astar_planner.fleet.mapf.reservations import clashing
from astar_planner.fleet.mapf.roadmap import Ints, Roadmap, roadmap_of
from astar_planner.fleet.queries import Trip
from astar_planner.grid.backend import GridBackend
from astar_planner.grid.costmap import Costmap
from astar_planner.maps.frame import Floats, GridFrame, Point, centre_of, describe_point
from astar_planner.motion.lines import norms
from astar_planner.pipeline import locate

ROUNDING_CELLS = 1e-9
"""Discs may touch, however their metres were rounded."""


class Journey(NamedTuple):
    """The trip of a robot that has a goal."""

    trip: Trip
    start: Waypoint
    goal: Waypoint


def require_on_map(frame: GridFrame, robots: Sequence[Trip]) -> None:
    """Raise FleetError if a robot starts off the map.

    That holds for a standing robot too: its place is wrong, so the others could not avoid it.
    """
    for robot in robots:
        with _naming_in_errors(robot):
            locate(frame, Role.START, robot.start)


def journey_of(backend: GridBackend, trip: Trip, budget: Budget) -> Journey:
    """Return a trip with its start and goal snapped as the planner does for one robot."""
    with _naming_in_errors(trip):
        start = locate(backend.frame, Role.START, trip.start)
        goal = locate(backend.frame, Role.GOAL, trip.goal or trip.start)
        start = backend.snap_start(start, goal, budget)
        return Journey(trip, start, backend.snap_goal(start, goal, budget))


@contextmanager
def _naming_in_errors(trip: Trip) -> Iterator[None]:
    try:
        yield
    except PlanningError as error:
        if error.reason in (Reason.TIMEOUT, Reason.CANCELLED):
            raise
        named = failure(error.reason, [trip.name], f": {error.message}")
        named.position = error.position
        raise named from error


def require_apart(
    journeys: Sequence[Journey], standing: Sequence[Trip], bodies: float, separation: float
) -> None:
    """Raise FleetError unless starts are `bodies` metres apart, and goals `separation` metres.

    The same distances must be kept from the standing robots.
    """
    names = [journey.trip.name for journey in journeys] + [trip.name for trip in standing]
    stands = [trip.start[:2] for trip in standing]
    for end, reason, least in (
        ("start", Reason.START_BLOCKED, bodies),
        ("goal", Reason.GOAL_BLOCKED, separation),
    ):
        places = [getattr(journey, end).world for journey in journeys] + stands
        for one, other in _pairs_within(places, least):
            if one >= len(journeys):
                break
            ends = f"the {end}s" if other < len(journeys) else f"a {end} and a standing robot"
            here, there = places[one], places[other]
            problem = (
                f": {ends}, at {describe_point(here)} and {describe_point(there)}, are "
                f"{math.dist(here, there):.3g} m apart and need {least:.3g} m"
            )
            if least > bodies:
                problem += f", of which {least - bodies:.3g} m is robot_gap"
            raise failure(reason, (names[one], names[other]), problem)


def _pairs_within(places: Sequence[Point], distance: float) -> Iterator[tuple[int, int]]:
    tree = KDTree(places)
    for one, place in enumerate(places):
        near = tree.query_ball_point(place, distance * (1 - ROUNDING_CELLS), return_sorted=True)
        yield from ((one, other) for other in near if other > one)


class Placed(NamedTuple):
    """A lattice with a fleet's starts and goals in it."""

    roadmap: Roadmap
    ends: list[tuple[int, int]]
    """The start vertex and the goal vertex of each journey."""
    world: Floats
    """The vertices in metres."""


def place(
    grid: Costmap,
    lattice: Lattice,
    journeys: Sequence[Journey],
    standing: Sequence[Trip],
    separation: float,
    budget: Budget,
) -> Placed:
    """Tie the starts and goals to a lattice, and drop the moves that would hit a standing robot.

    `separation` is in cells.
    """
    vertices = _Vertices(lattice.points)
    lines = list(lattice.detours)
    escapes: list[Line] = []
    for _, start, goal in journeys:
        clear = centre_of(start.cell) if start.moved else start.point
        if start.moved:
            escapes.append((start.point, clear))
        lines += lattice.approaches(clear, start.cell, budget)
        lines += lattice.approaches(goal.point, goal.cell, budget)
        if lattice.joins(clear, goal.point, budget):
            lines.append((clear, goal.point))
    lines += [line[::-1] for line in lines] + escapes
    numbered = {(vertices.at(begin), vertices.at(end)) for begin, end in lines}
    added = np.array(sorted(pair for pair in numbered if pair[0] != pair[1]), dtype=np.intc)
    edges = np.concatenate((lattice.edges, lattice.edges[:, ::-1], added.reshape(-1, 2)))
    ends = [(vertices.at(start.point), vertices.at(goal.point)) for _, start, goal in journeys]
    stands = [vertices.at(grid.frame.to_grid(*trip.start[:2])) for trip in standing]

    points = vertices.points()
    if grid.one_way_checker:
        edges = edges[grid.one_way_checker.against(points[edges].reshape(-1, 4)) < 0]
    if stands:
        edges = _clear_of(stands, points, edges, separation, budget)
    world = np.column_stack(grid.frame.to_world(*points.T))
    for pair, (_, start, goal) in zip(ends, journeys, strict=True):
        world[list(pair)] = start.world, goal.world
    return Placed(roadmap_of(points, edges, separation), ends, world)


def _clear_of(
    stands: Sequence[int], points: Floats, edges: Ints, separation: float, budget: Budget
) -> Ints:
    """Return the edges that hit no robot at the vertices `stands`. `separation` is in cells."""
    bare = roadmap_of(points, edges[:0], separation)
    sources, targets = edges.T
    longest = norms(points[targets] - points[sources]).max(initial=0.0)
    # An edge that begins farther than this from a robot cannot hit it.
    reach = separation + longest + 1
    is_clear = np.ones(len(edges), dtype=np.bool_)
    edges_from = csr_matrix(
        (is_clear, (sources, np.arange(len(edges)))), shape=(len(points), len(edges))
    )
    tree = KDTree(points)
    for vertex in stands:
        budget.check()
        near = edges_from[tree.query_ball_point(points[vertex], reach)].indices
        met = clashing(bare, edges[near], np.array([[vertex, vertex]], dtype=np.intc))
        is_clear[near[met.tolist()]] = False
    return edges[is_clear]


class _Vertices:
    """Numbers points, so that two which are one but for rounding get one number."""

    def __init__(self, regular: Floats) -> None:
        self._regular = regular
        self._tree = KDTree(regular)
        self._numbers: dict[Point, int] = {}
        self._added: list[Point] = []

    def at(self, point: Point) -> int:
        key = round(point[0], 10), round(point[1], 10)
        if key not in self._numbers:
            distance, number = self._tree.query(point)
            if distance > ROUNDING_CELLS / 10:
                number = len(self._regular) + len(self._added)
                self._added.append(point)
            self._numbers[key] = int(number)
        return self._numbers[key]

    def points(self) -> Floats:
        return np.concatenate((self._regular, np.reshape(self._added, (-1, 2))))
