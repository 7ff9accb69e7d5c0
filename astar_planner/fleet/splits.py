"""Ways to split on a conflict: two rules, one for each robot, of which every schedule keeps one.

Banning just the one vertex or move would leave many equal ways to meet again, so symmetric
conflicts get wider rules (Li, Harabor, Stuckey, Ma, Gange and Koenig 2021).
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from astar_planner.fleet.limits import Ban, Limits, Rule, at, flattened, is_broken
from astar_planner.fleet.roadmap import Ints, Roadmap, Steps
from astar_planner.fleet.stores import ANYWHERE, FOREVER
from astar_planner.fleet.toolkit import Toolkit
from astar_planner.fleet.traffic import clashing

# Two robots that travel together meet at every step, and the first few tell as much as all.
_CONFLICTS_TRIED = 4


class Kind(IntEnum):
    """Of two splits that raise as many costs, the later kind is taken."""

    PLAIN = 0
    RECTANGLE = 1
    CORRIDOR = 2
    TARGET = 3


class Party(NamedTuple):
    """A robot in a conflict, with one of its cheapest paths."""

    robot: int
    limits: Limits
    path: Steps


Branch = tuple[tuple[int, Rule], ...]
"""Robots and their rules. The first robot's path breaks its rule, and the others keep theirs."""


class Split(NamedTuple):
    """The greatest `rank` goes first: by how many branches must cost more (Boyarski 2015)."""

    rank: tuple[int, Kind, int]
    branches: tuple[Branch, Branch]


_Offer = tuple[Kind, int, Branch, Branch]


def best_split(kit: Toolkit, one: Party, other: Party, times: list[int]) -> Split:
    """For two robots that meet in the steps that end at these times."""
    parties = {one.robot: one, other.robot: other}
    splits = []
    for kind, time, first, second in _offers(kit, one, other, times):
        leads = [(parties[robot], rule) for (robot, rule), *_ in (first, second)]
        if all(is_broken(rule, party.path) for party, rule in leads):
            dearer = sum(_must_cost_more(kit, party, rule) for party, rule in leads)
            splits.append(Split((dearer, kind, -time), (first, second)))
            if dearer == 2:
                break
    return max(splits, key=lambda split: split.rank)


def _must_cost_more(kit: Toolkit, party: Party, rule: Rule) -> bool:
    if party.limits.tightened(rule).earliest >= len(party.path):
        return True
    return not kit.diagrams.survives(kit.diagram(party.limits, party.path), flattened(rule.bans))


def _offers(kit: Toolkit, one: Party, other: Party, times: list[int]) -> Iterator[_Offer]:
    """The best kinds first. Whether the paths break the rules is for the caller to check."""
    among_discs = kit.roadmap.separation > 0
    parked, passing = (one, other) if len(one.path) <= len(other.path) else (other, one)
    arrival = len(parked.path) - 1
    # The step that brings a robot to its goal may also end in a swap, or brush past a disc.
    meets_at_goal = not among_discs and passing.path[arrival] == parked.limits.goal
    underway = [time for time in times if time <= arrival - meets_at_goal]
    if len(underway) < len(times):
        yield _target(kit, parked, passing, times[-1])
    if not underway:
        return
    if not among_discs:
        for time in underway[:_CONFLICTS_TRIED]:
            yield from _corridor(kit, one, other, time)
    diagrams = kit.diagram(one.limits, one.path), kit.diagram(other.limits, other.path)
    if bans := kit.diagrams.barriers(*diagrams, one.path, other.path):
        yield _offer(Kind.RECTANGLE, underway[0], one, bans[0], other, bans[1])
    for time in underway[:_CONFLICTS_TRIED]:
        yield (_disc_conflict if among_discs else _cell_conflict)(kit, one, other, time)


def _offer(
    kind: Kind, time: int, one: Party, bans: list[Ban], other: Party, other_bans: list[Ban]
) -> _Offer:
    return kind, time, ((one.robot, Rule(tuple(bans))),), ((other.robot, Rule(tuple(other_bans))),)


def _cell_conflict(kit: Toolkit, one: Party, other: Party, time: int) -> _Offer:
    here, there = one.path[time], other.path[time]
    if here == there:
        ban = ANYWHERE, here, time, time
        return _offer(Kind.PLAIN, time, one, [ban], other, [ban])
    bans = (there, here, time, time), (here, there, time, time)
    return _offer(Kind.PLAIN, time, one, [bans[0]], other, [bans[1]])


def _disc_conflict(kit: Toolkit, one: Party, other: Party, time: int) -> _Offer:
    """Two sets of moves, of which each move of one meets each of the other."""
    roadmap, source, target = kit.roadmap, one.path[time - 1], one.path[time]
    near, other_near = kit.moves_near(source), kit.moves_near(other.path[time - 1])
    other_move = np.array([other.path[time - 1 : time + 1]], dtype=np.intc)
    arrivals = _meeting(roadmap, near[near[:, 1] == target], other_move)
    other_moves = _meeting(roadmap, other_near, arrivals)
    moves = _meeting(roadmap, near, other_moves)
    bans = _bans_on(moves, time, time), _bans_on(other_moves, time, time)
    return _offer(Kind.PLAIN, time, one, bans[0], other, bans[1])


def _meeting(roadmap: Roadmap, moves: Ints, others: Ints) -> Ints:
    return moves[clashing(roadmap, moves, others).tolist()]


def _bans_on(moves: Ints, first: int, last: int) -> list[Ban]:
    return [(source, target, first, last) for source, target in moves.tolist()]


def _target(kit: Toolkit, parked: Party, passing: Party, time: int) -> _Offer:
    """Either a robot arrives for good after another has passed, or that one never passes again."""
    goal, settled = parked.limits.goal, time
    bans = [(ANYWHERE, goal, time, FOREVER)]
    if kit.roadmap.separation > 0:
        stay = np.array([[goal, goal]], dtype=np.intc)
        bans = _bans_on(_meeting(kit.roadmap, kit.moves_near(goal), stay), time, FOREVER)
        settled -= 1
    later = ((parked.robot, Rule(earliest=settled + 1)),)
    around = (passing.robot, Rule(tuple(bans))), (parked.robot, Rule(latest=settled))
    return Kind.TARGET, time, later, around


def _corridor(kit: Toolkit, one: Party, other: Party, time: int) -> Iterator[_Offer]:
    """Of two robots that cross a corridor in opposite ways, one must let the other out first.

    So it cannot be at its own end of it until the other could have left and it have crossed,
    unless it has come round the outside.
    """
    stops = {one.limits.start, one.limits.goal, other.limits.start, other.limits.goal}
    chain = _chain(kit.roadmap, one.path[time], other.path[time], stops)
    ends = chain[0], chain[-1]
    exits = [_first_among(party.path, time, ends) for party in (one, other)]
    if exits[0] == exits[1] or ends[0] == ends[1]:
        return
    if exits[0] == chain[0]:
        chain.reverse()
    bans = []
    for party, rival, way in ((one, other, chain), (other, one, chain[::-1])):
        last = kit.soonest(rival.limits, way[0], Rule()) + len(way) - 1
        outside = Rule(((way[-2], way[-1], 0, FOREVER),), latest=last)
        last = min(last, kit.soonest(party.limits, way[-1], outside) - 1)
        bans.append([(ANYWHERE, way[-1], 1, last)])
    yield _offer(Kind.CORRIDOR, time, one, bans[0], other, bans[1])


def _chain(roadmap: Roadmap, here: int, there: int, stops: set[int]) -> list[int]:
    """The longest line through a vertex or an edge that has no turning or stop inside it."""

    def is_inside(vertex: int) -> bool:
        return roadmap.degrees[vertex] == 3 and vertex not in stops

    if here == there and not is_inside(here):
        return [here]
    chain = [here, there if here != there else roadmap.neighbours(here)[0]]
    for _ in range(2):
        while is_inside(chain[-1]) and chain[-1] != chain[0]:
            chain += [each for each in roadmap.neighbours(chain[-1]) if each != chain[-2]]
        chain.reverse()
    return chain


def _first_among(path: Steps, time: int, vertices: tuple[int, int]) -> int:
    while at(path, time) not in vertices:
        time += 1
    return at(path, time)
