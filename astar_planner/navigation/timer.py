"""Gives each path of a robot on wheels its trajectory."""

from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose
from astar_planner.motion.progress import Speedometer
from astar_planner.motion.trajectory import MotionLimits, Trajectory
from astar_planner.paths.path import Path
from astar_planner.planner import Planner


class PathTimer:
    """Times each new path from the speed that the robot has now."""

    def __init__(self) -> None:
        self._speedometer = Speedometer()

    def note_pose(self, pose: Pose | None, now: float) -> None:
        """Take the robot's pose, or None if that is unknown. Call this about 20 times a second."""
        self._speedometer.note(pose, now)

    def trajectory(
        self, planner: Planner | None, path: Path | None, limits: MotionLimits
    ) -> Trajectory | None:
        """Return a path's trajectory, or None for no path. Too fast a robot is timed from rest."""
        if planner is None or path is None:
            return None
        first_step = path.poses[1, :2] - path.poses[0, :2]
        speed = self._speedometer.along(first_step) * path.directions[0]
        try:
            return planner.trajectory(path, limits, start_speed=speed)
        except InputError:
            # It will have to stop before it can take this path.
            return planner.trajectory(path, limits)
