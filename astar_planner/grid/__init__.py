"""Compiled searches over 2-D cells."""
