"""Turns laser scans and point clouds into obstacles."""
