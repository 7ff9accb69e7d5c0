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
        "The unit of the file's coordinates: x and y in metres, or longitude and latitude in "
        "degrees. auto infers it, and refuses a file that could be either.",
        choices=(AUTO, "metres", "degrees"),
    )
    edge_cost: str = setting(
        AUTO,
        "How an edge's cost is found. auto takes its cost property, or else its length over its "
        "speed_limit; length takes its length alone; nav2 does as Nav2's route server does by "
        "default.",
        choices=(AUTO, "length", "nav2"),
    )
    max_memory: float | None = setting(
        None,
        "A graph that needs more memory than this is refused. auto is half of the machine's "
        "memory.",
        float,
        automatic=True,
        unit="bytes",
        limits=(1.0, 1e18),
    )


@dataclass(frozen=True)
class RouteSettings(SettingGroup):
    """How to search a route graph."""

    algorithm: str = setting(
        "astar", "The search algorithm that finds the route on the graph.", choices=_SEARCHES
    )
    heuristic: str = setting(
        AUTO,
        "The estimate of the cost that remains. auto is the straight-line distance, scaled so that "
        "it never overestimates; euclidean is not scaled, and may give a costlier route.",
        choices=(AUTO, "euclidean", "zero"),
    )
    heuristic_weight: float | None = setting(
        None,
        "The factor on the heuristic in astar, and in the first round of ara_star. Above 1, the "
        "search is quicker and the route may cost more. auto is 1 for astar and 3 for ara_star.",
        float,
        automatic=True,
        limits=(0.0, 1000.0),
    )
    max_states: int | None = setting(
        None,
        "The most nodes that the search may hold. sma_star needs a number; auto is 100,000 for "
        "ida_star, and no limit for the others.",
        int,
        automatic=True,
        limits=(1, 1e12),
    )
    max_planning_time: float | None = setting(
        None,
        "The time limit for planning one route. auto is 5 s.",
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
