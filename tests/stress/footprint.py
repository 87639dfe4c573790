"""What this process holds."""

import gc
import math
import mmap
import os
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from support.processes import open_descriptors

# The same for a run of any size: room for the interpreter's cache of attribute names, which
# keeps up to 4,096 strings, and for the allocators' slack.
SPARE_BLOCKS = 6_000
# AddressSanitizer holds on to freed memory, and to a record of every thread there has been.
SPARE_MEBIBYTES = math.inf if "ASAN_OPTIONS" in os.environ else 48


class Footprint(NamedTuple):
    threads: int
    descriptors: int
    python_blocks: int
    resident_mebibytes: int

    @classmethod
    def take(cls):
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return cls(
            # The clock's helper comes and goes in its own time.
            sum("fastexec-callbacks" not in thread.name for thread in threading.enumerate()),
            open_descriptors(),
            sys.getallocatedblocks(),
            pages * mmap.PAGESIZE >> 20,
        )

    def assert_no_larger_than(self, first):
        assert self.threads <= first.threads, (first, self)
        assert self.descriptors <= first.descriptors, (first, self)
        assert self.python_blocks <= first.python_blocks + SPARE_BLOCKS, (first, self)
        assert self.resident_mebibytes <= first.resident_mebibytes + SPARE_MEBIBYTES, (first, self)
