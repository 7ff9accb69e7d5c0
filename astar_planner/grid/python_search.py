"""Runs a user's search, written in plain Python, as if it were one of the kernels."""

import math
import operator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.containers import Log
from astar_planner.errors import InputError, PlanningError, Reason, shown
from astar_planner.grid.graph import UNITS_PER_CELL, CellRoute, Graph, Landmarks
from astar_planner.grid.moves import STEPS
from astar_planner.registry import Cell
from astar_planner.settings import Settings


class PythonSearch:
    """Gives a user's search the interface of a kernel.

    Each call of `neighbours` counts as an expansion, and polls the budget.
    """

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.expanded = 0
        self.log: Log | None = None
        self._graph = graph
        self._name = settings.algorithm
        self._search = settings.traits.search
        self._reached = np.zeros(graph.costs.shape, dtype=np.bool_)

    def search(
        self, start: int, goal: int, weight: float, landmarks: Landmarks | None, budget: Budget
    ) -> CellRoute | None:
        """Return the cells of the route that the user's search finds.

        Raises InputError if what it returns is not a route of legal steps.
        """
        columns = self._graph.costs.shape[1]
        first = divmod(start, columns)
        last = divmod(goal, columns)
        self.expanded = 0
        costs_so_far = {first: 0.0}
        self._reached.fill(False)

        def heuristic(cell: Cell) -> float:
            return weight * self._estimate(cell, last, landmarks)

        def note(cell: Cell, closed: bool) -> None:
            g = costs_so_far.get(cell, math.inf)
            number = cell[0] * columns + cell[1]
            if self.log is not None:
                h = self._estimate(cell, last, landmarks)
                self.log.add(g, h, g + weight * h, number, closed)

        def neighbours(cell: Cell) -> list[tuple[Cell, float]]:
            budget.check()
            steps = self._steps(cell)
            self.expanded += 1
            self._reached[cell] = True
            note(cell, True)
            if self.log is None:
                return steps
            for near, cost in steps:
                cost += costs_so_far.get(cell, math.inf)
                if cost < costs_so_far.get(near, math.inf):
                    costs_so_far[near] = cost
                    note(near, False)
            return steps

        assert self._search is not None
        cells = self._search(first, last, neighbours, heuristic)
        if cells is None and self._graph.one_ways:
            return None
        if cells is None:
            message = f"algorithm {self._name} found no path, though there is one; try astar"
            raise PlanningError(Reason.UNREACHABLE, message)
        return np.array(
            [row * columns + column for row, column in self._checked(cells, first, last)], np.intc
        )

    def reached(self) -> NDArray[np.bool_]:
        """Return a mask, by cell number, of the cells that the last search expanded."""
        return self._reached.flatten()

    def _checked(self, cells: Any, start: Cell, goal: Cell) -> list[Cell]:
        fault = f"algorithm {self._name} must return"
        try:
            route = [(operator.index(row), operator.index(column)) for row, column in cells]
        except (TypeError, ValueError):
            raise InputError(f"{fault} a list of (row, column), not {shown(cells)}") from None
        if route[:1] + route[-1:] != [start, goal]:
            raise InputError(f"{fault} the cells from {start} to {goal}, not {shown(route)}")
        for cell, following in pairwise(route):
            if following not in dict(self._steps(cell)):
                raise InputError(f"{fault} legal steps, and {cell} to {following} is not one")
        return route

    def _steps(self, cell: Cell) -> list[tuple[Cell, float]]:
        graph = self._graph
        steps = []
        moves = graph.exits.item(cell)
        own = graph.costs.item(cell)
        for bit, (rows, columns) in enumerate(STEPS):
            if moves >> bit & 1:
                near = (cell[0] + rows, cell[1] + columns)
                halves = graph.half_steps[bit // 4]
                units = halves.item(own) + halves.item(graph.costs.item(near))
                steps.append((near, units / UNITS_PER_CELL))
        return steps

    def _estimate(self, cell: Cell, goal: Cell, landmarks: Landmarks | None) -> float:
        """Return a lower bound on the cost to the goal, as `estimate` in steps.pxd does."""
        shorter, longer = sorted((abs(cell[0] - goal[0]), abs(cell[1] - goal[1])))
        metric = self._graph.metric
        units = longer * metric.per_longer + shorter * metric.per_shorter
        units += int(math.hypot(shorter, longer) * metric.per_distance)
        if landmarks is not None:
            table = landmarks.table.reshape(*self._graph.costs.shape, -1)
            widest = int(np.abs(table[cell] - table[goal]).max())
            units = max(units, max(widest - 1, 0) << landmarks.shift)
        return units / UNITS_PER_CELL
