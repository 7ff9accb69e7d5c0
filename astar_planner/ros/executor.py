"""An executor that wakes as seldom as it can, and waits on as little.

Each time that rclpy's executor waits, it builds a new wait set of all of a node's entities, in
Python. With TF and odometry at 50 Hz, that costs more than all of a node's own work.
"""

import time
from typing import Any
from weakref import WeakKeyDictionary

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.event_handler import EventHandler
from rclpy.executors import SingleThreadedExecutor
from rclpy.subscription import Subscription

# The QoS events only log warnings, and DDS keeps them until they are read.
_EVENT_PERIOD_S = 1.0
# This bounds the time for which a flood of messages can keep the other callbacks waiting.
_MOST_POLLED_MESSAGES = 100


class PolledGroup(MutuallyExclusiveCallbackGroup):
    """Marks a subscription whose callback only stores its message, for other callbacks to read.

    `FrugalExecutor` does not wake for such messages, so the queue must be deep enough to hold those
    that matter until the node's next timer. Any other executor treats them as usual.
    """


class FrugalExecutor(SingleThreadedExecutor):
    """Reads the subscriptions of a `PolledGroup` just before it runs any other callback."""

    def __init__(self) -> None:
        super().__init__()
        self._events_due_at: WeakKeyDictionary[EventHandler, float] = WeakKeyDictionary()

    def can_execute(self, entity: Any) -> bool:
        """Tell whether an entity belongs in the next wait set."""
        if isinstance(entity, EventHandler):
            now = time.monotonic()
            if now < self._events_due_at.get(entity, now):
                return False
            self._events_due_at[entity] = now + _EVENT_PERIOD_S
            return super().can_execute(entity)
        return not isinstance(entity.callback_group, PolledGroup) and super().can_execute(entity)

    def wait_for_ready_callbacks(self, *args: Any, **kwargs: Any) -> Any:
        """Return the next callback to run, once the polled subscriptions are up to date."""
        ready = super().wait_for_ready_callbacks(*args, **kwargs)
        for node in self.get_nodes():
            for subscription in node.subscriptions:
                if isinstance(subscription.callback_group, PolledGroup):
                    _read_queue(subscription)
        return ready


def _read_queue(subscription: Subscription) -> None:
    """Give a subscription's callback the messages that are waiting for it."""
    for _ in range(_MOST_POLLED_MESSAGES):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        message, _info = taken
        subscription.callback(message)
