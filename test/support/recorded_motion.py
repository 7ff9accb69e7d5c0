"""Sums up Hybrid A*'s paths and some simulated drives, which a change to the code must keep.

`python -m support.recorded_motion` prints the record.
"""

import contextlib
import io
import json

import numpy as np

from astar_planner import Planner, PlanningError, load_map, samples
from astar_planner.cli.main import main
from support.data import DATA, random_trips

OUTLINE = [[0.45, 0.16], [-0.1, 0.16], [-0.1, -0.16], [0.45, -0.16]]
BODIES = {
    "disc": {},
    "outline": {"footprint": OUTLINE, "algorithm": "hybrid_astar", "min_turning_radius": 0},
    "car": {"footprint": OUTLINE, "min_turning_radius": 0.6},
    "forward": {"footprint": OUTLINE, "min_turning_radius": 0.6, "allow_reverse": False},
    "sliding": {"footprint": OUTLINE, "motion_model": "omnidirectional"},
}
MAPS = {"house": "aws_small_house/map.yaml", "depot": "depot/depot.yaml"}
PLANS = [f"{name} {body}" for name in MAPS for body in ("outline", "car", "forward")]

_DRIVEN = "disc", "outline", "car", "sliding"
_TRIP = ["--start", "-6.6", "-3.9", "0", "--goal", "6.6", "3.6", "1.57"]
_JOB = ["--start", "-6.6", "-3.9", "0", "--zone", "[[-7.5,-4.8],[-5.4,-4.8],[-5.4,-3],[-7.5,-3]]"]
DRIVES = {f"trip {body}": ["simulate", *_TRIP, "--boxes", "1"] for body in _DRIVEN}
DRIVES["cleaning disc"] = ["simulate-cover", *_JOB]


def plans(case):
    """For each of 20 random trips, the cost of its path, or None if it has none."""
    name, body = case.split()
    grid = load_map(DATA / "ros_maps" / MAPS[name])
    planner = Planner(grid, max_planning_time=600, **BODIES[body])
    trips = random_trips(Planner(grid, robot_radius=0.55, safety_margin=0), 20)
    yaws = np.random.default_rng(0).uniform(-3, 3, (len(trips), 2))
    costs = []
    for (start, goal), (start_yaw, goal_yaw) in zip(trips, yaws, strict=True):
        try:
            costs.append(round(planner.plan((*start, start_yaw), (*goal, goal_yaw)).cost, 3))
        except PlanningError:
            costs.append(None)
    return costs


def drive(case):
    """The sums over a few drives in the sample office, with 1 cm of noise and 100 ms of delay.

    One trip alone says little: where its box lands decides which way the robot goes round.
    """
    command, *words = DRIVES[case]
    words += ["--pose-noise", "0.01", "--delay", "0.1", "--json"]
    for name, value in BODIES[case.split()[1]].items():
        flag = name.replace("_", "-")
        words += [f"--no-{flag}"] if value is False else [f"--{flag}", str(value)]
    outcomes = []
    for seed in range(4 if case.startswith("trip") else 1):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main([command, str(samples.OFFICE), *words, "--seed", str(seed)])
        outcomes.append(json.loads(printed.getvalue()))
    return {
        "reached": all(outcome["reached"] for outcome in outcomes),
        "collisions": sum(outcome["collisions"] for outcome in outcomes),
        "metres": round(sum(outcome["distance"] for outcome in outcomes), 2),
        "seconds": round(sum(outcome["seconds"] for outcome in outcomes), 1),
    }


if __name__ == "__main__":
    record = {case: plans(case) for case in PLANS} | {case: drive(case) for case in DRIVES}
    rows = (f' "{case}": {json.dumps(value)}' for case, value in record.items())
    print("{", ",\n".join(rows), "}", sep="\n")
