# Tokens, their sources, and the clock that serves their deadlines.
#
# Interface:
#   pending: Withdrawable, PendingCallbacks, run_own_pending_callbacks
#   pauses: pauses
#   clock: Alarm, Ticker, clock, finish_cancellation
#   tokens: CancellationToken, CancellationTokenEx, CancellationRegistration, new_token,
#     checked_token
#   token_sources: TokenLinks, CancellationTokenSourceEx
#   current: end_body, current_token
#   shared_tokens: next_step_of, count_items_as_steps

cimport cython
from cpython.mem cimport PyMem_RawRealloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.math cimport INFINITY, floor
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix cimport mman, unistd

from fastexec.cancellation cimport CancelFlag, is_cancelled

import _thread
import collections
import functools
import operator
import os
import threading
import weakref

from fastexec._core import green
from fastexec._core.errors import OperationCancelled

include "pending.pyx"
include "heap.pyx"
include "pauses.pyx"
include "clock.pyx"
include "tokens.pyx"
include "token_sources.pyx"
include "event.pyx"
include "current.pyx"
include "shared_tokens.pyx"
