"""Flight on the public voxel maps, and against dijkstra3d: `python -m benchmarks.flight DATA`."""

import argparse
import resource
import sys
from pathlib import Path

import dijkstra3d
import numpy as np

from astar_planner import Planner, VoxelMap, load_map
from benchmarks.harness import timed
from benchmarks.table import Table

# compass is its A* mode. Giving it the norm spares it a pass over the map in every call.
PEERS = {
    "dijkstra3d's A*": {"compass": True, "compass_norm": 1, "anisotropy": (1, 1, 1)},
    "the same with every step costing 1": {"compass": True, "compass_norm": 1},
}


def scenarios(file: Path, count: int, table: Table) -> None:
    name, voxels = file.stem, load_map(file)
    rows = np.loadtxt(f"{file}.3dscen", skiprows=2, max_rows=count)
    ends, published = rows[:, :6].reshape(-1, 2, 3) + 0.5, rows[:, 6]
    raw, default = Planner(voxels, smooth=False), Planner(voxels)
    seconds, costs = np.transpose(
        [(taken, path.cost) for taken, path in (timed(raw.plan, *pair) for pair in ends)]
    )
    right = np.isclose(costs, published, rtol=1e-6, atol=0).sum()
    table.add(name, "scenarios with the published length", right, at_least=len(rows))
    table.add(
        name, "median plan, ms", 1e3 * np.median(seconds), f"slowest {1e3 * max(seconds):.3g}"
    )
    smoothed = np.mean([default.plan(*pair).length for pair in ends[:500]] / published[:500])
    table.add(name, "mean smoothed length over the published", smoothed, at_most=1)
    if name == "Complex":
        against_peer(voxels, ends[:500], seconds[:500], published[:500], table)


def against_peer(
    voxels: VoxelMap, ends: np.ndarray, ours: np.ndarray, published: np.ndarray, table: Table
) -> None:
    field = np.asfortranarray(np.where(voxels.cells.T > 0, np.inf, 1), dtype=np.float32)
    for peer, options in PEERS.items():
        results = [timed(dijkstra3d.dijkstra, field, *pair.astype(int), **options) for pair in ends]
        table.speed("Complex", f"x faster than {peer}", ours, [s for s, _ in results], at_least=5)
        steps = (np.diff(route.astype(float), axis=0) for _, route in results)
        lengths = [np.linalg.norm(each, axis=1).sum() for each in steps]
        table.add("Complex", "its median length over the published", np.median(lengths / published))


def crossing(file: Path, table: Table) -> None:
    seconds, voxels = timed(load_map, file)
    table.add(file.stem, "reading, ms", 1e3 * seconds)
    for figure, settings in {
        "defaults": {},
        "`inflate_unknown=False`": {"inflate_unknown": False},
        "`heuristic_weight=2`": {"heuristic_weight": 2},
    }.items():
        seconds, path = timed(Planner(voxels, **settings).plan, (-5, 0, 1.2), (26, 0, 1.2))
        table.add(
            file.stem, f"end to end with {figure}, ms", 1e3 * seconds, f"cost {path.cost:.1f}"
        )


def cube(table: Table) -> None:
    voxels = VoxelMap.empty((1000, 1000, 1000), 0.1)
    voxels.fill((49, 40, 40), (51, 60, 60))
    seconds, path = timed(Planner(voxels).plan, (5, 50, 50), (95, 50, 50))
    table.add("100 m cube", "90 m around a 20 m plate, s", seconds, f"bound {path.bound:.2f}")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with voxel/")
    parser.add_argument("--scenarios", type=int, default=500, help="of each map's 10,000")
    arguments, table = parser.parse_args(), Table()
    folder = arguments.data / "voxel"
    # A1 comes first, so that the peak is its own.
    scenarios(folder / "A1.3dmap", arguments.scenarios, table)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    table.add("A1", "peak memory of the process, MB", peak, at_most=1000)
    for name in ("Complex", "Simple"):
        scenarios(folder / f"{name}.3dmap", arguments.scenarios, table)
    crossing(folder / "geb079.bt", table)
    cube(table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
