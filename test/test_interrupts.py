"""Ctrl-C reaches the caller of `plan`, whenever it comes.

Python raises KeyboardInterrupt in Python code, and where a kernel polls its budget. A kernel
function that is declared not to raise would print the exception and carry on. These tests raise it
at each such place in turn.
"""

import gc
import inspect
import sys
import time
from functools import partial
from itertools import count

import pytest

from astar_planner import Planner, VoxelMap
from support.maps import room


def through_a_door(**settings):
    """A call of `plan`. The door is narrow, so that the smoother has to ask the checker."""
    grid = room((1, 0, 1.05, 1), (1, 1.6, 1.05, 2), size=40)
    return partial(Planner(grid, **settings).plan, (0.5, 0.4, 0), (1.6, 0.4, 0))


def round_a_wall_in_3d():
    voxels = VoxelMap.empty((20, 20, 20), 0.1)
    voxels.fill((0.9, 0, 0), (1, 1.2, 2))
    return partial(Planner(voxels, robot_radius=0.1).plan, (0.4, 0.4, 1), (1.6, 0.4, 1))


GRID_SEARCHES = ("astar", "ara_star", "bidirectional", "dstar_lite", "jps", "theta_star")
REQUESTS = {name: partial(through_a_door, algorithm=name) for name in GRID_SEARCHES}
REQUESTS["car"] = partial(through_a_door, robot_radius=0.1, min_turning_radius=0.2)
REQUESTS["drone"] = round_a_wall_in_3d
every_request = pytest.mark.parametrize("make_request", REQUESTS.values(), ids=REQUESTS)


@pytest.fixture(autouse=True)
def no_garbage_collection():
    """The collector would run the finalisers of earlier tests in the middle of a plan."""
    gc.disable()
    yield
    gc.enable()


class InterruptingClock:
    """Raises KeyboardInterrupt at one reading. A budget reads the clock each time it is polled."""

    def __init__(self, interrupt_at):
        self.interrupt_at = interrupt_at
        self.readings = 0

    def __call__(self):
        self.readings += 1
        if self.readings == self.interrupt_at:
            raise KeyboardInterrupt
        return time.monotonic()


@pytest.mark.slow
@every_request
def test_ctrl_c_is_raised_from_every_poll_of_the_budget(make_request, monkeypatch):
    for reading in count(1):
        request = make_request()
        clock = InterruptingClock(reading)
        with monkeypatch.context() as patch:
            patch.setattr("astar_planner.budget.monotonic", clock)
            try:
                request()
            except KeyboardInterrupt:
                continue
        break
    assert clock.readings < reading, "the plan went on after Ctrl-C"
    assert clock.readings > 10


def run_watching_calls(request, on_call):
    """Call `on_call` as each Python function starts, with its code and the place that called it."""

    def profile(frame, event, _):
        # A generator also gets this event when it is discarded, where no signal is handled.
        if event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            on_call((frame.f_code, frame.f_back.f_code, frame.f_back.f_lineno))

    sys.setprofile(profile)
    try:
        request()
    finally:
        sys.setprofile(None)


def interrupt_if_equal(wanted, call):
    if call == wanted:
        raise KeyboardInterrupt


@pytest.mark.slow
@every_request
def test_ctrl_c_is_raised_from_every_python_function_that_a_plan_calls(make_request):
    # The first plan also makes calls that happen only once, such as imports.
    make_request()()
    calls = set()
    run_watching_calls(make_request(), calls.add)
    assert len(calls) > 10
    for call in calls:
        with pytest.raises(KeyboardInterrupt):
            run_watching_calls(make_request(), partial(interrupt_if_equal, call))
