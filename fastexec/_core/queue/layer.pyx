# The lanes, deques and counters of one pool. It is all C data, and needs no GIL.
#
# Interface:
#   lanes: LANE_COUNT, NEW, QUEUED, RUNNING, SUCCEEDED, FAILED, CANCELLED, IN_LANE, IN_DEQUE,
#     DELAYED, DORMANT, OUTSIDE, KILL_AFTER_GRACE, KILL, JobList, Job, Deque, append_job,
#     remove_job, is_done
#   pool: UNBOUNDED, Admission, ACCEPTED, NEEDS_THREAD, CLOSED, Pool, used_slots_locked,
#     free_slots_locked, runnable_locked, can_start_locked, has_room_locked, lacks_thread_locked,
#     is_quiet_locked, is_idle_locked, notify_locked, admit_locked, fork_locked, add_dormant_locked,
#     release_locked, choose_locked, start_locked, decide_locked, complete_locked, withdraw_locked,
#     take_out_locked, replied_locked, block_locked, unblock_locked, register_thread_locked,
#     retire_locked, leave_locked, resize_locked, close_locked, reset_inherited_pool

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

include "lanes.pyx"
include "pool.pyx"
