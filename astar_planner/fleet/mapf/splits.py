"""Ways to split on a conflict: two rules, one for each robot, of which every schedule keeps one.

Banning just the one vertex or move would leave many equal ways to meet again, so symmetric
conflicts get wider rules (Li, Harabor, Stuckey, Ma, Gange and Koenig 2021).
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from astar_planner.fleet.mapf.constraint_table import ANYWHERE, FOREVER
from astar_planner.fleet.mapf.constraints import (
    Constraint,
    Constraints,
    ConstraintSet,
    at,
    flattened,
    is_broken,
)
from astar_planner.fleet.mapf.reservations import clashing
from astar_planner.fleet.mapf.roadmap import Ints, Roadmap, Steps
from astar_planner.fleet.mapf.workspace import MapfWorkspace

# Two robots that travel together meet at every step, and the first few tell as much as all.
_CONFLICTS_TRIED = 4


class Kind(IntEnum):
    """Of two splits that raise as many costs, the later kind is taken."""

    PLAIN = 0
    RECTANGLE = 1
    CORRIDOR = 2
    TARGET = 3


class Agent(NamedTuple):
    """A robot in a conflict, with one of its cheapest paths."""

    robot: int
    constraints: Constraints
    path: Steps


Branch = tuple[tuple[int, ConstraintSet], ...]
"""Robots and their rules. The first robot's path breaks its rule, and the others keep theirs."""


class Split(NamedTuple):
    """The greatest `rank` goes first: by how many branches must cost more (Boyarski 2015)."""

    rank: tuple[int, Kind, int]
    branches: tuple[Branch, Branch]


_Offer = tuple[Kind, int, Branch, Branch]


def best_split(workspace: MapfWorkspace, one: Agent, other: Agent, times: list[int]) -> Split:
    """For two robots that meet in the steps that end at these times."""
    parties = {one.robot: one, other.robot: other}
    splits = []
    for kind, time, first, second in _offers(workspace, one, other, times):
        leads = [(parties[robot], rule) for (robot, rule), *_ in (first, second)]
        if all(is_broken(rule, party.path) for party, rule in leads):
            dearer = sum(_must_cost_more(workspace, party, rule) for party, rule in leads)
            splits.append(Split((dearer, kind, -time), (first, second)))
            if dearer == 2:
                break
    return max(splits, key=lambda split: split.rank)


def _must_cost_more(workspace: MapfWorkspace, party: Agent, rule: ConstraintSet) -> bool:
    if party.constraints.tightened(rule).earliest >= len(party.path):
        return True
    return not workspace.mdds.survives(
        workspace.mdd(party.constraints, party.path), flattened(rule.bans)
    )


def _offers(
    workspace: MapfWorkspace, one: Agent, other: Agent, times: list[int]
) -> Iterator[_Offer]:
    """The best kinds first. Whether the paths break the rules is for the caller to check."""
    among_discs = workspace.roadmap.separation > 0
    parked, passing = (one, other) if len(one.path) <= len(other.path) else (other, one)
    arrival = len(parked.path) - 1
    # The step that brings a robot to its goal may also end in a swap, or brush past a disc.
    meets_at_goal = not among_discs and passing.path[arrival] == parked.constraints.goal
    underway = [time for time in times if time <= arrival - meets_at_goal]
    if len(underway) < len(times):
        yield _target(workspace, parked, passing, times[-1])
    if not underway:
        return
    if not among_discs:
        for time in underway[:_CONFLICTS_TRIED]:
            yield from _corridor(workspace, one, other, time)
    mdds = workspace.mdd(one.constraints, one.path), workspace.mdd(other.constraints, other.path)
    if bans := workspace.mdds.barriers(*mdds, one.path, other.path):
        yield _relax(Kind.RECTANGLE, underway[0], one, bans[0], other, bans[1])
    for time in underway[:_CONFLICTS_TRIED]:
        yield (_disc_conflict if among_discs else _cell_conflict)(workspace, one, other, time)


def _relax(
    kind: Kind,
    time: int,
    one: Agent,
    bans: list[Constraint],
    other: Agent,
    other_bans: list[Constraint],
) -> _Offer:
    return (
        kind,
        time,
        ((one.robot, ConstraintSet(tuple(bans))),),
        ((other.robot, ConstraintSet(tuple(other_bans))),),
    )


def _cell_conflict(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> _Offer:
    here, there = one.path[time], other.path[time]
    if here == there:
        ban = ANYWHERE, here, time, time
        return _relax(Kind.PLAIN, time, one, [ban], other, [ban])
    bans = (there, here, time, time), (here, there, time, time)
    return _relax(Kind.PLAIN, time, one, [bans[0]], other, [bans[1]])


def _disc_conflict(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> _Offer:
    """Two sets of moves, of which each move of one meets each of the other."""
    roadmap, source, target = workspace.roadmap, one.path[time - 1], one.path[time]
    near, other_near = workspace.moves_near(source), workspace.moves_near(other.path[time - 1])
    other_move = np.array([other.path[time - 1 : time + 1]], dtype=np.intc)
    arrivals = _meeting(roadmap, near[near[:, 1] == target], other_move)
    other_moves = _meeting(roadmap, other_near, arrivals)
    moves = _meeting(roadmap, near, other_moves)
    bans = _bans_on(moves, time, time), _bans_on(other_moves, time, time)
    return _relax(Kind.PLAIN, time, one, bans[0], other, bans[1])


def _meeting(roadmap: Roadmap, moves: Ints, others: Ints) -> Ints:
    return moves[clashing(roadmap, moves, others).tolist()]


def _bans_on(moves: Ints, first: int, last: int) -> list[Constraint]:
    return [(source, target, first, last) for source, target in moves.tolist()]


def _target(workspace: MapfWorkspace, parked: Agent, passing: Agent, time: int) -> _Offer:
    """Either a robot arrives for good after another has passed, or that one never passes again."""
    goal, settled = parked.constraints.goal, time
    bans = [(ANYWHERE, goal, time, FOREVER)]
    if workspace.roadmap.separation > 0:
        stay = np.array([[goal, goal]], dtype=np.intc)
        bans = _bans_on(
            _meeting(workspace.roadmap, workspace.moves_near(goal), stay), time, FOREVER
        )
        settled -= 1
    later = ((parked.robot, ConstraintSet(earliest=settled + 1)),)
    around = (
        (passing.robot, ConstraintSet(tuple(bans))),
        (parked.robot, ConstraintSet(latest=settled)),
    )
    return Kind.TARGET, time, later, around


def _corridor(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> Iterator[_Offer]:
    """Of two robots that cross a corridor in opposite ways, one must let the other out first.

    So it cannot be at its own end of it until the other could have left and it have crossed,
    unless it has come round the outside.
    """
    stops = {
        one.constraints.start,
        one.constraints.goal,
        other.constraints.start,
        other.constraints.goal,
    }
    chain = _chain(workspace.roadmap, one.path[time], other.path[time], stops)
    ends = chain[0], chain[-1]
    exits = [_first_among(party.path, time, ends) for party in (one, other)]
    if exits[0] == exits[1] or ends[0] == ends[1]:
        return
    if exits[0] == chain[0]:
        chain.reverse()
    bans = []
    for party, rival, way in ((one, other, chain), (other, one, chain[::-1])):
        last = workspace.soonest(rival.constraints, way[0], ConstraintSet()) + len(way) - 1
        outside = ConstraintSet(((way[-2], way[-1], 0, FOREVER),), latest=last)
        last = min(last, workspace.soonest(party.constraints, way[-1], outside) - 1)
        bans.append([(ANYWHERE, way[-1], 1, last)])
    yield _relax(Kind.CORRIDOR, time, one, bans[0], other, bans[1])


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
