"""Random changes to a map under a kept route, each held against fresh oracles."""

import math

import numpy as np
import pytest

from astar_planner import OccupancyMap, Planner, PlanningError
from support import oracles
from support.maps import random_cells


class Trial:
    """One map, one goal and one route. `step` changes something and checks the repair."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([8, seed])
        self.cells = random_cells(rng, largest=rng.choice([24, 50]))
        self.marks = np.zeros(self.cells.shape, dtype=bool)
        self.grid = OccupancyMap(self.cells, 0.1)
        self.radius, self.reach = rng.choice([0, 0, 0.13]), rng.choice([0, 0.3, 0.55])
        self.search = {"cost_weight": rng.choice([0, 2, 30]), "connectivity": rng.choice([4, 8, 8])}
        self.planner = Planner(
            self.grid,
            robot_radius=self.radius,
            inflation_radius=self.reach,
            smooth=False,
            start_tolerance=0,
            goal_tolerance=0,
            **self.search,
        )
        self.start, self.goal = rng.integers(self.cells.shape, size=(2, 2))
        self.route = self.planner.route_to(oracles.centre(self.grid, self.goal))
        self.undo = []

    def step(self):
        """Returns the repaired path, or None if there is none."""
        changes = [self.raise_, self.lower, self.move, self.wall_in, self.reopen, self.mark]
        self.rng.choice(changes, p=[0.2, 0.2, 0.2, 0.05, 0.25, 0.1])()
        if self.rng.random() < 0.1:
            self.planner.prepare()
        return self.check()

    def raise_(self):
        window = self.window(self.rng.integers(self.cells.shape))
        value = self.rng.choice([-1, 30, 100, 100])
        self.write(window, value if value < 0 else np.maximum(self.cells[window], value))

    def lower(self):
        near = self.rng.choice([self.start, self.goal, self.rng.integers(self.cells.shape)])
        self.write(self.window(near, 3), self.rng.choice([0, 0, 20]))

    def move(self):
        jump = self.rng.choice([1, 1, 50])
        free = np.argwhere(self.planner.costmap < 253)
        near = free[np.abs(free - self.start).max(axis=1) <= jump]
        self.start = self.rng.choice(near) if len(near) else self.start

    def wall_in(self):
        window = self.window(self.rng.choice([self.start, self.goal]), 4)
        walled = np.full_like(self.cells[window], 100)
        walled[1:-1, 1:-1] = self.cells[window][1:-1, 1:-1]
        self.write(window, walled)

    def reopen(self):
        if self.undo:
            window, before = self.undo.pop()
            self.cells[window] = before
            self.planner.update(self.cells)

    def mark(self):
        window = self.window(self.start, 9)
        self.marks[window] = self.rng.random(self.marks[window].shape) < self.rng.choice([0, 0.01])
        self.planner.mark(self.marks[window], window[0].start, window[1].start)

    def window(self, centre, reach=None):
        reach = self.rng.integers(3) if reach is None else reach
        return tuple(slice(max(at - reach, 0), at + reach + 1) for at in centre)

    def write(self, window, values):
        self.undo.append((window, self.cells[window].copy()))
        self.cells[window] = values
        self.planner.update(self.cells[window], row=window[0].start, column=window[1].start)

    def check(self):
        costs = oracles.default_costmap(self.cells, 0.1, self.radius, self.reach, marks=self.marks)
        assert np.array_equal(self.planner.costmap, costs)
        # Unknown cells under the robot are freed, which the oracle does not know.
        if self.cells[self.window(self.start, 2)].min() < 0:
            return None
        edges = oracles.graph(costs, 0.1, **self.search)
        best = oracles.cheapest(edges, costs.shape[1], self.start, self.goal)
        pose = oracles.centre(self.grid, self.start)
        if math.isinf(best) or costs[tuple(self.start)] >= 253:
            with pytest.raises(PlanningError) as caught:
                self.route.plan(pose)
            ends_free = max(costs[tuple(self.start)], costs[tuple(self.goal)]) < 253
            assert (caught.value.reason == "unreachable") == ends_free
            return None
        path = self.route.plan(pose)
        assert path.cost == pytest.approx(best, rel=1e-6)
        assert self.planner.plan(pose, self.route.goal).cost == pytest.approx(best, rel=1e-6)
        return path
