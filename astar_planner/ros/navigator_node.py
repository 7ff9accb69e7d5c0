"""Wires a navigator to its topics. The planner, the cleaner and the drone each add their own."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import Path as PathMessage
from nav_msgs.srv import GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup

from astar_planner.errors import InputError, PlanningError
from astar_planner.maps.frame import Floats, Pose
from astar_planner.maps.layers import require_files
from astar_planner.maps.loading import load_grid, load_map
from astar_planner.maps.occupancy import Cells
from astar_planner.navigation.navigator import Navigator
from astar_planner.navigation.settings import NavigationSettings, NodeSettings
from astar_planner.navigation.world import GridWorld
from astar_planner.ros.base_node import BaseNode, Values
from astar_planner.ros.localisation import Localisation
from astar_planner.ros.map_input import MapInput
from astar_planner.ros.messages import fill_in_headers, pose_of
from astar_planner.ros.outputs import Outputs
from astar_planner.ros.sensors import Placing, Sensors, TfMessageFilter
from astar_planner.ros.worker import LandmarkBuilder, Worker
from astar_planner.sensing.scans import Cloud, GroundScan
from astar_planner.sensing.sensors import USUAL_SENSORS, Sensor
from astar_planner.settings import Settings


class NavigatorNode(BaseNode):
    """A node that takes maps, poses and scans, and publishes its navigator's paths and states."""

    PLANNING: type[Settings] = Settings
    MAPS: type[MapInput] = MapInput
    SENSORS: Sequence[Sensor] = USUAL_SENSORS

    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        self.outputs = Outputs(self)
        self.navigator = self.make_navigator(NavigationSettings.picked_from(self.values))
        self.worker = Worker(self, self._work, partial(self.cancel, "internal_error"), self._rest)
        self.localisation = Localisation(self, self.navigator, self.worker.wake)
        self._landmarks = LandmarkBuilder()
        self._maps = self.MAPS(self, self._take_map, self._take_patch)
        self.sensors = Sensors(self, self.navigator, self.SENSORS, self._take_scan)
        self.hear_site()
        self._filters: list[TfMessageFilter] = []
        self._watched_at: float | None = None

    def make_navigator(self, settings: NavigationSettings) -> Navigator:
        """Return this kind of node's navigator, which reports to `outputs`."""
        return Navigator(GridWorld(self.planning), settings, self.outputs.report)

    def listen(
        self, topic: str, take: Callable[[Any], None], refuse: Any = None, kind: type = PoseStamped
    ) -> None:
        """Subscribe to poses. Call it last, so that a map or robot pose sent with one is first."""
        self._filters.append(TfMessageFilter(self, topic, take, refuse))
        self.create_subscription(kind, topic, self._filters[-1].add, 5)

    def serve_goals(self) -> None:
        """Offer `goal_pose`, `waypoints`, `make_plan`, `cancel` and `clear_obstacles`."""
        group = ReentrantCallbackGroup()
        self.create_service(GetPlan, "make_plan", self._make_plan, callback_group=group)
        self.offer("cancel", self.cancel_goal)
        self.offer("clear_obstacles", self._clear_obstacles)
        self.listen("goal_pose", lambda goal: self.take_waypoints([goal]), self.refuse_goal)
        self.listen("waypoints", self._take_list, self.refuse_goal, PathMessage)

    def begin(self) -> None:
        super().begin()
        self.worker.start()

    def destroy_node(self) -> None:
        """Stop the robot, since nothing will be watching its path, and then the threads."""
        self.shut_down()
        self.worker.stop()
        self._landmarks.stop()
        super().destroy_node()

    def shut_down(self) -> None:
        """Publish the node's last messages, before it is destroyed."""
        if self.navigator.goal:
            self.cancel("shutdown", "the planner is shutting down")

    def cancel(self, reason: str, message: str) -> None:
        """Give up whatever the robot is doing."""
        self.navigator.cancel(reason, message)

    def check(self, values: Values) -> None:
        """Raise InputError for settings that do not fit the map, or that name a bad file."""
        world, planning = self.navigator.world, self.PLANNING.picked_from(values)
        require_files(planning, world.settings)
        if (file := NodeSettings.picked_from(values).map_file) not in ("", self.settings.map_file):
            load = load_grid if world.axes == 2 else load_map
            world.check(planning, load(file, planning.max_memory))
        world.check(planning, world.source)

    def apply(self, values: Values, names: set[str]) -> None:
        planning = self.PLANNING.picked_from(values)
        self.navigator.configure(planning, NavigationSettings.picked_from(values))
        self.sensors.topics.configure(self.navigator.settings)
        self.localisation.configure()
        if names & {"map_file", "map_frame"}:
            self._maps.configure()
        self.worker.wake()

    def tick(self) -> None:
        """Run the watchdog's checks, and then send the heartbeat that vouches for them."""
        if self.localisation.notice_reset():
            self.navigator.clock_went_back()
            self.sensors.clear()
        self.localisation.poll()
        self.sensors.poll()
        wall, now = time.monotonic(), self.now()
        self.navigator.note_gap(wall - (self._watched_at or wall))
        self._watched_at = wall
        self.navigator.watch(now)
        self.outputs.poll(self.navigator.unreadiness(now), self.navigator.watched_sensors)
        for each in self._filters:
            each.retry()
        self.worker.submit(self.show)

    def show(self) -> None:
        """On the worker, publish what is only for those who watch."""
        if planner := self.navigator.world.planner:
            self.outputs.show_costmap(planner)

    def pose_on_map(self, name: str, stamped: PoseStamped) -> tuple[float, ...]:
        """Return a pose in the map's frame. Raises InputError, which calls the pose `name`."""
        matrix, _ = self.frames.on_map(name, stamped.header, stamped.pose)
        return pose_of(matrix, self.navigator.world.axes)

    def goal_from(self, name: str, message: PoseStamped) -> Pose:
        """Return a goal or a waypoint in the map's frame. Raises InputError."""
        return self.pose_on_map(name, message)

    def take_waypoints(self, poses: Sequence[PoseStamped]) -> None:
        """Head through some poses, the last of which is the goal. Raises InputError."""
        if not poses:
            raise InputError("the list of waypoints is empty")
        via = [self.waypoint_from(f"waypoint {n}", it) for n, it in enumerate(poses[:-1], 1)]
        goal = (
            self.waypoint_from("the goal", poses[-1])
            if via
            else self.goal_from("the goal", poses[0])
        )
        self.localisation.poll()
        self.navigator.set_goal(goal, via=via)
        self.worker.wake()

    def refuse_goal(self, error: InputError) -> None:
        """Report a bad goal, and drop the old one, which its sender no longer wants."""
        self.cancel("bad_goal", f"stopped, since a goal was refused: {error}")

    def scan_from(
        self, sensor: Sensor, name: str, message: Any, robot: Floats, place: Placing
    ) -> GroundScan | Cloud:
        """Return what a sensor's message shows, given where the robot was at its stamp."""
        scan = self.sensors.topics.on_ground(sensor, name, message, robot, place)
        return self.localisation.estimation.place(scan, self.navigator.world.walls)

    def _work(self) -> None:
        self.navigator.work(self.now())

    def _rest(self) -> None:
        self._landmarks.tend(self.navigator.world.planner, self.settings.landmark_period)

    def _take_scan(self, sensor: Sensor, name: str, message: Any) -> None:
        robot = self.localisation.robot_at(message.header.stamp)
        place = partial(self.localisation.sensor_at, stamp=message.header.stamp, robot=robot)
        if problem := self.navigator.add_scan(self.scan_from(sensor, name, message, robot, place)):
            raise InputError(problem)
        self.worker.wake()

    def _take_map(self, source: Any, frame: str) -> None:
        navigator, former = self.navigator, self.frames.map_frame
        is_new = source.frame != navigator.world.frame
        navigator.world.set_map(source)
        if is_new:
            self.get_logger().info(f"map in frame '{frame}': {source}")
        if frame != former:
            self.frames.map_frame = frame
            navigator.world.expire_marks()
            self.localisation.estimation.reset()
            navigator.lose_pose(f"no pose has been received in frame '{frame}' yet")
            if navigator.goal:
                self.cancel("frame_changed", f"the goal was for frame '{former}', not '{frame}'")
        self.worker.wake()

    def _take_patch(self, cells: Cells, row: int, column: int) -> None:
        self.navigator.world.update_map(cells, row, column)
        self.worker.wake()

    def _take_list(self, message: PathMessage) -> None:
        fill_in_headers(message.poses, message.header)
        self.take_waypoints(message.poses)

    def waypoint_from(self, name: str, message: PoseStamped) -> Pose:
        """Return a waypoint on the map. A quaternion of zeros leaves its heading free."""
        if message.pose.orientation != Quaternion(w=0.0):
            return self.goal_from(name, message)
        free = PoseStamped(header=message.header)
        free.pose.position = message.pose.position
        return self.goal_from(name, free)[:-1]

    def cancel_goal(self) -> str:
        """Drop the goal, and any that waits for its transform. Returns what to tell the user."""
        for each in self._filters:
            each.clear()
        self.navigator.cancel()
        return "the goal was cancelled"

    def _clear_obstacles(self) -> str:
        self.navigator.world.expire_marks()
        self.worker.wake()
        return "the live obstacles were cleared"

    async def _make_plan(self, request: GetPlan.Request, response: GetPlan.Response) -> Any:
        """It leaves the robot's own goal alone. A start that was left blank is the robot."""
        path, problem = None, None
        try:
            goal = self.pose_on_map("the goal", request.goal)
            if request.start.header.frame_id or request.start.pose.position != Point():
                start: Pose = self.pose_on_map("the start", request.start)
            else:
                start = self.navigator.current_pose(self.now())
            path = await self.worker.result_of(
                lambda: self.navigator.world.require_planner().plan(
                    start,
                    goal,
                    goal_tolerance=request.tolerance or None,
                    cancel=self.worker.stopping,
                )
            )
        except InputError as error:
            problem = error
        except PlanningError as error:
            problem = InputError(f"no path ({error.reason}): {error}")
        self.diagnostics.note_input("make_plan", problem)
        response.plan = self.outputs.path_message(path)
        return response
