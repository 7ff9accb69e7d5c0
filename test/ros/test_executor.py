"""The nodes' executor saves its waits, and loses nothing by that."""

import os
import time

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2's rclpy")

import rclpy
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Int32

from astar_planner.ros.executor import FrugalExecutor, PolledGroup
from support.ros import LATCHED, PATIENCE_S


@pytest.fixture
def node(ros_context):
    node = rclpy.create_node("listener", namespace=f"/executor_{os.getpid()}")
    yield node
    node.destroy_node()


def spin_until(executor, condition):
    give_up = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < give_up
        executor.spin_once(timeout_sec=0.02)


def send_to_polled_subscription(node, count):
    """Return the list that the subscription's callback fills with the numbers up to `count`."""
    heard = []
    node.create_subscription(
        Int32, "numbers", lambda it: heard.append(it.data), count, callback_group=PolledGroup()
    )
    publisher = node.create_publisher(Int32, "numbers", count)
    spin_until(SingleThreadedExecutor(), publisher.get_subscription_count)
    for number in range(count):
        publisher.publish(Int32(data=number))
    return heard


def test_polled_messages_wake_nothing_and_are_all_read_before_the_next_callback(node):
    heard = send_to_polled_subscription(node, 20)
    executor = FrugalExecutor()
    executor.add_node(node)
    executor.spin_once(timeout_sec=0.5)
    assert heard == []

    heard_by_then = []
    node.create_timer(0.01, lambda: heard_by_then.append(list(heard)))
    spin_until(executor, lambda: heard_by_then)
    assert heard_by_then[0] == list(range(20))


def test_another_executor_reads_polled_messages_as_usual(node):
    heard = send_to_polled_subscription(node, 20)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    spin_until(executor, lambda: heard == list(range(20)))


def test_an_incompatible_publisher_is_still_noticed(node):
    events = []
    callbacks = SubscriptionEventCallbacks(incompatible_qos=events.append)
    node.create_subscription(Int32, "numbers", lambda _: None, LATCHED, event_callbacks=callbacks)
    executor = FrugalExecutor()
    executor.add_node(node)
    executor.spin_once(timeout_sec=0.1)
    node.create_publisher(Int32, "numbers", 1)
    spin_until(executor, lambda: events)
