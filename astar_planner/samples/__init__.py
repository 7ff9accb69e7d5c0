"""A small office floor, drawn for this project, with a trip across it."""

from pathlib import Path

OFFICE = Path(__file__).with_name("office.yaml")
OFFICE_START = (-6.6, -3.9, 0.0)
OFFICE_GOAL = (6.6, 3.6, 1.57)

HANGAR = Path(__file__).with_name("hangar.bt")
"""For flight: a wall with a high window, a beam, shelves and a loft that no sensor has seen."""
