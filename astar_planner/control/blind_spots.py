"""Keeps the robot from driving fast, or far, where none of its sensors looks."""

import cmath
from collections import deque
from typing import NamedTuple

import numpy as np

from astar_planner.control.command import Command
from astar_planner.maps.frame import Pose
from astar_planner.motion.poses import Points, as_rows, position
from astar_planner.robot import Robot
from astar_planner.sensing.scans import AHEAD_RAD, GroundScan, Scan

BLIND_SPEED = 0.15
"""The top speed toward floor that no sensor is looking at, in m/s."""
BLIND_MANOEUVRE_M = 0.5
"""How far the robot may go over floor that no sensor has seen lately."""
# One scan of each lidar is remembered for each of these periods, for so long.
_MEMORY_PERIOD_S = 0.5
_MEMORY_S = 10.0
# The floor is looked for this far beyond the body.
_PROBE_M = 0.1


class BlindMove(NamedTuple):
    """A move toward floor that no sensor is looking at."""

    place: complex
    is_allowed: bool


class BlindSpots:
    """Remembers what the sensors have seen, and how far the robot has gone unseen."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._corners = np.dot(robot.footprint, (1, 1j)) if robot.footprint else None
        self._half_width = max(robot.inscribed_radius, 0.0) / 2
        self._newest: dict[str, GroundScan] = {}
        self._remembered: dict[str, deque[Scan]] = {}
        self._unseen_m = 0.0

    def see(self, scan: GroundScan) -> None:
        """Take a scan that is placed on the map."""
        self._newest[scan.frame] = scan
        if isinstance(scan, Scan):
            room = round(_MEMORY_S / _MEMORY_PERIOD_S)
            scans = self._remembered.setdefault(scan.frame, deque(maxlen=room))
            if not scans or abs(scan.stamp - scans[-1].stamp) >= _MEMORY_PERIOD_S:
                scans.append(scan)

    def judge(self, pose: Pose, wanted: Command, travelled: float) -> BlindMove | None:
        """Tell whether a command leads where no sensor looks. None means that it does not.

        `travelled` is how many metres the robot went since the last call.
        """
        if not self._newest or not wanted.velocity:
            return None
        probes = self._probes(wanted.velocity / abs(wanted.velocity))
        is_in_view = np.zeros(len(probes), dtype=np.bool_)
        for scan in self._newest.values():
            is_in_view |= scan.looks_toward(as_rows(_placed(probes, scan.robot)))
        if is_in_view.all():
            self._unseen_m = max(self._unseen_m - travelled, 0.0)
            return None
        places = _placed(probes[~is_in_view], pose)
        if self._were_seen(places):
            return BlindMove(complex(places[0]), is_allowed=True)
        self._unseen_m += travelled
        return BlindMove(complex(places[0]), is_allowed=self._unseen_m < BLIND_MANOEUVRE_M)

    def _probes(self, course: complex) -> Points:
        """Return points just beyond the body in a direction, all in the robot's own frame."""
        extent = self._robot.radius
        if self._corners is not None:
            extent = float((self._corners / course).real.max())
        # A narrow camera cannot see the whole width of the way just ahead, and need not.
        is_ahead = abs(cmath.phase(course)) < AHEAD_RAD
        across = np.array([0.0] if is_ahead else [0.0, -1.0, 1.0]) * self._half_width
        return (extent + _PROBE_M + 1j * across) * course

    def _were_seen(self, places: Points) -> bool:
        is_seen = np.zeros(len(places), dtype=np.bool_)
        for scans in self._remembered.values():
            for scan in reversed(scans):
                is_seen |= scan.sees_past(as_rows(places), 0.0) > 0
                if is_seen.all():
                    return True
        return False


def _placed(points: Points, pose: Pose) -> Points:
    return position(pose) + points * cmath.rect(1, pose[2])
