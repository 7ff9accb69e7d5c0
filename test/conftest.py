"""Chooses which copy of the package is tested, and where skipping is not allowed."""

import os
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# `colcon test` and `python -m pytest` put the source first, even when only the installed copy
# is compiled.
if not any(ROOT.glob(f"astar_planner/*/*{EXTENSION_SUFFIXES[0]}")):
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]

# Programs that the tests start must find the same copy, from any folder.
_home = str(Path(find_spec("astar_planner").origin).parent.parent)
os.environ["PYTHONSAFEPATH"] = "1"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_home, os.environ.get("PYTHONPATH")]))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts ROS nodes or Gazebo is always slow."""
    for item in items:
        if item.path.parent.name in ("ros", "gazebo"):
            item.add_marker(pytest.mark.slow)


def _forbid_skip(report):
    """Fail a test whose reason to skip names something that is known to be present.

    ASTAR_PLANNER_REQUIRE lists those names, such as `rclpy,ASTAR_PLANNER_DATA`.
    """
    if not report.skipped:
        return
    reason = report.longrepr[2]
    required = filter(None, os.environ.get("ASTAR_PLANNER_REQUIRE", "").split(","))
    if any(re.search(rf"\b{re.escape(name)}\b", reason) for name in required):
        report.outcome = "failed"
        report.longrepr = f"this test may not skip here: {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _forbid_skip((yield).get_result())
