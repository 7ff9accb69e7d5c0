"""Errands: optimal plans for PDDL tasks, whose moves may be paths on a map."""

from astar_planner.tasks.places import load_places
from astar_planner.tasks.settings import TaskSettings
from astar_planner.tasks.solving import TaskPlan, plan_task

__all__ = ["TaskPlan", "TaskSettings", "load_places", "plan_task"]
