"""Reads the GeoJSON of Nav2's route server: points are nodes, and lines are one-way edges."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from astar_planner.budget import require_bytes, spare_bytes
from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file
from astar_planner.routes.graph import (
    DISTANCES,
    Distance,
    Edge,
    NodeId,
    Point,
    RouteGraph,
    infer_coordinates,
    is_on_earth,
    node_id,
)
from astar_planner.routes.settings import GraphSettings
from astar_planner.settings import AUTO, Spec

_MEMORY_PER_BYTE = 25
"""The bytes of memory that one byte of a file without white space takes, once it is a graph."""
_FARTHEST = 1e12
_FLAG = Spec(bool, "")
_AMOUNT = Spec(float, "", limits=(0, 1e100))


class _Feature(NamedTuple):
    number: int
    properties: dict[str, Any]
    """The properties that have a value, by their names in lower case."""
    kind: str
    coordinates: Any


class _Lane(NamedTuple):
    """An edge as the file has it."""

    feature: _Feature
    start: NodeId
    end: NodeId
    line: list[Point]


def load_route_graph(file: str | os.PathLike[str], **settings: Any) -> RouteGraph:
    """Read a route graph from a GeoJSON file in the format of Nav2's route server.

    Args:
        file: The path of the file. Its points are nodes, and its lines are one-way edges.
        **settings: Any of `coordinates` ("auto", "metres" or "degrees"), `edge_cost` ("auto",
            "length" or "nav2") and `max_memory` (bytes).

    Returns:
        The graph, for `plan_route`.

    Raises:
        InputError: A setting is wrong, or the file is unreadable, malformed or too large, or it is
            unclear whether its coordinates are metres or degrees.
    """
    chosen = GraphSettings.from_mapping(settings)
    path = parse_file("a route graph", file)
    with _errors_prefixed(str(path)):
        return _graph(_document(path, chosen.max_memory), chosen)


@contextmanager
def _errors_prefixed(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _document(path: Path, max_memory: float | None) -> dict[str, Any]:
    try:
        needed = path.stat().st_size * _MEMORY_PER_BYTE
        require_bytes("the file", needed, spare_bytes(0, max_memory), "crop the graph")
        document = _parsed(path.read_bytes())
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from error
    if not isinstance(document, dict) or not isinstance(document.get("features"), list):
        raise InputError("expected a GeoJSON FeatureCollection, with a list of features")
    return document


def _parsed(content: bytes) -> Any:
    """Parse JSON, replacing bytes that cannot be decoded, such as a stray one in a name."""
    return json.loads(content.decode(json.detect_encoding(content), "replace"))


def _graph(document: dict[str, Any], settings: GraphSettings) -> RouteGraph:
    features = [_feature(*numbered) for numbered in enumerate(document["features"], 1)]
    spots = [feature for feature in features if feature.kind == "point"]
    nodes = _nodes(spots)
    frames = sorted({str(spot.properties["frame"]) for spot in spots if "frame" in spot.properties})
    if len(frames) > 1:
        raise InputError(f"its nodes are in several frames ({', '.join(frames)}); use one")
    lanes = [
        _lane(feature, nodes)
        for feature in features
        if feature.kind.endswith("linestring") or "startid" in feature.properties
    ]

    coordinates = settings.coordinates
    notes = []
    if coordinates == AUTO:
        crs = document.get("crs")
        name = _members(_members(crs).get("properties")).get("name", crs or "")
        spans = [math.dist(nodes[lane.start], nodes[lane.end]) for lane in lanes]
        coordinates, why = infer_coordinates(str(name), bool(frames), nodes.values(), spans)
        if why:
            notes.append(f"the file has no crs; its coordinates are taken as {coordinates}: {why}")
    if coordinates == "degrees":
        _require_on_earth(chain(nodes.values(), *(lane.line for lane in lanes)))
    edges = (_edge(lane, nodes, DISTANCES[coordinates], settings.edge_cost) for lane in lanes)
    return RouteGraph(nodes, edges, coordinates, notes)


def _members(value: Any) -> dict[str, Any]:
    """Return a JSON object's members by lower-case name, without the empty ones.

    GIS tools change the case of names, and write null or an empty string in an empty field.
    """
    members = value.items() if isinstance(value, dict) else ()
    return {name.lower(): member for name, member in members if member not in (None, "")}


def _feature(number: int, value: Any) -> _Feature:
    if not isinstance(value, dict):
        raise InputError(f"feature {number} is not a JSON object")
    members = _members(value)
    properties = _members(members.get("properties"))
    geometry = _members(members.get("geometry"))
    if "id" in members:
        properties.setdefault("id", members["id"])
    kind = str(geometry.get("type")).lower()
    return _Feature(number, properties, kind, geometry.get("coordinates"))


def _nodes(spots: list[_Feature]) -> dict[NodeId, Point]:
    if not spots:
        raise InputError("it has no nodes: each is a Point with an id")
    nodes: dict[NodeId, Point] = {}
    for spot in spots:
        with _errors_prefixed(f"feature {spot.number}"):
            if "id" not in spot.properties:
                raise InputError("a node needs an id")
            name = node_id(spot.properties["id"])
            point = _point(spot.coordinates)
            if nodes.setdefault(name, point) != point:
                raise InputError(f"node {name} is given twice, at {nodes[name]} and at {point}")
    return nodes


def _lane(feature: _Feature, nodes: dict[NodeId, Point]) -> _Lane:
    with _errors_prefixed(f"feature {feature.number}"):
        start, end = (_end(feature, name, nodes) for name in ("startid", "endid"))
        return _Lane(feature, start, end, _line(feature))


def _end(feature: _Feature, name: str, nodes: dict[NodeId, Point]) -> NodeId:
    if name not in feature.properties:
        raise InputError(f"an edge needs a startid and an endid, and this has no {name}")
    node = node_id(feature.properties[name])
    if node not in nodes:
        raise InputError(f"its {name} is {shown(node)}, and there is no such node")
    return node


def _point(value: Any) -> Point:
    match value:
        case [int() | float() as x, int() | float() as y, *_]:
            if abs(x) < _FARTHEST and abs(y) < _FARTHEST:
                return float(x), float(y)
    raise InputError(f"a position must be [x, y], two finite numbers, not {shown(value)}")


def _line(feature: _Feature) -> list[Point]:
    """Return the points of an edge's line, however deeply they are nested.

    Nav2 never reads an edge's coordinates, so its files nest them whatever their type says.
    """
    line = feature.coordinates or []
    if not isinstance(line, list):
        raise InputError("a line's coordinates must be a list of positions")
    while line and all(isinstance(part, list) and _holds_lists(part) for part in line):
        line = list(chain.from_iterable(line))
    return [_point(position) for position in line]


def _holds_lists(values: list[Any]) -> bool:
    return not values or isinstance(values[0], list)


def _require_on_earth(points: Iterable[Point]) -> None:
    for point in points:
        if not is_on_earth(point):
            raise InputError(
                f"{list(point)} is not [longitude, latitude]; GeoJSON has the longitude first, "
                "and a graph in metres needs --coordinates metres"
            )


def _edge(lane: _Lane, nodes: dict[NodeId, Point], distance: Distance, rule: str) -> Edge:
    """Return the edge that runs from node to node through the inner vertices of a lane's line.

    A line may be drawn from either end. Its own ends count for nothing, since an editor leaves them
    behind when a node is moved.
    """
    start, end = nodes[lane.start], nodes[lane.end]
    line = lane.line
    vertices = line[1:-1]
    if vertices:
        as_drawn = distance(start, line[0]) + distance(line[-1], end)
        turned_round = distance(start, line[-1]) + distance(line[0], end)
        if turned_round < as_drawn:
            vertices.reverse()
    points = (start, *vertices, end)
    properties = lane.feature.properties
    length = sum(distance(*pair) for pair in pairwise(points))
    with _errors_prefixed(f"feature {lane.feature.number}"):
        name = node_id(properties["id"]) if "id" in properties else None
        cost = _cost(properties, length, distance(start, end), rule)
    return Edge(name, lane.start, lane.end, cost, length, points)


def _cost(properties: dict[str, Any], length: float, span: float, rule: str) -> float:
    """Return an edge's cost by the `edge_cost` rule. `span` is the straight line, in metres."""
    if rule == "length":
        return length
    # Nav2 takes an edge for overridable unless told, and so ignores a cost that stands alone.
    overridable = properties.get("overridable", rule == "nav2" or "cost" not in properties)
    if not _FLAG.parse("overridable", overridable):
        if "cost" not in properties:
            raise InputError("an edge that is not overridable needs a cost")
        return _AMOUNT.parse("cost", properties["cost"])
    metadata = _members(properties.get("metadata"))
    speed = _AMOUNT.parse("speed_limit", metadata.get("speed_limit", 1))
    if not speed:
        return math.inf
    return (span if rule == "nav2" else length) / speed
