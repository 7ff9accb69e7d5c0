"""Simulated people, who walk about near the robot's way."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.poses import as_points, as_rows, position
from astar_planner.robot import Robot
from astar_planner.sim.world import PERSON_RADIUS_M, SimWorld

_SPEEDS = 0.6, 1.4
_WALK_M = 1.5, 6.0
# A wall may cut a walk short, down to this.
_SHORTEST_WALK_M = 0.4
# After this share of their walks, people stand for a time between these seconds.
_PAUSE_CHANCE = 0.3
_PAUSE_S = 1.0, 8.0
# Someone new sets off toward a place this far ahead on the robot's path, from this far beside it.
_MEETING_M = 2.0, 6.0
_SETTING_OFF_M = 1.0, 4.0
# People come and go only this far from the robot, and leave when they are beyond the second figure.
_OFFSTAGE_M = 3.0
_GONE_M = 7.0
_LONGEST_STAY_S = 25.0
# They do not step nearer than this to the robot's body, and turn away after the second figure.
_SHYNESS_M = 0.15
_HESITATION_S = 0.7
_TRIES = 5


@dataclass
class _Person:
    place: complex
    target: complex
    speed: float
    seconds_here: float = 0.0
    seconds_to_stand: float = 0.0


class Crowd:
    """People who cross the robot's path, walk along it and stand on it.

    They make no way for the robot, but do not walk into it. So any contact is the robot's doing.
    """

    def __init__(self, count: int, world: SimWorld, body: Robot, rng: np.random.Generator) -> None:
        self._count = count
        self._world = world
        self._body = body
        self._rng = rng
        self._people: list[_Person] = []

    def step(self, seconds: float, pose: Pose, poses_ahead: Floats) -> None:
        """Move everyone on, given the robot's true pose and the rest of its path."""
        here = position(pose)
        self._people = [each for each in self._people if not _leaves(each, here)]
        if len(self._people) < self._count and (newcomer := self._newcomer(here, poses_ahead)):
            self._people.append(newcomer)
        for person in self._people:
            self._walk(person, seconds, pose)
        self._world.people = np.array([person.place for person in self._people], dtype=complex)

    def _newcomer(self, robot: complex, poses_ahead: Floats) -> _Person | None:
        points = as_points(poses_ahead)
        distances = np.abs(points - robot)
        meetings = points[(distances >= _MEETING_M[0]) & (distances <= _MEETING_M[1])]
        if len(meetings) == 0:
            return None
        meeting = complex(self._rng.choice(meetings))
        place = self._destination(meeting, _SETTING_OFF_M)
        if abs(place - robot) < _OFFSTAGE_M or place == meeting:
            return None
        return _Person(place, meeting, self._rng.uniform(*_SPEEDS))

    def _walk(self, person: _Person, seconds: float, pose: Pose) -> None:
        person.seconds_here += seconds
        if person.seconds_to_stand > 0:
            person.seconds_to_stand -= seconds
            return
        way = person.target - person.place
        if abs(way) <= person.speed * seconds:
            person.target = self._destination(person.place, _WALK_M)
            if self._rng.random() < _PAUSE_CHANCE:
                person.seconds_to_stand = self._rng.uniform(*_PAUSE_S)
            return
        step = way / abs(way) * person.speed * seconds
        places = as_rows(np.array((person.place, person.place + step)))
        gap, next_gap = -self._body.depth(pose, places) - PERSON_RADIUS_M
        if next_gap < min(gap, _SHYNESS_M):
            person.target = self._destination(person.place, _WALK_M)
            person.seconds_to_stand = _HESITATION_S
        else:
            person.place += step

    def _destination(self, start: complex, lengths: tuple[float, float]) -> complex:
        """Return a place to which one can walk straight from `start`, or else `start` itself."""
        for _ in range(_TRIES):
            direction = cmath.rect(1, self._rng.uniform(0, math.tau))
            length = self._rng.uniform(*lengths)
            shoulders = start + 1j * direction * PERSON_RADIUS_M * np.array((-1, 0, 1))
            reach = length + PERSON_RADIUS_M
            ahead = np.array([direction])
            room = min(self._world.wall_ranges(each, ahead, reach)[0] for each in shoulders)
            length = min(length, room - 2 * PERSON_RADIUS_M)
            if length >= _SHORTEST_WALK_M:
                return start + length * direction
        return start


def _leaves(person: _Person, robot: complex) -> bool:
    distance = abs(person.place - robot)
    return distance > _GONE_M or (person.seconds_here > _LONGEST_STAY_S and distance > _OFFSTAGE_M)
