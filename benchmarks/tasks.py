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
PEER_LIMIT_S, PEER_LIMIT_RATIO = 40.0, 40
"""pyperplan is stopped once it has taken both so long, and so many times as long as we do."""
FIGURE = "times faster than pyperplan"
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

    def solve(self, heuristic: str) -> tuple[float, TaskPlan]:
        """The CPU time of the whole call, and its result."""
        began = time.process_time()
        result = plan_task(*self.files, heuristic=heuristic)
        return time.process_time() - began, result

    def search_seconds(self) -> float:
        """LM-cut's search time, of which the whole call's CPU time is a bound on a busy machine."""
        runs = [self.solve("lmcut") for _ in range(3)]
        return np.median([min(seconds, result.search_time) for seconds, result in runs])

    def peer_seconds(self, limit_s: float) -> float:
        """The CPU time of pyperplan's search alone, or the limit."""
        seconds = []

        def search(task: Any, heuristic: Any) -> Any:
            def limited(node: Any) -> float:
                if time.process_time() - began > limit_s:
                    raise TimeoutError
                return heuristic(node)

            began = time.process_time()
            plan = SEARCHES["astar"](task, limited)
            seconds.append(time.process_time() - began)
            return plan

        try:
            plan = search_plan(*map(str, self.files), search, PEER_HEURISTICS["lmcut"])
        except TimeoutError:
            return limit_s
        if len(plan) != self.optimum:
            raise AssertionError(f"pyperplan's cost for {self.name} is not the optimum")
        return seconds[0]


def measure_heuristics(cases: list[Case], table: Table) -> None:
    """Their answers, and how much search each needs."""
    for name in HEURISTICS:
        seconds, results = zip(*(case.solve(name) for case in cases), strict=True)
        right = sum(map(Case.is_solved_by, cases, results))
        table.add(name, "valid and optimal plans", right, at_least=len(cases))
        expanded = np.exp(np.log([result.expanded for result in results]).mean())
        table.add(name, "states expanded, geometric mean", expanded)
        table.add(name, "slowest whole call, s", max(seconds), f"{sum(seconds):.3g} s for all")


def measure_peer(cases: list[Case], table: Table) -> None:
    """Over the tasks that take pyperplan more than a second. It cannot read action costs."""
    finished = []
    for case in (case for case in cases if not case.world.has_metric):
        ours = case.search_seconds()
        limit_s = max(PEER_LIMIT_S, PEER_LIMIT_RATIO * ours)
        theirs = case.peer_seconds(limit_s)
        if theirs == limit_s:
            table.speed(case.name, f"{FIGURE}, when it was stopped", ours, theirs, at_least=20)
        elif theirs > 1:
            table.speed(case.name, FIGURE, ours, theirs, at_least=20)
            finished.append((ours, theirs))
    table.speed("all that it finished", FIGURE, *np.sum(finished, axis=0), at_least=20)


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
