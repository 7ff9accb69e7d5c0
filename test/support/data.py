"""Public maps with right answers, which are not part of this repository."""

import csv
import os
from pathlib import Path

import pytest

from support import ROOT

DATA = Path(os.environ.get("ASTAR_PLANNER_DATA", ROOT.parent / "shared" / "data"))
REFERENCE_MAPS = ("tb3_sandbox", "depot", "warehouse", "100by100_20")

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="needs the public maps: set ASTAR_PLANNER_DATA to their folder"
)


def reference_map(name):
    return DATA / "ros_maps" / name / f"{name}.yaml"


def reference_rows(kind, name):
    with (DATA / "nav2_reference" / f"{kind}_{name}.csv").open() as file:
        return list(csv.DictReader(file))


def reference_queries(name):
    return [
        [
            tuple(float(row[f"{end}_{axis}"]) for axis in ("x", "y", "yaw"))
            for end in ("start", "goal")
        ]
        for row in reference_rows("queries", name)
    ]


def reference_costs(name, planner):
    rows = reference_rows("results", name)
    return [float(row["cost"]) for row in rows if row["planner"] == planner]
