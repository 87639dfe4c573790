/* fastexec/_core/platform/parking.pyx. Each atomic operation of the code is one step, so any may
   be interleaved. */

mtype = { AWAKE, ASLEEP, NOTIFIED };

mtype state[PARKERS] = AWAKE;
bit wake_lock[PARKERS];  /* 1 from when a waker releases it until its sleeper takes it back */

inline unpark(parker) {
    if
    :: atomic { state[parker] == ASLEEP -> state[parker] = NOTIFIED };
       atomic { assert(!wake_lock[parker]); wake_lock[parker] = 1 }
    :: atomic { state[parker] != ASLEEP -> state[parker] = NOTIFIED }
    fi
}

/* A sleep either waits for wake_lock, or is cut short by its deadline or a signal. The choice is
   made first, so that a timeout can race with a wake-up but never make up for a lost one.
   Only a worker may sleep for ever, which is what a label that begins with "end" tells Spin. */
inline park(parker) {
    acquired = false;
    if
#ifdef PARK_FORGETS_AN_EARLIER_UNPARK
    :: state[parker] = ASLEEP;
#else
    :: state[parker] != AWAKE -> state[parker] = AWAKE
    :: atomic { state[parker] == AWAKE -> state[parker] = ASLEEP };
#endif
       if
       :: atomic { parker < WORKERS -> acquired = true };
end_idle: atomic { wake_lock[parker] -> wake_lock[parker] = 0 }
       :: atomic { parker >= WORKERS -> acquired = true };
          atomic { wake_lock[parker] -> wake_lock[parker] = 0 }
       :: acquired = false
       fi;
       if
       :: atomic { state[parker] == NOTIFIED && !acquired -> state[parker] = AWAKE };
          atomic { wake_lock[parker] -> wake_lock[parker] = 0 }
       :: atomic { state[parker] != NOTIFIED || acquired -> state[parker] = AWAKE }
       fi
    fi
}

/* Lists of parkers, newest first. */

#define NOBODY PARKERS

byte next[PARKERS] = NOBODY;
bool listed[PARKERS];

inline add_sleeper_locked(list, parker) {
    atomic { assert(!listed[parker]); next[parker] = list; list = parker; listed[parker] = true }
}

/* No list here is longer than two. */
inline remove_sleeper_locked(list, parker) {
    atomic {
        if
        :: list == parker -> list = next[parker]
        :: list != parker && listed[parker] -> assert(next[list] == parker); next[list] = NOBODY
        :: else
        fi;
        next[parker] = NOBODY;
        listed[parker] = false
    }
}

byte woken;  /* a local of whoever holds the lock */

inline wake_one_locked(list) {
    atomic { woken = list; list = next[woken]; next[woken] = NOBODY; listed[woken] = false };
    unpark(woken);
    woken = 0
}

inline wake_all_locked(list) {
    do
    :: list != NOBODY -> wake_one_locked(list)
    :: else -> break
    od
}

/* Reset the entry, since it stands for a new parker the next time that it is used. */
inline parker_free(parker) {
    atomic { assert(!wake_lock[parker] && !listed[parker]); state[parker] = AWAKE }
}
