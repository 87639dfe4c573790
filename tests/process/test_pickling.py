"""What can be sent to a worker, and what comes back."""

import contextvars
import sys
import threading

import pytest

from support import bodies
from support.processes import run_script


def test_a_remote_traceback_is_the_cause(processes):
    def faraway(token):
        raise KeyError("lost")

    error = processes(1).submit(faraway).exception()
    assert (type(error), error.args) == (KeyError, ("lost",))
    assert "in faraway" in str(error.__cause__)


def test_an_unpicklable_initializer_is_refused_at_the_call(processes):
    with pytest.raises(TypeError, match="pickle"):
        processes(1, initializer=print, initargs=(threading.Lock(),))


def test_workers_are_fresh_interpreters(processes, monkeypatch):
    monkeypatch.setattr(bodies, "STATE", "changed in the parent")
    executor = processes(1)
    assert executor.submit(bodies.get_state).result() == "as imported"
    assert not executor.submit(lambda token: "pytest" in sys.modules).result()


def test_a_lambda_sees_what_an_importable_initializer_set(processes):
    executor = processes(1, initializer=bodies.set_state, initargs=("initialized",))
    assert executor.submit(bodies.make_state_reader()).result() == "initialized"


def test_one_task_never_sees_anothers_context(processes):
    def body(token):
        variable = vars(sys).setdefault("variable", contextvars.ContextVar("variable", default=0))
        variable.set(variable.get() + 1)
        return variable.get()

    executor = processes(1)
    assert [executor.submit(body).result() for _ in range(2)] == [1, 1]


def test_a_script_needs_no_main_guard_and_its_globals_behave():
    output = run_script("""
        import functools, fastexec
        print("imported once")
        MODEL, CACHE, SCALE = None, {}, 1

        def load():
            global MODEL
            MODEL = "loaded"
            CACHE["warm"] = True

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def body(token):
            return MODEL, CACHE, SCALE * fibonacci(10)

        with fastexec.ProcessExecutor(1, initializer=load) as executor:
            print(executor.submit(body).result())
            SCALE = 2
            print(executor.submit(body).result())
            def fibonacci(n):
                return -1
            print(executor.submit(body).result(), MODEL, CACHE)
    """)
    assert output.splitlines() == [
        "imported once",
        "('loaded', {'warm': True}, 55)",
        "('loaded', {'warm': True}, 110)",
        "('loaded', {'warm': True}, -2) None {}",
    ]


def test_a_scripts_classes_come_home_as_themselves_and_unharmed():
    output = run_script("""
        import dataclasses, enum, fastexec
        UNIT = "mm"

        class Side(enum.Enum):
            LEFT = 1

        class Refusal(Exception):
            pass

        @dataclasses.dataclass
        class Point:
            x: int
            side: Side
            def label(self):
                return f"{self.x} {UNIT}"

        def refuse(token):
            raise Refusal

        with fastexec.ProcessExecutor(1) as executor:
            move = lambda token, point: Point(point.x + 1, point.side)
            point = executor.submit(move, args=[Point(1, Side.LEFT)])
            assert point.result() == Point(2, Side.LEFT)
            assert type(executor.submit(refuse).exception()) is Refusal
        UNIT = "cm"
        print(point.result().label())
    """)
    assert output == "2 cm"


def test_it_works_inside_a_daemonic_process():
    output = run_script("""
        import multiprocessing, fastexec
        def work():
            print(fastexec.ProcessExecutor(1).submit(lambda token: "worked").result(), flush=True)
        process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        process.start()
        process.join()
        assert process.exitcode == 0
    """)
    assert output == "worked"


def test_a_function_that_is_sent_again_follows_every_change():
    output = run_script("""
        import fastexec
        SCALE = 1
        def helper(number, offset=0):
            return SCALE * number + offset
        def body(token):
            return helper(10)

        with fastexec.ProcessExecutor(1) as executor:
            show = lambda: print(executor.submit(body).result(), executor.submit(body).result())
            for SCALE in (1, 2, 1):
                show()
            helper.__defaults__ = (5,)
            show()
            helper = lambda number: -number
            show()
    """)
    assert output.splitlines() == ["10 10", "20 20", "10 10", "15 15", "-10 -10"]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in Python 3.15")
def test_a_scripts_function_may_use_lazy_imports():
    output = run_script("""
        lazy import json, no_such_module
        lazy import xml.dom.minidom, xml.sax.saxutils
        lazy from fractions import Fraction
        import fastexec
        def helper():
            return json.dumps([1])
        def body(token, uses_missing):
            if uses_missing:
                no_such_module.call()
            return helper(), Fraction(1, 2), xml.dom.minidom.__name__, xml.sax.saxutils.escape("<")
        with fastexec.ProcessExecutor(1) as executor:
            print(*executor.submit(body, args=[False]).result())
            print(executor.submit(body, args=[True]).exception())
    """)
    assert output.splitlines() == [
        "[1] 1/2 xml.dom.minidom &lt;",
        "No module named 'no_such_module'",
    ]
