"""Times a path by a method of its own, and measures a trajectory by finite differences."""

import math

import numpy as np

LIMITS = {
    "max_speed": 1.0,
    "max_acceleration": 0.5,
    "max_turn_rate": 1.0,
    "max_lateral_acceleration": 0.5,
}


def wrapped(angles):
    return np.angle(np.exp(1j * np.asarray(angles)))


def least_time(path, limits=LIMITS, steering_rate=math.inf, pieces=8):
    """Each step is cut into pieces. Each piece's speed is the least that any other's allows."""
    speed, acceleration, turn_rate, lateral = (limits[name] for name in LIMITS)
    steps = np.diff(path.poses[:, :2] @ (1, 1j))
    moves = np.flatnonzero(np.abs(steps) > 1e-6)
    lengths, gears = np.abs(steps[moves]), path.directions[1:][moves]
    halves = (lengths[1:] + lengths[:-1]) / 2
    turns = wrapped(np.diff(path.poses[:, 2]))
    with np.errstate(divide="ignore"):
        if path.turning_radius is None:
            kinks = np.abs(wrapped(np.diff(np.angle(steps[moves]))))
            stops, bends, own = kinks > 0.35, kinks / halves, 0 * lengths
            pivots = kinks[stops].sum() + abs(
                wrapped(path.poses[-1, 2] - np.angle(steps[moves[-1]]))
            )
            waits, joints = 0, np.minimum(turn_rate / bends, np.sqrt(lateral / bends))
        else:
            own = turns[moves] / lengths * gears
            jumps = np.abs(np.diff(own))
            stops = (np.diff(moves) > 1) | (np.diff(gears) != 0)
            pivots = np.abs(np.delete(turns, moves)).sum()
            waits, joints = (
                (jumps[stops].sum() + abs(own[0])) / steering_rate,
                steering_rate * halves / jumps,
            )
        within = np.minimum(turn_rate / np.abs(own), np.sqrt(lateral / np.abs(own)))
    # What a joint allows holds there, and gives way evenly to what the next allows.
    slowness = np.pad(np.where(stops, 0, 1 / joints), 1)
    between = np.interp(
        np.arange(len(lengths) * pieces + 1) / pieces, np.arange(len(slowness)), slowness
    )
    caps = np.minimum(np.append(within.repeat(pieces), 0), 1 / between.clip(1 / speed))
    caps[pieces:-1:pieces] = caps[pieces:-1:pieces] * ~stops
    caps[0], spans = 0, (lengths / pieces).repeat(pieces)
    gained = 2 * acceleration * np.append(0, spans.cumsum())
    forward = np.minimum.accumulate(caps**2 - gained) + gained
    backward = np.minimum.accumulate((caps**2 + gained)[::-1])[::-1] - gained
    speeds = np.sqrt(np.minimum(forward, backward).clip(0))
    return (2 * spans / (speeds[1:] + speeds[:-1])).sum() + pivots / turn_rate + waits


def shares_of_limits(trajectory, limits=LIMITS, start_speed=0.0):
    """The most of each limit that it uses, from its times and poses alone."""
    periods, steps = np.diff(trajectory.times), np.diff(trajectory.poses[:, :2] @ (1, 1j))
    assert trajectory.times[0] == 0
    assert (periods > 0).all()
    velocities, middles = np.pad(steps / periods, 1), np.convolve(periods, (0.5, 0.5))
    speeds = np.abs(velocities)
    speeds[0] = abs(start_speed)
    swerves = np.abs(np.sin(np.angle(velocities[1:] * velocities[:-1].conj())))
    is_stop = np.pad(trajectory.speeds[1:-1] == 0, 1, constant_values=True)
    used = (
        speeds,
        np.abs(np.diff(speeds)) / middles,
        np.abs(wrapped(np.diff(trajectory.poses[:, 2]))) / periods,
        ~is_stop * swerves * np.minimum(speeds[1:], speeds[:-1]) / middles,
    )
    return np.array([part.max() / limits[name] for part, name in zip(used, LIMITS, strict=True)])
