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
        "What guides the search. None overestimates, so A* finds the least cost with each.",
        choices=("blind", "hmax", "lmcut", "pdb", "merge_and_shrink"),
    )
    algorithm: str = setting(
        "astar",
        "The search. weighted_astar and greedy are quicker, and may find a dearer plan. ida_star "
        "and sma_star are slower, and need little memory.",
        choices=("astar", "weighted_astar", "greedy", "ida_star", "sma_star"),
    )
    heuristic_weight: float | None = setting(
        None,
        "Above 1, A* is quicker and its cost at most this many times the optimum. auto is 2 for "
        "weighted_astar, and otherwise 1.",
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
        "The size of one pattern database, or of merge_and_shrink's abstraction. More takes longer "
        "to build, and guides better.",
        limits=(1, 1e6),
    )
    distance_function: str = setting(
        "distance", "The domain's function of two places whose values come from the map."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heuristic_weight not in (None, 1) and self.algorithm not in _WEIGHTED:
            raise InputError(f"heuristic_weight is for {' and '.join(_WEIGHTED)} alone")

    @property
    def weight(self) -> float:
        """What multiplies the heuristic. Greedy search goes by nothing else."""
        if self.algorithm == "greedy":
            return math.inf
        if self.heuristic_weight is None:
            return 2.0 if self.algorithm == "weighted_astar" else 1.0
        return self.heuristic_weight
