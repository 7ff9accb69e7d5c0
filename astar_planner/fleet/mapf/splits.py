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
    """The kinds of conflict. Of two splits that raise as many costs, the later kind is taken."""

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
    """The two branches that resolve a conflict.

    The split with the greatest `rank` is taken first. That is the number of branches that must cost
    more (Boyarski 2015), then the kind, and then the earliest time.
    """

    rank: tuple[int, Kind, int]
    branches: tuple[Branch, Branch]


class _Offer(NamedTuple):
    """A possible split, for the conflict in the step that ends at `time`."""

    kind: Kind
    time: int
    first: Branch
    second: Branch


def best_split(workspace: MapfWorkspace, one: Agent, other: Agent, times: list[int]) -> Split:
    """Return the best split for two robots that meet in the steps that end at `times`."""
    agents = {one.robot: one, other.robot: other}
    splits = []
    for kind, time, first, second in _offers(workspace, one, other, times):
        leads = [(agents[robot], rule) for (robot, rule), *_ in (first, second)]
        if all(is_broken(rule, agent.path) for agent, rule in leads):
            costlier = sum(_must_cost_more(workspace, agent, rule) for agent, rule in leads)
            splits.append(Split((costlier, kind, -time), (first, second)))
            if costlier == 2:
                break
    return max(splits, key=lambda split: split.rank)


def _must_cost_more(workspace: MapfWorkspace, agent: Agent, rule: ConstraintSet) -> bool:
    if agent.constraints.tightened(rule).earliest >= len(agent.path):
        return True
    return not workspace.mdds.survives(
        workspace.mdd(agent.constraints, agent.path), flattened(rule.bans)
    )


def _offers(
    workspace: MapfWorkspace, one: Agent, other: Agent, times: list[int]
) -> Iterator[_Offer]:
    """Yield the possible splits, best kinds first. The caller checks that the paths break them."""
    among_discs = workspace.roadmap.separation > 0
    parked, passing = (one, other) if len(one.path) <= len(other.path) else (other, one)
    arrival = len(parked.path) - 1
    # The step that brings a robot to its goal may also end in a swap, or brush past a disc.
    meets_at_goal = not among_discs and passing.path[arrival] == parked.constraints.goal
    last_underway = arrival - 1 if meets_at_goal else arrival
    underway = [time for time in times if time <= last_underway]
    if len(underway) < len(times):
        yield _target(workspace, parked, passing, times[-1])
    if not underway:
        return
    if not among_discs:
        for time in underway[:_CONFLICTS_TRIED]:
            yield from _corridor(workspace, one, other, time)
    mdds = workspace.mdd(one.constraints, one.path), workspace.mdd(other.constraints, other.path)
    barriers = workspace.mdds.barriers(*mdds, one.path, other.path)
    if barriers:
        bans, other_bans = barriers
        yield _offer_of_bans(Kind.RECTANGLE, underway[0], one, bans, other, other_bans)
    plain_offer = _disc_conflict if among_discs else _cell_conflict
    for time in underway[:_CONFLICTS_TRIED]:
        yield plain_offer(workspace, one, other, time)


def _offer_of_bans(
    kind: Kind,
    time: int,
    one: Agent,
    bans: list[Constraint],
    other: Agent,
    other_bans: list[Constraint],
) -> _Offer:
    """Return the split in which each of two robots gets its own bans."""
    return _Offer(
        kind,
        time,
        ((one.robot, ConstraintSet(tuple(bans))),),
        ((other.robot, ConstraintSet(tuple(other_bans))),),
    )


def _cell_conflict(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> _Offer:
    here, there = one.path[time], other.path[time]
    if here == there:
        ban = ANYWHERE, here, time, time
        return _offer_of_bans(Kind.PLAIN, time, one, [ban], other, [ban])
    ban = there, here, time, time
    other_ban = here, there, time, time
    return _offer_of_bans(Kind.PLAIN, time, one, [ban], other, [other_ban])


def _disc_conflict(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> _Offer:
    """Return a split on two sets of moves, where each move of one meets each of the other."""
    roadmap = workspace.roadmap
    source, target = one.path[time - 1], one.path[time]
    near = workspace.moves_near(source)
    other_near = workspace.moves_near(other.path[time - 1])
    other_move = np.array([other.path[time - 1 : time + 1]], dtype=np.intc)
    arrivals = _meeting(roadmap, near[near[:, 1] == target], other_move)
    other_moves = _meeting(roadmap, other_near, arrivals)
    moves = _meeting(roadmap, near, other_moves)
    bans = _bans_on(moves, time, time)
    other_bans = _bans_on(other_moves, time, time)
    return _offer_of_bans(Kind.PLAIN, time, one, bans, other, other_bans)


def _meeting(roadmap: Roadmap, moves: Ints, others: Ints) -> Ints:
    return moves[clashing(roadmap, moves, others).tolist()]


def _bans_on(moves: Ints, first: int, last: int) -> list[Constraint]:
    return [(source, target, first, last) for source, target in moves.tolist()]


def _target(workspace: MapfWorkspace, parked: Agent, passing: Agent, time: int) -> _Offer:
    """Return the split for a robot that passes another's goal after that one has arrived.

    Either the parked robot arrives for good after the other has passed, or that never passes again.
    """
    goal = parked.constraints.goal
    settled = time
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
    return _Offer(Kind.TARGET, time, later, around)


def _corridor(workspace: MapfWorkspace, one: Agent, other: Agent, time: int) -> Iterator[_Offer]:
    """Yield the split for two robots that cross a corridor in opposite ways, if they do.

    One must let the other out first. So it cannot be at its own exit until the other could have
    left and it have crossed, unless it has come round the outside.
    """
    stops = {
        one.constraints.start,
        one.constraints.goal,
        other.constraints.start,
        other.constraints.goal,
    }
    chain = _chain(workspace.roadmap, one.path[time], other.path[time], stops)
    ends = chain[0], chain[-1]
    exits = [_first_among(agent.path, time, ends) for agent in (one, other)]
    if exits[0] == exits[1] or ends[0] == ends[1]:
        return
    if exits[0] == chain[0]:
        chain.reverse()
    bans = []
    for agent, rival, way in ((one, other, chain), (other, one, chain[::-1])):
        last = workspace.soonest(rival.constraints, way[0], ConstraintSet()) + len(way) - 1
        outside = ConstraintSet(((way[-2], way[-1], 0, FOREVER),), latest=last)
        last = min(last, workspace.soonest(agent.constraints, way[-1], outside) - 1)
        bans.append([(ANYWHERE, way[-1], 1, last)])
    yield _offer_of_bans(Kind.CORRIDOR, time, one, bans[0], other, bans[1])


def _chain(roadmap: Roadmap, here: int, there: int, stops: set[int]) -> list[int]:
    """Return the longest line through a vertex or an edge with no junction or stop inside it."""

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
