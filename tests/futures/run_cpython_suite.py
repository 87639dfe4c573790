"""Runs CPython's own test_concurrent_futures against fastexec.futures."""

import concurrent.futures
import importlib
import sys
import unittest

import fastexec.futures

# The rest must pass. None of these tests documented behaviour, except that a crash breaks the
# pool, which fastexec deliberately does not.
LEFT_OUT = {
    "its calls cannot be pickled, so one that has failed may free its worker for the next": [
        "ForkserverProcessPoolShutdownTest.test_processes_terminate",
        "SpawnProcessPoolShutdownTest.test_processes_terminate",
        "ForkserverProcessPoolExecutorTest.test_saturation",
        "SpawnProcessPoolExecutorTest.test_saturation",
    ],
    "a crash fails one task, and the pool goes on": ["test_killed_child"],
    "a failure to unpickle fails one task, with the error itself": [
        "test_error_at_task_unpickle",
        "test_exit_at_task_unpickle",
        "test_error_during_result_unpickle_in_result_handler",
        "test_exit_during_result_unpickle_in_result_handler",
    ],
    "it needs the standard process pool's private manager thread or queues": [
        "ProcessPoolShutdownTest.test_del_shutdown",
        "ProcessPoolShutdownTest.test_shutdown_no_wait",
        "test_shutdown_deadlock_pickle",
        "test_python_finalization_error",
    ],
}

# At the top level, so that spawned workers, which import this script, get it too.
for name in ("ThreadPoolExecutor", "ProcessPoolExecutor", "wait", "as_completed"):
    setattr(concurrent.futures, name, getattr(fastexec.futures, name))


def redirect_scripts():
    """Some tests run a script that imports the standard package by name."""
    from test.support import script_helper

    run = script_helper.assert_python_ok
    prelude = f"import sys; sys.path[:] = {sys.path!r}\n"  # it isolates them from PYTHONPATH
    script_helper.assert_python_ok = lambda option, script: run(
        option, prelude + script.replace("from concurrent.futures", "from fastexec.futures")
    )


def main(module_name):
    redirect_scripts()
    module = importlib.import_module(f"test.test_concurrent_futures.{module_name}")
    left_out = tuple(name for names in LEFT_OUT.values() for name in names)
    suite = unittest.TestSuite(
        each
        for case in unittest.defaultTestLoader.loadTestsFromModule(module)
        for each in case
        if not each.id().endswith(left_out)
    )
    result = unittest.TextTestRunner().run(suite)
    return 0 if result.wasSuccessful() and result.testsRun > len(result.skipped) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
