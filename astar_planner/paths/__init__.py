"""Paths: the result type, smoothing, resampling and the safety checker."""
