"""C functions for parallel_for(), compiled on first use."""

import ctypes
import functools
import subprocess
import tempfile

_SOURCE = """
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#define load(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define add(word) __atomic_add_fetch(&(word), 1, __ATOMIC_SEQ_CST)

typedef struct { int64_t entered, left, allowed, failing_start; } Gate;

int count_visits(int64_t *visits, size_t start, size_t stop) {
    for (; start < stop; start++) add(visits[start]);
    return 0;
}

/* The chunk at `start` ends once more than that many are allowed. */
int pass_gate(Gate *gate, size_t start, size_t stop) {
    add(gate->entered);
    while (load(gate->allowed) <= (int64_t)start) usleep(100);
    add(gate->left);
    return gate->failing_start == (int64_t)start ? -7 : 0;
}

/* Open the gate, and wait for that many chunks. Whether it keeps the GIL is up to its caller. */
int open_and_await(Gate *gate, int64_t count) {
    __atomic_store_n(&gate->allowed, count, __ATOMIC_SEQ_CST);
    for (int tries = 0; tries < 100000 && load(gate->left) < count; tries++) usleep(100);
    return load(gate->left);
}
"""


class Gate(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("entered", "left", "allowed", "failing_start")]

    def __init__(self, allowed=0, failing_start=-1):
        super().__init__(0, 0, allowed, failing_start)

    def open(self):
        self.allowed = 1 << 62


@functools.cache
def kernels():
    """A PyDLL, so calling one of them from Python keeps the GIL."""
    return compiled(_SOURCE, ctypes.PyDLL)


def compiled(source, loader=ctypes.CDLL, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-shared", "-fPIC", "-O2", *options, "-xc", "-", "-o", f"{folder}/k.so"]
        subprocess.run(command, input=source, text=True, check=True)
        return loader(f"{folder}/k.so")
