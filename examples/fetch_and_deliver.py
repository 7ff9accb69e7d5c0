"""A robot with two trays makes three deliveries across the sample office, by the cheapest round."""

from astar_planner import Planner, load_map
from astar_planner.samples import OFFICE
from astar_planner.tasks import load_places, plan_task, samples

planner = Planner(load_map(OFFICE), robot_radius=0.22)
places = load_places(samples.OFFICE_PLACES)
errand = plan_task(samples.COURIER_DOMAIN, samples.COURIER_PROBLEM, planner, places)

for action, path in zip(errand.plan, errand.paths, strict=True):
    print(action if path is None else f"{action}: {path.length:.1f} m, {len(path.poses)} poses")
print(f"cost {errand.cost:.2f}")
