"""Searches over any state space, in plain Python; and the queues that the kernels share."""

from astar_planner.deadline import Deadline
from astar_planner.search.best_first import astar, dijkstra, greedy, weighted_astar
from astar_planner.search.ida import ida_star
from astar_planner.search.problem import SearchResult, StateLimitError
from astar_planner.search.sma import sma_star
from astar_planner.search.trace import Step, Visit

__all__ = [
    "Deadline",
    "SearchResult",
    "StateLimitError",
    "Step",
    "Visit",
    "astar",
    "dijkstra",
    "greedy",
    "ida_star",
    "sma_star",
    "weighted_astar",
]
