"""The compiled passes over pixels. They need no GIL."""
