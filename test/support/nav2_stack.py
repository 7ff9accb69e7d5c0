"""Runs Nav2's own servers as one stack, and plays the map server and the lifecycle manager."""

import os
import signal
import subprocess

import yaml
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState

from support.nav2 import Nav2Harness, program, stock_parameters
from support.ordinary_robot import BASE_FRAME, LIDAR_FRAME
from support.ros import PATIENCE_S

# The package of each of Nav2's servers, in the order in which its bringup starts them.
NAV2_SERVERS = {
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "behavior_server": "nav2_behaviors",
    "velocity_smoother": "nav2_velocity_smoother",
    "collision_monitor": "nav2_collision_monitor",
    "bt_navigator": "nav2_bt_navigator",
}
_LIDAR_HEIGHT_M = 0.2


def stack_parameters(plugin=None):
    """Return Nav2's stock parameters, without the plugins that its default tree does not use."""
    tree = stock_parameters(plugin)
    tree["bt_navigator"]["ros__parameters"] |= {
        "navigators": ["navigate_to_pose"],
        # With the stock 20 ms, a busy machine would fail Nav2's goals.
        "default_server_timeout": 1000,
    }
    tree["behavior_server"]["ros__parameters"]["behavior_plugins"] = ["spin", "backup", "wait"]
    return tree


class StackHarness(Nav2Harness):
    """Starts and stops several programs, which share one log, for a robot with a lidar."""

    def __init__(self, folder, use_sim_time):
        super().__init__(folder)
        self._sim_time = ["-p", f"use_sim_time:={use_sim_time}"]
        self._environment = {"ROS_HOME": str(self.ros_home)}
        self._programs = {}
        self.fix(BASE_FRAME, "base_link")
        self.fix("base_link", LIDAR_FRAME, z=_LIDAR_HEIGHT_M)

    def close(self):
        """Stop every program that was started."""
        for process in self._programs.values():
            process.send_signal(signal.SIGINT)
        try:
            for process in self._programs.values():
                process.wait(PATIENCE_S)
        finally:
            for process in self._programs.values():
                process.kill()
            super().close()

    def _start(self, name, command):
        environment = os.environ | self._environment
        with (self.folder / "log").open("a") as log:
            self._programs[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def _start_server(self, package, name, parameters, words=()):
        file = self.folder / f"{name}.yaml"
        file.write_text(yaml.safe_dump({self.namespace[1:]: parameters}))
        command = [program(package, name), "--ros-args", "--params-file", str(file), *words]
        command += [*self._sim_time, "-p", "bond_heartbeat_period:=0.0"]
        self._start(name, command + self.namespace_arguments())

    def _activate(self, name):
        for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE):
            request = ChangeState.Request(transition=Transition(id=number))
            assert self.call(ChangeState, f"{name}/change_state", request).success, self.log
