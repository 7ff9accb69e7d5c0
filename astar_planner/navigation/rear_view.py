"""Has a robot that cannot see behind itself plan paths that it drives forward."""

import cmath
from dataclasses import replace

import numpy as np

from astar_planner.motion.poses import as_rows, position
from astar_planner.robot import MotionModel
from astar_planner.sensing.scans import GroundScan
from astar_planner.settings import Settings

# The robot sees behind if its sensors look toward all these points of its own frame, in metres.
_BEHIND = np.exp(1j * np.radians([160.0, 180.0, 200.0]))
# The follower reverses blind only slowly, and not far. So a metre of that costs at least this many.
_BLIND_REVERSE_PENALTY = 20.0


class RearView:
    """Learns from a robot's scans whether any of its sensors looks backward."""

    def __init__(self) -> None:
        self._is_seen: np.ndarray | None = None
        """Which of the points behind the robot have been in view. None before the first scan."""

    @property
    def is_blind(self) -> bool:
        """Whether the robot has sensors, and they leave the way behind it unseen."""
        return self._is_seen is not None and not self._is_seen.all()

    def changes_with(self, scan: GroundScan) -> bool:
        """Take a scan, and return whether that has changed `is_blind`."""
        was_blind = self.is_blind
        if self._is_seen is None or was_blind:
            points = position(scan.robot) + _BEHIND * cmath.rect(1, scan.robot[2])
            is_seen = scan.looks_toward(as_rows(points))
            self._is_seen = is_seen if self._is_seen is None else self._is_seen | is_seen
        return self.is_blind != was_blind

    def fitted(self, planning: Settings) -> Settings:
        """Return the planner's settings for what the robot can see."""
        if not self.is_blind:
            return planning
        if planning.robot.holonomic:
            planning = replace(planning, motion_model=MotionModel.DIFFERENTIAL.value)
        if planning.allow_reverse and (planning.plans_headings or planning.outline):
            penalty = max(planning.reverse_penalty, _BLIND_REVERSE_PENALTY)
            planning = replace(planning, reverse_penalty=penalty)
        return planning
