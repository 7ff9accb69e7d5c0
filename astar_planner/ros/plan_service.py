"""The `make_plan` service, which answers one request and leaves the robot's own goal alone."""

from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path as PathMessage
from nav_msgs.srv import GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.serialization import deserialize_message
from rclpy.task import Future

from astar_planner.errors import InputError, PlanningError
from astar_planner.paths.path import Path
from astar_planner.planner import Pose
from astar_planner.ros.context import Context
from astar_planner.ros.geometry import planar


class PlanService:
    """The callback awaits the worker, so the executor carries on meanwhile."""

    def __init__(self, context: Context) -> None:
        self._context = context
        group = ReentrantCallbackGroup()
        context.node.create_service(GetPlan, "make_plan", self._answer, callback_group=group)
        self._done = context.node.create_guard_condition(lambda: None)

    async def _answer(
        self, request: GetPlan.Request, response: GetPlan.Response
    ) -> GetPlan.Response:
        outputs, path = self._context.outputs, None
        try:
            goal = self._pose("the goal", request.goal)
            start = self._start(request.start)
            path = await self._submit(start, goal, request.tolerance or None)
            outputs.note_input("make_plan", None)
        except InputError as error:
            outputs.note_input("make_plan", error)
        except PlanningError as error:
            outputs.note_input("make_plan", InputError(f"no path ({error.reason}): {error}"))
        response.plan = deserialize_message(outputs.path_bytes(path), PathMessage)
        return response

    def _pose(self, name: str, stamped: PoseStamped) -> Pose:
        return planar(self._context.frames.on_map(name, stamped.header, stamped.pose)[0])

    def _start(self, start: PoseStamped) -> Pose:
        """A start that was left blank is the robot."""
        if start.header.frame_id or start.pose.position != Point():
            return self._pose("the start", start)
        return self._context.navigator.current_pose(self._context.now())

    async def _submit(self, start: Pose, goal: Pose, tolerance: float | None) -> Path:
        context, future = self._context, Future()

        def job() -> None:
            outcome: Path | Exception = InputError("planning failed; see the log")
            try:
                outcome = context.navigator.world.require_planner().plan(
                    start, goal, goal_tolerance=tolerance, cancel=context.worker.stopping
                )
            except (InputError, PlanningError) as error:
                outcome = error
            finally:
                future.set_result(outcome)
                self._done.trigger()

        context.worker.submit(job)
        outcome = await future
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
