# Untracking tasks, so that the garbage collector skips them (invariant 12). In a burst, its passes
# over them would cost as much as running them.

cdef extern from "Python.h":
    bint PyObject_IS_GC(object)
    bint PyObject_GC_IsTracked(object)
    void PyObject_GC_Track(void*)
    void PyObject_GC_UnTrack(void*)
    Py_ssize_t Py_REFCNT(PyObject*)

cdef double LONGEST_HIDING = 1.0  # seconds from a task's end

cdef JobList hidden_jobs  # those that have ended, oldest first; guarded by the GIL


cdef inline void hide_from_collector(TaskCore task) noexcept:
    if not FREE_THREADED:
        PyObject_GC_UnTrack(<void*>task)


cdef inline void show_to_collector(TaskCore task) noexcept:
    if not FREE_THREADED and not PyObject_GC_IsTracked(task):
        PyObject_GC_Track(<void*>task)


cdef inline void show_to_collector_later(TaskCore task) noexcept:
    """For a task whose worker has finished with it. Most are freed before they are shown."""
    if not FREE_THREADED and not PyObject_GC_IsTracked(task):
        append_job(&hidden_jobs, &task.job)


cdef inline void forget_hidden_job(Job* job) noexcept:
    if job.in_list == &hidden_jobs:
        remove_job(job)
        job.in_list = NULL


def show_ended_tasks(phase, info):
    """Before a full collection, show them all. Before any other, those past LONGEST_HIDING."""
    cdef Job* job
    if hidden_jobs.first == NULL or phase != "start":
        return
    cdef double ended_by = INFINITY if info["generation"] == 2 else monotonic() - LONGEST_HIDING
    while hidden_jobs.first != NULL and hidden_jobs.first.finished_at <= ended_by:
        job = hidden_jobs.first
        forget_hidden_job(job)
        if Py_REFCNT(job.task) > 0:  # at 0 it is being freed, which is what started this collection
            show_to_collector(<TaskCore>job.task)


if not FREE_THREADED:
    gc.callbacks.append(show_ended_tasks)
