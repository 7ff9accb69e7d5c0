"""planner_node as the client of a controller's `follow_path` action."""

import signal

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")
pytest.importorskip("nav2_msgs", reason="needs Nav2's nav2_msgs")

from nav2_msgs.action import FollowPath
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from std_srvs.srv import Trigger

from support.maps import room, save
from support.ros import points, stamped


class Controller:
    """Takes goals, and ends them only when it is told to."""

    def __init__(self, ros):
        self.goals, self.active, self.succeeds = [], True, False
        self.server = ActionServer(
            ros.node,
            FollowPath,
            "follow_path",
            self._end,
            goal_callback=lambda _: GoalResponse.ACCEPT if self.active else GoalResponse.REJECT,
            handle_accepted_callback=self.goals.append,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def _end(self, goal):
        if self.succeeds:
            goal.succeed()
            return FollowPath.Result()
        goal.abort()
        return FollowPath.Result(error_code=FollowPath.Result.FAILED_TO_MAKE_PROGRESS)


@pytest.fixture
def node(ros, tmp_path):
    ros.start(map_file=save(tmp_path, room((2, 2, 3, 3))), follow_path=True, controller_id="Mine")
    ros.place(1, 1)
    return ros


def test_each_path_is_a_goal_which_is_cancelled_when_there_is_none(node):
    goals = Controller(node).goals

    def go(*goal):
        goals.clear()
        plan = node.go(*goal)
        node.until(lambda: goals)
        assert points(goals[-1].request.path).tolist() == points(plan).tolist()
        assert goals[-1].request.controller_id == "Mine"
        assert not goals[-1].is_cancel_requested

    go(4, 1)
    for stop in (
        lambda: node.call(Trigger, "cancel"),
        lambda: node.send("goal_pose", stamped(2.5, 2.5)),
        lambda: node.set("follow_path", False),
    ):
        go(1, 4)
        stop()
        node.until(lambda: goals[-1].is_cancel_requested)
    node.set("follow_path", True)
    node.until(lambda: len(goals) == 2)
    node.process.terminate()
    node.until(lambda: goals[-1].is_cancel_requested)
    assert node.stop() == 0


def test_a_controller_that_is_late_inactive_or_gives_up_is_tried_again(node):
    node.go(4, 1)
    node.reported("is controller_server running?", "inputs")
    controller = Controller(node)
    controller.active = False
    node.until(lambda: "rejected the path" in node.status("inputs").message)
    controller.active = True
    node.until(lambda: controller.goals)
    node.pause(0.2)
    count = len(controller.goals)
    controller.goals[-1].execute()
    node.until(lambda: len(controller.goals) > count)
    assert points(controller.goals[-1].request.path)[-1].tolist() == [4, 1]


def test_a_restarted_planner_cancels_the_goal_of_the_one_that_was_killed(node):
    goals = Controller(node).goals
    node.go(4, 1)
    node.until(lambda: goals)
    node.stop(signal.SIGKILL)
    node.start(follow_path=True)
    node.until(lambda: goals[-1].is_cancel_requested)


def test_a_controller_that_succeeds_within_its_own_tolerance_has_arrived(node):
    controller = Controller(node)
    controller.succeeds = True
    node.go(1.5, 1)
    node.until(lambda: controller.goals and node.states[-1].data == "following")
    controller.goals[-1].execute()
    node.until(lambda: node.states[-1].data == "arrived")


def test_a_speed_zone_is_refused_since_the_controller_would_not_keep_to_it(node):
    zone = "[{kind: speed, name: dock, max_speed: 0.1, polygon: [[0, 0], [1, 0], [1, 1]]}]"
    refusal = node.set("zones", zone)
    assert not refusal.successful
    assert "'dock' cannot be kept to" in refusal.reason
    assert node.set("follow_path", False).successful
    assert node.set("zones", zone).successful
    assert not node.set("follow_path", True).successful
