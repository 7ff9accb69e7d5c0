"""Chooses one among the topics on which a robot's odometry may come."""

from collections.abc import Sequence

from astar_planner.settings import AUTO

ODOMETRY = "odom"
MAVROS_ODOMETRY = "mavros/local_position/odom"


def odometry_topics(pose_source: str, flies: bool) -> tuple[str, ...]:
    """Return the topics that a `pose_source` reads, best first.

    Each robot prefers the odometry that steers it: a drone its autopilot's, and a robot on the
    ground the one that follower_node reads.
    """
    if pose_source == AUTO:
        return (MAVROS_ODOMETRY, ODOMETRY) if flies else (ODOMETRY, MAVROS_ODOMETRY)
    return (ODOMETRY,) if pose_source == "odom" else ()


class SourceChoice:
    """Keeps to the best of some sources that has given a pose.

    It never goes back to a worse one, whose poses may not agree with it. If the chosen source
    falls silent, the pose goes stale and the robot stops.
    """

    def __init__(self, best_first: Sequence[str] = ()) -> None:
        self.chosen: str | None = None
        self._best_first = tuple(best_first)

    def is_wanted(self, source: str) -> bool:
        """Tell whether a source is the chosen one, or would take its place by giving a pose."""
        if self.chosen is None:
            return True
        return self._best_first.index(source) <= self._best_first.index(self.chosen)

    def is_in_charge(self, source: str) -> bool:
        """Tell whether the pose depends on this source: it is chosen, or none is yet."""
        return self.chosen in (None, source)
