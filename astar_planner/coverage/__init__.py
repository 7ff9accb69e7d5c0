"""Cleaning routes: laps along the walls, lanes between them, and the order to drive them in."""
