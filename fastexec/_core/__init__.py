"""The compiled scheduler and its value types. From the rest of fastexec it imports only _compat."""
