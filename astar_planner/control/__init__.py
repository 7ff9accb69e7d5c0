"""Drives a base along a path, and decides when it may move."""
