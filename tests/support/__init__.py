"""Helpers for the tests. Worker processes import some of them, so none imports pytest."""
