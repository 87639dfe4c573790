"""The compiled scheduler and its value types. It imports nothing else from fastexec."""
