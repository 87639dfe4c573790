# Tasks and their replies. A task reaches its scheduler only through TaskOwner.
#
# Interface:
#   owner: TaskOwner
#   observers: Observers, announce, run_done_callbacks
#   extras: extras_of, name_of, expect_reader
#   task: NO_ARGS, pack_arguments, unpack_arguments, TaskCore, TaskTimeout
#   followers: add_follower, pass_on_outcome, pass_to
#   collector: PyObject_IS_GC, Py_REFCNT, hide_from_collector, show_to_collector,
#     show_to_collector_later
#   replies: run_reply, unpumped_warning, post_reply
#   future: Task, allocate_task

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import _thread
import atexit
import collections
import functools
import gc
import logging
import os
import threading
import weakref
from concurrent.futures import Future, InvalidStateError
from types import BuiltinFunctionType, FunctionType, GetSetDescriptorType, MethodType

from fastexec._compat import StandardWaiter
from fastexec._core.errors import describe
from fastexec._core.values import Dispatch

include "owner.pyx"
include "observers.pyx"
include "extras.pyx"
include "task.pyx"
include "followers.pyx"
include "collector.pyx"
include "replies.pyx"
include "awaiting.pyx"
include "future.pyx"
