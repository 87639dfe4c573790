# Workers, admission and shutdown. No other layer takes a pool's lock.

cimport cython
from cpython.contextvars cimport (
    PyContext_Copy,
    PyContext_CopyCurrent,
    PyContext_Enter,
    PyContext_Exit,
)
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XINCREF
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport abort

import copy
import os
import weakref
from types import MappingProxyType

from fastexec._compat import holds_up_all_threads
from fastexec._core import green
from fastexec._core.errors import ExecutorShutdown, OperationCancelled, QueueFull, describe
from fastexec._core.thread_set import ThreadSet
from fastexec._core.values import Dispatch, ExecutorStats, Priority, TaskSnapshot

include "task_queue.pyx"
include "contexts.pyx"
include "payloads.pyx"
include "continuations.pyx"
include "promises.pyx"
include "runner.pyx"
include "worker.pyx"
include "fork_join.pyx"
include "blocking.pyx"
include "reentrancy.pyx"
include "scheduler.pyx"
include "executors.pyx"
include "scopes.pyx"
include "lifetime.pyx"
include "helper.pyx"
include "debug.pyx"
