"""Runs real Gazebo, by the `gz` command that ASTAR_PLANNER_GZ names."""

import json
import math
import os
import signal
import subprocess
import threading
import time
import uuid

import pytest

from support.gz_publisher import TwistPublisher
from support.sdf import FOLDER

GZ = os.environ.get("ASTAR_PLANNER_GZ")
needs_gazebo = pytest.mark.skipif(not GZ, reason="needs ASTAR_PLANNER_GZ, Gazebo Harmonic's `gz`")
# An emulated Gazebo is slow to start, and runs slower than real time.
PATIENCE_S = 240


def seconds(stamp):
    """Gazebo's JSON leaves out every zero, and has long integers as text."""
    return int(stamp.get("sec", 0)) + stamp.get("nsec", 0) * 1e-9


def planar(pose):
    position, turn = pose.get("position", {}), pose.get("orientation", {})
    yaw = 2 * math.atan2(turn.get("z", 0), turn.get("w", 0))
    return position.get("x", 0), position.get("y", 0), math.remainder(yaw, math.tau)


def frames(message):
    """The `frame_id` and `child_frame_id` of a message's header."""
    return {entry["key"]: entry["value"][0] for entry in message["header"]["data"]}


class Gazebo:
    """A server with no window, in a partition of its own."""

    def __init__(self, folder):
        self._folder, self.partition = folder, uuid.uuid4().hex
        self._environment = os.environ | {"GZ_PARTITION": self.partition, "GZ_IP": "127.0.0.1"}
        self._processes, self._publishers, self._readers = [], [], []

    def start(self, robot, pose=(0, 0, 0), world=FOLDER / "room.sdf"):
        """Starts the server, and spawns a robot in it."""
        with (self._folder / "gazebo.log").open("w") as log:
            self._run("sim", "-r", "-s", "--headless-rendering", "-v", "2", world, output=log)
        service = "/world/map/create"
        self.until(lambda: service in self._ask("service", "-l"))
        x, y, yaw = pose
        turn = f"orientation {{z: {math.sin(yaw / 2)} w: {math.cos(yaw / 2)}}}"
        file = json.dumps(str(FOLDER / f"{robot}.sdf"))
        request = f"sdf_filename: {file} pose {{position {{x: {x} y: {y}}} {turn}}}"
        types = "--reqtype", "gz.msgs.EntityFactory", "--reptype", "gz.msgs.Boolean"
        answer = self._ask("service", "-s", service, *types, "--timeout", "60000", "-r", request)
        assert "true" in answer, self.log

    def reset(self):
        """Do what the reset button of Gazebo's window does."""
        types = "--reqtype", "gz.msgs.WorldControl", "--reptype", "gz.msgs.Boolean"
        request = "--timeout", "60000", "-r", "reset {all: true}"
        assert "true" in self._ask("service", "-s", "/world/map/control", *types, *request)

    @property
    def log(self):
        return (self._folder / "gazebo.log").read_text()

    def describe(self, topic):
        """The topic's publishers and subscribers, with their types."""
        return self._ask("topic", "-i", "-t", topic)

    def subscribe(self, topic, callback):
        """The callback gets each message as a dict, on a thread of the topic's own."""
        echo = self._run("topic", "-e", "--json-output", "-t", topic, output=subprocess.PIPE)

        def read():
            with echo.stdout:
                for line in echo.stdout:
                    if line.startswith("{") and line.endswith("}\n"):
                        callback(json.loads(line))

        self._readers.append(threading.Thread(target=read, daemon=True))
        self._readers[-1].start()

    def listen(self, topic):
        heard = []
        self.subscribe(topic, heard.append)
        return heard

    def advertise(self, topic):
        self._publishers.append(TwistPublisher(self.partition, topic, PATIENCE_S))
        return self._publishers[-1]

    def until(self, condition):
        give_up = time.monotonic() + PATIENCE_S
        while not condition():
            running = self._processes[0].poll() is None
            assert running, f"Gazebo exited; its log:\n{self.log}"
            assert time.monotonic() < give_up, f"gave up waiting; Gazebo's log:\n{self.log}"
            time.sleep(0.05)

    def close(self):
        for publisher in self._publishers:
            publisher.close()
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for reader in self._readers:
            reader.join()

    def _run(self, *words, output):
        details = {"stdout": output, "stderr": subprocess.STDOUT, "start_new_session": True}
        process = subprocess.Popen([GZ, *words], env=self._environment, text=True, **details)
        self._processes.append(process)
        return process

    def _ask(self, *words):
        details = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
        return subprocess.run([GZ, *words], env=self._environment, **details).stdout
