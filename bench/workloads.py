"""The bodies and loops that every executor is timed on. Worker processes import this."""

from fastexec import Dispatch, Priority, fork

TABLE = {number: number for number in range(100_000)}


def look_up(token, key):
    return TABLE[key % 100_000]


def identity(x):
    return x


def native_identity(token, x):
    return x


def six_megabytes(x):
    return b"x" * 6_000_000


def native_six_megabytes(token, x):
    return six_megabytes(x)


def ignore(task):
    pass


def burst(pool, count, body=identity):
    futures = [pool.submit(body, number) for number in range(count)]
    return [future.result() for future in futures]


def native_burst(executor, count, body=native_identity):
    tasks = [executor.submit(body, args=(number,)) for number in range(count)]
    return [task.result() for task in tasks]


def native_burst_with_replies(executor, count, dispatch=Dispatch.WORKER):
    priorities = list(Priority)
    tasks = [
        executor.submit(native_identity, ignore, priorities[number & 3], dispatch, args=(number,))
        for number in range(count)
    ]
    results = [task.result() for task in tasks]
    executor.wait_for_idle()
    return results


def round_trips(pool, count, body=identity):
    for number in range(count):
        pool.submit(body, number).result()


def native_round_trips(executor, count, body=native_identity):
    for number in range(count):
        executor.submit(body, args=(number,)).result()


def fibonacci(token, n):
    return n if n < 2 else fibonacci(token, n - 1) + fibonacci(token, n - 2)


def forking_fibonacci(token, n, smallest_fork=2):
    if n < smallest_fork:
        return fibonacci(token, n)
    other = fork(forking_fibonacci, n - 1, smallest_fork)
    return forking_fibonacci(token, n - 2, smallest_fork) + other.join()
