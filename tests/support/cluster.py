"""A Dask cluster on loopback, started the ordinary way."""

import contextlib
import json
import os
import signal
import subprocess
import sys

from distributed import Client

from support.gates import PATIENCE, eventually


class Cluster:
    def __init__(self, folder, workers):
        self._folder = folder
        self._worker_count = workers
        self._processes = []
        self.address = "tcp://127.0.0.1:0"
        self.client = None

    def __enter__(self):
        try:
            self.restart()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *exc_info):
        self._stop()

    def restart(self):
        """At the same address, if it has had one."""
        self._stop()
        notice = self._folder / "scheduler.json"
        notice.unlink(missing_ok=True)
        port = self.address.rpartition(":")[2]
        self._start("scheduler", "--port", port, "--scheduler-file", notice, "--no-dashboard")
        eventually(lambda: notice.exists() and notice.read_text().endswith("}"))
        self.address = json.loads(notice.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        if self._worker_count:
            self.add_worker(self._worker_count)

    def add_worker(self, count=1, prefix=()):
        expected = len(self._processes) - 1 + count
        for _ in range(count):
            self._start("worker", self.address, "--nthreads=1", prefix=prefix)
        self.client.wait_for_workers(expected, timeout=PATIENCE)

    def kill_scheduler(self):
        self.client.close()
        self._processes[0].kill()

    def count_tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    def logs(self):
        return (self._folder / "dask.log").read_text()

    def _start(self, *arguments, prefix=()):
        loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
        with open(self._folder / "dask.log", "a") as log:
            process = subprocess.Popen(
                [*prefix, sys.executable, "-m", "dask", *arguments, *loopback],
                cwd="/",
                env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(self._folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)

    def _stop(self):
        if self.client is not None:
            self.client.close()
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
