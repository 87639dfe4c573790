# The lanes, deques and counters of one pool. It is all C data, and needs no GIL.
#
# Interface:
#   durations: Durations, add_durations, percentile_of
#   lanes: LANE_COUNT, NEW, QUEUED, RUNNING, SUCCEEDED, FAILED, CANCELLED, IN_LANE, IN_DEQUE,
#     PRIVATE, PAUSED, DELAYED, DORMANT, OUTSIDE, KILL_AFTER_GRACE, KILL, IF_UNREAD, AT_ONCE, NEVER,
#     JobList, Job, Deque, append_job, remove_job, is_done
#   pool: UNBOUNDED, Admission, ACCEPTED, NEEDS_THREAD, CLOSED, Pool, used_slots_locked,
#     free_slots_locked, runnable_locked, can_start_locked, has_room_locked, lacks_thread_locked,
#     is_quiet_locked, is_idle_locked, notify_locked, admit_locked, fork_locked, add_dormant_locked,
#     release_locked, choose_locked, start_locked, decide_locked, complete_locked, pause_locked,
#     resume_locked, withdraw_locked, take_out_locked, replied_locked, block_locked, unblock_locked,
#     register_thread_locked, retire_locked, leave_locked, resize_locked, close_locked,
#     reset_inherited_pool
#   forks: push_private_latched, start_private_latched, end_private_latched, share_locked,
#     update_demand_locked, stop_forking_locked, share_all_locked, claim_locked,
#     could_take_forks_locked
#   loops: Loop, run_chunk, is_outranked, set_deadline, join_loop_locked, leave_loop_locked

from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

include "durations.pyx"
include "lanes.pyx"
include "pool.pyx"
include "forks.pyx"
include "loops.pyx"
