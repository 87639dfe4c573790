"""The compiled scheduler. README.md, beside this file, has its protocol and invariants."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.contextvars cimport (
    PyContext_Copy,
    PyContext_CopyCurrent,
    PyContext_Enter,
    PyContext_Exit,
)
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawRealloc
from cpython.object cimport PyObject, PyTypeObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc cimport errno
from libc.math cimport INFINITY, floor, isnan
from libc.stdint cimport int64_t, uint8_t
from libc.stdio cimport fprintf, stderr
from libc.stdlib cimport abort
from libc.string cimport memcpy, memset
from posix cimport mman, unistd

from fastexec.cancellation cimport CancelFlag, is_cancelled

import _thread
import collections
import copy
import functools
import gc
import logging
import operator
import os
import sys
import threading
import weakref
from concurrent.futures import Future, InvalidStateError
from concurrent.futures._base import _Waiter as StandardWaiter
from types import GetSetDescriptorType, MappingProxyType

from fastexec._core import green
from fastexec._core.errors import ExecutorShutdown, OperationCancelled, QueueFull, describe
from fastexec._core.roster import Roster, holds_up_all_threads
from fastexec._core.values import (
    CancelReason,
    Dispatch,
    ExecutorStats,
    Priority,
    TaskSnapshot,
    TaskState,
)

# C data, usable without the GIL
include "atomics.pyx"
include "monotonic.pyx"
include "parking.pyx"
include "pauses.pyx"
include "lanes.pyx"
include "pool.pyx"

# Python objects around it
include "arguments.pyx"
include "syscalls.pyx"
include "contexts.pyx"
include "threads.pyx"
include "waiting.pyx"
include "debts.pyx"
include "heap.pyx"
include "clock.pyx"
include "interests.pyx"
include "tokens.pyx"
include "sources.pyx"
include "event.pyx"
include "shared_tokens.pyx"
include "observers.pyx"
include "task.pyx"
include "future.pyx"
include "collector.pyx"
include "payloads.pyx"
include "continuations.pyx"
include "replies.pyx"
include "runner.pyx"
include "worker.pyx"
include "forks.pyx"
include "scheduler.pyx"
include "faces.pyx"
include "scopes.pyx"
include "lifetime.pyx"
include "debug.pyx"
