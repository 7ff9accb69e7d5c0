"""A fast, safe global planner for occupancy grids."""

# ruff: noqa: E402

from importlib import import_module
from typing import TYPE_CHECKING, Any

from astar_planner.kernels import require_compiled

require_compiled()

from astar_planner.errors import InputError, PlanningError, Reason
from astar_planner.grid.recording import Recording
from astar_planner.maps.geojson import PolygonMap
from astar_planner.maps.layers import Layer
from astar_planner.maps.loading import load_grid, load_map
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.maps.voxels import VoxelMap
from astar_planner.maps.walls import raise_walls
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.paths.path import Path
from astar_planner.planner import Planner, Route
from astar_planner.registry import ALGORITHMS, LAYERS, Algorithm
from astar_planner.settings import Settings
from astar_planner.sites import Site
from astar_planner.tours import Tour
from astar_planner.zones import Zone

if TYPE_CHECKING:
    from astar_planner.coverage.route import CoveragePath
    from astar_planner.navigation.stack import NavigationStack

__version__ = "0.2.0"
__all__ = [
    "ALGORITHMS",
    "LAYERS",
    "Algorithm",
    "CoveragePath",
    "InputError",
    "Layer",
    "MotionLimits",
    "NavigationStack",
    "OccupancyMap",
    "Path",
    "Planner",
    "PlanningError",
    "PolygonMap",
    "Reason",
    "Recording",
    "Route",
    "Settings",
    "Site",
    "Tour",
    "Trajectory",
    "VoxelMap",
    "Zone",
    "load_grid",
    "load_map",
    "raise_walls",
]

# The modules of the names that are imported when first used, since most programs need neither.
_LAZY = {
    "CoveragePath": "astar_planner.coverage.route",
    "NavigationStack": "astar_planner.navigation.stack",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
