# System calls, locks, threads and waiting. It knows nothing of tasks.
#
# Interface:
#   atomics: FREE_THREADED, DEBUG, load, store, load_byte, store_byte, store_pointer, exchange, add,
#     increment, replace, fence, sched_yield, Mutex, MUTEX_COUNT, mutexes, lock, unlock, take_latch,
#     release_latch, next_mutex, mutex_for
#   debug: locks_held, check_guarded_data, live_parkers, require
#   monotonic: monotonic, coarse_monotonic
#   syscalls: checked_call
#   compat: variables_of, is_async, has_weakrefs, class_member, FUTURE_STATES
#   references: adopt, live
#   parking: PyThread_get_thread_ident, PyThread_start_new_thread, open_nonblocking_pipe, Parker,
#     parker_new, parker_free, seconds_until, park, spin, spin_through_burst, add_sleeper_locked,
#     remove_sleeper_locked, wake_one_locked, wake_all_locked, write_byte, read_byte
#   threads: process_generation, current_greenlet, main_greenlet, main_thread_id, threads_are_green,
#     green_thread, may_run_signal_handlers, on_main_thread, WorkerBase, ThreadState,
#     thread_storage, pin_thread_state, this_thread, worker_here, check_stack
#   callbacks: logger, call_logged, is_meant_for_the_program, log_error
#   mailbox: mailbox
#   waiting: Condition, condition_of, wait_until, park_greenlet, wait_for_work, worker_to_cover,
#     sleep_until, Signal

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.stdio cimport fprintf, stderr
from libc.stdlib cimport abort
from posix cimport unistd

import _thread
import logging
import sys
import threading

from fastexec._core import green

include "atomics.pyx"
include "debug.pyx"
include "monotonic.pyx"
include "syscalls.pyx"
include "compat.pyx"
include "references.pyx"
include "parking.pyx"
include "threads.pyx"
include "callbacks.pyx"
include "mailbox.pyx"
include "waiting.pyx"
