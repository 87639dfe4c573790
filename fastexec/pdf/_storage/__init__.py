"""All reading and writing of users' files: sources, and sinks."""
