"""Motion along a path: where a robot is on it, how corners are rounded, and how fast it goes."""
