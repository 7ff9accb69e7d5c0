"""A kinematic robot with a lidar, driven by the navigator and the follower."""
