"""A shift in a warehouse: one-way aisles, a slow zone, a spill, 20 picks and the dock.

python examples/warehouse_shift.py [PICTURE]
"""

import math
import sys

import numpy as np

from astar_planner import OccupancyMap, Planner, Settings
from astar_planner.control.settings import FollowerSettings
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.sim.robot import Scenario
from astar_planner.sim.simulation import Simulation
from astar_planner.viz.picture import draw_plan

CELL = 0.05
RACKS = (4.0, 7.0, 10.0, 13.0, 16.0)
DOCK = (1.0, 1.0, math.pi)


def rectangle(kind, left, bottom, right, top, **more):
    return {
        "kind": kind,
        "polygon": [[left, bottom], [right, bottom], [right, top], [left, top]],
        **more,
    }


floor = np.zeros((280, 420), dtype=np.int8)
floor[[0, -1]] = floor[:, [0, -1]] = 100
for x in RACKS:
    floor[80:230, round(x / CELL) : round((x + 1) / CELL)] = 100
grid = OccupancyMap(floor, CELL)

zones = [
    rectangle("one_way", x + 1, 4, x + 3, 11.5, direction=(-1) ** number * math.pi / 2)
    for number, x in enumerate(RACKS[:-1])
]
zones += [
    rectangle("speed", 0, 0, 4, 4, max_speed=0.4, name="packing"),
    rectangle("keepout", 10, 0, 12.5, 2.6, name="spill"),
    rectangle("cost", 17, 4, 21, 11.5, cost=60, name="forklifts"),
]
settings = Settings(robot_radius=0.3, zones=zones, approach_distance=0.8)

rng = np.random.default_rng(1)
picks = [(rng.choice(RACKS) + rng.choice((-0.7, 1.7)), rng.uniform(4.3, 11.2)) for _ in range(20)]
planner, start = Planner(grid, settings), (2.0, 2.0, 0.0)
tour = planner.tour(start, picks, end=DOCK)
in_order = [picks[index] for index in tour.order]
print(f"picks in order: {' '.join(str(index + 1) for index in tour.order)}")
print(f"{tour.length:.1f} m, against {planner.plan(start, DOCK, picks).length:.1f} m as listed")

limits, scenario = FollowerSettings(max_speed=1.2), Scenario(pose_noise=0.005, delay=0.05)
shift = Simulation(
    grid, start, DOCK, settings, NavigationSettings(), limits, scenario, via=in_order
)
while shift.step():
    pass
outcome = shift.outcome
summary = f"{outcome.message} after {outcome.seconds:.0f} s, with {outcome.collisions} collisions"
print(summary)

picture = sys.argv[1] if len(sys.argv) > 1 else "warehouse_shift.png"
draw_plan(planner, [start, *in_order, DOCK], tour, summary).savefig(picture)
print(f"wrote {picture}")
sys.exit(not outcome.reached or outcome.collisions > 0)
