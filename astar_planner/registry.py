"""The algorithms and layers that can be chosen by name, including those of other packages."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from astar_planner.errors import InputError, shown

Entry = TypeVar("Entry")
Cell = tuple[int, int]
Neighbours = Callable[[Cell], list[tuple[Cell, float]]]
"""A function that lists the cells one legal step from a cell, each with that step's cost."""
CellSearch = Callable[[Cell, Cell, Neighbours, Callable[[Cell], float]], Sequence[Cell] | None]
"""A function of (start, goal, neighbours, heuristic) that returns a route's cells, or None."""


@dataclass(frozen=True)
class Algorithm:
    """The description of a search, for `ALGORITHMS.register`.

    A search written in plain Python sets only `search`, and perhaps `optimal`. The other fields
    describe the compiled searches. Their classes are named as "module:Class".

    Example:
        >>> from astar_planner.search import astar
        >>> def plain(start, goal, neighbours, heuristic):
        ...     return astar(start, neighbours, lambda cell: cell == goal, heuristic).states
        >>> algorithm = Algorithm(search=plain, optimal=True)
    """

    search: CellSearch | None = None
    """A search in plain Python, which is called as `search(start, goal, neighbours, heuristic)`.

    Cells are (row, column). `neighbours(cell)` lists the (cell, cost) pairs one legal step away,
    and `heuristic(cell)` estimates the cost to the goal. Costs are in weighted cells. The search
    returns the cells from the start to the goal, or None if it finds no route.
    """
    optimal: bool = False
    """Whether `search` finds the cheapest route, given a heuristic that never overestimates."""

    kernel: str = "astar_planner.grid.astar:AStar"
    """The class of the compiled search."""
    weighted_kernel: str = ""
    """The class that replaces `kernel` when `heuristic_weight` is above 1, if there is one."""
    strides: bool = False
    """Whether the search crosses open floor in strides, unless recorded or given a heuristic."""
    precompute: str = ""
    """The class, if any, of an object that is made once from the costmap for every kernel."""
    backend: str = "astar_planner.grid.backend:GridBackend"
    """The class that carries out the steps of a request."""
    bytes_per_cell: int = 0
    """The memory that the search takes for each cell, beyond what A* takes."""
    weight: float | None = None
    """A fixed weight on the heuristic, which replaces the setting `heuristic_weight`."""
    heuristic: str = "auto"
    """The heuristic that is used when the setting `heuristic` is "auto"."""
    fixed_heuristic: bool = False
    """Whether the search always uses its own heuristic, whatever the settings say."""
    uses_costs: bool = True
    """Whether the search weighs costs.

    If not, it knows only free and blocked cells, 8-connected.
    """
    any_angle: bool = False
    """Whether a route's cells are joined by straight lines at any angle, instead of by steps."""
    sparse: bool = False
    """Whether the expanded cells lie far apart, so that pictures must draw them larger."""
    anytime: bool = False
    """Whether the search finds a first path quickly, and then improves it while time remains."""
    incremental: bool = False
    """Whether the search keeps its work for as long as the goal stays the same."""
    repairable: bool = False
    """Whether D* Lite may take over the repair of this search's routes."""
    steers: bool = False
    """Whether the search plans headings as well as positions, as a car needs."""
    in_3d: bool = False
    """Whether the search can also plan on a `VoxelMap`."""


class Registry(Generic[Entry]):
    """A table of algorithms or layers by lower-case name. It supports `in`, `[]` and iteration.

    A name that was not registered is looked for among the installed packages' entry points.
    Looking up one that is unknown, or that fails to load, raises InputError.

    Args:
        group: The entry point group, such as "astar_planner.layers".
        entries: The built-in entries, by name.
    """

    def __init__(self, group: str, entries: dict[str, Entry]) -> None:
        self._group = group
        self._entries = entries

    def register(self, name: str, entry: Entry) -> None:
        """Add an entry, so that the settings of this process can choose it by name.

        Args:
            name: The name to choose it by. It is stored in lower case.
            entry: An `Algorithm` for `ALGORITHMS`, or a subclass of `Layer` for `LAYERS`.

        Raises:
            InputError: A different entry is already registered under the name.
        """
        if self._entries.setdefault(name.lower(), entry) != entry:
            raise InputError(f"{shown(name)} is taken in {self._group}; choose another name")

    def __contains__(self, name: object) -> bool:
        return name in self._entries or name in self._installed

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries | self._installed)

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            try:
                self._entries[name] = self._installed[name].load()
            except Exception as error:
                raise InputError(f"cannot load {name} of {self._group}: {error!r}") from error
        return self._entries[name]

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {entry.name.lower(): entry for entry in entry_points(group=self._group)}


_WEIGHTED = "astar_planner.grid.astar:WeightedAStar"

ALGORITHMS = Registry(
    "astar_planner.algorithms",
    {
        "astar": Algorithm(weighted_kernel=_WEIGHTED, strides=True, repairable=True, in_3d=True),
        "dijkstra": Algorithm(weight=0.0, heuristic="zero", fixed_heuristic=True, in_3d=True),
        "greedy": Algorithm(kernel=_WEIGHTED, weight=math.inf),
        "bidirectional": Algorithm(
            kernel="astar_planner.grid.bidirectional:Bidirectional", bytes_per_cell=8, in_3d=True
        ),
        "jps": Algorithm(
            kernel="astar_planner.grid.jps:JumpSearch",
            precompute="astar_planner.grid.jump_rows:JumpRows",
            bytes_per_cell=6,
            uses_costs=False,
            sparse=True,
        ),
        "theta_star": Algorithm(
            kernel="astar_planner.grid.theta:ThetaStar",
            bytes_per_cell=4,
            heuristic="euclidean",
            any_angle=True,
        ),
        "ara_star": Algorithm(weighted_kernel=_WEIGHTED, anytime=True),
        "dstar_lite": Algorithm(weighted_kernel=_WEIGHTED, incremental=True),
        "hybrid_astar": Algorithm(
            backend="astar_planner.hybrid_astar.backend:HybridBackend",
            bytes_per_cell=8,
            fixed_heuristic=True,
            steers=True,
        ),
    },
)
"""The searches that the setting `algorithm` can name. Add one with `ALGORITHMS.register`."""
LAYERS: Registry[Any] = Registry("astar_planner.layers", {})
"""The subclasses of `Layer` that the setting `layers` can name.

Add one with `LAYERS.register`.
"""
