"""An arm assembles a kit whose parts arrive in the wrong order, changing its tool on the way."""

from astar_planner.tasks import plan_task, samples

assembly = plan_task(samples.ARM_DOMAIN, samples.ARM_PROBLEM)

for number, action in enumerate(assembly.plan, 1):
    print(f"{number:2}. {action}")
print(f"{assembly.cost:g} seconds")
