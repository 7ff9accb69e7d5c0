"""A real lidar's log, with its noise, its split beams and the people who walked about."""

import numpy as np
import pytest
from scipy import ndimage

from support import laser_logs
from support.data import needs_data


@pytest.mark.slow
@needs_data
def test_only_what_is_really_close_stops_the_robot_and_old_marks_cut_nothing_off():
    log = laser_logs.read_log("freiburg-079")
    grid = laser_logs.map_of(log)
    stops, marks = laser_logs.replay(log, grid)
    from_walls = ndimage.distance_transform_edt(grid.cells != 100) * grid.resolution
    assert 0 < len(stops) < 7
    for number in stops:
        (x, y, yaw), ranges = log.poses[number], log.ranges[number]
        near = (complex(x, y) + ranges * np.exp(1j * (yaw + log.angles)))[ranges < 1.2]
        cells = (near - complex(*grid.origin[:2])) / grid.resolution
        assert (from_walls[cells.imag.astype(int), cells.real.astype(int)] > 0.1).sum() >= 3
    assert len(marks) > 0
    # A trip that begins or ends where someone was last seen standing may be refused.
    assert max(laser_logs.refusals(grid, marks), default=0) < 0.22 + 0.02 + 0.05
