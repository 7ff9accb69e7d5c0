"""Working with Nav2. Its message packages are optional, and imported only where they are used."""

from importlib.util import find_spec

from astar_planner.errors import InputError


def require_packages(user: str, *packages: str) -> None:
    """Raise InputError, with the remedy, unless the ROS packages are installed."""
    if missing := [name for name in packages if find_spec(name) is None]:
        debs = " ".join(f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        raise InputError(f"{user} needs {' and '.join(missing)}: sudo apt install {debs}")
