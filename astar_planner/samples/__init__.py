"""A small office floor, drawn for this project, with a trip across it."""

from pathlib import Path

OFFICE = Path(__file__).with_name("office.yaml")
OFFICE_START = (-6.6, -3.9, 0.0)
OFFICE_GOAL = (6.6, 3.6, 1.57)
