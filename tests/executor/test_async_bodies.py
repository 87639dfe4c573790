"""Nothing awaits what the native API calls, so an `async def` there is an error."""

import functools

import pytest

import fastexec
from fastexec import futures
from support.bodies import echo


async def coroutine(*args):
    return 1


async def generator(*args):
    yield 1


class Service:
    method = coroutine

    async def __call__(self, token):
        return 1


@pytest.mark.parametrize(
    "function", [coroutine, generator, Service().method, functools.partial(coroutine, 1)]
)
@pytest.mark.parametrize(
    "use",
    [
        lambda executor, function: executor.submit(function),
        lambda executor, function: executor.submit(echo, function),
        lambda executor, function: executor.group().submit(function),
        lambda executor, function: executor.submit(echo).then(function),
        lambda executor, function: executor.submit(lambda _: fastexec.fork(function)).result(),
        lambda executor, function: executor.submit(lambda _: fastexec.defer(function)).result(),
        lambda executor, function: executor.timer(function, 1),
        lambda executor, function: fastexec.current_token().register(function),
        lambda executor, function: fastexec.Executor(initializer=function),
    ],
)
def test_it_is_refused_at_the_call(threads, function, use):
    with pytest.raises(TypeError, match="is the async function"):
        use(threads(1), function)


@pytest.mark.parametrize("body", [Service(), lambda token: coroutine(), lambda token: generator()])
def test_a_body_that_only_wraps_one_fails(executors, body):
    with pytest.raises(TypeError, match="nothing here awaits it"):
        executors(1).submit(body).result()


def test_the_standard_face_returns_the_coroutine_as_its_model_does(managed):
    made = managed(futures.ThreadPoolExecutor(1)).submit(coroutine).result()
    with pytest.raises(StopIteration, match="1"):
        made.send(None)
