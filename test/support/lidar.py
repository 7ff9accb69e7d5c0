"""A spinning 3-D lidar or a depth camera, among boxes on a floor."""

import math
from itertools import pairwise

import numpy as np


def beams(rings=64, columns=2048, fan_degrees=22.5):
    up = np.radians(np.linspace(-fan_degrees, fan_degrees, rings))[:, None]
    round_ = np.linspace(-math.pi, math.pi, columns, endpoint=False) + 1e-4
    parts = np.cos(up) * np.cos(round_), np.cos(up) * np.sin(round_), np.sin(up) + 0 * round_
    return np.stack(parts, axis=-1).reshape(-1, 3)


def returns(origin, rays, boxes, walls=None):
    """The (N, 3) points from the sensor; NaN where a beam met nothing.

    A box is two corners. `walls` is how far each beam goes, measured level, before it meets one.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ranges = np.where(rays[:, 2] < 0, -origin[2] / rays[:, 2], np.inf)
        if walls is not None:
            ranges = np.minimum(ranges, walls / np.hypot(rays[:, 0], rays[:, 1]))
        for corners in boxes:
            sides = (np.array(corners)[:, None] - origin) / rays
            enters, leaves = sides.min(axis=0).max(axis=1), sides.max(axis=0).min(axis=1)
            ranges = np.where((enters > 0) & (enters < leaves), np.minimum(ranges, enters), ranges)
    return rays * np.where(ranges < 60, ranges, np.nan)[:, None]


def pixels(width=160, height=90, fov_degrees=(87, 58)):
    """The (N, 3) unit rays of a pinhole camera that looks along x."""
    half_width, half_height = np.tan(np.radians(fov_degrees) / 2)
    y, z = np.meshgrid(
        np.linspace(-half_width, half_width, width), np.linspace(-half_height, half_height, height)
    )
    rays = np.column_stack((np.ones(y.size), y.ravel(), z.ravel()))
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def pitched(rays, angle):
    """The rays of a sensor whose nose is raised by `angle` radians."""
    cos, sin = math.cos(angle), math.sin(angle)
    return rays @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def ranges_over(profile, origin, rays, boxes):
    """How far each ray goes among boxes, over a floor that joins the (x, z) of a `profile`."""
    ranges = np.full(len(rays), np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for (x0, z0), (x1, z1) in pairwise(profile):
            slope = (z1 - z0) / (x1 - x0)
            above = origin[2] - z0 - slope * (origin[0] - x0)
            along = above / (slope * rays[:, 0] - rays[:, 2])
            x = origin[0] + along * rays[:, 0]
            ranges = np.where((along > 0) & (x0 <= x) & (x <= x1), np.fmin(ranges, along), ranges)
        for corners in boxes:
            sides = (np.array(corners)[:, None] - origin) / rays
            enters, leaves = sides.min(axis=0).max(axis=1), sides.max(axis=0).min(axis=1)
            ranges = np.where((enters > 0) & (enters < leaves), np.fmin(ranges, enters), ranges)
    return ranges
