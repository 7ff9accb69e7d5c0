"""The last part of a cleaning route that ends with a dock's straight line."""

from dataclasses import replace

import numpy as np

from astar_planner import pipeline
from astar_planner.budget import Budget
from astar_planner.coverage.route import CoveragePath
from astar_planner.docks import Dock
from astar_planner.grid.backend import PlanarBackend
from astar_planner.paths.path import joined


def into_dock(
    backend: PlanarBackend, route: CoveragePath, dock: Dock, budget: Budget
) -> CoveragePath:
    """Return a route that goes on from its end into a dock. Raises PlanningError."""
    way = pipeline.plan(backend, (tuple(route.poses[-1].tolist()), dock.pose), 0.0, budget)
    whole = joined(route, way)
    cleaning = np.append(route.cleaning[:-1], np.zeros(len(way.poses), dtype=np.bool_))
    longer = route.along(whole.poses, cleaning, whole.directions)
    return replace(longer, docks=whole.docks, goal_moved=0.0)
