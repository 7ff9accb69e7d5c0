"""A simulated drone, and the 3-D world that it knows only through its map and its lidar."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from astar_planner.control.settings import FollowerSettings
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.occupancy import OCCUPIED, UNKNOWN
from astar_planner.maps.voxel_bits import Canvas
from astar_planner.maps.voxel_frame import BRICK
from astar_planner.maps.voxels import VoxelMap
from astar_planner.motion.trajectory import Motion
from astar_planner.navigation.flight import Flight
from astar_planner.navigation.flight_settings import MappingSettings, within_sight
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.voxel_world import VoxelWorld
from astar_planner.paths.path import Path
from astar_planner.sensing.scans import Cloud
from astar_planner.sim.robot import Scenario, SimRobot
from astar_planner.voxel.costmap import voxels_in

_BEAMS = 6000
_CAMERA_PIXELS = 72, 48
# A drone that stands on the ground has its sensor this high.
_LEGS_M = 0.08
# The flight node sends setpoints this often.
_SETPOINT_PERIOD_S = 0.05
# An overlap of less than this many voxels is only a touch.
_TOUCH = 1e-7


class SimWorld3D:
    """The true 3-D world. Occupied voxels and boxes are solid, and the rest is air."""

    def __init__(self, voxels: VoxelMap, radius: float, rng: np.random.Generator) -> None:
        self.voxels = voxels.copy()
        self.frame = voxels.frame
        self.boxes: list[Floats] = []
        """Two opposite corners of each box."""
        self._radius = max(radius, 1e-6)
        self._rng = rng

    def partly_known(self, share: float) -> VoxelMap:
        """Return the map with a random `share` of its bricks known, and the rest unknown."""
        known = self.voxels.copy()
        corners = BRICK * voxels_in(((0, 0, 0), self.frame.bricks))
        for corner in corners[self._rng.random(len(corners)) >= share]:
            known.fill_box((corner, np.minimum(corner + BRICK, self.frame.size)), UNKNOWN)
        return known

    def drop_box(self, centre: Pose, side: float) -> None:
        """Fill every voxel that a cube touches."""
        box = self.frame.around(self.frame.to_grid(centre), side / 2 / self.frame.resolution + 1e-6)
        self.voxels.fill_box(box, OCCUPIED)
        self.boxes.append(self.frame.to_world(box))

    def meets(self, before: Pose, after: Pose) -> tuple[bool, bool]:
        """Return whether a straight move went deeper into an obstacle, and whether it ends in one.

        A voxel behind another does not count, so that sliding along a wall goes no deeper.
        """
        begin, end = self.frame.to_grid((before[:3], after[:3]))
        radius = self._radius / self.frame.resolution
        deeper = False
        # No two points are more than half a voxel apart.
        for point in np.linspace(begin, end, math.ceil(2 * math.dist(begin, end)) + 2)[1:]:
            box = self.frame.around(point, radius)
            solid = np.argwhere(self.voxels.window(box) == OCCUPIED)[:, ::-1] + box[0]
            away = point - np.clip(point, solid, solid + 1)
            inside = np.linalg.norm(away, axis=1) < radius - _TOUCH
            solid = solid[inside]
            away = away[inside]
            if len(solid):
                # These are the steps, one for each axis, from each solid voxel toward the centre.
                signs = np.sign(np.floor(point) - solid).astype(int)
                toward = signs[:, None] * np.eye(3, dtype=int)
                is_solid_between = self.voxels.values_at(solid[:, None] + toward) == OCCUPIED
                is_hidden = (is_solid_between & toward.any(axis=2)).any(axis=1)
                is_approached = away @ (end - begin) < -_TOUCH
                holds_centre = (np.abs(solid + 0.5 - point) < 0.5 - _TOUCH).all(axis=1)
                deeper |= ((is_approached & ~is_hidden) | holds_centre).any()
        return bool(deeper), len(solid) > 0

    def scan(self, pose: Pose, reach: float, beams: Floats | None = None) -> Floats:
        """Return the ends of some unit beams from the drone's centre. A miss ends beyond `reach`.

        By default the beams go at random in all directions.
        """
        if beams is None:
            beams = self._rng.normal(size=(_BEAMS, 3))
            beams /= np.linalg.norm(beams, axis=1, keepdims=True)
        sensor = self.frame.to_grid(pose[:3])
        voxels = reach / self.frame.resolution
        ranges = Canvas(self.voxels.bits, self.frame.size).first_hits(
            sensor, sensor + voxels * beams
        )
        return self.frame.to_world(sensor + np.minimum(ranges, 2 * voxels + 1)[:, None] * beams)


def camera_beams(width: float) -> Floats:
    """Return a unit vector for each pixel of a forward camera that is `width` radians wide."""
    columns, rows = _CAMERA_PIXELS
    half_width, half_height = math.tan(width / 2), math.tan(width * rows / columns / 2)
    left, up = np.meshgrid(
        np.linspace(-half_width, half_width, columns), np.linspace(-half_height, half_height, rows)
    )
    beams = np.column_stack((np.ones(left.size), left.ravel(), up.ravel()))
    return beams / np.linalg.norm(beams, axis=1, keepdims=True)


class Drone(SimRobot):
    """A simulated drone with a lidar or a depth camera, which tracks its setpoint exactly."""

    world: SimWorld3D
    belief: VoxelWorld
    flight: Flight

    def __init__(
        self,
        voxels: VoxelMap,
        pose: tuple[float, ...],
        planning: MappingSettings,
        flying: tuple[FollowerSettings, NavigationSettings],
        scenario: Scenario,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(pose)
        self.world = SimWorld3D(voxels, planning.robot.radius, rng)
        if scenario.known < 1:
            voxels = self.world.partly_known(scenario.known)
            planning = replace(planning, allow_unknown=True)
        follower, navigation = flying
        limits = within_sight(follower, planning, navigation)
        braking = limits.max_speed / (2 * limits.max_acceleration)
        self.stopping_distance = limits.max_speed * (limits.reaction_time + braking)
        self.belief = VoxelWorld(planning)
        self.belief.set_map(voxels)
        self._limits = limits
        self._ground = planning.floor if planning.lands else None
        width = math.radians(scenario.camera_width)
        self._camera = camera_beams(width) if width else None
        self._moves = 0

    def serve(self, navigator: Navigator) -> None:
        self.flight = Flight(navigator, self.belief, self._limits)
        self.flight.setpoint(self.pose, 0.0)

    def follow(self, path: Path | None) -> None:
        self.flight.follow(path)

    def sense(self, navigator: Navigator, now: float) -> None:
        place = self.pose[:3]
        navigator.set_pose(self.pose, now)
        if self.flight.generator.needs_path:
            navigator.send_again()
        x, y, z = place
        sensor = x, y, z if self._ground is None else max(z, self._ground + _LEGS_M)
        reach = navigator.settings.scan_range
        attitude = Rotation.from_euler("z", self.pose[3]).as_matrix()
        if self._camera is None:
            points = self.world.scan(sensor, reach)
        else:
            # A depth camera gives no point where it has no return.
            points = self.world.scan(sensor, reach, self._camera @ attitude.T)
            points = points[np.linalg.norm(points - sensor, axis=1) <= reach]
        navigator.add_scan(Cloud(now, points, sensor, place, attitude=attitude))

    def track(self, setpoint: Motion) -> tuple[float, ...]:
        """Return the drone's pose after it has followed a setpoint for one period."""
        x, y, z, yaw = setpoint.pose.tolist()
        return x, y, z if self._ground is None else max(z, self._ground), yaw

    def move_until(self, time: float) -> bool:
        self.flight.work(time)
        while round(self._moves * _SETPOINT_PERIOD_S, 6) < time:
            setpoint = self.flight.setpoint(self.pose, _SETPOINT_PERIOD_S)
            assert setpoint is not None
            before = self.pose
            self.pose = self.track(setpoint)
            self.distance += math.dist(before[:3], self.pose[:3])
            self._count(*self._meets(before))
            self._moves += 1
        return self.flight.is_at_rest

    def _meets(self, before: Pose) -> tuple[bool, bool]:
        """Return what `world.meets` does for the last move, but let a landing touch the ground."""
        if self._ground is None:
            return self.world.meets(before, self.pose)
        lowest = self._ground + self.belief.settings.robot.radius
        begin, end = ((x, y, max(z, lowest)) for x, y, z, *_ in (before, self.pose))
        return self.world.meets(begin, end)
