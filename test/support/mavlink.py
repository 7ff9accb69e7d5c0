"""A mock autopilot that speaks MAVLink on a loopback socket. All its numbers are NED."""

import math
import select
import socket
import struct
import threading
import time
from typing import NamedTuple

import numpy as np

# Each message's id, the seed of its checksum, and its fields.
HEARTBEAT = 0, 50, "<I5B"
ATTITUDE = 30, 39, "<I6f"
LOCAL_POSITION_NED = 32, 185, "<I6f"
COMMAND_ACK = 77, 143, "<HB"
EXTENDED_SYS_STATE = 245, 130, "<2B"
SET_MODE, COMMAND_LONG, SET_POSITION_TARGET_LOCAL_NED = 11, 76, 84
FIELDS = {SET_MODE: "<I2B", COMMAND_LONG: "<7fH3B", SET_POSITION_TARGET_LOCAL_NED: "<I11fH3B"}
TAKE_OFF, ARM = 22, 400
MODES = {"POSCTL": 3 << 16, "OFFBOARD": 6 << 16, "GUIDED": 4, "LOITER": 5}
AUTOPILOTS = {"OFFBOARD": 12, "GUIDED": 3}
IGNORE_VELOCITY, IGNORE_YAW_RATE = 0b111000, 1 << 11
QUADROTOR, GENERIC_AUTOPILOT, STANDBY, ACTIVE = 2, 0, 3, 4
POSITION_GAIN, YAW_GAIN = 2.0, 2.8
PERIOD_S = 0.02
STEPS_PER_REPORT = 2


class Target(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    yaw: float
    yaw_rate: float


def packet(kind, sequence, *values):
    """A MAVLink 1 packet from component 1 of system 1."""
    number, seed, fields = kind
    payload = struct.pack(fields, *values)
    body = bytes((len(payload), sequence % 256, 1, 1, number)) + payload
    checksum = 0xFFFF
    for byte in body + bytes((seed,)):
        checksum ^= byte
        for _ in range(8):
            checksum = (checksum >> 1) ^ (0x8408 if checksum & 1 else 0)
    return b"\xfe" + body + struct.pack("<H", checksum)


class MavlinkAutopilot:
    """It flies at its newest target's velocity and yaw rate, plus a gain times its error."""

    def __init__(self, position, yaw):
        self.position, self.yaw = np.array(position, float), yaw
        self.targets, self.yaw_errors = [], []
        self._unsent = b""
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()
        self._server.close()

    def _run(self):
        while not select.select([self._server], [], [], 0.1)[0]:
            if self._stopping.is_set():
                return
        with self._server.accept()[0] as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            unread, step, before = bytearray(), 0, time.monotonic()
            while not self._stopping.wait(PERIOD_S):
                if select.select([link], [], [], 0)[0]:
                    unread += link.recv(65536)
                    self._read(unread)
                now = time.monotonic()
                self._fly(min(now - before, 0.2))
                step, before = step + 1, now
                if step % STEPS_PER_REPORT == 0:
                    link.sendall(self._reports(step))

    def _read(self, unread):
        """Take the whole MAVLink 2 packets off the front. Their payloads lack trailing zeros."""
        while len(unread) > 1 and len(unread) >= (size := unread[1] + 12):
            assert unread[0] == 0xFD
            number = int.from_bytes(unread[7:10], "little")
            if fields := FIELDS.get(number):
                payload = unread[10 : size - 2].ljust(struct.calcsize(fields), b"\0")
                self._take(number, struct.unpack(fields, payload))
            del unread[:size]

    def _take(self, number, values):
        if number == SET_POSITION_TARGET_LOCAL_NED:
            _, *vectors, yaw, rate, mask, _, _, _ = values
            position, velocity, acceleration = np.reshape(vectors, (3, 3))
            if mask & IGNORE_VELOCITY:
                velocity = np.zeros(3)
            rate = 0.0 if mask & IGNORE_YAW_RATE else rate
            self.targets.append(Target(position, velocity, acceleration, yaw, rate))

    def _fly(self, seconds):
        if not self.targets:
            return
        target = self.targets[-1]
        velocity = target.velocity + POSITION_GAIN * (target.position - self.position)
        self.position = self.position + seconds * velocity
        self.yaw_errors.append(math.remainder(target.yaw - self.yaw, math.tau))
        self.yaw += seconds * (target.yaw_rate + YAW_GAIN * self.yaw_errors[-1])

    def _reports(self, step):
        milliseconds = round(1000 * step * PERIOD_S)
        data = packet(ATTITUDE, step, milliseconds, 0, 0, self.yaw, 0, 0, 0)
        data += packet(LOCAL_POSITION_NED, step, milliseconds, *self.position, 0, 0, 0)
        if step % 50 == 0:
            data += self._status(step)
        data, self._unsent = data + self._unsent, b""
        return data

    def _status(self, step):
        return packet(HEARTBEAT, step, 0, QUADROTOR, GENERIC_AUTOPILOT, 0, ACTIVE, 3)


def swapped(vector):
    """From NED to east, north and up, or back."""
    return np.array((vector[1], vector[0], -vector[2]))


class MavlinkCopter(MavlinkAutopilot):
    """One of `support.copters` behind MAVLink. It reports its state once a second."""

    def __init__(self, copter):
        self.copter = copter
        self._owed_s = 0.0
        super().__init__(swapped(copter.position), math.pi / 2 - copter.yaw)

    def _take(self, number, values):
        super()._take(number, values)
        copter = self.copter
        if number == SET_MODE:
            copter.set_mode(next(name for name, code in MODES.items() if code == values[0]))
        elif number == COMMAND_LONG:
            command = values[7]
            done = copter.arm() if command == ARM else command == TAKE_OFF
            done &= command != TAKE_OFF or copter.take_off(values[6])
            self._unsent += packet(COMMAND_ACK, 0, command, 0 if done else 4)
        else:
            *vectors, yaw, _ = self.targets[-1]
            copter.take(copter.Target(*map(swapped, vectors), math.pi / 2 - yaw))

    def _fly(self, seconds):
        copter, before = self.copter, self.copter.time
        copter.run(self._owed_s + seconds)
        self._owed_s += seconds - (copter.time - before)
        self.position, self.yaw = swapped(copter.position), math.pi / 2 - copter.yaw

    def _status(self, step):
        copter = self.copter
        is_px4 = copter.OUR_MODE == "OFFBOARD"
        is_active = copter.is_armed if is_px4 else not copter.has_landed
        kind = MODES[copter.mode], QUADROTOR, AUTOPILOTS[copter.OUR_MODE]
        state = 1 + 128 * copter.is_armed, ACTIVE if is_active else STANDBY
        data = packet(HEARTBEAT, step, *kind, *state, 3)
        if is_px4:
            data += packet(EXTENDED_SYS_STATE, step, 0, 1 if copter.has_landed else 2)
        return data
