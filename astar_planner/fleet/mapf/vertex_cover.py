"""The least that robots must pay in all, if each of some pairs must pay so much between them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from scipy.cluster.hierarchy import DisjointSet

Edge = tuple[int, int, int]
"""Two robots and a weight."""

_MOST_TRIES = 2000


def least_cover(edges: list[Edge]) -> int:
    """Return the edge-weighted minimum vertex cover, or a lower bound if that takes too long."""
    return sum(_cover(part) for part in _parts(edges))


def _parts(edges: list[Edge]) -> Iterator[tuple[Edge, ...]]:
    robots = DisjointSet(robot for edge in edges for robot in edge[:2])
    for one, other, _ in edges:
        robots.merge(one, other)
    parts = defaultdict(list)
    for edge in sorted(edges):
        parts[robots[edge[0]]].append(edge)
    return map(tuple, parts.values())


@lru_cache(maxsize=1024)
def _cover(edges: tuple[Edge, ...]) -> int:
    """Return the cover of a connected part. It counts up from a lower bound, and may stop early."""
    total = _matching(edges, {})
    tries = 0

    def fits(paid: dict[int, int], left: int) -> bool:
        nonlocal tries
        tries += len(edges)
        if tries > 10 * _MOST_TRIES:
            return True
        if _matching(edges, paid) > left:
            return False
        for one, other, weight in edges:
            short = weight - paid.get(one, 0) - paid.get(other, 0)
            if short <= 0:
                continue
            # Try each way in which the two robots can share what is missing.
            for share in range(short + 1):
                raised = {one: paid.get(one, 0) + share, other: paid.get(other, 0) + short - share}
                if fits(paid | raised, left - short):
                    return True
            return False
        return True

    while not fits({}, total):
        total += 1
    return total


def _matching(edges: tuple[Edge, ...], paid: dict[int, int]) -> int:
    """Return a lower bound on the cover: what is still owed on edges that share no robot."""
    owed = [(weight - paid.get(a, 0) - paid.get(b, 0), a, b) for a, b, weight in edges]
    total = 0
    used: set[int] = set()
    for short, one, other in sorted(owed, reverse=True):
        if short > 0 and one not in used and other not in used:
            total += short
            used |= {one, other}
    return total
