"""Runs a cleaning job over time: its route, its record, its battery and its saved file."""
