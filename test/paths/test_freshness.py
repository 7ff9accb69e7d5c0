"""The automatic timeout, against streams with the flaws that real ones have."""

import numpy as np
import pytest

from astar_planner.paths.freshness import PoseReading, Reading

CHECKS = np.arange(0.013, 70, 0.05)


def stale_times(stamps, arrivals, checks=CHECKS):
    """The checks that found the stream stale. As in ROS, a due check goes before the messages."""
    reading, heard, stale, previous = Reading(stamps[0]), 1, [], 0.0
    for now in checks[checks > arrivals[0]]:
        read_until = previous if now - previous > 0.1 else now
        while heard < len(stamps) and arrivals[heard] <= read_until:
            reading.renew(stamps[heard])
            heard += 1
        if reading.missed(now, None):
            stale.append(now)
        previous = now
    return np.array(stale)


def every(period):
    return np.arange(0, 60, period)


def streams():
    rng, ten = np.random.default_rng(5), every(0.1)
    yield "10 Hz", ten, ten, 0.45
    yield "200 Hz", every(0.005), every(0.005), 0.35
    yield "5 Hz, stamped at the sweep's start", every(0.2), every(0.2) + 0.2, 0.8
    yield "a delay of 0.8 s", ten, ten + 0.8, 0.45
    yield "jitter", ten, np.sort(ten + rng.uniform(0, 0.2, len(ten))), 0.7
    lossy = ten[(np.arange(len(ten)) % 150) < 148]
    yield "two lost in a row", lossy[:-5], lossy[:-5], 0.45
    yield "bursts", ten, np.ceil(ten / 0.8) * 0.8, 1.3
    bunched = np.floor(ten * 2) / 2 + ten % 0.5 / 100
    yield "bursts, stamped on arrival", bunched, bunched, 0.7
    yield "1 Hz", every(1), every(1) + 0.1, 2.5
    yield "a period of 1.8 s", every(1.8), every(1.8) + 0.1, 4.5


@pytest.mark.parametrize(
    ("stamps", "arrivals", "within"), [pytest.param(*rest, id=name) for name, *rest in streams()]
)
def test_a_stream_is_fresh_while_it_lasts_and_stale_soon_after(stamps, arrivals, within):
    assert 0 < stale_times(stamps, arrivals)[0] - arrivals[-1] <= within


def test_a_stream_slower_than_the_first_timeout_is_learnt_but_not_beyond_five_seconds():
    stale = stale_times(every(3), every(3))
    assert stale[stale > 9.1][0] == pytest.approx(57 + 5, abs=0.05)
    assert len(stale_times(every(6), every(6), CHECKS[CHECKS < 54])) > 9 * 19


def test_a_program_that_was_too_busy_to_read_does_not_blame_the_sensor():
    checks = CHECKS[(CHECKS % 12 < 10) | (CHECKS % 12 > 11.2)]
    assert stale_times(every(0.1), every(0.1), checks)[0] > 59.9


def test_a_thread_that_read_the_clock_a_while_ago_finds_nothing_stale():
    reading = Reading(0.0)
    for now in every(0.1):
        reading.renew(now)
        assert not reading.missed(now - 1, None)
    assert reading.missed(3.0, None)


def test_one_outage_does_not_lengthen_the_timeout():
    stamps = every(0.1)
    stamps = stamps[(stamps < 56) | (stamps > 57.5)]
    stale = stale_times(stamps, stamps)
    assert stale[0] < 56.5
    assert stale[stale > 58][0] < 59.9 + 0.45


def test_a_pose_that_slows_to_a_heartbeat_while_the_robot_stands_stays_fresh():
    reading, x = PoseReading(0.0, (0, 0, 0)), 0.0
    for tick in range(1, 900):
        now, speed = tick / 20, 0.5 if tick < 300 or tick > 500 else 0.0
        x += speed / 20
        if tick <= 800 and (speed or tick % 20 == 0):
            reading.move(now, (x, 0, 0))
        assert bool(reading.missed(now, None)) == (tick > 810), tick


def test_a_pose_that_keeps_its_rate_while_the_robot_stands_is_missed_as_soon():
    reading = PoseReading(0.0, (0, 0, 0))
    for tick in range(1, 120):
        if tick <= 100:
            reading.move(tick / 20, (0, 0, 0))
        assert bool(reading.missed(tick / 20, None)) == (tick > 110)
