"""`fleet_node`: a map and each robot's pose and goal in, what each may drive out."""

import sys
from dataclasses import fields, replace
from typing import Any

from astar_planner.errors import InputError
from astar_planner.fleet.dispatch.dispatcher import Dispatcher
from astar_planner.fleet.dispatch.robots import Status
from astar_planner.fleet.queries import require_round
from astar_planner.fleet.settings import (
    FLEET_GROUPS,
    DispatchSettings,
    FleetNodeSettings,
    FleetSettings,
)
from astar_planner.maps.layers import require_files
from astar_planner.maps.occupancy import OccupancyMap
from astar_planner.motion.trajectory import MotionLimits
from astar_planner.paths.path import Path
from astar_planner.ros.base_node import BaseNode, Values
from astar_planner.ros.diagnostics import ERROR, OK, WARN
from astar_planner.ros.fleet_member import Member
from astar_planner.ros.follow_path import require_controller_fits
from astar_planner.ros.map_input import MapInput, require_frame
from astar_planner.ros.worker import Worker
from astar_planner.settings import Settings


class FleetNode(BaseNode):
    """Connects a fleet's topics to a `Dispatcher`, which decides on the worker thread."""

    NAME = "fleet_node"
    GROUPS = FLEET_GROUPS

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self._fixed = replace(FleetNodeSettings.picked_from(self.values), robots="")
        self._members: dict[str, Member] = {}
        dispatcher = Dispatcher(self.now, self._send, self._report)
        self._dispatcher = dispatcher
        self._worker = Worker(self, self._work, self._cancel_all, woken=dispatcher.due)
        self.begin()
        self.hear_site()
        maps = MapInput(self, self._take_map, dispatcher.update_map)
        maps.load(self._fixed.map_file)
        if not self._fixed.map_file:
            maps.listener.start()
        self._worker.start()

    def destroy_node(self) -> None:
        """Stop the robots, since nothing will be watching them, and then the thread."""
        self._cancel_all("the fleet's planner is shutting down")
        self._worker.stop()
        for member in self._members.values():
            member.controller.close()
        super().destroy_node()

    def check(self, values: Values) -> None:
        own = FleetNodeSettings.picked_from(values)
        if own.names and replace(own, robots="") != self._fixed:
            fixed = ", ".join(item.name for item in fields(FleetNodeSettings)[1:])
            raise InputError(f"these are only read when the node starts: {fixed}")
        settings = Settings.picked_from(values)
        if own.follow_path:
            require_controller_fits(settings)
        require_round(settings)
        DispatchSettings.picked_from(values).widened(FleetSettings.picked_from(values), settings)
        require_files(settings)
        world = self._dispatcher.world
        world.check(settings, world.source)

    def apply(self, values: Values, names: set[str]) -> None:
        self._limits = MotionLimits.picked_from(values)
        self._dispatcher.configure(
            Settings.picked_from(values),
            FleetSettings.picked_from(values),
            DispatchSettings.picked_from(values),
        )
        wanted = FleetNodeSettings.picked_from(values).names
        before = set(self._dispatcher.robots)
        for name in set(wanted) - before:
            self._members[name] = self._members.get(name) or Member(self, name, self._dispatcher)
            self._members[name].join()
        self._dispatcher.set_robots(wanted)
        for name in before - set(wanted):
            self._members[name].leave()

    def tick(self) -> None:
        for member in self._members.values():
            member.poll()
        self._worker.wake()
        unreadiness = self._dispatcher.unreadiness(self.now())
        if unreadiness:
            _, message, reason = unreadiness
            level = ERROR if reason == "no_map" else WARN
        else:
            message = "ready for goals"
            reason = ""
            level = OK
        self.diagnostics.set_status("the fleet", level, message, {"reason": reason})
        self.diagnostics.heartbeat()

    def _work(self) -> None:
        self._dispatcher.work(self._worker.stopping)
        self.diagnostics.note_input("the map", self._dispatcher.map_error)

    def _send(self, name: str, path: Path | None) -> None:
        fleet = self._dispatcher.fleet
        trajectory = fleet.timing(path, self._limits) if path and fleet else None
        self._members[name].send(path, trajectory)

    def _report(self, name: str, status: Status) -> None:
        self._members[name].report(status)

    def _take_map(self, grid: OccupancyMap, frame: str) -> None:
        require_frame(frame, self.frames.map_frame)
        self._dispatcher.set_map(grid)

    def _cancel_all(self, why: str) -> None:
        for name in self._dispatcher.robots:
            self._dispatcher.cancel(name, why)


if __name__ == "__main__":
    sys.exit(FleetNode.main())
