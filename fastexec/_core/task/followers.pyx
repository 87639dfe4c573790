# Passing a task's outcome on to its continuations.

cdef bint add_follower(TaskCore task, TaskCore follower) except -1:
    """Return False if the task is done, so that the caller must pass its outcome on."""
    cdef dict followers = task.get_observers().followers
    note_reader(task)
    followers[follower] = True
    fence()  # whoever ends either task then sees the entry, or this sees that it has ended
    if is_done(&task.job) or is_done(&follower.job):
        return not (followers.pop(follower, False) and is_done(&task.job))
    return True


cdef int pass_on_outcome(TaskCore task, PendingCallbacks pending) except -1:
    """For whoever has ended a task: release its continuations, or end them as it ended."""
    cdef dict followers = task.observers.followers
    fence()
    for follower in list(followers):
        if followers.pop(follower, False):
            pass_to(task, follower, pending)
    return 0


cdef int pass_to(TaskCore task, TaskCore follower, PendingCallbacks pending) except -1:
    if task.job.state == SUCCEEDED:
        return follower.owner.release(follower, (task.outcome,), pending)
    if task.job.state == FAILED:
        return follower.owner.end_without_worker(follower, QUEUED, FAILED, task.outcome, pending)
    return follower.request_cancel(
        task.own_token.record.reason, task.own_token.message(), True, pending
    )
