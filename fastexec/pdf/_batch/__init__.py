"""Rendering many files into a folder: planning, resuming, and the manifest."""
