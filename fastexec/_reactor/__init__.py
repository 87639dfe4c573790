"""Triggers and groups. One thread waits for them all, and their callbacks are ordinary tasks."""
