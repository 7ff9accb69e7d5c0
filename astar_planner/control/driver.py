"""Drives a real base along a path: within its limits, and without touching what the lidar sees."""

from astar_planner.control.command import STOP, BaseModel, Command
from astar_planner.control.follower import Follower
from astar_planner.control.lookout import Lookout
from astar_planner.control.pose_filter import PoseFilter
from astar_planner.control.reference import reference_for
from astar_planner.control.settings import DrivingRules
from astar_planner.control.tolerances import Tolerances
from astar_planner.control.watchdog import StopReason
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.trajectory import Trajectory
from astar_planner.sensing.scans import GroundScan

# The robot stands for this long before it sets off, and at the end, to average its pose.
_AVERAGING_S = 0.35


class Driver:
    """Joins the pose filter, the follower, the lookout and the base's limits.

    It takes the pose and the path on trust. Once a period its `Supervisor` calls `command` if both
    are good, or else `halt`, and the result goes to the base.
    """

    def __init__(self, rules: DrivingRules) -> None:
        self.hindrance: StopReason | None = None
        """What the sensors had against the last command, if that made the robot brake or stop."""
        self._rules = rules
        self._filter = PoseFilter()
        self._lookout = Lookout(rules)
        self._base = BaseModel(rules.planning.robot, rules.limits, 1 / rules.driver.control_rate)
        self._newest: Follower | None = None
        """The follower of the newest path, until that has been driven."""
        self._active: Follower | None = None
        """The follower that steers. The robot stays on an old path while braking for a new one."""

    @property
    def has_path(self) -> bool:
        """Whether there is a path that has not yet been driven to its end."""
        return self._newest is not None

    @property
    def progress(self) -> float:
        """How many metres of the newest path have been driven."""
        return self._newest.progress if self._newest else 0.0

    @property
    def problem(self) -> str:
        """Why the robot cannot go on with its path from where it is; empty if it can."""
        return self._newest.problem if self._newest else ""

    def follow(
        self, poses: Floats | None, trajectory: Trajectory | None = None, progress: float = 0.0
    ) -> None:
        """Take a new path.

        Args:
            poses: The path's (x, y, yaw) poses. None brings the robot to a stop.
            trajectory: The planner's trajectory for that path, if there is one.
            progress: How many metres of the path have been driven already.

        Raises:
            InputError: If this body cannot drive the path. The driver then has none.
        """
        self._newest = None
        if poses is not None and len(poses):
            reference = reference_for(poses, trajectory, self._rules)
            self._newest = Follower(reference, self._rules, progress)

    def see(self, scan: GroundScan) -> None:
        """Take a scan that is placed on the map, in place of the same sensor's last."""
        self._lookout.see(scan)

    def forget_scans(self) -> None:
        """Drive as if no sensor had seen anything."""
        self._lookout = Lookout(self._rules)

    def halt(self) -> Command:
        """Return a stop for safety, which does not wait for the limit on acceleration."""
        self._filter.lose_sight()
        self._active = None
        return self._send(STOP)

    def command(self, pose: Pose, period: float, age: float = 0.0, error: float = 0.0) -> Command:
        """Return the command for the next `period` seconds.

        The pose is `age` seconds old, and its position has a standard deviation of `error` metres.
        """
        base = self._base
        lookout = self._lookout
        base.period = period
        self._filter.read(pose, age)
        lookout.survey(self._active, self._filter, error)
        self._set_tolerances(error)
        self.hindrance = None
        pose = lookout.on_shifted_map(self._filter.pose)
        self._hand_over(pose)
        follower = self._active
        if follower is None:
            return self._send(base.limited(base.braking(base.last)))

        wanted = follower.command(pose, base.last, period)
        if wanted.forward:
            turn_rate = wanted.turn_rate / self._filter.steering_gain
            wanted = base.steerable(wanted._replace(turn_rate=turn_rate))
        travelled = abs(base.last.velocity) * period
        advice = lookout.advise(follower, self._filter.pose, wanted, travelled)
        self.hindrance = advice.stop
        if advice.is_urgent:
            return self._send(STOP)
        wanted = advice.command
        if advice.stop or follower is not self._newest:
            wanted = base.braking(wanted)
        elif follower.is_through and self._filter.rested >= _AVERAGING_S and follower.finish(pose):
            self._newest = self._active = None
        return self._send(base.limited(wanted))

    def _set_tolerances(self, pose_error: float) -> None:
        lookout = self._lookout
        is_clear = lookout.has_sensors and self.hindrance is None
        tolerances = Tolerances(self._rules.driver.precision, pose_error, lookout.room, is_clear)
        for follower in (self._active, self._newest):
            if follower:
                follower.tolerances = tolerances

    def _hand_over(self, pose: Pose) -> None:
        """Put the robot on its newest path, as soon as that is safe."""
        newest = self._newest
        if newest is self._active:
            return
        last = self._base.last
        # A disc may go straight from one turn on the spot into another.
        may_be_turning = newest is not None and not newest.handling.keeps_heading
        is_moving = bool(last.velocity) if may_be_turning else last != STOP
        if is_moving:
            if newest and newest.merge(pose, last, self._base.period):
                self._active = newest
        elif newest and self._filter.watched >= _AVERAGING_S:
            newest.join(pose, self._filter.trail())
            self._active = newest
        else:
            self._active = None

    def _send(self, command: Command) -> Command:
        self._base.note_sent(command)
        self._filter.move(command.velocity, command.turn_rate, self._base.period)
        return command
