"""The test's own record of an executor's tasks, to hold against what the executor says."""

import threading
from collections import Counter

from fastexec import Dispatch, TaskState


class Intended(Exception):
    """The only way in which a body is meant to fail."""


class Entry:
    """One offered task. Any thread may write to it, since each note is one append."""

    __slots__ = ("due", "notes", "task", "visits")

    def __init__(self):
        self.task = None  # for good, if it was refused
        self.visits = None  # of each index, if it is a parallel loop
        self.due = []
        self.notes = []

    def reply_options(self, dispatch):
        if dispatch is None:
            return {}
        reply = self.reply if dispatch is Dispatch.WORKER else self.reply_on_main
        self.due.append("reply")
        return {"reply": reply, "dispatch": dispatch}

    def reply(self, task):
        assert task.done()
        self.notes.append("reply")

    def reply_on_main(self, task):
        assert threading.current_thread() is threading.main_thread()
        self.reply(task)

    def watch(self):
        self.due.append("done")
        self.task.add_done_callback(lambda task: self.notes.append("done"))

    def audit(self):
        if self.task is None:
            assert self.notes == []
            return
        assert self.task.done()
        assert self.notes.count("run") <= 1
        assert sorted(note for note in self.notes if note != "run") == sorted(self.due)


class Ledger:
    def __init__(self, executor):
        self.executor = executor
        self.entries = []
        self.rejected = []

    def new_entry(self):
        entry = Entry()
        self.entries.append(entry)
        return entry

    def tasks(self):
        return [entry.task for entry in self.entries if entry.task is not None]

    def audit(self):
        """Once the executor has been shut down: check it, and count what became of its tasks."""
        for entry in self.entries:
            entry.audit()
        states = Counter(task.state for task in self.tasks())
        counts = Counter(
            submitted=states.total(),
            succeeded=states[TaskState.SUCCEEDED],
            failed=states[TaskState.FAILED],
            cancelled=states[TaskState.CANCELLED],
            rejected=len(self.rejected),
        )
        stats = self.executor.get_stats()
        assert counts == {name: getattr(stats, f"{name}_count") for name in counts}
        assert stats.thread_count == stats.queued_count == 0
        assert stats.running_count == stats.blocked_count == 0
        return Counter({f"tasks {name}": count for name, count in counts.items()})
