/* A parallel loop (fastexec/_core/queue/loops.pyx, invariant 17).
 *
 * Two workers share its chunks, while an urgent job arrives and somebody may cancel it.
 */

#define WORKERS 2
#define CHUNKS 3

mtype = { QUEUED, RUNNING, ENDED };

mtype state = QUEUED;
bool locked, in_lane = true, is_cancelled, has_urgent_job, others_are_done;
byte next, runs[CHUNKS], in_kernel, endings;
byte workers, held, busy;
short loop_slots;

#define is_over (next >= CHUNKS || is_cancelled)

inline lock() { atomic { !locked -> locked = true } }

inline unlock() {
    atomic {
        assert(held + loop_slots == busy);  /* each busy worker has one slot */
        assert(state != RUNNING || workers > 0 || held > 0);
        locked = false
    }
}

inline end() {
    assert(in_kernel == 0);  /* its data is released now */
    assert(is_cancelled || runs[0] == 1 && runs[1] == 1 && runs[2] == 1);
    state = ENDED; endings++; assert(endings == 1)
}

inline run_chunks() {
    do
    :: is_cancelled -> break
    :: else ->
        atomic { chunk = next; next = (next < CHUNKS -> next + 1 : next) };
        if :: chunk >= CHUNKS -> break :: else fi;
        in_kernel++; runs[chunk]++; assert(runs[chunk] == 1); in_kernel--;
        if :: has_urgent_job -> break :: else fi
    od
}

inline leave_loop_locked() {
    if
    :: in_lane && is_over -> in_lane = false; held++; loop_slots--
    :: else
    fi;
    workers--;
#ifdef THE_FIRST_TO_LEAVE_ENDS_IT
    finishes = !in_lane && state != ENDED;
#else
    finishes = !in_lane && workers == 0;
#endif
    if
    :: finishes
    :: else -> loop_slots--; busy--;
#ifndef A_LOOP_THAT_ALL_HAVE_LEFT_STAYS_RUNNING
        if :: workers == 0 -> state = QUEUED :: else fi
#endif
    fi
}

active [WORKERS] proctype Worker() {
    byte chunk;
    bool finishes;
    do
    :: others_are_done && !in_lane && !has_urgent_job -> break
    :: has_urgent_job || in_lane ->
        lock();
        if
        :: has_urgent_job -> has_urgent_job = false; held++; busy++; unlock(); lock(); held--; busy--
        :: !has_urgent_job && in_lane ->
            state = RUNNING; workers++; loop_slots++; busy++; unlock();
            run_chunks();
            lock(); leave_loop_locked();
            if :: finishes -> unlock(); lock(); end(); held--; busy-- :: else fi
        :: else
        fi;
        unlock()
    od
}

active proctype Others() {
    lock(); has_urgent_job = true; unlock();
    if
    :: lock();
       if :: state != ENDED -> is_cancelled = true :: else fi;
       if :: state == QUEUED -> in_lane = false; end() :: else fi;
       unlock()
    :: skip
    fi;
    others_are_done = true;
    state == ENDED
}
