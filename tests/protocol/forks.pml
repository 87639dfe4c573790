/* Private forks (fastexec/_core/queue/forks.pyx, invariant 16).
 *
 * One worker forks jobs and joins them. Another ends a job of its own, and then steals.
 * A third thread cancels one fork, and reads the stats.
 */

#define JOBS 3

mtype = { NEW, QUEUED, RUNNING, ENDED };

mtype state[JOBS] = NEW;
bool is_private[JOBS];
byte endings[JOBS];

bool locked, latched;
bool has_free_slot, must_share, forker_is_done;
byte submitted, ended;                  /* the pool's counts */
byte private_submitted, private_ended;  /* the deque's */

#define is_shared(job, wanted) (state[job] == wanted && !is_private[job])
#define count(wanted) (is_shared(0, wanted) + is_shared(1, wanted) + is_shared(2, wanted))
#define is_hidden(job) (state[job] == QUEUED && is_private[job])

inline lock() { atomic { !locked -> locked = true } }
inline take_latch() { atomic { !latched -> latched = true } }

inline unlock() {
    atomic {
        assert(submitted == count(QUEUED) + count(RUNNING) + ended);                 /* 4 */
        assert(!has_free_slot || !(is_hidden(0) || is_hidden(1) || is_hidden(2)));  /* 16 */
        locked = false
    }
}

inline share_locked() {
    take_latch();
    must_share = has_free_slot;
    is_private[0] = false; is_private[1] = false; is_private[2] = false;
    submitted = submitted + private_submitted; private_submitted = 0;
    ended = ended + private_ended; private_ended = 0;
    latched = false
}

inline claim_locked(job) {
    if
    :: is_private[job] -> share_locked()
    :: else
    fi
}

inline end(job) { state[job] = ENDED; endings[job]++ }

inline fork(job) {
#ifdef THE_FLAG_IS_READ_OUTSIDE_THE_LATCH
    is_quick = !must_share; take_latch();
#else
    take_latch(); is_quick = !must_share;
#endif
    if
    :: is_quick -> is_private[job] = true; state[job] = QUEUED; private_submitted++; latched = false
    :: else -> latched = false; lock(); share_locked(); state[job] = QUEUED; submitted++; unlock()
    fi
}

inline join(job) {
    take_latch();
    runs = is_hidden(job);
    if :: runs -> state[job] = RUNNING :: else fi;
    latched = false;
    if
    :: !runs ->
        lock(); claim_locked(job);
        runs = state[job] == QUEUED;
        if :: runs -> state[job] = RUNNING :: else fi;
        unlock()
    :: else
    fi;
    if
    :: runs ->
        take_latch();
        if
        :: is_private[job] -> end(job); private_ended++; is_private[job] = false; latched = false
        :: else -> latched = false; lock(); end(job); ended++; unlock()
        fi
    :: else -> state[job] == ENDED
    fi
}

active proctype Forker() {
    bool is_quick, runs;
    fork(0); fork(1); join(1); fork(2); join(2); join(0);
    lock(); share_locked(); assert(submitted == JOBS && ended == JOBS); unlock();
    assert(endings[0] == 1 && endings[1] == 1 && endings[2] == 1);
    forker_is_done = true
}

active proctype Thief() {
    byte job;
    lock(); has_free_slot = true; share_locked(); unlock();
    do
    :: forker_is_done -> break
    :: count(QUEUED) > 0 ->
        lock();
        job = (is_shared(0, QUEUED) -> 0 : (is_shared(1, QUEUED) -> 1 : 2));
        if
        :: is_shared(job, QUEUED) ->
            state[job] = RUNNING; has_free_slot = false; share_locked(); unlock();
            lock(); end(job); ended++; has_free_slot = true; share_locked()
        :: else
        fi;
        unlock()
    od
}

active proctype Canceller() {
    state[1] != NEW;
    lock();
#ifndef A_CANCELLER_LEAVES_THE_JOB_PRIVATE
    claim_locked(1);
#endif
    if :: state[1] == QUEUED -> end(1); ended++ :: else fi;
    unlock();
    lock(); share_locked(); unlock()
}
