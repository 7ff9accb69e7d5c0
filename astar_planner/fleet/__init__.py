"""Schedules for many robots that never meet."""

from astar_planner.fleet.budget import FleetError
from astar_planner.fleet.mapf.cells import plan_on_cells
from astar_planner.fleet.mapf.planner import Fleet
from astar_planner.fleet.mapf.schedule import Schedule
from astar_planner.fleet.queries import read_scen, read_trips

__all__ = ["Fleet", "FleetError", "Schedule", "plan_on_cells", "read_scen", "read_trips"]
