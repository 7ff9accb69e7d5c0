"""Publishes Twists to Gazebo, on loopback.

`gz topic -p` starts a program for each message, which is no way to steer. So this speaks
the little of gz-transport 13 that one topic needs: an advertisement, and a ZeroMQ PUB socket.
"""

import socket
import struct
import threading
import uuid

_LOOPBACK, _DISCOVERY = "127.0.0.1", ("239.255.0.7", 10317)
_WIRE_VERSION, _ADVERTISE, _SCOPE_ALL = 10, 1, 2
_TYPE = "gz.msgs.Twist"
# ZMTP 3.0 with no security: the greeting, and the command that names the kind of socket.
_GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0")
_READY = b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03PUB"


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _protobuf(fields):
    """A message, from its values by field number. A dict is a nested message."""
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        elif isinstance(value, float):
            encoded += _varint(number << 3 | 1) + struct.pack("<d", value)
        else:
            body = value.encode() if isinstance(value, str) else _protobuf(value)
            encoded += _varint(number << 3 | 2) + _varint(len(body)) + body
    return encoded


class TwistPublisher:
    """It is made once Gazebo listens on the topic, and returns when Gazebo has subscribed."""

    def __init__(self, partition, topic, patience):
        self._topic, self._closed = f"@/{partition}@{topic}", threading.Event()
        with socket.create_server((_LOOPBACK, 0)) as server:
            self._address = f"tcp://{_LOOPBACK}:{server.getsockname()[1]}"
            threading.Thread(target=self._advertise, daemon=True).start()
            server.settimeout(patience)
            self._peer = server.accept()[0]
        self._peer.settimeout(patience)
        self._peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peer.sendall(_GREETING)
        heard = b""
        for expected, answer in ((b"NULL", _READY), (self._topic.encode(), b"")):
            while expected not in heard:
                more = self._peer.recv(4096)
                assert more, "Gazebo hung up"
                heard += more
            self._peer.sendall(answer)

    def publish(self, speed, turn_rate):
        twist = _protobuf({2: {2: float(speed)}, 3: {4: float(turn_rate)}})
        frames = [self._topic.encode(), self._address.encode(), twist, _TYPE.encode()]
        flagged = zip((1, 1, 1, 0), frames, strict=True)
        self._peer.sendall(b"".join(bytes([more, len(frame)]) + frame for more, frame in flagged))

    def close(self):
        self._closed.set()
        self._peer.close()

    def _advertise(self):
        """Again and again, since Gazebo drops a publisher that has been silent for 3 s."""
        process, node = str(uuid.uuid4()), str(uuid.uuid4())
        details = {1: self._address, 2: _TYPE}
        publisher = {1: self._topic, 2: self._address, 3: process, 4: node}
        publisher |= {5: _SCOPE_ALL, 6: details}
        packet = _protobuf({2: _WIRE_VERSION, 3: process, 4: _ADVERTISE, 7: publisher})
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            interface = socket.inet_aton(_LOOPBACK)
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
            while not self._closed.wait(0.3):
                sender.sendto(struct.pack("<H", len(packet)) + packet, _DISCOVERY)
