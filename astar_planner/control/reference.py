"""Turns a path and its trajectory into what the follower tracks, if the body can drive it."""

from dataclasses import dataclass

import numpy as np

from astar_planner.control.bare_paths import has_arcs, kind_of, trajectory_for
from astar_planner.control.settings import DrivingRules
from astar_planner.control.stretches import Gear, PathKind, Stretch, stretches_of
from astar_planner.docks import Dock
from astar_planner.errors import InputError
from astar_planner.maps.frame import Floats, describe_point
from astar_planner.motion.lines import distances_along, spans
from astar_planner.motion.trajectory import Trajectory
from astar_planner.settings import Settings
from astar_planner.sites import load_site

_LONGEST_PATH_M = 10_000.0
# A trajectory that ends farther than this from a path's end belongs to another path.
_SAME_END_M = 1e-3
# A car may be asked for a curvature this many times its tightest, which rounding can bring about.
_CURVATURE_ROUNDING = 1.02
# A car leaves a smaller turn on the spot to its steering.
_LARGEST_IGNORED_TURN_RAD = 0.075
# For a body whose heading does not matter, this lever arm only tells apart poses at one place.
_TIE_BREAKING_LEVER_M = 0.01
_LEAST_SLIDING_LEVER_M = 0.25


@dataclass(frozen=True)
class Handling:
    """What the follower may do with one body on one path."""

    slides: bool
    """Whether the base can move sideways."""
    keeps_heading: bool
    """Whether the body is safe only at the path's headings, so that it must not turn round.

    That is so for a car, and for any footprint on a path that was planned for its outline.
    """
    drives_like_a_car: bool
    """Whether small heading errors are left to the steering, and not mended by turning on the spot.

    That is so for a car, and for any other base that is given a car's path.
    """
    is_car: bool
    """Whether the base has a turning radius, and so cannot turn on the spot at all."""
    lever_arm: float
    """How many metres of pose error a radian of heading error counts for."""

    @property
    def can_cross_to_path(self) -> bool:
        """Whether a robot that stands beside its path can go straight onto it."""
        return self.slides or not self.keeps_heading


@dataclass(frozen=True)
class Reference:
    """What the follower tracks."""

    stretches: list[Stretch]
    start: Floats
    """The path's first (x, y, yaw)."""
    end: Floats
    """The path's last (x, y, yaw)."""
    handling: Handling
    from_dock: Dock | None
    """The dock that the path leaves, if any."""
    to_dock: Dock | None
    """The dock that the path ends at, if any."""


def reference_for(poses: Floats, trajectory: Trajectory | None, rules: DrivingRules) -> Reference:
    """Return the reference for a path of (x, y, yaw) poses.

    The planner's trajectory gives the line and the top speeds, though not the times. Only a path
    without one is rounded and timed here.

    Raises:
        InputError: If the path makes no sense, or the body cannot drive it.
    """
    if not np.isfinite(poses).all():
        raise InputError("a path's poses must be finite")
    for line in (poses, trajectory.poses if trajectory else poses):
        if spans(line[:, :2]).sum() > _LONGEST_PATH_M:
            raise InputError(f"the path is longer than {_LONGEST_PATH_M:g} m")
    robot = rules.planning.robot
    kind = kind_of(poses, robot)
    if trajectory is None:
        trajectory = trajectory_for(poses, kind, robot, rules.limits, rules.driver.most_cut)
    elif np.abs(trajectory.poses[-1, :2] - poses[-1, :2]).max() > _SAME_END_M:
        raise InputError("the trajectory does not end where its path does")
    stretches = stretches_of(trajectory, kind)
    for stretch in stretches:
        _require_drivable(stretch, kind, rules.planning)
    if robot.turning_radius:
        stretches = [stretch for stretch in stretches if stretch.gear is not Gear.ON_THE_SPOT]
    handling = _handling(poses, kind, stretches, rules.planning)
    site = load_site(rules.planning.site)
    distance = rules.planning.approach_distance
    first, last = (tuple(pose) for pose in poses[[0, -1]].tolist())
    from_dock = site.dock_holding(first) or (Dock(first, distance) if distance else None)
    to_dock = _entered_dock(poses, site.approach_to(last) or distance)
    return Reference(stretches, poses[0], poses[-1], handling, from_dock, to_dock)


def _entered_dock(poses: Floats, approach_distance: float) -> Dock | None:
    """Return the dock at a path's end, if the path comes in along such a dock's line."""
    if not approach_distance:
        return None
    dock = Dock(tuple(poses[-1].tolist()), approach_distance)
    last_poses = poses[::-1][distances_along(poses[::-1, :2]) < dock.length / 2]
    return dock if dock.holds(last_poses).all() else None


def _handling(
    poses: Floats, kind: PathKind, stretches: list[Stretch], planning: Settings
) -> Handling:
    robot = planning.robot
    if kind is PathKind.SLIDES:
        lever_arm = max(robot.radius, _LEAST_SLIDING_LEVER_M)
        return Handling(
            slides=True,
            keeps_heading=True,
            drives_like_a_car=False,
            is_car=False,
            lever_arm=lever_arm,
        )
    is_car = like_a_car = robot.turning_radius > 0
    if kind is PathKind.ARCS and not (planning.plans_headings or planning.outline):
        # These settings would not have given such a path, so they may be missing a turning radius.
        gears = {stretch.gear for stretch in stretches}
        like_a_car = Gear.ON_THE_SPOT not in gears and (Gear.REVERSE in gears or has_arcs(poses))
    keeps_heading = like_a_car or (kind is PathKind.ARCS and robot.footprint is not None)
    lever_arm = max(robot.radius, robot.turning_radius) if keeps_heading else _TIE_BREAKING_LEVER_M
    return Handling(
        slides=False,
        keeps_heading=keeps_heading,
        drives_like_a_car=like_a_car,
        is_car=is_car,
        lever_arm=lever_arm,
    )


def _require_drivable(stretch: Stretch, kind: PathKind, planning: Settings) -> None:
    """Raise InputError, with the place and the cause, for a stretch that the body cannot drive."""
    radius = planning.robot.turning_radius
    curvatures = np.abs(stretch.curvatures)

    def place(index: int) -> str:
        return describe_point((stretch.points[index].real, stretch.points[index].imag))

    fault = ""
    if stretch.gear is Gear.ON_THE_SPOT:
        if radius and stretch.length > _LARGEST_IGNORED_TURN_RAD:
            fault = f"turns on the spot at {place(0)}, which a car cannot"
    elif stretch.gear is Gear.REVERSE and not planning.allow_reverse:
        fault = f"reverses at {place(0)}, and allow_reverse is false"
    elif radius * curvatures.max() > _CURVATURE_ROUNDING:
        tightest = place(int(curvatures.argmax()))
        fault = f"bends at {tightest} more tightly than the car's radius of {radius:.3g} m"
    if fault:
        subject = "the path is a grid path that" if kind is PathKind.LINES else "the path"
        advice = "give the planner and the follower the same body, algorithm and steering"
        raise InputError(f"{subject} {fault}; {advice}")
