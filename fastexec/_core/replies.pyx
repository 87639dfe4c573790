# Running replies, and the mailbox that carries them to the main thread.

cdef double UNPUMPED_WARNING_SECONDS = 5.0

# A reply that waits pumps the next one inside itself, which may wait too. Past this depth a
# wait first gives its own result a little time, so the stack unwinds instead of overflowing.
cdef enum:
    EAGER_PUMP_DEPTH = 8
cdef double PATIENCE_PER_LEVEL = 0.01


def run_reply(TaskCore task):
    cdef Pool* pool = &task.scheduler.pool
    cdef list in_hand = this_thread().in_hand
    cdef str message = None
    cdef Observers observers
    reply = task.reply
    task.reply = None
    in_hand.append(task)
    try:
        error = call_logged(reply, task, logger, "the reply of %r raised")
        if error is not None:
            message = describe(error)
    except BaseException as interruption:
        message = describe(interruption)
        raise
    finally:
        in_hand.pop()
        if not task.is_inherited():
            observers = None if message is None else task.observe()
            lock(pool.mutex)
            if observers is not None:
                observers.reply_error = message
            replied_locked(pool, &task.job)
            unlock(pool.mutex)
            task.leave_scope()


cdef bint job_has_replied(void* job) noexcept nogil:
    return not (<Job*>job).owes_reply


cdef struct Letter:
    Letter* next
    PyObject* task
    double posted_at


cdef struct Letters:
    Mutex* mutex  # guards the rest; `count` is also read without it
    Letter* first
    Letter* last
    int64_t count
    Parker* reader  # the main thread, while it sleeps in a wait
    int readable_end  # of a pipe that holds one byte while there are letters; -1 until asked for
    int writable_end
    double last_pumped_at
    bint watched  # an alarm is armed, or has already warned of this backlog
    bint warned


cdef Letters letters
letters.mutex = lend_mutex()
letters.readable_end = letters.writable_end = -1


cdef bint watch_mailbox(Parker* parker) noexcept nogil:
    """Have a new letter wake this parker, or nobody. Return False if one is already there."""
    lock(letters.mutex)
    letters.reader = parker
    cdef bint empty = letters.count == 0
    unlock(letters.mutex)
    return empty


cdef void push_letter_locked(Letter* letter) noexcept nogil:
    if letters.count == 0:
        letters.first = letter
        if letters.writable_end >= 0:
            write_byte(letters.writable_end)
    else:
        letters.last.next = letter
    letters.last = letter
    store(&letters.count, letters.count + 1)
    if letters.reader != NULL:
        unpark(letters.reader)


cdef Letter* pop_letter_locked() noexcept nogil:
    cdef Letter* letter = letters.first
    letters.first = letter.next
    store(&letters.count, letters.count - 1)
    if letters.count == 0:
        if letters.readable_end >= 0:
            read_byte(letters.readable_end)
        if letters.warned:
            letters.warned = letters.watched = False
    return letter


def warn_of_unpumped_replies(count):
    logger.warning(
        "%d reply(s) have waited %g s for the main thread, which is busy or blocked in a call "
        "that does not pump. Wait through fastexec (task.result, fastexec.wait), call "
        "fastexec.check_synchronize(), or watch fastexec.synchronize_fileno() in your event loop.",
        count, UNPUMPED_WARNING_SECONDS,
    )


@cython.final
cdef class Mailbox(Alarm):
    # Only the main thread touches these
    cdef int depth
    cdef int64_t pumped

    cdef int post(self, TaskCore task) except -1:
        cdef Letter* letter = <Letter*>PyMem_RawCalloc(1, sizeof(Letter))
        cdef double now = monotonic()
        if letter == NULL:
            raise MemoryError()
        Py_INCREF(task)
        letter.task = <PyObject*>task
        letter.posted_at = now
        lock(letters.mutex)
        push_letter_locked(letter)
        cdef bint was_watched = letters.watched
        letters.watched = True
        unlock(letters.mutex)
        if not was_watched:
            try:
                clock.arm(self, now + UNPUMPED_WARNING_SECONDS)
            except RuntimeError:
                pass  # without a timer thread the warning is lost, but the reply is not
        return 0

    cdef bint pump_one(self) except -1:
        if load(&letters.count) == 0:
            return False
        cdef double now = monotonic()
        lock(letters.mutex)
        cdef Letter* letter = pop_letter_locked()
        letters.last_pumped_at = now
        unlock(letters.mutex)
        task = adopt(letter.task)
        PyMem_RawFree(letter)
        self.pumped += 1
        self.depth += 1
        try:
            run_reply(task)
        finally:
            self.depth -= 1
        return True

    cdef inline double patience(self) noexcept:
        return max(self.depth - EAGER_PUMP_DEPTH, 0) * PATIENCE_PER_LEVEL

    cdef int ring(self, Debts debts) except -1:
        cdef double now = monotonic()
        cdef double due = INFINITY
        lock(letters.mutex)
        cdef int64_t count = letters.count
        if count > 0:
            due = max(letters.first.posted_at, letters.last_pumped_at) + UNPUMPED_WARNING_SECONDS
        letters.watched = count > 0
        letters.warned = due <= now
        unlock(letters.mutex)
        if due <= now:
            debts.callbacks.add(warn_of_unpumped_replies, count)
        elif count > 0:
            clock.arm(self, due)
        return 0

    cdef int forget_parent_process(self) except -1:
        letters.first = letters.last = letters.reader = NULL
        letters.count = 0
        letters.watched = letters.warned = False
        clock.disarm(self)
        if letters.readable_end >= 0:
            unistd.close(letters.readable_end)
            unistd.close(letters.writable_end)
            letters.readable_end = letters.writable_end = -1
        return 0


cdef Mailbox mailbox = Mailbox()


def post_reply(TaskCore task):
    mailbox.post(task)


cdef bint has_pumped_since(void* mark) noexcept nogil:
    return mailbox.pumped > (<int64_t*>mark)[0]


def check_synchronize(timeout=0):
    """Run the replies that wait for the main thread, and return how many ran.

    If there are none, wait up to `timeout` seconds for the first.
    """
    cdef double deadline = checked_deadline(timeout)
    cdef int64_t mark = mailbox.pumped
    cdef Parker* nobody = NULL
    if not on_main_thread():
        raise RuntimeError("check_synchronize() must be called on the main thread")
    if load(&letters.count) == 0:
        wait_until(condition_of(letters.mutex, &nobody, has_pumped_since, &mark), deadline)
    # Only those already here, or busy workers could keep the caller for ever.
    for _ in range(load(&letters.count)):
        mailbox.pump_one()
    return mailbox.pumped - mark


def synchronize_fileno():
    """A descriptor that is readable while replies wait. Watch it, but do not read or close it."""
    cdef int[2] ends
    if letters.readable_end < 0:
        checked_call(open_nonblocking_pipe(ends))
        lock(letters.mutex)
        if letters.readable_end < 0:
            letters.readable_end, letters.writable_end = ends[0], ends[1]
            if letters.count > 0:
                write_byte(ends[1])
        unlock(letters.mutex)
        if letters.readable_end != ends[0]:
            unistd.close(ends[0])
            unistd.close(ends[1])
    return letters.readable_end
