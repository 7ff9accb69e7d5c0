"""What the planner and the cleaner take in: the map, the robot's pose, scans and settings."""

from sensor_msgs.msg import LaserScan

from astar_planner.maps.layers import MASKS, load_mask
from astar_planner.maps.loading import load_grid
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.navigation.world import require_fit
from astar_planner.ros.context import Context
from astar_planner.ros.localisation import Localisation
from astar_planner.ros.map_input import MapInput
from astar_planner.ros.messages import frame_of, scan_from, seconds
from astar_planner.ros.parameters import Values
from astar_planner.ros.sensors import Sensors
from astar_planner.settings import Settings

_WAITING_SCANS = 100


class Inputs:
    """Keeps the navigator told. Nothing is heard until the first `apply`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.localisation = Localisation(context)
        self._maps = MapInput(context)
        self._scans = Sensors(context, LaserScan, "scan", self._take_scan, _WAITING_SCANS)

    def check(self, values: Values) -> None:
        """Raise InputError if the parameters would not do for the map, or name a bad file."""
        world, planning = self._context.navigator.world, Settings.picked_from(values)
        map_file = NodeSettings.picked_from(values).map_file
        for name in MASKS:
            if getattr(planning, name) != getattr(world.settings, name):
                load_mask(name, planning)
        if map_file and map_file != self._context.settings.map_file:
            require_fit(load_grid(map_file, planning.max_memory).frame, planning)
        world.check(planning)

    def apply(self, values: Values, names: set[str]) -> None:
        """Take on the parameters, of which `names` have just been set."""
        context = self._context
        context.settings = NodeSettings.picked_from(values)
        context.worker.landmark_period = context.settings.landmark_period
        context.navigator.configure(
            Settings.picked_from(values), NavigationSettings.picked_from(values)
        )
        self.localisation.configure()
        if names & {"map_file", "map_frame"}:
            self._maps.configure()
        context.worker.wake()

    def poll(self) -> None:
        """Call this often."""
        if self.localisation.notice_reset():
            self._context.navigator.clock_went_back()
            self._scans.clear()
        self.localisation.poll()
        self._scans.poll()
        self._context.watch()

    def _take_scan(self, message: LaserScan) -> None:
        stamp = message.header.stamp
        robot = self.localisation.robot_at(stamp)
        sensor = self.localisation.sensor_at(frame_of(message.header), stamp, robot)
        time = self._context.time_of(seconds(stamp))
        self._context.navigator.add_scan(scan_from(message, time, sensor, robot))
        self._context.worker.wake()
