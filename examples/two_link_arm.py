"""A two-link arm reaches round obstacles: `python examples/two_link_arm.py`.

The search is over the two joint angles, each of which wraps. The goal and the heuristic are in the
workspace, where the hand is, so no inverse kinematics is needed.
"""

import cmath
import math
from collections.abc import Iterator
from functools import cache

from astar_planner.search import astar, dijkstra

Joints = tuple[int, int]
"""The shoulder's and the elbow's angles, in steps."""

STEPS = 90
STEP_RAD = math.tau / STEPS
UPPER_ARM_M, FOREARM_M = 1.0, 0.8
REACH_M = UPPER_ARM_M + FOREARM_M

# Points of the workspace are complex numbers, x + iy, with the shoulder at 0.
OBSTACLES = ((-0.1 + 0.8j, 0.25), (1.2 - 1.0j, 0.3))
"""Discs, as centre and radius."""
TARGET, TOLERANCE_M = -1.4 - 0.5j, 0.08
START = (8, 0)

MARGIN_M = REACH_M * STEP_RAD / 2
"""During a step, no point of the arm is further than this from where it is at one end of it."""


def elbow_and_hand(joints: Joints) -> tuple[complex, complex]:
    elbow = cmath.rect(UPPER_ARM_M, joints[0] * STEP_RAD)
    return elbow, elbow + cmath.rect(FOREARM_M, sum(joints) * STEP_RAD)


def distance_to_link(point: complex, tail: complex, head: complex) -> float:
    share = min(max(((point - tail) / (head - tail)).real, 0), 1)
    return abs(tail + share * (head - tail) - point)


@cache
def is_clear(joints: Joints) -> bool:
    elbow, hand = elbow_and_hand(joints)
    return all(
        distance_to_link(centre, *link) > radius + MARGIN_M
        for centre, radius in OBSTACLES
        for link in ((0, elbow), (elbow, hand))
    )


def moves(joints: Joints) -> Iterator[tuple[Joints, float]]:
    """One joint turns by one step, which costs its angle."""
    for shoulder, elbow in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        after = (joints[0] + shoulder) % STEPS, (joints[1] + elbow) % STEPS
        if is_clear(after):
            yield after, STEP_RAD


def least_turning(joints: Joints) -> float:
    """Consistent, since a radian at either joint moves the hand by the arm's reach at most."""
    return max(abs(elbow_and_hand(joints)[1] - TARGET) - TOLERANCE_M, 0) / REACH_M


REACHING = (START, moves, lambda joints: least_turning(joints) == 0, least_turning)


def main() -> None:
    found = astar(*REACHING)
    for joints in (*found.states[:-1:8], found.states[-1]):
        hand = elbow_and_hand(joints)[1]
        shoulder, elbow = (round(math.degrees(joint * STEP_RAD)) for joint in joints)
        print(f"shoulder {shoulder:3}, elbow {elbow:3} degrees: ({hand.real:.2f}, {hand.imag:.2f})")
    print(f"{found.cost:.2f} rad of turning, after {found.expanded} expansions")
    print(f"without the heuristic: {dijkstra(*REACHING).expanded} expansions")


if __name__ == "__main__":
    main()
