/* fastexec/_core/queue/pool.pyx, under the same names. Jobs are alike, so they are only counted. */

bool locked, closed, halted;
byte runnable, held, threads, leaving, searching;
byte sleepers = NOBODY, idle_waiters = NOBODY;

#define can_start (runnable > 0 && held < WORKERS && !halted)
#define lacks_thread (threads < held + runnable + 1 && threads < WORKERS && !halted)
#define is_idle (runnable + held == 0)
#define has_no_threads (threads + leaving == 0)

inline lock() {
    atomic { !locked -> locked = true }
}

inline unlock() {
    atomic {
        assert(!(can_start && sleepers != NOBODY) || searching > 0);  /* invariant 6 */
        assert(searching + held <= threads && threads <= WORKERS);
        assert(runnable == 0 || halted || threads > 0);
        locked = false
    }
}

inline wake_worker_locked() {
    if
    :: atomic { searching == 0 && sleepers != NOBODY && can_start -> searching++ };
       wake_one_locked(sleepers)
    :: else
    fi
}

inline wake_all_workers_locked() {
    do
    :: atomic { sleepers != NOBODY -> searching++ }; wake_one_locked(sleepers)
    :: else -> break
    od
}

inline notify_locked() {
    wake_worker_locked();
    if
    :: is_idle -> wake_all_locked(idle_waiters)
    :: else
    fi
}

inline take_locked(took) {
    atomic { took = can_start; runnable = runnable - took; held = held + took }
}

inline leave_locked() {
    leaving--;
    if
    :: has_no_threads -> wake_all_locked(idle_waiters)
    :: else
    fi
}

inline close_locked(halt) {
    atomic { closed = true; halted = halt };
    wake_all_workers_locked();
    notify_locked()
}
