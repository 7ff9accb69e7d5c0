"""Keeps a drone to the space that it has looked at, on a path that crosses unknown space.

The setpoint stops short of the first voxel that is unseen, and the drone turns to look at that. If
the voxel is too steeply above or below it, or is hidden, the drone flies level to a place from
which it can be seen. There it gets a new path.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from astar_planner.maps.frame import Floats, describe_point
from astar_planner.motion.lines import distances_along, norms
from astar_planner.motion.trajectory import Motion, Trajectory
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.setpoints import SetpointGenerator, WayAhead
from astar_planner.navigation.unseen import Sight, Unseen
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.paths.path import Path, forward
from astar_planner.planner import Planner

# The voxels that the body would come to within this far of the first are looked at together.
_GROUP_M = 0.7
# It stops this far short of what will not come into view, so that it has room to go and look.
_STAND_OFF_M = 0.8
# It turns to what is unseen once that is this much farther off than it needs to stop.
_GAZE_M = 1.0
# It is held up if it has no more room than this.
_HELD_UP_M = 0.06
# After turning, it waits this long for a cloud that shows what it looks at.
_LOOKING_S = 0.6
_LOOKING_RAD = 0.1
# The places that it may go to look from, by distance, bearing and slope.
_VIEWPOINTS = np.array(
    [
        distance * np.array((math.cos(bearing), math.sin(bearing), slope))
        for distance, bearing, slope in product(
            (0.5, 1.0, 1.7, 2.6), np.arange(12) * math.tau / 12, (0.0, 0.15, -0.15, -0.5)
        )
    ]
)
# Seeing all of what is unseen on the way is worth a detour this long.
_WORTH_OF_VIEW_M = 6.0
_MOST_TARGETS = 60
# It goes to no place that is this near one where it has looked for the same goal.
_SAME_PLACE_M = 0.3
# It gives a goal up once it has gone to look this many times without getting nearer to it.
_MOST_VAIN_LOOKS = 20


class Scout:
    """Passes paths on to a setpoint generator, and holds it back from what is unseen.

    `work` is for the planning thread. The other methods may be called from any thread.
    """

    def __init__(self, navigator: Navigator, world: VoxelWorld, generator: SetpointGenerator):
        self._navigator = navigator
        self._world = world
        self._generator = generator
        self._launch: Floats | None = None
        self._side_trip: Path | None = None
        """The way to a viewpoint, which takes the place of the navigator's path."""
        self._mission: object = None
        self._looked_from: list[Floats] = []
        self._nearest_m = math.inf
        """How near to its goal it has been held up."""
        self._vain_looks = 0
        self._held_up_since = math.inf
        self._gaze: float | None = None
        """The yaw at which it looks at what is unseen, or None to face as its trajectory does."""
        self._yaw: float | None = None
        """The setpoint's yaw, while that is not the trajectory's."""
        self._last_yaw = 0.0

    def follow(self, path: Path | None) -> None:
        """Take a path or, with None, stop. One that comes during a side trip is planned again."""
        if path is None or self._navigator.mission is not self._mission:
            self._side_trip = None
        if self._side_trip is None:
            self._generator.follow(path, self._world.settings.margin)

    def set_off(self, drone: Floats) -> None:
        """Note the (x, y, z, yaw) at which a flight begins."""
        self._launch = drone[:3].copy()
        self._yaw = None
        self._last_yaw = drone[3]

    def turned(self, motion: Motion, period: float) -> Motion:
        """Return a setpoint with the yaw that looking calls for, `period` s after the last."""
        if self._gaze is None and self._yaw is None:
            self._last_yaw = motion.pose[3]
            return motion
        wanted = motion.pose[3] if self._gaze is None else self._gaze
        gap = math.remainder(wanted - self._last_yaw, math.tau)
        most = self._generator.settings.max_turn_rate * period
        turn = min(max(gap, -most), most)
        yaw = self._last_yaw = math.remainder(self._last_yaw + turn, math.tau)
        self._yaw = None if self._gaze is None and turn == gap else yaw
        velocity = np.append(motion.velocity[:3], turn / period if period else 0.0)
        acceleration = np.append(motion.acceleration[:3], 0.0)
        return Motion(np.append(motion.pose[:3], yaw), velocity, acceleration)

    def work(self, planner: Planner, now: float) -> Trajectory | None:
        """Join the newest path, and look along it. Returns the trajectory, if that is new."""
        if self._navigator.mission is not self._mission:
            self._mission = self._navigator.mission
            self._looked_from = []
            self._nearest_m = math.inf
        self._watch_side_trip(planner)
        sight = self._sight(planner)
        trajectory = self._generator.join(planner, partial(self._room_along, sight))
        ahead = self._generator.way_ahead()
        if ahead is None:
            self._gaze = None
            self._held_up_since = math.inf
        elif sight is None:
            self._gaze = None
            self._generator.restrict(ahead, math.inf)
        else:
            self._look_along(ahead, sight, planner, now)
        return trajectory

    def _sight(self, planner: Planner) -> Sight | None:
        """Return what the drone can see, or None if it need not look, or has nothing to look by."""
        world = self._world
        if not (world.settings.crosses_unknown and world.views) or self._launch is None:
            return None
        return Sight(planner.voxels, world.settings, world.views, world.sight_m, self._launch)

    def _room_along(self, sight: Sight | None, line: Floats) -> float:
        """Return the metres of a line that have been seen, which may be infinite."""
        if sight is None:
            return math.inf
        return float(sight.along(line).metres.min(initial=math.inf))

    def _look_along(self, ahead: WayAhead, sight: Sight, planner: Planner, now: float) -> None:
        unseen = sight.along(ahead.line)
        room = float(unseen.metres.min(initial=math.inf))
        self._gaze = None
        if ahead.to_via <= room < math.inf:
            # It first turns as the via point asks.
            room = max(room, ahead.to_via + _HELD_UP_M + 0.01)
        elif room < math.inf:
            room = self._turn_to(unseen, ahead, sight)
        self._generator.restrict(ahead, room)

        gaze = self._last_yaw if self._gaze is None else self._gaze
        is_turning = abs(math.remainder(gaze - self._last_yaw, math.tau)) > _LOOKING_RAD
        if room > _HELD_UP_M or is_turning:
            self._held_up_since = math.inf
            return
        self._held_up_since = min(self._held_up_since, now)
        if now - self._held_up_since >= _LOOKING_S:
            self._held_up_since = math.inf
            self._go_and_look(unseen, ahead.line, sight, planner)

    def _turn_to(self, unseen: Unseen, ahead: WayAhead, sight: Sight) -> float:
        """Aim at the nearest of what is unseen, and return the metres that it may fly meanwhile."""
        group = unseen.first(_GROUP_M)
        chances = sight.last_chances(group, ahead.line)
        room = float(group.metres[0])
        if np.isinf(chances[group.metres == room]).any():
            # A drone that is taking off first gets clear of the ground.
            is_low = ahead.line[:, 2] < self._world.settings.clear_height + _HELD_UP_M
            to_clear = distances_along(ahead.line)[is_low.argmin()]
            room = max(room - _STAND_OFF_M, min(room, to_clear))
        if np.isfinite(chances).any():
            most_urgent = np.where(np.isfinite(chances), chances, np.inf).argmin()
            room = min(room, chances[most_urgent])
            if room < ahead.to_stop + _GAZE_M:
                self._gaze = sight.yaw_toward(group.centres[most_urgent], ahead.line[0])
        return max(room, 0.0)

    def _go_and_look(self, unseen: Unseen, line: Floats, sight: Sight, planner: Planner) -> None:
        """Set off for the best place from which to see what holds the drone up, or give up."""
        here = line[0]
        self._looked_from.append(here)
        path = self._navigator.report.path
        if path is None:
            return
        distance = math.dist(here, path.poses[-1, :3])
        if distance < self._nearest_m - _SAME_PLACE_M:
            self._nearest_m = distance
            self._vain_looks = 0
        self._vain_looks += 1
        is_hopeless = self._vain_looks > _MOST_VAIN_LOOKS
        for place in [] if is_hopeless else self._viewpoints(unseen, line, sight):
            trip = planner.resume(_straight(path, here, place, planner), (*here, self._last_yaw))
            if trip and self._can_fly(trip.poses[:, :3], sight):
                self._replace(path, trip, unseen)
                return
        self._replace(path, None, unseen)

    def _replace(self, path: Path, trip: Path | None, unseen: Unseen) -> None:
        """Fly a side trip, or with None give up, unless the path has been withdrawn meanwhile."""
        with self._navigator.lock:
            if self._navigator.report.path is not path:
                return
            if trip:
                self._side_trip = trip
                self._looked_from.append(trip.poses[-1, :3])
                self._generator.follow(trip, self._world.settings.margin)
                return
            where = describe_point(tuple(unseen.centres[0]))
            message = (
                f"the way leads through unknown space at {where}, and the drone can get to no "
                "place from which its sensors see that; give a waypoint, or a map"
            )
            self._navigator.cancel("cannot_see", message)

    def _can_fly(self, line: Floats, sight: Sight) -> bool:
        """Tell whether all that is unseen along a line would show before the drone got there."""
        return bool(np.isfinite(sight.last_chances(sight.along(line), line)).all())

    def _viewpoints(self, unseen: Unseen, line: Floats, sight: Sight) -> list[Floats]:
        """Return new places to look from, best first. Those that show nothing come last."""
        here = line[0]
        first = unseen.first().centres
        targets = unseen.centres[:: math.ceil(len(unseen.centres) / _MOST_TARGETS)]
        priced = []
        places = here + _VIEWPOINTS
        for place in places[places[:, 2] > self._world.settings.clear_height]:
            if norms(place - np.array(self._looked_from)).min() > _SAME_PLACE_M:
                shown = sight.visible(first, place).mean()
                share = (shown + sight.visible(targets, place).mean()) / 2
                detour = math.dist(here, place) + math.dist(place, line[-1])
                priced.append((shown == 0, detour - _WORTH_OF_VIEW_M * share, place))
        return [place for *_, place in sorted(priced, key=lambda each: each[:2])]

    def _watch_side_trip(self, planner: Planner) -> None:
        """Ask for a new path once a side trip is over, or is no longer safe."""
        trip = self._side_trip
        if trip is None:
            return
        generator = self._generator
        if generator.is_at_rest or planner.resume(trip, tuple(generator.place)) is None:
            self._side_trip = None
            generator.follow(None)
            self._navigator.start_over()


def _straight(like: Path, begin: Floats, end: Floats, planner: Planner) -> Path:
    """Return a path, not yet checked, that faces along the line between two points."""
    length = math.dist(begin, end)
    points = np.linspace(begin, end, math.ceil(length / planner.frame.resolution) + 1)
    east, north, _ = end - begin
    poses = np.column_stack((points, np.full(len(points), math.atan2(north, east))))
    return replace(like, poses=poses, directions=forward(len(poses)), length=length, via_poses=())
