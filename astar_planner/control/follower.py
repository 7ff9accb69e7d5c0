"""Takes a robot onto its path, along each stretch of it in turn, and to rest at its end."""

import cmath
import math
from collections import deque
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from astar_planner.control.bare_paths import trajectory_for
from astar_planner.control.command import STOP, Command
from astar_planner.control.control_law import ControlLaw, TrackingError
from astar_planner.control.reference import Reference
from astar_planner.control.settings import DrivingRules
from astar_planner.control.stretches import (
    Gear,
    PathKind,
    Place,
    Stretch,
    straight_line,
    stretches_of,
    turn_on_the_spot,
)
from astar_planner.control.tolerances import Tolerances
from astar_planner.docks import CONTACT_M
from astar_planner.maps.frame import Floats, Pose
from astar_planner.motion.tracker import PathTracker

# A robot that is farther than this from its path is not brought back, and needs a new one. Up to
# there a body that keeps its heading steers back. Any other may stop sooner; see `Tolerances`.
_LOST_M = 0.5
# A robot that is turned by more than this stops. A car then needs a new path.
_LOST_RAD = 0.5
# A body that must keep its heading cannot close a gap at the end, so this near will do.
_NEAR_ENOUGH_M = 0.08
_NEAR_ENOUGH_RAD = 0.15
# With this share of `precision` left of it, a stretch counts as driven.
_STRETCH_DRIVEN = 0.025
# A path may pass the robot several times. The pass that comes next is preferred by this much pose
# error, or by the second figure if the robot is known to have come from the path's start.
_NEXT_PASS_PREFERENCE_M = 0.04
_FIRST_PASS_PREFERENCE_M = 0.25
# The obstacle stop is given every third point of the way ahead. In a turn on the spot it gets every
# point, since a corner soon passes whatever it grazes.
_SWEEP_STRIDE = 3
_ARC_STEP_M = 0.02
# A car that is off by this many times `precision` has left the margin that was planned for it.
_FAR_OFF = 2.0
# A bend that takes this share of a car's full lock leaves it little to steer with.
_TIGHT_BEND = 0.7
# Over this last distance to a dock, the robot minds its heading more and more, and its line less.
_SQUARING_UP_M = 0.3
# A robot that has been driven this far since it came within `CONTACT_M` of a dock is against it.
_MOST_PRESSED_M = 1.5 * CONTACT_M


class FollowerState(Enum):
    """What the follower is doing. The robot moves in ALIGN and TRACK, and stops in the others.

    There is no table of transitions. `_state_for` works the state out afresh for each command, from
    the robot's errors and the next stretch.
    """

    WAITING = auto()
    """It has not yet been put on its path, by `join` or `merge`."""
    ALIGN = auto()
    """It turns on the spot."""
    TRACK = auto()
    """It drives along a stretch."""
    REJOIN = auto()
    """It is too far off to steer back, and brakes. At rest it queues a manoeuvre onto the path.

    That manoeuvre is then driven like any other stretches, in ALIGN and TRACK.
    """
    LOST = auto()
    """No such manoeuvre is safe, and `problem` says why. It keeps looking for one."""
    DONE = auto()
    """No stretch is left. `finish` tells whether the robot has really got to the end."""


class Follower:
    """Drives one path, with any kind of base.

    It keeps a queue of the stretches that are still ahead. A manoeuvre onto the path is made of
    stretches too, which are put at the front of that queue.

    Args:
        reference: The path, as `reference_for` gives it.
        rules: The body, its limits and the precision that is wanted.
        progress: How many metres of the path have been driven already.
    """

    def __init__(self, reference: Reference, rules: DrivingRules, progress: float = 0.0) -> None:
        self.state = FollowerState.WAITING
        self.problem = ""
        """Why the robot is lost, if it is."""
        self.progress = progress
        """How many metres along the path the robot has got."""
        self.handling = reference.handling
        self.tolerances = Tolerances(rules.driver.precision)
        """How exactly the path has to be kept to just now. The driver keeps them up to date."""
        self._reference = reference
        self._rules = rules
        self._precision = rules.driver.precision
        self._law = ControlLaw(rules, reference.handling)
        self._ahead = deque(reference.stretches)
        self._along = 0.0
        """How far the robot is along the first stretch of the queue."""
        self.is_at_dock = False
        """Whether the robot is on the line of one of the path's docks, where it only steers."""
        self._pressed = 0.0
        """The metres that it has been driven since it came within `CONTACT_M` of its dock."""

    @property
    def is_through(self) -> bool:
        """Whether no stretch is left to drive."""
        return not self._ahead

    def join(self, pose: Pose, trail: Floats) -> None:
        """Set off from a standstill. `trail` holds the robot's latest poses, newest first.

        A path begins where the robot was when it was planned. If the robot has driven on since
        then, and the path does not lead that way, it first goes back along its own trail.
        """
        way_from_start = self._trail_since_start(trail) if self.progress == 0 else None
        if way_from_start is None:
            self._find_place(pose, _NEXT_PASS_PREFERENCE_M)
        else:
            self._find_place(pose, _FIRST_PASS_PREFERENCE_M)
            if way_back := self._way_back(way_from_start):
                self._set_queue([*way_back, *self._reference.stretches])
        self._manoeuvre_onto_path(pose)
        self.state = self._state_for(self._project(pose) if self._ahead else None)

    def merge(self, pose: Pose, last: Command, period: float) -> bool:
        """Take over a moving robot, if it can keep to this path without a stop. Returns whether."""
        progress = self.progress
        self._find_place(pose, _FIRST_PASS_PREFERENCE_M)
        if self._ahead and self._try_steering(pose, last, period):
            return True
        self._set_queue(self._reference.stretches)
        self.progress = progress
        self.state = FollowerState.WAITING
        return False

    def command(self, pose: Pose, last: Command, period: float) -> Command:
        """Return what to do for the next `period` seconds, after the command `last`."""
        if self._has_docked(pose):
            self._pressed += abs(last.velocity) * period
            if self._pressed > _MOST_PRESSED_M:
                self._ahead.clear()
        error = self._advance(pose)
        self.state = self._state_for(error)
        if error is None:
            return STOP
        if self.state is FollowerState.TRACK:
            return self._law.track(self._ahead[0], self._error_to_steer_by(error), last, period)
        if self.state is FollowerState.ALIGN:
            return self._law.turn(self._ahead[0], error, period)
        if last == STOP:
            self._manoeuvre_onto_path(pose)
        return STOP

    def finish(self, pose: Pose) -> bool:
        """Tell whether a robot that is through, and at rest, is at the end. If not, try again."""
        if self._has_docked(pose):
            return True
        end = self._reference.end
        distance = math.dist(pose[:2], end[:2])
        angle = abs(math.remainder(end[2] - pose[2], math.tau))
        most_distance = most_angle = self.tolerances.at_end
        if not self.handling.can_cross_to_path:
            most_distance = max(most_distance, _NEAR_ENOUGH_M)
        if self.handling.drives_like_a_car:
            most_angle = max(most_angle, _NEAR_ENOUGH_RAD)
        if distance <= most_distance and angle <= most_angle:
            return True
        self._manoeuvre_onto_path(pose)
        return False

    def path_ahead(self, reach: float) -> Floats:
        """Return the path's next (x, y, yaw) poses, until the body has moved by `reach` metres.

        There are none during a turn on the spot, and they end at the next stop.
        """
        if not self._ahead or self._ahead[0].gear is Gear.ON_THE_SPOT:
            return np.empty((0, 3))
        left = self._ahead[0].length - self._along
        points, yaws, _ = self._poses_ahead(min(reach, left - self._ahead[0].spacing))
        return np.column_stack((points.real, points.imag, yaws))

    def sweep(self, pose: Pose, command: Command, reach: float) -> Floats:
        """Return the (x, y, yaw) poses that the robot is about to take, from a command on.

        They end where some part of the body has moved by `reach` metres.
        """
        if not self._ahead:
            return np.empty((0, 3))
        points, yaws, travels = self._poses_ahead(reach)
        # The robot's present errors fade as it drives, in the way that the control law has them.
        stretch = self._ahead[0]
        place = stretch.at(self._along)
        offset = complex(pose[0], pose[1]) - place.point
        heading_error = math.remainder(pose[2] - place.yaw, math.tau)
        fading_rate = 2 / self._law.settling_distance
        drift = fading_rate * offset
        if not self.handling.slides:
            drift += 1j * cmath.rect(stretch.gear * heading_error, place.yaw)
        fading = np.exp(-fading_rate * travels)
        points = points + (offset + drift * travels) * fading
        poses = np.column_stack((points.real, points.imag, yaws + heading_error * fading))
        radius = self._rules.planning.robot.turning_radius
        is_at_full_lock = abs(command.turn_rate) * radius >= abs(command.forward) > 0
        is_off = abs(offset) + self._lever_arm * abs(heading_error) > _FAR_OFF * self._precision
        if is_at_full_lock and is_off:
            # Such a car has no steering left with which to mend them, until its bend ends.
            curvatures = stretch.curvatures[stretch.step_at(self._along) :]
            is_tight = math.copysign(radius, command.turn_rate) * curvatures > _TIGHT_BEND
            bend_length = np.append(is_tight, False).argmin() * stretch.spacing
            return np.concatenate((poses, _arc(pose, command, radius, min(reach, bend_length))))
        return poses

    def _error_to_steer_by(self, error: TrackingError) -> TrackingError:
        """Return the errors, with the cross-track one faded out just before a dock.

        There, steering sideways would only leave the robot askew against it.
        """
        if self.handling.slides or not self._reference.to_dock or len(self._ahead) > 1:
            return error
        share = min((self._ahead[0].length - error.along) / _SQUARING_UP_M, 1.0)
        return error._replace(cross_track=share * error.cross_track)

    def _has_docked(self, pose: Pose) -> bool:
        """Tell whether the robot is at the dock at which the path ends, or all but."""
        dock = self._reference.to_dock
        return dock is not None and len(self._ahead) <= 1 and dock.is_reached_at(pose)

    def _advance(self, pose: Pose) -> TrackingError | None:
        """Move level with the robot, and drop the stretches that it has driven.

        Returns the errors on the stretch that it is on, or None if none is left.
        """
        while self._ahead:
            stretch = self._ahead[0]
            error = self._project(pose)
            is_driven = stretch.length - error.along <= _STRETCH_DRIVEN * self._precision
            if not is_driven or self.problem or self._is_astray(error):
                return error
            self._ahead.popleft()
            self._along = 0.0
        return None

    def _state_for(self, error: TrackingError | None) -> FollowerState:
        if self.problem:
            return FollowerState.LOST
        if error is None:
            return FollowerState.DONE
        if self._is_astray(error):
            return FollowerState.REJOIN
        if self._ahead[0].gear is Gear.ON_THE_SPOT:
            return FollowerState.ALIGN
        return FollowerState.TRACK

    def _project(self, pose: Pose) -> TrackingError:
        """Move level with the robot on the first stretch of the queue, and return its errors."""
        stretch = self._ahead[0]
        error = self._law.project(pose, stretch, self._along)
        self._along = error.along
        docks = filter(None, (self._reference.from_dock, self._reference.to_dock))
        self.is_at_dock = any(dock.holds(pose) for dock in docks)
        self.progress = float(stretch.progress[stretch.step_at(error.along)])
        return error

    def _is_astray(self, error: TrackingError) -> bool:
        """Tell whether the errors are too large to be left to the control law."""
        handling = self.handling
        pose_error = abs(error.cross_track)
        if handling.slides:
            pose_error = math.hypot(pose_error, handling.lever_arm * error.heading)
        most = self.tolerances.astray if handling.can_cross_to_path else _LOST_M
        return (pose_error > most and not self.is_at_dock) or abs(error.heading) > _LOST_RAD

    def _set_queue(self, stretches: list[Stretch], along: float = 0.0) -> None:
        self._ahead = deque(stretches)
        self._along = along

    def _find_place(self, pose: Pose, preference: float) -> None:
        """Begin the queue at the place on the whole path where the robot is."""
        stretches = self._reference.stretches
        if not stretches:
            return
        points = np.concatenate([stretch.points for stretch in stretches])
        yaws = np.concatenate([stretch.yaws for stretch in stretches])
        tracker = PathTracker(np.column_stack((points.real, points.imag)), yaws, self._lever_arm)
        tracker.at = min(int(tracker.along.searchsorted(self.progress)), len(points) - 1)
        index = tracker.nearest(pose, most_penalty=preference).at
        for number, stretch in enumerate(stretches):
            if index < len(stretch.points):
                self._set_queue(stretches[number:], index * stretch.spacing)
                return
            index -= len(stretch.points)

    @property
    def _lever_arm(self) -> float:
        return self.handling.lever_arm

    def _try_steering(self, pose: Pose, last: Command, period: float) -> bool:
        """Work out a first command, and tell whether the robot is on the path and could obey it.

        This moves the follower on, which `merge` undoes if the answer is no.
        """
        error = self._project(pose)
        tolerances = self.tolerances
        most_angle = tolerances.merging_angle(self.handling.keeps_heading)
        if abs(error.cross_track) > tolerances.on_path or abs(error.heading) > most_angle:
            return False
        if not self.handling.slides and self._ahead[0].gear != np.sign(last.forward):
            return False
        command = self.command(pose, last, period)
        limits = self._rules.limits
        seconds = tolerances.merging_periods * period
        return (
            abs(command.velocity - last.velocity) <= limits.max_acceleration * seconds
            and abs(command.turn_rate - last.turn_rate) <= limits.max_turn_acceleration * seconds
        )

    def _trail_since_start(self, trail: Floats) -> Floats | None:
        """Return the trail back to where the robot last passed the path's start, if it did."""
        tracker = PathTracker(trail[:, :2], trail[:, 2], self._lever_arm)
        errors = tracker.pose_errors(self._reference.start.tolist())
        near = np.flatnonzero(errors < _NEAR_ENOUGH_M)
        if len(near) == 0:
            return None
        # The robot may have been there on an earlier lap too. Only the newest pass counts.
        newest = near[0]
        away_again = np.flatnonzero(errors[newest:] > 2 * _NEAR_ENOUGH_M)
        end_of_pass = newest + away_again[0] if len(away_again) else len(errors)
        nearest = int(errors[:end_of_pass].argmin())
        return trail[: nearest + 1]

    def _way_back(self, trail: Floats) -> list[Stretch]:
        """Return the stretches along a trail to the path's start, unless it can join here."""
        if not self._ahead or self.handling.slides or len(trail) < 2:
            return []
        place = self._ahead[0].at(self._along)
        ends = PathTracker(trail[[0, -1], :2], trail[[0, -1], 2], self._lever_arm)
        error_here = ends.pose_errors((place.point.real, place.point.imag, place.yaw))[0]
        error_at_start = ends.pose_errors(self._reference.start.tolist())[1]
        gain = error_here - error_at_start
        planning = self._rules.planning
        if self.handling.keeps_heading:
            kind = PathKind.ARCS
            least_gain = max(self._rules.driver.most_cut, self.tolerances.spare_room)
            is_worth_it = planning.allow_reverse and gain > least_gain
        else:
            kind = PathKind.LINES
            # Between two near places that have room for a disc, there is room too.
            is_worth_it = gain > planning.robot.radius / 2 + self._precision
            # With no headings, the trail is driven forward. It ends facing along the path.
            trail = trail * (1, 1, 0)
            trail[-1, 2] = self._reference.stretches[0].yaws[0]
        if not is_worth_it:
            return []
        most_cut = self._rules.driver.most_cut
        trajectory = trajectory_for(trail, kind, planning.robot, self._rules.limits, most_cut)
        stretches = stretches_of(trajectory, kind)
        return [replace(each, progress=np.zeros(len(each.points))) for each in stretches]

    def _manoeuvre_onto_path(self, pose: Pose) -> None:
        """Queue whatever takes a robot that stands onto the path, or else to the path's end."""
        handling = self.handling
        here = complex(pose[0], pose[1])
        if self._ahead:
            self._project(pose)
        target = self._target()
        distance = abs(target.point - here)
        angle = abs(math.remainder(target.yaw - pose[2], math.tau))
        self.problem = self._why_lost(distance, angle)
        if self.problem or handling.is_car:
            return
        if handling.drives_like_a_car and angle <= _NEAR_ENOUGH_RAD:
            return
        if self._ahead and self.is_at_dock and angle <= _LOST_RAD:
            return

        manoeuvre: list[Stretch] = []
        heading = pose[2]
        # At the end there is no path left on which to steer back, however much room there is.
        near_enough = self.tolerances.on_path
        if self.is_through:
            near_enough = min(near_enough, self.tolerances.at_end)
        if handling.can_cross_to_path and distance > near_enough:
            if self._ahead and self._ahead[0].gear is not Gear.ON_THE_SPOT:
                # Aiming a little ahead makes the two turns smaller.
                lead = 2 * min(distance, self._precision)
                self._along = min(self._along + lead, self._ahead[0].length)
                target = self._target()
            if not handling.slides:
                heading = cmath.phase(target.point - here)
                manoeuvre += self._turn(here, pose[2], heading)
            manoeuvre.append(straight_line(here, target.point, heading, self.progress))
            here = target.point

        rest = list(self._ahead)
        yaw = target.yaw
        if rest and rest[0].gear is Gear.ON_THE_SPOT and not handling.keeps_heading:
            # Such a body may turn the short way to where the path's own turn would end.
            yaw = rest.pop(0).yaws[-1]
        elif rest:
            rest[:1] = rest[0].after(self._along)
        self._set_queue([*manoeuvre, *self._turn(here, heading, yaw), *rest])

    def _target(self) -> Place:
        """Return the place on the path that the robot is level with, or else the path's end."""
        if self._ahead:
            return self._ahead[0].at(self._along)
        x, y, yaw = self._reference.end.tolist()
        return Place(complex(x, y), yaw, 0.0)

    def _turn(self, point: complex, from_yaw: float, to_yaw: float) -> list[Stretch]:
        angle = math.remainder(to_yaw - from_yaw, math.tau)
        return turn_on_the_spot(point, from_yaw, angle, self.progress)

    def _why_lost(self, distance: float, angle: float) -> str:
        """Say why a robot that is so far from its target cannot get there, or return "".

        Nobody has checked the floor between a robot and a path that is far from it.
        """
        most_distance = _LOST_M
        most_angle = _LOST_RAD
        if self.is_through and not self.handling.can_cross_to_path:
            most_distance = _NEAR_ENOUGH_M
            most_angle = _NEAR_ENOUGH_RAD
        is_too_far = distance > max(most_distance, self.tolerances.at_end)
        is_turned_too_far = self.handling.is_car and angle > most_angle
        if not (is_too_far or is_turned_too_far):
            return ""
        place = "the end of its path" if self.is_through else "its path"
        return f"the robot is {distance:.2f} m and {angle:.2f} rad off {place}, and needs a new one"

    def _poses_ahead(self, reach: float) -> tuple[np.ndarray, Floats, Floats]:
        """Return the path's points and yaws for `reach` metres, and the metres driven to each.

        They end short of a dock, which the body is meant to touch. So there may be none.
        """
        points = []
        yaws = []
        travels = []
        along = self._along
        driven = 0.0
        for stretch in self._ahead:
            turns_on_the_spot = stretch.gear is Gear.ON_THE_SPOT
            centre_step = 0.0 if turns_on_the_spot else stretch.spacing
            body_step = centre_step or stretch.spacing * self._rules.planning.robot.radius
            first = math.ceil(along / stretch.spacing - 1e-9)
            steps = max(math.ceil(reach / max(body_step, 1e-9)), 0)
            last = min(first + steps, len(stretch.points) - 1)
            indices = np.append(
                np.arange(first, last, 1 if turns_on_the_spot else _SWEEP_STRIDE), last
            )
            if self._reference.to_dock and stretch is self._ahead[-1] and not turns_on_the_spot:
                indices = indices[stretch.length - indices * stretch.spacing > CONTACT_M]
            points.append(stretch.points[indices])
            yaws.append(stretch.yaws[indices])
            travels.append(driven + centre_step * (indices - first))
            along = 0.0
            driven += centre_step * (last - first)
            reach -= body_step * (last - first)
            if reach <= 0:
                break
        return np.concatenate(points), np.concatenate(yaws), np.concatenate(travels)


def _arc(pose: Pose, command: Command, radius: float, length: float) -> Floats:
    """Return poses along an arc of some radius and length, in a command's gear and sense."""
    turns = math.copysign(1 / radius, command.turn_rate) * np.arange(0, length, _ARC_STEP_M)
    to_centre = 1j * cmath.rect(math.copysign(radius, command.turn_rate * command.forward), pose[2])
    points = complex(pose[0], pose[1]) + to_centre * (1 - np.exp(1j * turns))
    return np.column_stack((points.real, points.imag, pose[2] + turns))
