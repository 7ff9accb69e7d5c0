"""The settings of a task's search."""

import math
from dataclasses import dataclass

from astar_planner.errors import InputError
from astar_planner.settings import SettingGroup, setting

_WEIGHTED = ("astar", "weighted_astar")


@dataclass(frozen=True)
class TaskSettings(SettingGroup):
    """How to solve a task."""

    heuristic: str = setting(
        "lmcut",
        "The estimate that guides the search. None of them overestimates, so A* finds the cheapest "
        "plan with each.",
        choices=("blind", "hmax", "lmcut", "pdb", "merge_and_shrink"),
    )
    algorithm: str = setting(
        "astar",
        "The search algorithm. weighted_astar and greedy are quicker than astar, and may find a "
        "costlier plan. ida_star and sma_star are slower, and need little memory.",
        choices=("astar", "weighted_astar", "greedy", "ida_star", "sma_star"),
    )
    heuristic_weight: float | None = setting(
        None,
        "The factor on the heuristic. Above 1, A* is quicker, and the plan costs at most this many "
        "times the optimum. auto is 2 for weighted_astar, and otherwise 1.",
        float,
        automatic=True,
        limits=(0.0, 1000.0),
    )
    max_states: int | None = setting(
        None,
        "How many states the search may hold. auto is as many as fit in max_memory.",
        int,
        automatic=True,
        limits=(1, 1e9),
    )
    max_abstract_states: int = setting(
        50_000,
        "The most states in one pattern database, or in merge_and_shrink's abstraction. A larger "
        "one takes longer to build, and guides the search better.",
        limits=(1, 1e6),
    )
    distance_function: str = setting(
        "distance",
        "The name of the PDDL function of two places whose values are the costs of paths on the "
        "map.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heuristic_weight not in (None, 1) and self.algorithm not in _WEIGHTED:
            raise InputError(f"heuristic_weight is for {' and '.join(_WEIGHTED)} alone")

    @property
    def weight(self) -> float:
        """The factor on the heuristic, with auto resolved. It is infinite for greedy search."""
        if self.algorithm == "greedy":
            return math.inf
        if self.heuristic_weight is None:
            return 2.0 if self.algorithm == "weighted_astar" else 1.0
        return self.heuristic_weight
