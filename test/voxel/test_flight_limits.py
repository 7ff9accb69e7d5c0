"""A drone's short flights keep the lateral limit, by finite differences of the samples."""

import numpy as np

from astar_planner import Planner, VoxelMap


def test_short_flights_keep_the_lateral_limit():
    rng = np.random.default_rng(22)
    planner = Planner(VoxelMap(np.zeros((40, 40, 40), dtype=np.int8), 0.1))
    for number in range(120):
        via, goal = 2 + rng.uniform(-1, 1, (2, 3)) * 10 ** rng.uniform(-1, 0)
        path = planner.plan((2, 2, 2), goal, [via] if number % 2 else [])
        limit = rng.uniform(0.2, 0.6)
        flight = planner.trajectory(
            path,
            start_speed=rng.choice([0, 0.2, 0.4]),
            max_acceleration=2,
            max_lateral_acceleration=limit,
        )
        velocities = np.diff(flight.poses[:, :3], axis=0) / np.diff(flight.times)[:, None]
        speeds = np.linalg.norm(velocities, axis=1)
        turning = np.linalg.norm(np.cross(velocities[1:], velocities[:-1]), axis=1)
        sideways = turning / np.maximum(speeds[1:], speeds[:-1]).clip(1e-6) / flight.times[1]
        assert sideways.max() < 1.02 * limit
        assert np.allclose(flight.poses[-1, :3], goal)
