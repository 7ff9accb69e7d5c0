"""A directed graph whose nodes have positions, in a plane or on the Earth."""

import math
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from astar_planner.budget import Budget
from astar_planner.errors import InputError, shown

Point = tuple[float, float]
"""x and y in metres, or longitude and latitude in degrees."""
Distance = Callable[[Point, Point], float]

EARTH_RADIUS_M = 6_371_008.8

_GEOGRAPHIC_CRS = re.compile(r"CRS:*(84|83|27)|^WGS ?84$|EPSG\D+([\d.]+[:/])?4\d\d\d$", re.I)
_SHORTEST_LANE_M = 0.05
_OPEN_SEA_DEGREES = 4.0
"""No land is this near to longitude 0, latitude 0, while a robot's map mostly has a node there."""

NodeId = int | str


def great_circle(point: Point, other: Point) -> float:
    """Return the metres between two places on a sphere, within 0.6 % of the ellipsoid's."""
    east, north = (math.radians(b - a) / 2 for a, b in zip(point, other, strict=True))
    parallels = math.cos(math.radians(point[1])) * math.cos(math.radians(other[1]))
    haversine = math.sin(north) ** 2 + parallels * math.sin(east) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(min(haversine, 1)))


DISTANCES: dict[str, Distance] = {"metres": math.dist, "degrees": great_circle}


def is_on_earth(point: Point) -> bool:
    """Return whether a point can be a longitude (within 360 either way) and a latitude."""
    return abs(point[0]) <= 360 and abs(point[1]) <= 90


def infer_coordinates(
    crs: str, has_frame: bool, points: Collection[Point], spans: Sequence[float]
) -> tuple[str, str]:
    """Return `metres` or `degrees`, with the reason if the file itself does not say.

    GeoJSON without a crs is in degrees by its standard, but in metres to Nav2. So this goes by the
    evidence, and raises InputError where there is none, or some for both. `spans` are the straight
    distances between the ends of the edges, in the file's own units.
    """
    spans = [span for span in spans if span]
    too_short = bool(spans) and statistics.median(spans) < _SHORTEST_LANE_M
    short_edges = f"most edges would be under {_SHORTEST_LANE_M:g} m in metres"
    if _GEOGRAPHIC_CRS.search(crs):
        if not has_frame:
            return "degrees", ""
        doubt = "its crs is in degrees, but its nodes name a frame"
    elif crs or has_frame:
        if not too_short:
            return "metres", ""
        doubt = f"its {'crs' if crs else 'frame'} is in metres, but {short_edges}"
    elif too_short:
        return "degrees", short_edges
    elif not all(map(is_on_earth, points)):
        return "metres", "they are out of range for degrees"
    elif any(math.hypot(*point) < _OPEN_SEA_DEGREES for point in points):
        return "metres", "a node is near the origin"
    else:
        doubt = "it has no crs"
    raise InputError(
        f"its coordinates may be metres, or longitude and latitude: {doubt}; "
        "give --coordinates metres or --coordinates degrees"
    )


def node_id(value: Any) -> NodeId:
    """Return a value as an id, so that 7, 7.0 and "7" are the same.

    Raise InputError if it is neither a whole number nor text.
    """
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", value) else value
    if isinstance(value, Integral | float) and not isinstance(value, bool) and value % 1 == 0:
        return int(value)
    raise InputError(f"an id must be a whole number or text, not {shown(value)}")


@dataclass(frozen=True, slots=True)
class Edge:
    """A one-way edge of a route graph."""

    id: NodeId | None
    """The edge's id in the file, or None if it has none. Ids may repeat."""
    start: NodeId
    """The id of the node at which the edge begins."""
    end: NodeId
    """The id of the node at which the edge ends."""
    cost: float
    """The cost of taking the edge, which is infinite if the edge is closed."""
    length: float
    """The length along `points`, in metres."""
    points: tuple[Point, ...]
    """The positions of the start node, of any vertices on the way, and of the end node."""


class RouteGraph:
    """A directed graph of lanes or roads, as `load_route_graph` returns it.

    Of parallel edges, only the cheapest is ever taken.

    Args:
        nodes: The position of each node, by its id.
        edges: The one-way edges, whose ends must be among the nodes.
        coordinates: "metres" if a position is (x, y), or "degrees" if it is (longitude, latitude).
        notes: Remarks that every route on this graph should carry.
    """

    def __init__(
        self,
        nodes: Mapping[NodeId, Point],
        edges: Iterable[Edge],
        coordinates: str,
        notes: Iterable[str] = (),
    ) -> None:
        self.nodes = dict(nodes)
        """The position of each node, by its id."""
        self.edges = tuple(edges)
        """Every edge, including the parallel and the closed ones."""
        self.notes = tuple(notes)
        """Remarks on how the file was read, which every route repeats."""
        self.coordinates = coordinates
        """The unit of the positions: `metres` or `degrees`."""
        self.distance = DISTANCES[coordinates]
        """A function that gives the distance between two positions, in metres."""
        self._leaving: dict[NodeId, dict[NodeId, Edge]] = {node: {} for node in nodes}
        self._entering: dict[NodeId, dict[NodeId, Edge]] = {node: {} for node in nodes}
        rates = []
        for edge in self.edges:
            rival = self._leaving[edge.start].get(edge.end)
            if edge.cost < (rival.cost if rival else math.inf):
                self._leaving[edge.start][edge.end] = edge
                self._entering[edge.end][edge.start] = edge
                span = self.distance(nodes[edge.start], nodes[edge.end])
                if span:
                    rates.append(edge.cost / span)
        self.least_cost_per_metre = min(rates, default=1.0)
        """The lowest ratio of an edge's cost to the straight distance between its nodes."""

    def successors(self, node: NodeId) -> list[tuple[NodeId, float]]:
        """Return the steps that leave a node, in the form that the searches take.

        Args:
            node: The id of a node of the graph.

        Returns:
            A (next node, cost) pair for each node that an open edge leads to.
        """
        return [(end, edge.cost) for end, edge in self._leaving[node].items()]

    def predecessors(self, node: NodeId) -> list[tuple[NodeId, float]]:
        """Return the steps that enter a node, in the form that a backward search takes.

        Args:
            node: The id of a node of the graph.

        Returns:
            A (previous node, cost) pair for each node that an open edge comes from.
        """
        return [(start, edge.cost) for start, edge in self._entering[node].items()]

    def edge(self, start: NodeId, end: NodeId) -> Edge:
        """Return the cheapest edge from a node to its neighbour.

        Args:
            start: The id of the node at which the edge begins.
            end: The id of the node at which it ends.

        Raises:
            KeyError: No open edge leads from `start` to `end`.
        """
        return self._leaving[start][end]

    def nearest(self, point: Point, budget: Budget | None = None) -> tuple[NodeId, float]:
        """Find the node that is nearest to a point.

        Args:
            point: A position in the graph's coordinates.
            budget: An optional time limit, such as a `Deadline`.

        Returns:
            The node's id, and the distance to it in metres.

        Raises:
            PlanningError: The time ran out, or the call was cancelled.
        """
        poll = (budget or Budget()).check

        def metres(node: NodeId) -> float:
            poll()
            return self.distance(point, self.nodes[node])

        node = min(self.nodes, key=metres)
        return node, metres(node)
