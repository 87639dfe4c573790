"""Process workers: each is a scheduler worker that hands its task to a child process."""
