"""Kernel: the quickest speeds along a path, under limits on speed and acceleration.

Over a step of length s, an acceleration a changes the square of the speed by 2 a s. That amount is
called the step's gain here. A forward pass lowers each speed to what the robot can reach, and a
backward pass to what it can brake from. Ground robots, drones and the follower all use these
passes.
"""

import cython
import numpy as np
from cython.cimports.libc.math import sqrt

from astar_planner.maps.frame import Floats

# Braking is taken to be this much harder, so that rounding never leaves a speed just above 0.
_ROUNDING = cython.declare(cython.double, 1 + 1e-9)


def speed_profile(
    limits: Floats, gains: Floats, corner_shares: Floats | None = None, accelerate: bool = True
) -> Floats:
    """Return the highest speed at each of N points, in m/s.

    Args:
        limits: The top speed at each point, in m/s. The first is the speed at the start.
        gains: The gain of each of the N - 1 steps, in m^2/s^2.
        corner_shares: For a robot that rounds a corner at a steady speed. The corner at a point
            takes this share of the squared speed there from the gains of the steps on both sides.
        accelerate: If false, only braking is planned. That is for a robot which speeds up from
            whatever speed it has.
    """
    speeds = np.square(limits)
    squares: cython.double[::1] = speeds
    gain: cython.double[::1] = gains
    shares: cython.double[::1] = np.zeros(len(limits)) if corner_shares is None else corner_shares
    step: cython.Py_ssize_t
    if accelerate:
        for step in range(gain.shape[0]):
            reachable: cython.double = _across(
                gain[step], squares[step], shares[step], shares[step + 1]
            )
            squares[step + 1] = min(squares[step + 1], reachable)
    for step in range(gain.shape[0] - 1, -1, -1):
        stoppable: cython.double = _across(
            gain[step], squares[step + 1], shares[step + 1], shares[step]
        )
        squares[step] = min(squares[step], stoppable)
    return np.sqrt(speeds, out=speeds)


def hardest_braking(start_speed: cython.double, gains: Floats) -> Floats:
    """Return the speed at each point, in m/s, of a robot that brakes fully from the first."""
    gain: cython.double[::1] = gains
    speeds = np.zeros(len(gains) + 1)
    speed: cython.double[::1] = speeds
    square: cython.double = start_speed * start_speed
    speed[0] = start_speed
    step: cython.Py_ssize_t
    for step in range(gain.shape[0]):
        square -= gain[step] * _ROUNDING
        if square <= 0:
            break
        speed[step + 1] = sqrt(square)
    return speeds


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _across(
    gain: cython.double, square: cython.double, own_share: cython.double, far_share: cython.double
) -> cython.double:
    """Return the highest squared speed at one end of a step, given that at the other."""
    return max((gain + square * (1 - own_share)) / (1 + far_share), 0)
