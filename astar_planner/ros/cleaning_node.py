"""`cleaning_node`: maps, scans, poses and commands in, a cleaning route out, piece by piece."""

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool, Float32, String

from astar_planner.cleaning.cleaner import Cleaner
from astar_planner.cleaning.job import (
    CLEANING_GROUPS,
    CleaningNodeSettings,
    CleaningSettings,
    Progress,
)
from astar_planner.cleaning.job_keeper import JobKeeper
from astar_planner.coverage.settings import CoverageSettings
from astar_planner.errors import InputError
from astar_planner.files import parse_file, saving_folder
from astar_planner.grid.regions import Mask
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.ros.base_node import LATCHED, Values
from astar_planner.ros.ground_node import GroundNode
from astar_planner.ros.localisation import NEWEST
from astar_planner.ros.messages import grid_message
from astar_planner.ros.navigator_node import NavigatorNode
from astar_planner.settings import AUTO, Settings
from astar_planner.sites import load_site

_RECORD_PERIOD_S = 1.0
# The tool's command is repeated, so that a tool can tell when this node has died, and so that a
# subscriber that is not latched hears it at all.
_TOOL_PERIOD_S = 0.5


class CleaningNode(GroundNode):
    """Takes the commands of a cleaning job in place of goals."""

    NAME = "cleaning_node"
    GROUPS = CLEANING_GROUPS

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        cleaner = self._cleaner
        self._job_outputs = _JobOutputs(self, cleaner)
        self._job_file = CleaningNodeSettings.picked_from(self.values).job_file
        self._keeper = JobKeeper(cleaner, self._file()) if self._job_file else None
        self.begin()
        self.create_subscription(BatteryState, "battery_state", self._hear_battery, NEWEST)
        commands: dict[str, Callable[[], None]] = {
            "start": partial(self._replace_job, cleaner.start),
            "pause": cleaner.pause,
            "resume": cleaner.resume,
            "dock": cleaner.go_to_dock,
            "cancel": partial(self._replace_job, cleaner.cancel),
            "clear_obstacles": self.navigator.world.expire_marks,
        }
        for name, command in commands.items():
            self.offer(name, partial(self._run_command, command))
        self.listen("dock_pose", lambda dock: cleaner.set_dock(self.pose_on_map("the dock", dock)))

    def make_navigator(self, settings: NavigationSettings) -> Navigator:
        self._cleaner = Cleaner(GridWorld(self.planning), settings, self.outputs.report)
        return self._cleaner.navigator

    def shut_down(self) -> None:
        """Stop the robot and its tool. The job is kept for the next start."""
        if self._keeper:
            self._keeper.close()
        self.cancel("shutdown", "the cleaning node is shutting down")
        self._job_outputs.show_state()
        super().shut_down()

    def cancel(self, reason: str, message: str) -> None:
        self._cleaner.cancel(reason, message)

    def check(self, values: Values) -> None:
        job = CoverageSettings.picked_from(values)
        job.require_fit(Settings.picked_from(values), self.navigator.world.frame)
        if CleaningNodeSettings.picked_from(values).job_file != self._job_file:
            raise InputError("job_file is only read when the node starts")
        if place := CleaningSettings.picked_from(values).dock_place:
            load_site(Settings.picked_from(values).site).place(place)
        if NavigationSettings.picked_from(values).rolling_window:
            raise InputError("rolling_window is for planner_node; cleaning needs a map")
        super().check(values)

    def apply(self, values: Values, names: set[str]) -> None:
        job = CoverageSettings.picked_from(values), CleaningSettings.picked_from(values)
        self._cleaner.configure_job(*job, MotionLimits.picked_from(values))
        super().apply(values, names)

    def tick(self) -> None:
        super().tick()
        self._job_outputs.show_state()

    def show(self) -> None:
        super().show()
        self._job_outputs.show_record()
        if self._keeper:
            self._keeper.poll()
            self.diagnostics.note_input("job_file", self._keeper.problem)

    def _file(self) -> Path:
        if self._job_file != AUTO:
            return parse_file("job_file", self._job_file)
        return saving_folder(self.get_namespace()) / "cleaning_job.json"

    def _replace_job(self, command: Callable[[], None]) -> None:
        warning = self._keeper.make_way() if self._keeper else None
        if warning:
            self.get_logger().warning(warning)
        command()

    def _hear_battery(self, message: BatteryState) -> None:
        charge = message.percentage
        if math.isnan(charge) and message.capacity > 0:
            charge = message.charge / message.capacity
        is_full = message.power_supply_status == BatteryState.POWER_SUPPLY_STATUS_FULL
        read = self._cleaner.read_battery
        self.diagnostics.guard("battery_state", read, charge, is_full, self.now())

    def _run_command(self, command: Callable[[], None]) -> str:
        command()
        self._job_outputs.show_state()
        self.worker.wake()
        return self._cleaner.phase.value


class _JobOutputs:
    """What a cleaning robot publishes beside a planner's outputs. All of it is latched."""

    def __init__(self, node: NavigatorNode, cleaner: Cleaner) -> None:
        self._node = node
        self._cleaner = cleaner
        self._phase = node.create_publisher(String, "cleaning_state", LATCHED)
        self._tool = node.create_publisher(Bool, "tool", LATCHED)
        self._share = node.create_publisher(Float32, "covered", LATCHED)
        self._share_of_free = node.create_publisher(Float32, "covered_of_free", LATCHED)
        self._cleaned = node.create_publisher(OccupancyGrid, "cleaned", LATCHED)
        self._route = node.create_publisher(PathMessage, "cleaning_route", LATCHED)
        self._published: dict[Any, Any] = {}
        self._shown_route: Progress | None = None
        self._shown_floor: Mask | None = None
        self._shown_share = 0.0
        self._recorded_at = self._tool_told_at = 0.0

    def show_state(self) -> None:
        """Publish the phase and the tool's command.

        Call this often, on the executor's thread, so that no search holds it up.
        """
        self._publish_if_changed(self._phase, self._cleaner.phase.value)
        if time.monotonic() - self._tool_told_at >= _TOOL_PERIOD_S:
            self._tool_told_at = time.monotonic()
            self._published.pop(self._tool, None)
        self._publish_if_changed(self._tool, self._cleaner.tool_on)

    def show_record(self) -> None:
        """Publish the route and the cleaned floor. Call this often, on the planning thread."""
        job = self._cleaner.job
        outputs = self._node.outputs
        if time.monotonic() - self._recorded_at < _RECORD_PERIOD_S:
            return
        self._recorded_at = time.monotonic()
        progress = job.progress if job else None
        if progress is not self._shown_route:
            self._shown_route = progress
            self._route.publish(outputs.path_bytes(progress.route if progress else None))
        track = job.track if job else None
        if track is None:
            return
        share = track.share
        if track.floor is not self._shown_floor or share != self._shown_share:
            self._shown_floor = track.floor
            self._shown_share = share
            self._cleaned.publish(grid_message(self._node.header(), track.frame, track.as_cells()))
            self._share_of_free.publish(Float32(data=track.share_of_free))
            self._share.publish(Float32(data=share))

    def _publish_if_changed(self, publisher: Any, value: Any) -> None:
        if self._published.get(publisher) != value:
            self._published[publisher] = value
            publisher.publish(publisher.msg_type(data=value))


if __name__ == "__main__":
    sys.exit(CleaningNode.main())
