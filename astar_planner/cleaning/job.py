"""Decides, for one cleaning job, which piece of which route the robot should be on."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from astar_planner.cleaning.track import Track
from astar_planner.coverage.route import CoveragePath, step_lengths
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError
from astar_planner.maps.frame import Pose
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.motion.tracker import steps_before_turning_back
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.navigation.follower import FOLLOWER_GROUPS
from astar_planner.navigation.params import read_params
from astar_planner.navigation.settings import NODE_GROUPS, NavigationSettings
from astar_planner.planner import Planner
from astar_planner.settings import AUTO, DISTANCE, SettingGroup, Settings, setting

_MOST_STEPS = 1000
_AT_END_M = 0.05
_LEAST_CURVE_RAD = 1.0
# A controller that has stood this long near the end of a piece takes it for done.
_STANDING_S = 1.0

# The route is kept safe this many steps beyond the controller's piece. What blocks it farther on
# may be gone by the time that the robot gets there.
_STEPS_AHEAD = 20
# A robot that sets off from farther than this from its place on the route is taken there by A*.
_BESIDE_M = 0.1


class Progress:
    """A robot's progress: it is at pose `index` of `route`, and has the poses up to `end`.

    No piece turns back on itself, so a controller that looks for its nearest pose, or for the
    last, cannot take the next lane for this one.
    """

    def __init__(self, route: CoveragePath) -> None:
        self.route = route
        self.end = 0
        self._tracker = route.tracker()
        self._advanced_at = math.inf

    @property
    def index(self) -> int:
        """The index of the route's pose that the robot has got to."""
        return self._tracker.at

    @property
    def piece(self) -> CoveragePath:
        """The piece of the route that the controller should be following."""
        return self.route.part(self.index, self.end)

    @property
    def rest(self) -> CoveragePath:
        """The part of the route that is still to be driven."""
        return self.route.part(self.index, len(self.route.poses) - 1)

    def advance(self, pose: Pose, now: float) -> bool:
        """Move on to the pose that the robot has got to. Returns whether it cleaned on the way."""
        first = self.index
        # The piece's last pose is left to `is_through`, which allows for the controller's
        # tolerance.
        if self.end - 1 > first:
            self._tracker.advance(pose, last=self.end - 1)
        self._advanced_at = now if self.index > first else min(self._advanced_at, now)
        return bool(self.route.cleaning[first : self.index + 1].any())

    def cleans_within(self, distance: float) -> bool:
        """Return whether a cleaning step begins within `distance` metres along the route."""
        ahead = slice(self.index, self.index + _MOST_STEPS)
        steps = np.searchsorted(step_lengths(self.route.poses[ahead]).cumsum(), distance, "right")
        return bool(self.route.cleaning[ahead][: steps + 1].any())

    def is_astray(self, pose: Pose, distance: float) -> bool:
        """Return whether the robot is over `distance` metres from both ends of its present step."""
        step = self.route.poses[self.index : self.index + 2, :2]
        return min(math.dist(pose[:2], end) for end in step) > distance

    def is_through(self, pose: Pose, now: float, tolerance: float) -> bool:
        """Return whether the piece is done, if the controller may stop `tolerance` m short."""
        near = self._near(now, tolerance)
        left = self.route.poses[self.index : self.end + 1]
        return self._is_within(pose, near) and step_lengths(left[1:]).sum() <= 4 * near

    def extend(self, pose: Pose, now: float, tolerance: float) -> bool:
        """Add the next piece, and more while the controller would think itself there already.

        Returns whether there was one.
        """
        near = self._near(now, tolerance)
        last = len(self.route.poses) - 1
        before = self.end
        self._advanced_at = now
        while self.end < last:
            headings = self.route.poses[self.end : min(self.end + _MOST_STEPS, last), 2]
            self.end += steps_before_turning_back(headings)
            if not self._is_within(pose, near):
                break
        return self.end > before

    def look_ahead(self) -> bool:
        """Lengthen a piece whose curve is half done, so that the robot need not stop in it.

        Returns whether it did.
        """
        headings = self.route.poses[self.index : self.index + _MOST_STEPS + 1, 2][:-1]
        left = np.unwrap(headings[: self.end - self.index + 1])
        if len(left) == 0 or len(left) > _MOST_STEPS / 2 or np.ptp(left) > _LEAST_CURVE_RAD:
            return False
        end = self.index + steps_before_turning_back(headings)
        is_longer = end > self.end
        self.end = max(end, self.end)
        return is_longer

    def _is_within(self, pose: Pose, near: float) -> bool:
        return math.dist(pose[:2], self.route.poses[self.end, :2]) <= near

    def _near(self, now: float, tolerance: float) -> float:
        """Return how near counts as the piece's end. A robot that stands gets `tolerance` more."""
        return _AT_END_M + (tolerance if now - self._advanced_at >= _STANDING_S else 0.0)


@dataclass(frozen=True)
class CleaningSettings(SettingGroup):
    """How a cleaning job is run."""

    tool_lead: float = setting(
        0.2,
        "The tool is switched on this far before it must clean, to allow for delay.",
        **DISTANCE,
    )
    return_to_dock: bool = setting(True, "Drive to the dock once the floor is clean.")
    dock_place: str = setting(
        "",
        "The name of the site's place that is the dock. If it is empty, the dock is where the job "
        "began. A dock that is sent on dock_pose overrides both.",
    )
    mop_up_passes: int = setting(
        2,
        "At the end of the route, plan another over what was missed, up to this many times.",
        limits=(0, 1000),
    )
    min_patch_area: float = setting(
        0.02,
        "Leave a missed patch of floor that is smaller than this.",
        unit="m^2",
        limits=(0.0, 1e9),
    )
    battery_reserve: float = setting(
        0.15,
        "The robot breaks off in time to reach the dock with this share of its charge left.",
        limits=(0.0, 1.0),
    )
    battery_resume: float = setting(
        0.9,
        "A robot that broke off to charge resumes its job at this share of a full charge.",
        limits=(0.0, 1.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.battery_resume <= self.battery_reserve:
            raise InputError("battery_resume must be above battery_reserve")


@dataclass(frozen=True)
class CleaningNodeSettings(SettingGroup):
    """Where cleaning_node keeps its job."""

    job_file: str = setting(
        AUTO,
        "The file that keeps the job across a restart. auto is "
        "astar_planner/NAMESPACE/cleaning_job.json in ROS_HOME, or in ~/.ros. If it is empty, "
        "nothing is saved.",
        automatic=True,
    )


CLEANING_GROUPS = (*NODE_GROUPS, CoverageSettings, CleaningSettings, CleaningNodeSettings)
"""The groups of settings that make up the cleaning node's parameters."""


def read_cleaning_params(path: Path, namespace: str | None = None) -> dict[str, Any]:
    """Read the cleaning node's parameters from a file, which may describe its follower too."""
    groups = (*FOLLOWER_GROUPS, *CLEANING_GROUPS)
    return read_params(path, namespace, "cleaning_node", groups)


class Job:
    """One cleaning job. Only the thread that plans may call its methods, except `reopen`."""

    def __init__(self) -> None:
        self.track: Track | None = None
        self.progress: Progress | None = None
        """The progress along the present route, or None between two routes."""
        self.began_at: Pose | None = None
        self.finished = False
        self._planned_for: CoverageSettings | None = None
        self.passes = 0

    def record(
        self, grid: OccupancyMap, planning: Settings, pose: Pose, now: float, driving: bool
    ) -> Track:
        """Note where the robot has got to, and what it cleaned if it was `driving` a piece."""
        self.began_at = self.began_at or pose
        track = self.track or Track(grid.frame)
        if track.frame != grid.frame:
            track = track.moved_to(grid.frame)
        self.track = track
        tool = self._planned_for.tool_at(pose) if self._planned_for else pose
        if driving and self.progress and self._planned_for and self.progress.advance(pose, now):
            track.follow(tool, grid, planning.lethal_threshold, self._planned_for.width(planning))
        else:
            track.lift(tool)
        return track

    def reopen(self) -> None:
        """Give a finished job its passes anew. Any thread may call this."""
        self.passes = 0
        self.finished = False

    def needs_route(self, coverage: CoverageSettings) -> bool:
        """Return whether `plan` must be called: there is no route, or it is for other settings."""
        return self.progress is None or coverage != self._planned_for

    def plan(
        self,
        planner: Planner,
        pose: Pose,
        coverage: CoverageSettings,
        cleaning: CleaningSettings,
        limits: MotionLimits,
        cancel: Event,
    ) -> None:
        """Take a route over what is left, or find that the job is finished."""
        assert self.track is not None
        cleaned = self.track.done_with(cleaning.min_patch_area)
        settings = asdict(coverage) | asdict(MotionLimits.picked_from(asdict(limits)))
        route = planner.cover(pose, **settings, cleaned=cleaned, cancel=cancel)
        if self._planned_for not in (None, coverage):
            self.passes = 0
            self.track.forget_floor()
        self._planned_for = coverage
        self.track.take_floor(route.floor, route.free)
        self.finished = self.passes > cleaning.mop_up_passes or not route.cleaning.any()
        self.progress = None if self.finished else Progress(route)

    def steer(
        self,
        planner: Planner,
        pose: Pose,
        now: float,
        settings: NavigationSettings,
        cancel: Event,
        *,
        driving: bool,
        recheck: bool,
    ) -> bool:
        """Advance to the right piece of the route and make it safe. Return whether it changed.

        At the end of the route, `progress` becomes None.
        """
        progress = self.progress
        tolerance = settings.arrival_tolerance
        assert progress is not None
        changed = progress.end == 0 or (driving and progress.is_through(pose, now, tolerance))
        if changed and not progress.extend(pose, now, tolerance):
            return self._end_pass()
        changed = changed or (driving and progress.look_ahead())
        astray = progress.is_astray(pose, settings.stray_distance if driving else _BESIDE_M)
        while changed or recheck or astray:
            rest = progress.rest
            steps = progress.end - progress.index + _STEPS_AHEAD
            mended = planner.detour(rest, pose, steps, rejoin=astray, cancel=cancel)
            if mended is None:
                return self._end_pass()
            if mended is rest:
                break
            progress = self.progress = Progress(mended)
            changed = progress.extend(pose, now, tolerance)
            astray = False
        return changed

    def _end_pass(self) -> bool:
        self.progress = None
        self.passes += 1
        return True
