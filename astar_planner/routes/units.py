"""Distances in a plane and on the Earth, and which of the two a file means."""

import math
import re
import statistics
from collections.abc import Callable, Collection, Sequence

from astar_planner.errors import InputError

Point = tuple[float, float]
"""x and y in metres, or longitude and latitude in degrees."""
Distance = Callable[[Point, Point], float]

EARTH_RADIUS_M = 6_371_008.8

_GEOGRAPHIC_CRS = re.compile(r"CRS:*(84|83|27)|^WGS ?84$|EPSG\D+([\d.]+[:/])?4\d\d\d$", re.I)
_SHORTEST_LANE_M = 0.05
_OPEN_SEA_DEGREES = 4.0
"""No land is this near to longitude 0, latitude 0, while a robot's map mostly has a node there."""


def great_circle(point: Point, other: Point) -> float:
    """Metres between two places, on a sphere. That is within 0.6 % of the ellipsoid's."""
    east, north = (math.radians(b - a) / 2 for a, b in zip(point, other, strict=True))
    parallels = math.cos(math.radians(point[1])) * math.cos(math.radians(other[1]))
    haversine = math.sin(north) ** 2 + parallels * math.sin(east) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(min(haversine, 1)))


DISTANCES: dict[str, Distance] = {"metres": math.dist, "degrees": great_circle}


def is_on_earth(point: Point) -> bool:
    """Whether this can be a longitude, counted either way or from 0 to 360, and a latitude."""
    return abs(point[0]) <= 360 and abs(point[1]) <= 90


def infer_coordinates(
    crs: str, has_frame: bool, points: Collection[Point], spans: Sequence[float]
) -> tuple[str, str]:
    """`metres` or `degrees`, and why if the file does not say. `spans` are the edges' extents.

    GeoJSON without a crs is in degrees by its standard, but in metres to Nav2. So this goes by the
    evidence, and raises InputError where there is none, or some for both.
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
