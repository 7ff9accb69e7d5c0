"""Reads polygons in GeoJSON (RFC 7946) as a map, in degrees or in metres."""

import json
import math
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from astar_planner import polygons
from astar_planner.budget import require_room
from astar_planner.errors import InputError, shown
from astar_planner.files import MAX_BYTES, reading
from astar_planner.maps.frame import Floats, GridFrame, Window
from astar_planner.maps.occupancy import OccupancyMap

Mask = NDArray[np.bool_]

# The cells are the smallest of these, in metres, of which the map needs at most so many.
_RESOLUTIONS_M = 0.05, 0.1, 0.2, 0.25, 0.5, 1.0
_MOST_CELLS = 4_000_000
_MOST_CORNERS = 200_000
# Coordinates that span less than this are degrees. No ground is as small in metres.
_WIDEST_DEGREES = 0.5
# An outline that crosses itself is mended, unless its loops take up more than this share of it.
_MOST_LOOPED = 0.1
# WGS 84.
_EQUATOR_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.694379990141e-3


class _Kind(Enum):
    WORK = auto()
    CROSSING = auto()
    OBSTACLE = auto()


_KINDS = {
    **dict.fromkeys(("work", "mow", "clean", "field"), _Kind.WORK),
    **dict.fromkeys(("transit", "nav"), _Kind.CROSSING),
    **dict.fromkeys(("obstacle", "keepout"), _Kind.OBSTACLE),
}


class WorkArea(NamedTuple):
    """A named polygon of ground, with its corners as (N, 2) metres in the map's frame."""

    name: str
    outline: Floats
    holes: tuple[Floats, ...] = ()

    def cells(self, frame: GridFrame) -> tuple[Window, Mask]:
        """Return the window round it on a grid, and the mask of its cells' centres there."""
        window, shape, (outline, *holes) = self.on_grid(frame)
        inside = polygons.filled(outline, shape)
        for hole in holes:
            inside &= ~polygons.filled(hole, shape)
        return window, inside

    def on_grid(self, frame: GridFrame) -> tuple[Window, tuple[int, int], list[Floats]]:
        """Return the window round it on a grid, that window's shape, and its rings within that."""
        rings = [frame.points_to_grid(ring) for ring in (self.outline, *self.holes)]
        left, bottom = np.floor(rings[0].min(axis=0) - 1).clip(0, frame.size).astype(int).tolist()
        right, top = np.ceil(rings[0].max(axis=0) + 1).clip(0, frame.size).astype(int).tolist()
        window = slice(bottom, top), slice(left, right)
        return window, (top - bottom, right - left), [ring - (left, bottom) for ring in rings]


class Projection(NamedTuple):
    """A plane on which x runs east and y north, in metres from a place on the WGS 84 ellipsoid."""

    longitude: float
    latitude: float
    """The degrees of the plane's origin."""

    def to_metres(self, degrees: ArrayLike) -> Floats:
        """Return the (x, y) of one or many (longitude, latitude)."""
        offsets = np.asarray(degrees, dtype=float) - self
        offsets[..., 0] = (offsets[..., 0] + 180) % 360 - 180
        return offsets * self._metres_per_degree

    def to_degrees(self, metres: ArrayLike) -> Floats:
        """Return the (longitude, latitude) of one or many (x, y)."""
        return np.asarray(metres, dtype=float) / self._metres_per_degree + self

    @property
    def _metres_per_degree(self) -> Floats:
        latitude = math.radians(self.latitude)
        squashed = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        east = _EQUATOR_M / math.sqrt(squashed) * math.cos(latitude)
        north = _EQUATOR_M * (1 - _ECCENTRICITY_SQUARED) / squashed**1.5
        return np.radians((east, north))


class PolygonMap(OccupancyMap):
    """A map that `load_map` has made of polygons: free inside them, and occupied outside."""

    areas: tuple[WorkArea, ...]
    """The polygons to be worked. `Planner.cover` keeps its tool to them."""
    projection: Projection | None
    """How the map's metres relate to the file's degrees, or None if the file is in metres."""


class _Shape(NamedTuple):
    kind: _Kind
    area: WorkArea


def read_geojson(path: Path, max_memory: float | None) -> PolygonMap:
    """Read a GeoJSON file's polygons as a map. Raises InputError."""
    with reading(path):
        shapes = list(_shapes(_document(path)))
        if sum(len(ring) for _, it in shapes for ring in (it.outline, *it.holes)) > _MOST_CORNERS:
            raise InputError(f"the polygons have more than {_MOST_CORNERS:,} corners")
        ground = [area for kind, area in shapes if kind is not _Kind.OBSTACLE]
        if not ground:
            raise InputError("there is no polygon of ground to drive on")
        projection = _projection_for(np.concatenate([area.outline for area in ground]))
        if projection:
            shapes = [shape._replace(area=_projected(shape.area, projection)) for shape in shapes]
        frame = _frame_for([area for kind, area in shapes if kind is not _Kind.OBSTACLE])
        require_room(frame.rows, frame.columns, max_memory)
        grid = PolygonMap(~_free_cells(shapes, frame), frame.resolution, frame.origin)
    grid.areas = tuple(area for kind, area in shapes if kind is _Kind.WORK)
    grid.projection = projection
    return grid


def _document(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a GeoJSON file may have at most {MAX_BYTES:,} bytes")
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON, in line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError("its lists are nested too deeply") from None


def _shapes(document: Any) -> Iterator[_Shape]:
    """Yield each polygon of a collection of features, of one feature, or of a bare geometry."""
    features = [document]
    if _type_of(document) == "featurecollection":
        features = document.get("features")
        if not isinstance(features, list):
            raise InputError("a FeatureCollection needs a list of `features`")
    for number, feature in enumerate(features, 1):
        is_feature = _type_of(feature) == "feature"
        properties = feature.get("properties") if is_feature else None
        given = properties if isinstance(properties, dict) else {}
        values = {key.lower(): value for key, value in given.items() if value is not None}
        name = str(values.get("name") or f"feature {number}")
        kind = _KINDS.get(str(values.get("type", "work")).strip().lower())
        if kind is None:
            known = ", ".join(_KINDS)
            raise InputError(
                f"{shown(name)} has the type {shown(values['type'])}; there are {known}"
            )
        for rings in _polygons(name, feature.get("geometry") if is_feature else feature):
            outline, *holes = (_ring(name, ring) for ring in rings)
            yield _Shape(kind, WorkArea(name, outline, tuple(holes)))


def _type_of(member: Any) -> str:
    return str(member.get("type")).lower() if isinstance(member, dict) else ""


def _polygons(name: str, geometry: Any) -> list[list[Any]]:
    """Return the rings of each polygon of a geometry."""
    kind = _type_of(geometry)
    if kind not in ("polygon", "multipolygon"):
        found = geometry.get("type") if isinstance(geometry, dict) else geometry
        raise InputError(f"{shown(name)} must be a Polygon or a MultiPolygon, not {shown(found)}")
    coordinates = geometry.get("coordinates")
    found = [coordinates] if kind == "polygon" else coordinates
    if not (isinstance(found, list) and all(isinstance(it, list) and it for it in found)):
        raise InputError(f"the `coordinates` of {shown(name)} must be a list of rings")
    return found


def _ring(name: str, positions: Any) -> Floats:
    """Return a ring's (N, 2) corners. A height, and a last corner that closes it, are dropped."""
    try:
        corners = np.array([position[:2] for position in positions], dtype=float)
    except (TypeError, ValueError, KeyError, OverflowError):
        corners = np.empty(0)
    if corners.ndim != 2 or corners.shape[1] != 2 or not (abs(corners) < 1e9).all():
        raise InputError(f"a ring of {shown(name)} must be a list of positions, each [x, y]")
    corners = corners[(corners != np.roll(corners, -1, axis=0)).any(axis=1)]
    if len(corners) < 3:
        raise InputError(f"a ring of {shown(name)} has fewer than three corners")
    return corners


def _projection_for(corners: Floats) -> Projection | None:
    """Return the plane for corners in degrees, from their south-western bound; None for metres."""
    is_on_earth = (abs(corners) <= (180, 90)).all()
    if is_on_earth and np.ptp(corners, axis=0).max() < _WIDEST_DEGREES:
        return Projection(*corners.min(axis=0).tolist())
    return None


def _projected(area: WorkArea, projection: Projection) -> WorkArea:
    holes = tuple(map(projection.to_metres, area.holes))
    return WorkArea(area.name, projection.to_metres(area.outline), holes)


def _frame_for(ground: list[WorkArea]) -> GridFrame:
    """Return a grid that holds some areas, with a rim of one cell or more."""
    corners = np.concatenate([area.outline for area in ground])
    square_metres = np.ptp(corners, axis=0).prod()
    fine_enough = (it for it in _RESOLUTIONS_M if square_metres / it**2 <= _MOST_CELLS)
    resolution = next(fine_enough, _RESOLUTIONS_M[-1])
    low = np.floor(corners.min(axis=0) / resolution) - 1
    columns, rows = (np.ceil(corners.max(axis=0) / resolution) + 1 - low).astype(int).tolist()
    x, y = (low * resolution).tolist()
    return GridFrame(rows, columns, resolution, (x, y, 0.0))


def _free_cells(shapes: list[_Shape], frame: GridFrame) -> Mask:
    """Return the cells that lie wholly on the ground, and that no obstacle touches."""
    shape = frame.rows, frame.columns
    whole, blocked = np.zeros((2, *shape), dtype=np.bool_)
    edges = np.zeros(shape, dtype=np.intc)
    # Each cell's corners, the middles of its sides, and its centre.
    on_ground = np.zeros((2 * frame.rows + 1, 2 * frame.columns + 1), dtype=np.bool_)
    for kind, area in shapes:
        window, size, (outline, *holes) = area.on_grid(frame)
        if 0 in size:
            continue
        touched = _mended(area.name, outline, size)
        if kind is _Kind.OBSTACLE:
            for hole in holes:
                touched &= ~polygons.covered(hole, size)
            blocked[window] |= touched
            continue
        covered = touched & ~polygons.on_edges(outline, size)
        finer = 2 * size[0] + 1, 2 * size[1] + 1
        points = polygons.filled(2 * outline + 0.5, finer)
        for hole in holes:
            covered &= ~_mended(area.name, hole, size)
            points &= ~polygons.filled(2 * hole + 0.5, finer)
        whole[window] |= covered
        edges[window] += touched & ~covered
        rows, columns = (slice(2 * part.start, 2 * part.stop + 1) for part in window)
        on_ground[rows, columns] |= points
    # Where two polygons meet, a cell lies partly in each.
    is_shared = (edges > 1) & ndimage.minimum_filter(on_ground, 3)[1::2, 1::2]
    return (whole | is_shared) & ~blocked


def _mended(name: str, ring: Floats, shape: tuple[int, int]) -> Mask:
    """Return the cells that a ring touches or encloses, with any small loop filled in.

    Raises InputError if it crosses itself so widely that its meaning is not plain.
    """
    u, v = (ring - ring[0]).T
    signed_area = abs(u @ np.roll(v, -1) - v @ np.roll(u, -1)) / 2
    touched = ndimage.binary_fill_holes(polygons.overlapped(ring, shape))
    is_on_grid = (ring >= 0).all() and (ring <= shape[::-1]).all()
    enclosed = np.count_nonzero(touched & ~polygons.on_edges(ring, shape))
    if is_on_grid and signed_area < (1 - _MOST_LOOPED) * enclosed:
        raise InputError(
            f"the outline of {shown(name)} crosses itself, and it is not plain what lies inside; "
            "draw it again, or as two polygons"
        )
    return touched
