"""Every heuristic on the planning competitions' tasks, and LM-cut against pyperplan's."""

import argparse
import csv
import sys
import time
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np
from pyperplan.planner import HEURISTICS as PEER_HEURISTICS
from pyperplan.planner import SEARCHES, search_plan

from astar_planner.tasks import TaskPlan, plan_task
from benchmarks.table import Table

HEURISTICS = ("blind", "hmax", "lmcut", "pdb", "merge_and_shrink")
PEER_LIMIT_S = 60.0
World = run_path(str(Path(__file__).parents[1] / "test/support/plan_validator.py"))["World"]


class Case:
    """One task with a known optimum."""

    def __init__(self, folder: Path, row: dict[str, str]) -> None:
        self.name = f"{row['domain']} {Path(row['problem_file']).stem}"
        self.files = [
            folder / row["domain"] / name for name in ("domain.pddl", row["problem_file"])
        ]
        self.optimum = int(row["optimal_cost"])
        self.world = World(*self.files)

    def is_solved_by(self, result: TaskPlan) -> bool:
        """Whether the validator accepts the plan, at the optimal cost."""
        return self.world.cost_of(result.plan) == result.cost == self.optimum

    def peer_seconds(self) -> float:
        """The CPU time of pyperplan's search alone, which is stopped at PEER_LIMIT_S."""
        seconds = []

        def search(task: Any, heuristic: Any) -> Any:
            def limited(node: Any) -> float:
                if time.process_time() - began > PEER_LIMIT_S:
                    raise TimeoutError
                return heuristic(node)

            began = time.process_time()
            plan = SEARCHES["astar"](task, limited)
            seconds.append(time.process_time() - began)
            return plan

        try:
            plan = search_plan(*map(str, self.files), search, PEER_HEURISTICS["lmcut"])
        except TimeoutError:
            return PEER_LIMIT_S
        if len(plan) != self.optimum:
            raise AssertionError(f"pyperplan's cost for {self.name} is not the optimum")
        return seconds[0]


def measure_heuristics(cases: list[Case], table: Table) -> None:
    """Their answers, and how much search each needs."""
    for name in HEURISTICS:
        results = [plan_task(*case.files, heuristic=name) for case in cases]
        right = sum(map(Case.is_solved_by, cases, results))
        table.add(name, "valid and optimal plans", right, at_least=len(cases))
        expanded = np.exp(np.log([result.expanded for result in results]).mean())
        table.add(name, "states expanded, geometric mean", expanded)
        seconds = [result.planning_time for result in results]
        table.add(name, "slowest whole call, s", max(seconds), f"{sum(seconds):.3g} s for all")


def measure_peer(cases: list[Case], table: Table) -> None:
    """Over the tasks that take pyperplan more than a second. It cannot read action costs."""
    times = []
    for case in cases:
        if not case.world.has_metric and (theirs := case.peer_seconds()) > 1:
            ours = np.median([plan_task(*case.files).search_time for _ in range(3)])
            stopped = ", which was stopped" if theirs == PEER_LIMIT_S else ""
            table.speed(
                case.name, f"times faster than pyperplan{stopped}", ours, theirs, at_least=20
            )
            times.append((ours, theirs))
    table.speed("all of those", "times faster than pyperplan", *np.sum(times, axis=0), at_least=20)


def main() -> int:
    """1 if a target was missed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder with pddl")
    folder, table = parser.parse_args().data / "pddl", Table()
    with (folder / "optimal_costs.csv").open() as file:
        cases = [Case(folder, row) for row in csv.DictReader(file)]
    measure_heuristics(cases, table)
    measure_peer(cases, table)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
