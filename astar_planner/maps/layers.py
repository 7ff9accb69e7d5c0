"""The layers of a 2-D costmap: the map, keep-out zones, costs and live obstacles."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from astar_planner.errors import InputError, shown
from astar_planner.files import parse_file
from astar_planner.maps.costs import MAX_FREE_COST, PUBLISHED_VALUE, CostModel, Costs, least_costs
from astar_planner.maps.frame import GridFrame, Window, within
from astar_planner.maps.loading import load_grid
from astar_planner.maps.map_server import Role
from astar_planner.maps.occupancy import (
    OCCUPIED,
    UNKNOWN,
    Cells,
    OccupancyMap,
    extremes,
    parse_cells,
    require_unambiguous,
)
from astar_planner.maps.overlay import resample_highest
from astar_planner.maps.specks import speck_cells, with_specks
from astar_planner.maps.zoning import OneWays, SpeedLimits, painted
from astar_planner.registry import LAYERS
from astar_planner.settings import Settings
from astar_planner.sites import Site, load_site
from astar_planner.zones import Zone, is_inline, of_kind

MASKS = ("keepout_mask", "terrain_mask", "speed_mask")
FILES = (*MASKS, "zones", "site")
"""The settings that may name a file."""

Change = tuple[Window, Cells]
"""A window of the merged layers, and the occupancy that it must get."""


class Layer:
    """The base class of a costmap layer, which adds keep-out areas or costs to a 2-D map.

    Override `keepout`, `costs` or both. Register the subclass with `LAYERS.register`, and name it
    in the setting `layers`. A planner makes one instance for its map, and calls both methods then.

    Args:
        frame: Where the map lies in the world, with its rows, columns and resolution.
        settings: The planner's settings.

    Example:
        >>> class EastIsCostly(Layer):
        ...     def costs(self):
        ...         x, y = self.frame.centres()
        ...         return np.where(x > 5.0, 100, 0)
    """

    def __init__(self, frame: GridFrame, settings: Settings) -> None:
        self.frame = frame
        """Where the map lies in the world. `frame.centres()` gives each cell's x and y."""
        self.settings = settings
        """The settings of the planner that made this layer."""
        self.files: tuple[Path, ...] = ()
        """The files that the layer was read from, if any."""

    def keepout(self) -> ArrayLike | None:
        """Return the cells that the whole body must stay out of, as it does of an obstacle.

        Returns:
            A (rows, columns) array of booleans, or of occupancy from 0 to 100. None, which is the
                default, keeps the robot out of nothing.
        """
        return None

    def costs(self) -> ArrayLike | None:
        """Return the least cost of each cell. A cost makes paths avoid a cell, but never blocks it.

        Returns:
            A (rows, columns) array of numbers from 0 to 252. None, which is the default, adds no
                costs.
        """
        return None

    def _resampled(self, name: str) -> Cells | None:
        mask = load_mask(name, self.settings)
        if mask is None:
            return None
        self.files += mask.files
        return resample_highest(mask, self.frame)


class KeepoutLayer(Layer):
    """The layer for the setting `keepout_mask`."""

    def keepout(self) -> Cells | None:
        return self._resampled("keepout_mask")


class TerrainLayer(Layer):
    """The layer for the setting `terrain_mask`."""

    def costs(self) -> Costs | None:
        values = self._resampled("terrain_mask")
        return None if values is None else least_costs(values)


class ZoneLayer(Layer):
    """The layer for the keep-out and cost zones of the settings `site` and `zones`."""

    def __init__(self, frame: GridFrame, settings: Settings) -> None:
        super().__init__(frame, settings)
        self.site = load_site(settings.site)
        self.zones = zones_for(settings, self.site)
        given = {"site": settings.site, "zones": settings.zones}
        self.files = tuple(
            parse_file(name, text) for name, text in given.items() if text and not is_inline(text)
        )

    def keepout(self) -> Costs | None:
        return painted(dict.fromkeys(of_kind(self.zones, "keepout"), OCCUPIED), self.frame)

    def costs(self) -> Costs | None:
        zones = of_kind(self.zones, "cost")
        costs = {it: math.ceil(MAX_FREE_COST * it.cost / OCCUPIED - 1e-9) for it in zones}
        return painted(costs, self.frame)


class Layers:
    """The stack of the map, each `Layer` and the live obstacles. An unused one takes no memory.

    The setters leave the writing of `merged` to the owner, who has costs to redo. One that was
    interrupted may be called again.
    """

    def __init__(self, occupancy: OccupancyMap, settings: Settings) -> None:
        self.files = self._map_files = occupancy.files
        self.keepouts: dict[str, Cells] = {}
        """The occupancy that each layer adds, by the layer's name."""
        self.costs: dict[str, Costs] = {}
        """The least costs that each layer sets, by the layer's name."""
        self._frame = frame = occupancy.frame
        self._threshold = settings.barred_threshold
        overlooks_specks = settings.avoids_unknown and settings.inflate_unknown is None
        self._speck_cells = speck_cells(frame.resolution) if overlooks_specks else 0
        self._add("keepout_mask", KeepoutLayer, settings)
        self._add("terrain_mask", TerrainLayer, settings)
        zone_layer = self._add("zones", ZoneLayer, settings)
        self.site: Site = zone_layer.site
        self.zones: tuple[Zone, ...] = zone_layer.zones
        """The site's zones, and then those of the setting `zones`."""
        for name in settings.layers:
            self._add(name, LAYERS[name], settings)
        lanes = of_kind(self.zones, "one_way")
        mask = load_mask("speed_mask", settings)
        self.one_ways = OneWays(lanes, frame) if lanes else None
        self.speeds = SpeedLimits(self.zones, mask, frame, settings)
        self.delays = self.speeds.delays(settings.max_speed) if settings.traits.uses_costs else None
        """What the speed limits add to the costs, if they slow this robot down."""
        if mask:
            self.files += mask.files
        cells = parse_cells(occupancy.cells)
        self._map = cells if self.keepouts else None
        self.merged = self._masked(cells, frame.whole)
        """The occupancy of all the layers together, in which some unknown cells may be `SPECK`."""
        if self._speck_cells:
            self.merged = with_specks(self.merged, self._speck_cells, self._threshold)
        self.unmarked = self.merged
        """The merged occupancy without the live obstacles."""
        self.marks: NDArray[np.bool_] | None = None
        self.halo: Costs | None = None
        """The least costs round the live obstacles."""

    def as_map(self, marked: bool = False) -> OccupancyMap:
        """Return a copy of the map itself as it is now, with the live obstacles if `marked`."""
        cells = np.maximum(self.unmarked, UNKNOWN) if self._map is None else self._map
        if marked and self.marks is not None:
            cells = np.where(self.marks, np.int8(OCCUPIED), cells)
        grid = OccupancyMap.of_percentages(cells, self._frame.resolution, self._frame.origin)
        grid.files = self._map_files
        return grid

    def set_map(self, window: Window, cells: Cells) -> Change:
        """Take new values of the map itself."""
        if self._map is not None:
            self._map[window] = cells
        cells = self._masked(cells, window)
        if self._speck_cells:
            window, cells = self._with_specks(window, cells)
        if self.marks is None:
            return window, cells
        self.unmarked[window] = cells
        return window, np.where(self.marks[window], np.int8(OCCUPIED), cells)

    def set_marks(self, window: Window, marks: NDArray[np.bool_]) -> Change:
        """Take the live obstacles of a window. The other cells go back to the map's values."""
        if self.marks is None:
            self.unmarked = self.merged.copy()
            self.marks = np.zeros(self.merged.shape, dtype=np.bool_)
        self.marks[window] = marks
        return window, np.where(marks, np.int8(OCCUPIED), self.unmarked[window])

    def set_costs(self, name: str, window: Window, costs: Costs) -> Change:
        """Take new values of a cost layer, which may be a new one. No occupancy changes."""
        if name not in self.costs:
            self.costs[name] = np.zeros(self.merged.shape, dtype=np.uint8)
        self.costs[name][window] = costs
        return window, self.merged[window]

    def set_halo(self, window: Window, costs: Costs) -> Change:
        """Take new costs round the live obstacles. No occupancy changes."""
        if self.halo is None:
            self.halo = np.zeros(self.merged.shape, dtype=np.uint8)
        self.halo[window] = costs
        return window, self.merged[window]

    def _add(self, name: str, kind: Any, settings: Settings) -> Any:
        if not (isinstance(kind, type) and issubclass(kind, Layer)):
            raise InputError(f"layer {name} must be a subclass of Layer, not {shown(kind)}")
        layer = kind(self._frame, settings)
        keepout = layer.keepout()
        if keepout is not None:
            cells = self._checked(f"the keepout of layer {name}", keepout, UNKNOWN, OCCUPIED)
            cells = parse_cells(cells)
            if name in settings.layers:
                require_unambiguous(cells)
            if settings.map_is_costmap:
                raw = replace(settings, map_is_costmap=False, allow_unknown=True)
                cells = PUBLISHED_VALUE[CostModel(raw, self._frame).costs(cells)]
            self.keepouts[name] = cells
        costs = layer.costs()
        if costs is not None:
            settings.require_costs(f"layer {name}")
            costs = self._checked(f"the costs of layer {name}", costs, 0, MAX_FREE_COST)
            self.costs[name] = (np.ceil(costs) if costs.dtype.kind == "f" else costs).astype("u1")
        self.files += layer.files
        return layer

    def _checked(self, what: str, given: ArrayLike, low: int, high: int) -> NDArray[Any]:
        values = np.asarray(given)
        shape = (self._frame.rows, self._frame.columns)
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise InputError(
                f"{what} must be numbers in the map's shape {shape}, not {shown(given)}"
            )
        if not low <= values.min() <= values.max() <= high:
            span = f"{values.min()} to {values.max()}"
            raise InputError(f"{what} must be from {low} to {high}, not {span}")
        return values

    def _masked(self, cells: Cells, window: Window) -> Cells:
        """Return a window's cells with the keep-out layers laid over them.

        A layer can forbid an unknown cell, but cannot make it known.
        """
        for keepout in self.keepouts.values():
            stays_unknown = (cells == UNKNOWN) & (keepout[window] < self._threshold)
            cells = np.where(stays_unknown, cells, np.maximum(cells, keepout[window]))
        return cells

    def _with_specks(self, window: Window, cells: Cells) -> Change:
        """Return a change with its specks marked, in a window that may be wider.

        A change can make or unmake a speck as far off as a speck is long.
        """
        affected = self._frame.grown(window, self._speck_cells)
        sources = self._frame.grown(affected, self._speck_cells + 1)
        if min(extremes(self.unmarked[sources]) + extremes(cells)) >= 0:
            return window, cells
        values = self.unmarked[sources].copy()
        values[within(window, sources)] = cells
        values = with_specks(values, self._speck_cells, self._threshold)
        return affected, values[within(affected, sources)]


def zones_for(settings: Settings, site: Site | None = None) -> tuple[Zone, ...]:
    """Return the zones of some settings. Give their `site` if it has been read already.

    Raises InputError for a bad file, or for a zone that the algorithm cannot keep to.
    """
    zones = settings.all_zones(site)
    for zone in zones:
        if zone.kind in ("one_way", "cost"):
            settings.require_costs(str(zone))
    return zones


def refuse_speed_limits(settings: Settings) -> None:
    """Raise InputError for a speed zone or mask, which a path for Nav2 could not pass on."""
    speed_zones = of_kind(zones_for(settings), "speed")
    limit = speed_zones[0] if speed_zones else settings.speed_mask
    if limit:
        raise InputError(
            f"{limit} cannot be kept to, since Nav2's paths have no speeds; use its SpeedFilter"
        )


def require_files(settings: Settings, known: Settings | None = None) -> None:
    """Raise InputError for bad zones, or for a bad mask that the `known` settings do not have."""
    for name in MASKS:
        if known is None or getattr(settings, name) != getattr(known, name):
            load_mask(name, settings)
    zones_for(settings)


def load_mask(name: str, settings: Settings) -> OccupancyMap | None:
    """Read the file that one of the settings in `MASKS` names. Return None if it names none."""
    file = getattr(settings, name)
    role: Role = "keepout" if name == "keepout_mask" else "values"
    try:
        return load_grid(file, settings.max_memory, role) if file else None
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
