# `await task`.

cdef object pumping_loops = weakref.WeakSet()


def wait_in_loop(TaskCore task):
    """A generator for `__await__`. From now on, a loop on the main thread also pumps replies."""
    import asyncio  # slow to import

    task.check_awaitable()
    loop = asyncio.get_running_loop()
    if loop not in pumping_loops and threading.current_thread() is threading.main_thread():
        loop.add_reader(duplicate(synchronize_fileno(), os.getpid()), check_synchronize)
        pumping_loops.add(loop)
    if not task.done():
        done = loop.create_future()
        notify = functools.partial(notify_loop, done)
        task.add_done_callback(notify)
        try:
            yield from done
        except asyncio.CancelledError:
            remove_done_callback(task, notify)  # or a running task would keep the loop alive
            task.cancel()
            raise
    return task.result()


@functools.cache
def duplicate(descriptor, process_id):
    # A loop keeps one reader per descriptor, and the program may be watching the original.
    return os.dup(descriptor)


def notify_loop(done, task):
    try:
        done.get_loop().call_soon_threadsafe(resolve_unless_cancelled, done)
    except RuntimeError:
        pass  # the loop has closed, so nobody is waiting


def resolve_unless_cancelled(done):
    if not done.cancelled():
        done.set_result(None)
