import pytest


@pytest.fixture
def gazebo(tmp_path):
    from support.gazebo import Gazebo

    server = Gazebo(tmp_path)
    yield server
    server.close()


@pytest.fixture
def ros(tmp_path):
    """A harness. No node that it ran may have crashed."""
    import rclpy

    from support.ros import Harness

    is_first = not rclpy.ok()
    if is_first:
        rclpy.init()
    harness = Harness(tmp_path)
    yield harness
    harness.close()
    if is_first:
        rclpy.try_shutdown()
    assert "Traceback" not in harness.log


@pytest.fixture
def workspace(ros, tmp_path):
    from support.workspace import Workspace

    return Workspace(tmp_path / "install", ros)


@pytest.fixture
def simulation(ros, gazebo, tmp_path, monkeypatch):
    """`gazebo.launch.py` with the real Gazebo and ros_gz, not yet launched."""
    from support.gazebo_launch import Simulation

    monkeypatch.setenv("GZ_PARTITION", gazebo.partition)
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    # The launch file writes its world there.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Simulation(ros, tmp_path)
