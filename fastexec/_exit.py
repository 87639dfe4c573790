"""Interpreter exit: accepted work finishes, replies are pumped, and workers are joined."""

import atexit
import threading

from fastexec import _compat
from fastexec._core import engine
from fastexec._core.thread_set import WorkerThread

_THREAD_CHECK_INTERVAL = 0.02  # a thread cannot be joined while pumping, so it is polled


def finish_work_at_exit() -> None:
    if _compat.have_exit_hooks_run():
        # Imported by a thread that has outlived the main one, so the hooks have already run.
        threading.Thread(target=_take_over_from_main, name="fastexec-exit", daemon=False).start()
    else:
        # Last, since it waits for threads that other hooks may have to stop.
        _compat.add_last_exit_hook(_at_exit)
        atexit.register(_finish_work_if_hook_was_lost)


def _at_exit() -> None:
    try:
        _compat.mark_main_thread_ended()
        _finish_work()
    except KeyboardInterrupt:
        for scheduler in engine.all_schedulers():
            scheduler.shutdown(cancel_queued=True, signal_running=True, wait=False)
        raise


def _finish_work_if_hook_was_lost() -> None:
    """eventlet's monkey patch brings its own `threading._shutdown`, with its own list of hooks."""
    if not engine.is_exiting() and engine.threads_are_green():
        _finish_work()


def _take_over_from_main() -> None:
    engine.become_main_thread()
    _finish_work()


def _finish_work() -> None:
    _wait_for_programs_threads()
    engine.refuse_new_work()
    # Accepted work may still fork, hand work on to another executor, or start a thread.
    # So stop only after a whole round in which none of that has happened.
    while True:
        _wait_for_programs_threads()
        submitted = _count_submitted()
        for scheduler in submitted:
            scheduler.stop_dependents(cancel=False)
            scheduler.wait_for_quiet()
        if not _program_has_threads() and _count_submitted() == submitted:
            break
    engine.refuse_new_schedulers()
    # Close them all before any shutdown, since a continuation may wait for another's I/O.
    for scheduler in engine.all_schedulers():
        scheduler.close_dependents(cancel=False)
    for scheduler in engine.all_schedulers():
        scheduler.shutdown(cancel_queued=False, signal_running=False, wait=True)


def _wait_for_programs_threads() -> None:
    while _program_has_threads():
        engine.check_synchronize(_THREAD_CHECK_INTERVAL)


def _count_submitted() -> dict[engine.Scheduler, int]:
    return {scheduler: scheduler.stats().submitted_count for scheduler in engine.all_schedulers()}


def _program_has_threads() -> bool:
    ours = (threading.get_ident(), threading.main_thread().ident)
    return any(
        not (thread.daemon or thread.ident in ours or isinstance(thread, WorkerThread))
        for thread in threading.enumerate()
    )
