"""The share of each public map's reachable floor that keeping the body on known floor costs."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

from astar_planner import InputError, OccupancyMap, Planner, load_map
from benchmarks.table import Table

MASKS = ("_keepout", "_speed")


def reachable(grid: OccupancyMap, **settings: Any) -> int:
    """The cells of the largest region in which the default robot's centre may be."""
    regions = Planner(grid, **settings).regions()
    return int(np.bincount(regions.ravel(), minlength=2)[1:].max())


def main() -> int:
    """Always 0, since how much is lost depends on the map."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with ros_maps")
    table = Table()
    for file in sorted(parser.parse_args().data.glob("ros_maps/*/*.yaml")):
        if file.stem.endswith(MASKS):
            continue
        try:
            grid = load_map(file)
        except InputError:
            continue
        if centre_only := reachable(grid, inflate_unknown=False):
            lost = 100 * (1 - reachable(grid) / centre_only)
            table.add(f"{file.parent.name}/{file.stem}", "reachable floor lost, %", lost)
    return 0


if __name__ == "__main__":
    sys.exit(main())
