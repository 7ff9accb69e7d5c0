"""The settings of `astar-planner route`."""

from dataclasses import dataclass

from astar_planner.errors import InputError
from astar_planner.settings import AUTO, SettingGroup, setting

_WEIGHTED = ("astar", "ara_star")
_SEARCHES = (*_WEIGHTED, "dijkstra", "greedy", "bidirectional", "ida_star", "sma_star")


@dataclass(frozen=True)
class GraphSettings(SettingGroup):
    """How to read a route graph."""

    coordinates: str = setting(
        AUTO,
        "What the file's coordinates are: x and y in metres, or longitude and latitude in "
        "degrees. auto refuses a file that could be either.",
        choices=(AUTO, "metres", "degrees"),
    )
    edge_cost: str = setting(
        AUTO,
        "auto is an edge's cost, or else its length over its speed_limit. length ignores both. "
        "nav2 scores as Nav2's route server does by default.",
        choices=(AUTO, "length", "nav2"),
    )
    max_memory: float | None = setting(
        None,
        "A graph that needs more memory is refused. auto is half of the machine's.",
        float,
        automatic=True,
        unit="bytes",
        limits=(1.0, 1e18),
    )


@dataclass(frozen=True)
class RouteSettings(SettingGroup):
    """How to search a route graph."""

    algorithm: str = setting("astar", "The search over the graph.", choices=_SEARCHES)
    heuristic: str = setting(
        AUTO,
        "auto is the straight line, scaled so that it never overestimates. euclidean is not "
        "scaled, and may give a dearer route.",
        choices=(AUTO, "euclidean", "zero"),
    )
    heuristic_weight: float | None = setting(
        None,
        "The weight of astar, and the first weight of ara_star. auto is 1, and 3.",
        float,
        automatic=True,
        limits=(0.0, 1000.0),
    )
    max_states: int | None = setting(
        None,
        "The most nodes that the search may hold. sma_star needs it.",
        int,
        automatic=True,
        limits=(1, 1e12),
    )
    max_planning_time: float | None = setting(
        None,
        "Time limit for one route. auto is 5 s.",
        float,
        automatic=True,
        unit="s",
        limits=(1e-9, 1e9),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heuristic_weight not in (None, 1) and self.algorithm not in _WEIGHTED:
            raise InputError(f"heuristic_weight is for astar and ara_star, not {self.algorithm}")
        if self.algorithm == "sma_star" and self.max_states is None:
            raise InputError("sma_star needs max_states, the number of nodes that it may hold")
