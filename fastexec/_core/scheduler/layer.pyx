# Workers, admission and shutdown. No other layer takes a pool's lock.

cimport cython
from cpython.contextvars cimport (
    PyContext_Copy,
    PyContext_CopyCurrent,
    PyContext_Enter,
    PyContext_Exit,
)
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_CheckExact, PyCapsule_GetName, PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF, Py_XINCREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport abort

import copy
import os
import weakref
from types import GenericAlias, MappingProxyType

from fastexec._compat import holds_up_all_threads
from fastexec._core import green
from fastexec._core.errors import (
    ExecutorShutdown,
    KernelError,
    OperationCancelled,
    QueueFull,
    describe,
)
from fastexec._core.retry import Retry
from fastexec._core.thread_set import ThreadSet
from fastexec._core.values import Dispatch, ExecutorStats, Percentiles, Priority, TaskSnapshot

include "task_queue.pyx"
include "contexts.pyx"
include "payloads.pyx"
include "continuations.pyx"
include "promises.pyx"
include "runner.pyx"
include "retries.pyx"
include "tracing.pyx"
include "worker.pyx"
include "fork_join.pyx"
include "blocking.pyx"
include "reentrancy.pyx"
include "stats.pyx"
include "scheduler.pyx"
include "executors.pyx"
include "loops.pyx"
include "mapping.pyx"
include "scopes.pyx"
include "lifetime.pyx"
include "helper.pyx"
include "debug.pyx"
