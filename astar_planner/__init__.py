"""A fast, safe global planner for occupancy grids."""

from astar_planner.kernels import require_compiled

require_compiled()

from astar_planner.coverage.route import CoveragePath  # noqa: E402
from astar_planner.errors import InputError, PlanningError, Reason  # noqa: E402
from astar_planner.grid.recording import Recording  # noqa: E402
from astar_planner.maps.loading import load_map  # noqa: E402
from astar_planner.maps.occupancy import OccupancyMap  # noqa: E402
from astar_planner.maps.voxels import VoxelMap  # noqa: E402
from astar_planner.maps.walls import raise_walls  # noqa: E402
from astar_planner.paths.path import Path  # noqa: E402
from astar_planner.planner import Planner, Route  # noqa: E402
from astar_planner.settings import Settings  # noqa: E402

__all__ = [
    "CoveragePath",
    "InputError",
    "OccupancyMap",
    "Path",
    "Planner",
    "PlanningError",
    "Reason",
    "Recording",
    "Route",
    "Settings",
    "VoxelMap",
    "load_map",
    "raise_walls",
]
