"""A navigator whose incidents are saved, as a node would save them."""

import numpy as np

from astar_planner import Settings
from astar_planner.navigation.incident_keeper import IncidentKeeper
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.sensing.scans import Scan
from support.maps import hall

# A wall across the hall, with a door from y = 1.5 to 2.5 m.
WALL = (3.0, 0, 3.1, 1.5), (3.0, 2.5, 3.1, 4)
IN_THE_WALL = (3.05, 0.5)


class Log:
    def __init__(self):
        self.infos, self.warnings = [], []
        self.info, self.warning = self.infos.append, self.warnings.append


class Robot:
    """It begins at (1, 2), facing the door, and has a hand-wound clock."""

    def __init__(self, folder, limit=50e6, grid=None, **planning):
        self.folder = folder
        self.settings = NodeSettings(incident_folder=folder, incident_disk_limit=limit)
        self.now = 100.0
        self.pose = (1.0, 2.0, 0.0)
        self.log = Log()
        world = GridWorld(Settings(**planning))
        world.set_map(grid or hall(*WALL))
        timeouts = NavigationSettings(
            scan_timeout=0, pose_timeout=1, progress_timeout=0, max_wait=0
        )
        self.navigator = Navigator(world, timeouts, lambda _: self.keeper.watch(self.now))
        self.keeper = IncidentKeeper(self.navigator, "/robot1", self.log)

    def tick(self, after=0.1):
        self.now += after
        if self.pose:
            self.navigator.set_pose(self.pose, self.now)
        self.navigator.watch(self.now)
        self.keeper.watch(self.now)
        self.navigator.work(self.now)
        self.keeper.save(self.settings)
        self.keeper.wait()

    def go(self, goal, via=()):
        self.navigator.set_goal(goal, via=via)
        self.tick()

    def see(self, sensor, x, low_y, high_y):
        """Have a sensor see a board across the hall, for long enough to be believed."""
        east = x - self.pose[0]
        north = np.linspace(low_y, high_y, 80) - self.pose[1]
        placed = np.array([[1.0, 0, self.pose[0]], [0, 1, self.pose[1]]])
        beams = np.arctan2(north, east), np.hypot(east, north)
        for _ in range(5):
            self.navigator.add_scan(Scan(self.now, self.pose, placed, *beams, 0.1, 10, sensor))
            self.tick()

    @property
    def files(self):
        return sorted(self.folder.glob("incident_*"))


def blocked_at_the_door(folder, sensors=("lidar", "camera"), **planning):
    """Return a robot that had a path through the door, until two sensors saw it barred."""
    robot = Robot(folder, **planning)
    robot.go((5.0, 3.0, 1.0), via=[(4.0, 2.0)])
    robot.see(sensors[0], 2.7, 1.3, 1.8)
    robot.see(sensors[1], 2.7, 1.9, 2.7)
    return robot
