"""An install space in which the launch files run with neither colcon nor ros_gz.

Our nodes are the real ones, moved into the harness's namespace. The programs of other packages are
stand-ins that record how they were called, and then wait to be stopped.
"""

import json
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from support import ROOT
from support.freezing import freezable

NODES = ("planner_node", "follower_node", "cleaning_node", "fleet_node", "flight_node")
OTHERS = {
    "ros_gz_sim": "gz",
    "nav2_amcl": "amcl",
    "nav2_lifecycle_manager": "lifecycle_manager",
    "ros_gz_bridge": "parameter_bridge",
    "tf2_ros": "static_transform_publisher",
    "rviz2": "rviz2",
}
_RECORD = (
    "import json, signal, sys; signal.signal(signal.SIGINT, lambda *_: sys.exit()); "
    "print(json.dumps(sys.argv[1:]), flush=True); signal.pause()"
)
_GZ_SIM_LAUNCH = """
from launch import LaunchDescription
from launch.actions import ExecuteProcess
from launch.substitutions import LaunchConfiguration

def generate_launch_description():
    command = [{program!r}, LaunchConfiguration("gz_args")]
    return LaunchDescription([ExecuteProcess(cmd=command, name="gazebo", shell=True)])
"""


def processes_in_session(leader):
    """The ids of the living processes that a command with a session of its own has started."""
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session, *_ = file.read_text().rpartition(")")[2].split()
            if int(session) == leader.pid and state != "Z":
                found.append(int(file.parent.name))
    return found


def node_command(name, namespace, shared=None, words=()):
    command = [*freezable(f"astar_planner.ros.{name}"), "--ros-args", *words]
    for topic in ("tf", "tf_static", "clock"):
        command += ["-r", f"/{topic}:={shared or namespace}/{topic}"]
    return [*command, "-r", f"__ns:={namespace}"]


class Workspace:
    def __init__(self, prefix, harness, stand_ins=True):
        """Without `stand_ins`, it holds only our own package."""
        self._prefix, self._harness = prefix, harness
        index = prefix / "share/ament_index/resource_index/packages"
        index.mkdir(parents=True)
        (index / "astar_planner").touch()
        for folder in ("config", "gazebo", "launch", "rviz"):
            shutil.copytree(ROOT / folder, prefix / "share/astar_planner" / folder)
        for name in NODES:
            self._program("astar_planner", name, [*node_command(name, harness.namespace), "--"])
        if stand_ins:
            self._add_stand_ins(index)

    @property
    def search_path(self):
        return f"{self._prefix}{os.pathsep}{os.environ['AMENT_PREFIX_PATH']}"

    def launch(self, *words, file="gazebo.launch.py"):
        path = f"AMENT_PREFIX_PATH={self.search_path}"
        return self._harness.run(["env", path, "ros2", "launch", "astar_planner", file, *words])

    def process_ids(self, name):
        """Those of each process that the launch has started under that name, oldest first."""
        started = rf"\[{name}-\d+\]: process started with pid \[(\d+)\]"
        return [int(number) for number in re.findall(started, self._harness.log)]

    def arguments(self, name):
        """Wait for a stand-in to be called."""
        record = self._prefix / f"{name}.json"
        self._harness.until(lambda: record.exists() and record.read_text().endswith("\n"))
        return json.loads(record.read_text())

    def _add_stand_ins(self, index):
        for package in OTHERS:
            (index / package).touch()
        for package, name in OTHERS.items():
            record = shlex.quote(str(self._prefix / f"{name}.json"))
            self._program(package, name, [sys.executable, "-c", _RECORD], f"> {record}")
        launch = self._prefix / "share/ros_gz_sim/launch/gz_sim.launch.py"
        launch.parent.mkdir(parents=True)
        launch.write_text(_GZ_SIM_LAUNCH.format(program=str(self._prefix / "lib/ros_gz_sim/gz")))

    def _program(self, package, name, command, redirection=""):
        file = self._prefix / "lib" / package / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@" {redirection}\n')
        file.chmod(0o755)


class RootWorkspace(Workspace):
    """Our nodes stay in the root namespace, where the real bridge has its topics."""

    def __init__(self, prefix, harness):
        super().__init__(prefix, harness, stand_ins=False)
        for name in NODES:
            self._program("astar_planner", name, freezable(f"astar_planner.ros.{name}"))
        # This prefix hides the one that holds the Nav2 plugin, if that is built.
        for other in os.environ["AMENT_PREFIX_PATH"].split(os.pathsep):
            library = Path(other, "lib", "libastar_planner_nav2.so")
            if library.exists():
                (prefix / "lib" / library.name).symlink_to(library)
                break
