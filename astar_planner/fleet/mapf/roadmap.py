"""The graph on which a fleet moves. In one step, each robot waits or follows one edge."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from astar_planner.budget import Budget
from astar_planner.grid.regions import Mask
from astar_planner.maps.frame import Floats

Ints = NDArray[np.intc]
Steps: TypeAlias = "array[int]"
"""A robot's vertex at each step, up to its last arrival at its goal."""

BYTES_PER_MOVE = 64
"""The most that a roadmap takes while it is being built."""
_CELLS_BETWEEN_POLLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Roadmap:
    """A graph whose moves from vertex v, with the wait, are `targets[first[v]:first[v + 1]]`."""

    points: Floats
    """The (vertices, 2) positions of the vertices, in cells."""
    first: Ints
    targets: Ints
    separation: float
    """The distance that discs keep. With 0, robots may only not share a vertex or swap two."""
    is_two_way: bool = False

    @property
    def size(self) -> int:
        """The number of vertices."""
        return len(self.points)

    @cached_property
    def degrees(self) -> Ints:
        """The number of moves from each vertex, including the wait."""
        return np.diff(self.first)

    @cached_property
    def moves(self) -> Ints:
        """The (moves, 2) array of each move's source and target."""
        sources = np.arange(self.size, dtype=np.intc).repeat(self.degrees)
        return np.column_stack((sources, self.targets))

    @cached_property
    def lengths(self) -> Floats:
        """The length of each move, in cells."""
        x, y = self.points.T
        sources = self.moves[:, 0]
        return np.hypot(x[self.targets] - x[sources], y[self.targets] - y[sources])

    @cached_property
    def longest(self) -> float:
        """The length of the longest move."""
        return float(self.lengths.max())

    @property
    def backward(self) -> "Roadmap":
        """The roadmap with every edge reversed."""
        return self if self.is_two_way else self._reversed

    @cached_property
    def _reversed(self) -> "Roadmap":
        return _from_moves(self.points, self.moves[:, ::-1], self.separation)

    def neighbours(self, vertex: int) -> list[int]:
        """Return the vertices that the edges from a vertex lead to."""
        targets = self.targets[self.first[vertex] : self.first[vertex + 1]].tolist()
        return [target for target in targets if target != vertex]


def roadmap_of(points: Floats, edges: NDArray[np.integer], separation: float) -> Roadmap:
    """Return the roadmap of some (edges, 2) directed edges, with a wait added at each vertex."""
    waits = np.arange(len(points), dtype=np.intc).repeat(2).reshape(-1, 2)
    moves = np.concatenate((waits, edges), dtype=np.intc)
    return _from_moves(np.ascontiguousarray(points, dtype=float), moves, separation)


def cell_roadmap(free: Mask, budget: Budget) -> tuple[Roadmap, Ints]:
    """Return the 4-connected grid, with (x, y) as its points, and each cell's vertex or -1."""
    padded = np.full(np.add(free.shape, 2), -1, dtype=np.intc)
    vertices = padded[1:-1, 1:-1]
    vertices[free] = np.arange(np.count_nonzero(free))
    sides = vertices, padded[1:-1, 2:], padded[1:-1, :-2], padded[2:, 1:-1], padded[:-2, 1:-1]
    points = []
    degrees = [np.zeros(1, dtype=np.intc)]
    targets = []
    height = _CELLS_BETWEEN_POLLS // free.shape[1] + 1
    for top in range(0, len(free), height):
        budget.check()
        band = free[top : top + height]
        ends = np.column_stack([side[top : top + height][band] for side in sides])
        points.append(np.argwhere(band)[:, ::-1] + (0.0, top))
        degrees.append((ends >= 0).sum(axis=1))
        targets.append(ends[ends >= 0])
    first = np.concatenate(degrees).cumsum(dtype=np.intc)
    places = np.ascontiguousarray(np.concatenate(points))
    return Roadmap(places, first, np.concatenate(targets), 0.0, is_two_way=True), vertices


def until_arrival(path: Sequence[int]) -> Steps:
    """Return a path without the waits at its end."""
    steps = array("i", path)
    while len(steps) > 1 and steps[-2] == steps[-1]:
        steps.pop()
    return steps


def _from_moves(points: Floats, moves: Ints, separation: float) -> Roadmap:
    first = np.zeros(len(points) + 1, dtype=np.intc)
    first[1:] = np.bincount(moves[:, 0], minlength=len(points)).cumsum()
    return Roadmap(points, first, moves[np.argsort(moves[:, 0], kind="stable"), 1], separation)
