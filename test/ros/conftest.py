import pytest


@pytest.fixture(autouse=True)
def ros_home(tmp_path, monkeypatch):
    """So that no node saves anything in the user's own."""
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros_home"))


@pytest.fixture(scope="session")
def ros_context():
    import rclpy

    rclpy.init()
    yield
    rclpy.try_shutdown()


@pytest.fixture
def ros(ros_context, tmp_path):
    """A harness. Whatever the test did to the node, it must not have crashed."""
    from support.ros import Harness

    harness = Harness(tmp_path)
    yield harness
    harness.close()
    assert "Traceback" not in harness.log


@pytest.fixture
def drone(ros_context, tmp_path):
    """The same for the flight node."""
    from support.flight_node import FlightHarness

    harness = FlightHarness(tmp_path)
    yield harness
    harness.close()
    assert "Traceback" not in harness.log
