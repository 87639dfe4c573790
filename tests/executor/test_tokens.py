"""Tokens, sources, links and deadlines."""

import gc
import math
import pickle
import random
import threading
import time
import tracemalloc
import weakref

import pytest

from fastexec import (
    CancellationToken,
    CancellationTokenEx,
    CancellationTokenSource,
    CancellationTokenSourceEx,
    CancelReason,
    OperationCancelled,
)
from support.bodies import echo
from support.gates import PATIENCE, Gate, in_thread
from support.processes import run_script


def details(token):
    return token.reason, token.cancellation_message


def test_the_base_pair_is_minimal():
    source = CancellationTokenSource.new()
    token = source.token
    assert type(token) is CancellationToken
    assert [name for name in dir(token) if name[0] != "_"] == ["is_cancelled", "throw_if_cancelled"]
    assert not hasattr(source, "cancel_after")
    token.throw_if_cancelled()
    assert (token.is_cancelled, source.cancel(), source.cancel()) == (False, True, False)
    assert token.is_cancelled
    with pytest.raises(OperationCancelled, match="USER"):
        token.throw_if_cancelled()


def test_the_ex_pair_extends_it():
    source = CancellationTokenSource.new_ex()
    token = source.token
    assert isinstance(source, CancellationTokenSource)
    assert type(token) is CancellationTokenEx
    assert isinstance(token, CancellationToken)
    assert (*details(token), token.cancelled_at) == (None, None, None)
    before = time.monotonic()
    assert source.cancel_with_reason(CancelReason.SUPERSEDED, "newer")
    assert not source.cancel_with_reason(CancelReason.USER, "later")
    assert details(token) == (CancelReason.SUPERSEDED, "newer")
    assert before <= token.cancelled_at <= time.monotonic()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda source: source.cancel_with_reason("USER"), ValueError),
        (lambda source: source.cancel_with_reason(CancelReason.USER, 5), TypeError),
        (lambda source: source.cancel_after(-1), ValueError),
        (lambda source: source.cancel_after(math.nan), ValueError),
        (lambda source: source.token.register(5), TypeError),
        (lambda source: source.token.wait_for_cancellation(-1), ValueError),
        (lambda source: CancellationTokenSourceEx(source), TypeError),
        (lambda source: CancellationTokenSource(source.token), TypeError),
        (lambda source: CancellationTokenEx(), TypeError),
        (lambda source: pickle.dumps(source.token), TypeError),
    ],
)
def test_bad_calls_are_refused(call, error):
    source = CancellationTokenSourceEx()
    with pytest.raises(error):
        call(source)
    assert not source.token.is_cancelled


def test_one_canceller_wins_and_everyone_sees_its_details():
    sources = [CancellationTokenSourceEx() for _ in range(300)]
    barrier = threading.Barrier(len(CancelReason), timeout=PATIENCE)

    def race(reason):
        for source in sources:
            barrier.wait()
            yield source.cancel_with_reason(reason, reason.name), details(source.token)

    racers = [in_thread(list, race(reason)) for reason in CancelReason]
    for results in zip(*(join() for join in racers), strict=True):
        [winner] = [reason for reason, (won, _) in zip(CancelReason, results, strict=True) if won]
        assert {seen for _, seen in results} == {(winner, winner.name)}


def test_waiting():
    source = CancellationTokenSourceEx()
    assert not source.token.wait_for_cancellation(0.01)
    waiters = [in_thread(source.token.wait_for_cancellation) for _ in range(3)]
    source.cancel()
    assert [join() for join in waiters] == [True] * 3


class TestCallbacks:
    def test_each_runs_once_in_order_even_if_one_raises(self, caplog):
        source = CancellationTokenSourceEx()
        calls = []
        source.token.register(lambda token: calls.append(token.reason))
        source.token.register(lambda token: 1 / 0)
        source.token.register(calls.append)
        source.cancel()
        source.cancel()
        late = source.token.register(lambda token: calls.append("late"))
        assert calls == [CancelReason.USER, source.token, "late"]
        assert not late.unregister()
        assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]

    def test_unregistering(self):
        source = CancellationTokenSourceEx()
        calls = []
        with source.token.register(calls.append) as left:
            pass
        removed = source.token.register(calls.append)
        assert (removed.unregister(), removed.unregister(), left.unregister()) == (
            True,
            False,
            False,
        )
        source.token.register(lambda token: calls.append(later.unregister()))
        later = source.token.register(calls.append)
        source.cancel()
        assert calls == [True]

    def test_two_may_unregister_each_other_from_two_threads(self):
        sources = [CancellationTokenSourceEx(), CancellationTokenSourceEx()]
        both_running = threading.Barrier(2, timeout=PATIENCE)
        results = []

        def unregister(index):
            both_running.wait()
            results.append(registrations[index].unregister())
            both_running.wait()

        registrations = [
            sources[0].token.register(lambda token: unregister(1)),
            sources[1].token.register(lambda token: unregister(0)),
        ]
        for join in [in_thread(source.cancel) for source in sources]:
            join()
        assert results == [False, False]

    def test_one_that_races_with_the_canceller_runs_once(self):
        sources = [CancellationTokenSourceEx() for _ in range(500)]
        barrier = threading.Barrier(2, timeout=PATIENCE)
        calls = []
        canceller = in_thread(lambda: [(barrier.wait(), source.cancel()) for source in sources])
        for source in sources:
            barrier.wait()
            source.token.register(calls.append)
        canceller()
        assert sorted(calls, key=id) == sorted((source.token for source in sources), key=id)


class TestLinks:
    def test_a_child_inherits_from_any_parent_and_never_the_other_way(self):
        plain, extended = CancellationTokenSource(), CancellationTokenSourceEx()
        child, sibling = (CancellationTokenSourceEx(plain.token, extended.token) for _ in range(2))
        sibling.cancel()
        assert not extended.token.is_cancelled
        extended.cancel_with_reason(CancelReason.SHUTDOWN, "closing")
        assert details(child.token) == (CancelReason.SHUTDOWN, "closing")
        assert details(CancellationTokenSourceEx(extended.token).token) == details(child.token)
        assert not plain.token.is_cancelled

    def test_descendants_are_cancelled_before_any_callback_runs(self):
        parent = CancellationTokenSourceEx()
        seen = []
        parent.token.register(lambda token: seen.append(grandchild.is_cancelled))
        grandchild = CancellationTokenSourceEx(CancellationTokenSourceEx(parent.token).token).token
        parent.cancel()
        assert seen == [True]

    def test_a_dropped_child_is_freed(self):
        parent = CancellationTokenSourceEx()
        reference = weakref.ref(CancellationTokenSourceEx(parent.token, timeout=3600).token)
        assert reference() is None

    def test_a_callback_keeps_a_child_and_its_ancestors_linked(self):
        parent = CancellationTokenSourceEx()
        calls = []
        middle = CancellationTokenSourceEx(parent.token)
        CancellationTokenSourceEx(middle.token).token.register(calls.append)
        del middle
        gc.collect()
        parent.cancel()
        assert len(calls) == 1

    @pytest.mark.parametrize("kind", ["dropped", "cancelled", "task", "wait", "registration"])
    def test_a_long_lived_parent_does_not_grow(self, threads, kind):
        parent = CancellationTokenSourceEx().token
        executor = threads(1)
        use = {
            "dropped": lambda: CancellationTokenSourceEx(parent, timeout=3600),
            "cancelled": lambda: CancellationTokenSourceEx(parent, timeout=3600).cancel(),
            "task": lambda: executor.submit(echo, token=parent, timeout=3600).result(),
            "wait": lambda: parent.wait_for_cancellation(0),
            "registration": lambda: parent.register(id).unregister(),
        }[kind]
        use()  # without the GIL, a new thread's own tables grow with the code that is loaded
        tracemalloc.start()
        try:
            for _ in range(20_000):
                use()
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert held < 400_000  # 20 bytes a use

    @pytest.mark.parametrize("ending", ["root.cancel(); assert token.is_cancelled", "del root"])
    def test_a_very_long_chain_does_not_overflow_the_stack(self, ending):
        output = run_script(f"""
            from fastexec import CancellationTokenSourceEx
            root = CancellationTokenSourceEx()
            token = root.token
            for _ in range(400_000):
                token = CancellationTokenSourceEx(token).token
            {ending}
            del token
            print("ok")
        """)
        assert output == "ok"


class TestDeadlines:
    def test_a_deadline_cancels_with_timeout_and_not_early(self):
        before = time.monotonic()
        token = CancellationTokenSource.new_timeout(0.02).token
        assert token.wait_for_cancellation(PATIENCE)
        assert token.reason is CancelReason.TIMEOUT
        assert token.cancelled_at >= before + 0.02
        assert CancellationTokenSource.new_timeout(0).token.is_cancelled

    def test_a_later_call_replaces_the_deadline(self):
        sooner = CancellationTokenSourceEx(timeout=3600)
        sooner.cancel_after(0.01)
        later, removed = (CancellationTokenSourceEx(timeout=0.5) for _ in range(2))
        later.cancel_after(3600)
        removed.cancel_after(None)
        assert CancellationTokenSource.new_timeout(0.5).token.wait_for_cancellation(PATIENCE)
        assert [s.token.is_cancelled for s in (sooner, later, removed)] == [True, False, False]

    def test_shuffled_deadlines_fire_and_withdrawn_ones_do_not(self):
        shuffle = random.Random(1)
        sources = [CancellationTokenSourceEx(timeout=shuffle.uniform(100, 999)) for _ in range(999)]
        shuffle.shuffle(sources)
        for source in sources[:333]:
            source.cancel_after(None)
        for source in sources[666:]:
            source.cancel_after(shuffle.uniform(0.001, 0.05))
        assert all(source.token.wait_for_cancellation(PATIENCE) for source in sources[666:])
        assert not any(source.token.is_cancelled for source in sources[:666])

    def test_a_callback_fires_though_its_source_was_dropped(self):
        fired = threading.Event()
        CancellationTokenSource.new_timeout(0.1).token.register(lambda token: fired.set())
        gc.collect()
        assert fired.wait(PATIENCE)

    def test_neither_a_slow_callback_nor_a_full_pool_delays_one(self, threads, gate):
        executor = threads(1)
        executor.submit(gate)
        slow, source = Gate(), CancellationTokenSourceEx()
        source.token.register(slow)
        source.cancel_after(0.001)
        slow.await_arrival()
        child = CancellationTokenSourceEx(CancellationTokenSource.new_timeout(0.01).token)
        queued = executor.submit(echo, token=child.token)
        assert queued.wait_for(PATIENCE / 2)
        assert queued.token.reason is CancelReason.TIMEOUT
        slow.open()

    def test_all_share_one_thread(self):
        output = run_script("""
            import threading
            from fastexec import CancellationTokenSource
            print(threading.active_count())
            sources = [CancellationTokenSource.new_timeout(3600) for _ in range(100_000)]
            print(threading.active_count())
        """)
        assert output.split() == ["1", "2"]
