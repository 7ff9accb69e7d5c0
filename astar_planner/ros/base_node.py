"""What every node has: parameters, TF, diagnostics, a tick, and a way to run as a program."""

import gc
import logging
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, fields
from functools import cached_property
from typing import Any

import rclpy
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from astar_planner.errors import InputError, shown
from astar_planner.navigation.map_order import MapOrder
from astar_planner.navigation.params import migrated
from astar_planner.navigation.settings import NodeSettings
from astar_planner.ros.diagnostics import Diagnostics
from astar_planner.ros.frames import Frames
from astar_planner.ros.messages import Info, seconds
from astar_planner.ros.parameter_names import require_parameters
from astar_planner.settings import SettingGroup, Settings, as_parameter, spec_of
from astar_planner.zones import is_inline

# The executor lets go of the GIL several times in one callback. By default it would wait 5 ms to
# get it back from a worker that is running Python.
_GIL_TURN_S = 0.0002

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

Values = dict[str, Any]


class BaseNode(Node):
    """The base of every node. A subclass creates its topics, and then calls `begin`.

    A node only translates messages and parameters, and makes no decision of its own. It raises
    InputError for a bad parameter at start-up, because the default might not be safe.
    """

    NAME: str
    GROUPS: Sequence[type[SettingGroup]]
    """The groups of settings that make up the node's parameters."""
    DEFAULTS: Mapping[str, Any] = {}
    """The node's defaults, where they differ from those of the settings."""
    TICK_S = 0.05
    """The seconds from one call of `tick` to the next."""

    def __init__(self, **details: Any) -> None:
        super().__init__(self.NAME, **details)
        items = {item.name: item for group in self.GROUPS for item in fields(group)}
        overrides = {name: each.value for name, each in self._parameter_overrides.items()}
        given = migrated(overrides, self.NAME)
        require_parameters((name for name in given if name not in items), *self.GROUPS)
        usual = {name: as_parameter(item, item.default) for name, item in items.items()}
        usual |= self.DEFAULTS
        self._adopt({name: given.get(name, usual[name]) for name in items})
        for name, item in items.items():
            self.declare_parameter(name, self.values[name], _descriptor(item), ignore_override=True)

    @cached_property
    def frames(self) -> Frames:
        """The node's view of TF, which it subscribes to when this is first used."""
        return Frames(self, self.settings.map_frame)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The node's publisher on `/diagnostics`, which is created when first used."""
        return Diagnostics(self)

    def create_publisher(self, msg_type: type, topic: str, qos_profile: Any, **details: Any) -> Any:
        """Make a publisher without rclpy's handlers for QoS events, if it suits every subscriber.

        The executor goes through all handlers in Python each time that it waits, and they are most
        of what it goes through.
        """
        if qos_profile is LATCHED:
            details["event_callbacks"] = PublisherEventCallbacks(use_default_callbacks=False)
        return super().create_publisher(msg_type, topic, qos_profile, **details)

    def create_subscription(
        self, msg_type: type, topic: str, callback: Any, qos_profile: Any, **details: Any
    ) -> Any:
        """Subscribe without the handlers for QoS events, if the QoS suits every publisher."""
        reliability = qos_profile.reliability if isinstance(qos_profile, QoSProfile) else None
        if reliability == ReliabilityPolicy.BEST_EFFORT:
            details["event_callbacks"] = SubscriptionEventCallbacks(use_default_callbacks=False)
        return super().create_subscription(msg_type, topic, callback, qos_profile, **details)

    def begin(self) -> None:
        """Take on the parameters, follow their changes, and start to tick."""
        self.check(self.values)
        self.apply(self.values, set(self.values))
        self.add_on_set_parameters_callback(self._validate)
        self.add_post_set_parameters_callback(self._commit)
        # A steady clock runs while a simulator is paused, or has yet to start.
        self.create_timer(self.TICK_S, self.tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def check(self, values: Values) -> None:
        """Raise InputError to refuse a proposed set of parameter values."""

    def apply(self, values: Values, names: set[str]) -> None:
        """Put the parameters into effect. `names` have just been set, though maybe not changed."""

    def tick(self) -> None:
        """Do the node's periodic work. A timer calls this every `TICK_S` seconds."""

    def wind_down(self) -> bool:
        """Tell whether the node may exit. After SIGINT or SIGTERM, it spins until this is True."""
        return True

    def now(self) -> float:
        """Return the seconds on the node's clock, which may be a simulator's."""
        return 1e-9 * self.get_clock().now().nanoseconds

    def time_of(self, header: Header) -> float:
        """Return when a new reading was taken. A stamp of 0 or in the future counts as now."""
        stamp = seconds(header.stamp)
        return min(stamp, self.now()) if stamp else self.now()

    def header(self) -> Header:
        """Return a header with the present time and the map's frame."""
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self.frames.map_frame)

    def hear_site(self) -> None:
        """Subscribe to `site` and `zones`, and set the parameters of those names from them."""
        self._hear_parameter("site", "a site in YAML")
        self._hear_parameter("zones", "a YAML list of zones")

    def _hear_parameter(self, name: str, form: str) -> None:
        order = MapOrder()

        def take(text: str) -> None:
            if text.strip() and not is_inline(text):
                raise InputError(f"it must be {form}, not {shown(text)}")
            value = text if text.strip() else ""
            (result,) = self.set_parameters([Parameter(name, value=value)])
            if not result.successful:
                raise InputError(result.reason)

        def hear(message: String, info: Info, latched: bool) -> None:
            if order.is_new_map(info["source_timestamp"], latched):
                self.diagnostics.guard(name, take, message.data)

        for latched in (True, False):
            self.subscribe_to_state(String, name, hear, latched)

    def subscribe_to_state(
        self, kind: type, topic: str, hear: Callable[..., None], latched: bool
    ) -> Any:
        """Create a latched or a volatile subscription, which calls `hear(message, info, latched)`.

        Callers create both, since no one QoS gets a latched message and hears a volatile publisher.
        """
        # The latched subscriber would otherwise warn about every volatile publisher.
        return self.create_subscription(
            kind,
            topic,
            lambda message, info: hear(message, info, latched),
            LATCHED if latched else 1,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=not latched),
        )

    def offer(self, name: str, command: Callable[[], str]) -> Any:
        """Create a Trigger service. `command` returns the answer, or raises InputError."""

        def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message = command()
                response.success = True
            except InputError as error:
                response.message = str(error)
            return response

        return self.create_service(Trigger, name, serve)

    @classmethod
    def main(cls, args: Sequence[str] | None = None) -> int:
        """Spin until SIGINT or SIGTERM. Returns the exit code: 2 if the parameters are bad."""
        # rclpy's own handlers would shut DDS down before the node's last words could be sent.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: signals.append(number))
        logging.getLogger("astar_planner").addHandler(_ToRosLog())
        sys.setswitchinterval(_GIL_TURN_S)
        # A full collection stops every thread while it walks all that has been imported.
        gc.freeze()
        try:
            rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
            node = cls()
        except (InputError, RuntimeError) as error:
            print(f"{cls.NAME} cannot start: {error}", file=sys.stderr)
            rclpy.try_shutdown()
            return 2
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not (signals and node.wind_down()):
                # The tick ends each wait, so that a signal is soon noticed.
                executor.spin_once()
        finally:
            node.destroy_node()
            executor.shutdown()
            rclpy.try_shutdown()
        return 0

    def _adopt(self, values: Values) -> None:
        self.values = self._parsed(values)
        self.settings = NodeSettings.picked_from(values)
        self.planning = Settings.picked_from(values)

    def _parsed(self, values: Values) -> Values:
        for group in self.GROUPS:
            group.picked_from(values)
        return values

    def _with(self, changes: list[Parameter]) -> Values:
        ours = {change.name: change.value for change in changes if change.name in self.values}
        for name, value in ours.items():
            if value is None:
                raise InputError(f"{name} cannot be deleted")
        return self.values | ours

    def _validate(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            self.check(self._parsed(self._with(changes)))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _commit(self, changes: list[Parameter]) -> None:
        self._adopt(self._with(changes))
        self.apply(self.values, {change.name for change in changes})


class _ToRosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        rclpy.logging.get_logger("astar_planner").warning(record.getMessage())


def _descriptor(item: Field[Any]) -> ParameterDescriptor:
    """Describe a setting to ROS. Its type is dynamic, so that `1` or `auto` does for a float."""
    spec = spec_of(item)
    descriptor = ParameterDescriptor(
        description=spec.description, additional_constraints=spec.allowed, dynamic_typing=True
    )
    if spec.limits and spec.kind is int:
        low, high = map(int, spec.limits)
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    elif spec.limits:
        start, end = map(float, spec.limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=start, to_value=end)]
    return descriptor
