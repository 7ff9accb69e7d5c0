"""The `make_plan` service, which answers one request and leaves the robot's own goal alone."""

from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.srv import GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup

from astar_planner.errors import InputError, PlanningError
from astar_planner.paths.path import Path
from astar_planner.planner import Pose
from astar_planner.ros.context import Context


class PlanService:
    """The callback awaits the worker, so the executor carries on meanwhile."""

    def __init__(self, context: Context) -> None:
        self._context = context
        group = ReentrantCallbackGroup()
        context.node.create_service(GetPlan, "make_plan", self._answer, callback_group=group)

    async def _answer(
        self, request: GetPlan.Request, response: GetPlan.Response
    ) -> GetPlan.Response:
        outputs, path = self._context.outputs, None
        try:
            goal = self._context.pose_on_map("the goal", request.goal)
            start = self._start(request.start)
            path = await self._submit(start, goal, request.tolerance or None)
            outputs.note_input("make_plan", None)
        except InputError as error:
            outputs.note_input("make_plan", error)
        except PlanningError as error:
            outputs.note_input("make_plan", InputError(f"no path ({error.reason}): {error}"))
        response.plan = outputs.path_message(path)
        return response

    def _start(self, start: PoseStamped) -> Pose:
        """A start that was left blank is the robot."""
        if start.header.frame_id or start.pose.position != Point():
            return self._context.pose_on_map("the start", start)
        return self._context.navigator.current_pose(self._context.now())

    async def _submit(self, start: Pose, goal: Pose, tolerance: float | None) -> Path:
        world, stopping = self._context.navigator.world, self._context.worker.stopping
        return await self._context.on_worker(
            lambda: world.require_planner().plan(
                start, goal, goal_tolerance=tolerance, cancel=stopping
            )
        )
