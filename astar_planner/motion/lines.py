"""Lengths along polylines, which are arrays with a row for each point."""

import numpy as np

from astar_planner.maps.frame import Floats

STILL_M = 1e-6
"""A step that is shorter than this many metres goes nowhere."""


def norms(vectors: Floats) -> Floats:
    """Return the length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def spans(line: Floats) -> Floats:
    """Return the length of each segment of a polyline."""
    return norms(line[1:] - line[:-1])


def distances_along(line: Floats) -> Floats:
    """Return the distance along a polyline from its beginning to each of its points."""
    return np.concatenate(([0], spans(line).cumsum()))
