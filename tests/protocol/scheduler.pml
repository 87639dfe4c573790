/* The threads of scheduler/worker.pyx, scheduler/scheduler.pyx and platform/waiting.pyx, in
   fastexec/_core: two workers that start and retire, a submitter, and a thread that may shut the
   pool down at any moment.

   A lost wake-up leaves the submitter or the closer waiting for ever: an invalid end state.
   Each #ifdef adds such a bug, to show that Spin finds it. Forks, blocked jobs, capacity, replies
   and spinning are left out, and memory is sequentially consistent. */

#define WORKERS 2
#define PARKERS 4
#define SUBMITTER 2
#define CLOSER 3

#include "parking.pml"
#include "pool.pml"

bool registered[WORKERS];

/* Once a thread has exited, its Spin process models the next one to be registered. */
active [WORKERS] proctype worker() {
    bool took, acquired;
end_unregistered:
    registered[_pid];

wait_for_task:
    lock();
    do
    :: take_locked(took);
       if
       :: took -> break
       :: !took -> break  /* it is closed, or the idle timeout has passed */
       :: !took && !closed
       fi;
       add_sleeper_locked(sleepers, _pid);
       unlock();
       park(_pid);
       lock();
#ifdef A_TIMEOUT_OVERLOOKS_ITS_WAKER
       searching = searching - (!listed[_pid] && acquired);
#else
       searching = searching - !listed[_pid];
#endif
       acquired = false;
       remove_sleeper_locked(sleepers, _pid)
    od;
    atomic { threads = threads - !took; leaving = leaving + !took };
#ifndef A_SEARCHER_CALLS_NO_OTHER
    notify_locked();
#endif
    unlock();

    do
    :: took ->
       /* A body may return at once, or wait for a job that is due to start beside it. */
       if
       :: true
       :: true -> !can_start && !locked
       fi;
       lock();
       held--;
       take_locked(took);
       notify_locked();
       unlock();
       if
       :: !took -> goto wait_for_task
       :: else
       fi
    :: else -> break
    od;

    lock();
    leave_locked();
    unlock();
    parker_free(_pid);
    registered[_pid] = false;
    goto end_unregistered
}

inline wait_until(holds, parker) {
    do
    :: lock();
       if
       :: holds -> unlock(); break
       :: else -> add_sleeper_locked(idle_waiters, parker); unlock()
       fi;
       park(parker);
       acquired = false;
       lock();
       remove_sleeper_locked(idle_waiters, parker);
       if
       :: holds -> unlock(); break
       :: else -> unlock()
       fi
    od;
    parker_free(parker)
}

inline submit() {
    lock();
    if
    :: !closed && lacks_thread ->
       unlock();
       atomic { !registered[0] || !registered[1] -> vacancy = registered[0] };  /* launch() */
       lock();
       if
       :: atomic { !closed && threads < WORKERS -> threads++; registered[vacancy] = true }
       :: else
       fi;
       vacancy = 0
    :: else
    fi;
    if
    :: !closed -> runnable++; wake_worker_locked()
    :: else
    fi;
    unlock()
}

/* Any number of jobs, though only a few are queued at once. */
active proctype submitter() {
    bool acquired;
    byte vacancy;
    do
    :: runnable < WORKERS -> submit()
    :: wait_until(is_idle, SUBMITTER)
    :: break
    od
}

active proctype closer() {
    bool halt, acquired;
    if
    :: goto done  /* closing wakes every sleeper, and would hide a lost wake-up */
    :: halt = false
    :: halt = true
    fi;
    lock();
    close_locked(halt);
    unlock();
    do
    :: lock();
       if
       :: halt && runnable > 0 -> runnable--; notify_locked(); unlock()
       :: else -> unlock(); break
       fi
    od;
    wait_until(is_idle, CLOSER);
    wait_until(has_no_threads, CLOSER);
    assert(is_idle && has_no_threads && searching == 0);
done:
    skip
}
