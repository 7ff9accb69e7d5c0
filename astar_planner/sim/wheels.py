"""A simulated base with its localiser, commanded by the same code as `follower_node`'s."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace

import numpy as np

from astar_planner.control.settings import DrivingRules, WatchdogSettings
from astar_planner.control.supervisor import DRIVEN, NO_PATH
from astar_planner.control.watchdog import StopReason
from astar_planner.motion.trajectory import Trajectory
from astar_planner.navigation.onboard import Onboard
from astar_planner.paths.path import Path
from astar_planner.sim.base import Base
from astar_planner.sim.localiser import DriftingOdometry, Localiser
from astar_planner.sim.robot import Scenario


class Wheels:
    """A base, the odometry and the localiser that tell where it is, and its follower.

    Args:
        pose: Where it starts, as (x, y, yaw).
        rules: Its body and its limits.
        checks: When its supervisor stops it.
        scenario: Its hardware, and any more noise and delay.
        longest_move: As for `Base`.
        on_move: As for `Base`.
    """

    def __init__(
        self,
        pose: tuple[float, ...],
        rules: DrivingRules,
        checks: WatchdogSettings,
        scenario: Scenario,
        longest_move: float = 0.5,
        on_move: Callable[[], None] = lambda: None,
    ) -> None:
        hardware = self._hardware = replace(scenario.kit, delay=scenario.kit.delay + scenario.delay)
        self.base = Base(pose, rules.planning.robot, rules.limits, hardware, longest_move, on_move)
        self.is_held = False
        """Whether it stands, as after an emergency stop."""
        groups = (*rules, checks)
        self.onboard = Onboard({k: v for group in groups for k, v in asdict(group).items()})
        self.checked_by_planner: Collection[str] = ()
        """The sensors that the planner's heartbeat names."""
        self.hindrance: StopReason | None = None
        """Why the follower keeps the robot from driving its path, if it does."""
        self.hindered_for = 0.0
        """For how many seconds it has done so."""
        self.reading = pose
        """The localiser's newest pose."""
        self._pose_noise = scenario.pose_noise
        self._rng = np.random.default_rng([scenario.seed, 1])
        self._odometry = DriftingOdometry(pose, hardware, self._rng)
        self.localiser = Localiser(hardware, self._rng)
        self._period = 1 / rules.driver.control_rate
        self._commands_given = 0
        self._localise()

    @property
    def pose(self) -> tuple[float, ...]:
        """Where the robot really is."""
        return self.base.pose

    @property
    def distance(self) -> float:
        """The metres that it has driven."""
        return self.base.distance

    def take(self, path: Path | None, trajectory: Trajectory | None) -> None:
        """Follow a path and its trajectory, or with None, stop."""
        self.onboard.follow(path, trajectory, self.base.time)

    def move_until(self, time: float) -> bool:
        """Drive until a time in seconds. Returns whether it is at rest at the end of its path."""
        while self._next_command_time < time:
            self._roll_until(self._next_command_time)
            self._control()
        self._roll_until(time)
        return not self.onboard.supervisor.has_path and self.hindrance is None

    @property
    def _next_command_time(self) -> float:
        return round(self._commands_given * self._period, 6)

    def _roll_until(self, time: float) -> None:
        if time > self.base.time:
            self.base.roll_until(time)
            self._localise()

    def _localise(self) -> None:
        estimator = self.onboard.estimator
        odometry = self._odometry.follow(self.pose)
        if self._hardware.has_odometry:
            estimator.add_odometry(self.base.time, odometry)
        self.reading = self.localiser.follow(self.pose, odometry)
        if self._pose_noise:
            noise = self._pose_noise * self._rng.normal(size=3)
            self.reading = tuple((self.reading + noise).tolist())
        estimator.add_fix(self.base.time, self.reading)

    def _control(self) -> None:
        stop = None
        if self.is_held:
            command = self.onboard.supervisor.halt()
        else:
            command, stop = self.onboard.command(self.base.time, self.checked_by_planner)
        self.base.send(command)
        self._commands_given += 1
        self.hindrance = None if stop in (NO_PATH, DRIVEN) else stop
        self.hindered_for = self.hindered_for + self._period if self.hindrance else 0.0
