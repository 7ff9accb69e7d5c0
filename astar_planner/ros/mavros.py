"""What PX4 and ArduPilot say of themselves through MAVROS, and ArduPilot's take-off command.

Nothing here arms a drone, or changes its mode.
"""

import math
from typing import Any

from rclpy.task import Future

from astar_planner.errors import InputError
from astar_planner.navigation.flight import AutopilotState, Flight, Phase
from astar_planner.ros.base_node import LATCHED, BaseNode
from astar_planner.ros.diagnostics import NotYetError

try:
    from mavros_msgs.msg import ExtendedState, State
    from mavros_msgs.srv import CommandTOL
except ImportError:
    State = None

_TAKE_OFF = "mavros/cmd/takeoff"
# MAVLink's MAV_STATE_STANDBY. An armed ArduCopter reports it for as long as it has landed.
_STANDBY = 3
# This is longer than a drone takes to lift off, and to say so in its next heartbeat.
_REPEAT_S = 5.0


class MavrosLink:
    """Listens to `mavros/state` and `mavros/extended_state`, if `mavros_msgs` is installed."""

    def __init__(self, node: BaseNode) -> None:
        self._node = node
        self._state: Any = None
        self._is_on_ground: bool | None = None
        """What `extended_state` says, if anything."""
        self._armed_at_z: float | None = None
        self._asked_at = -math.inf
        self._refusal: InputError | None = None
        if State is not None:
            node.create_subscription(State, "mavros/state", self._hear_state, LATCHED)
            node.create_subscription(ExtendedState, "mavros/extended_state", self._hear, LATCHED)
            self._take_off = node.create_client(CommandTOL, _TAKE_OFF)

    @property
    def state(self) -> AutopilotState | None:
        """The autopilot's newest state, or None if MAVROS has never spoken."""
        if self._state is None:
            return None
        mode = self._state.mode if self._state.connected else "(no connection)"
        state = AutopilotState(mode, self._state.armed, self._is_on_ground)
        if not state.is_armed:
            return state._replace(has_landed=True)
        if state.is_ardupilot:
            return state._replace(has_landed=self._state.system_status == _STANDBY)
        return state

    def serve(self, flight: Flight, height: float, now: float) -> None:
        """Send any take-off command that is due, and report what the flight waits for.

        `height` is the drone's z on the map, in metres.
        """
        state = self.state
        if state is None or not state.is_armed:
            self._armed_at_z = None
        elif self._armed_at_z is None:
            self._armed_at_z = height
        if flight.take_off_height is None:
            self._asked_at = -math.inf
            self._refusal = None
        elif now - self._asked_at >= _REPEAT_S and self._armed_at_z is not None:
            # ArduPilot measures from its home, which is where it was armed.
            self._command(max(height - self._armed_at_z, 0.0) + flight.take_off_height, now)
        problem = self._refusal
        if state and flight.phase is Phase.WAITING and not state.obeys and not flight.is_at_rest:
            problem = NotYetError(
                f"it is {state.describe()}; the goal waits until it is armed in OFFBOARD (PX4) or "
                "GUIDED (ArduPilot)"
            )
        self._node.diagnostics.note_input("autopilot", problem)

    def _command(self, altitude: float, now: float) -> None:
        if not self._take_off.service_is_ready():
            self._refusal = NotYetError(f"{_TAKE_OFF} is not there; load MAVROS's plugin `command`")
            return
        self._asked_at = now
        request = CommandTOL.Request(altitude=altitude)
        self._take_off.call_async(request).add_done_callback(self._hear_answer)

    def _hear_answer(self, future: Future) -> None:
        answer = future.result()
        self._refusal = None
        if not answer.success:
            self._refusal = InputError(f"it will not take off (MAV_RESULT {answer.result})")

    def _hear_state(self, message: Any) -> None:
        self._state = message

    def _hear(self, message: Any) -> None:
        is_known = message.landed_state != ExtendedState.LANDED_STATE_UNDEFINED
        is_on_ground = message.landed_state == ExtendedState.LANDED_STATE_ON_GROUND
        self._is_on_ground = is_on_ground if is_known else None
