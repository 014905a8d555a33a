"""Settings of the interpreter, the allocator and the kernel that suit a serving process."""

import resource
import sys
from contextlib import suppress

import chardet
import numpy as np
from threadpoolctl import threadpool_limits

# How long a thread that is reading a large request may keep the event loop waiting.
SWITCH_INTERVAL_S = 0.0005


def tune_process() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # Large requests are spread over the cores by rows, and idle BLAS threads would spin.
    threadpool_limits(1, user_api="blas")
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands
    # each piece of a body back to the kernel, which doubles the time to receive it.
    np.empty(2**24, np.uint8)
    # Its tables load at its first call. Uploads that came together would each load them.
    chardet.detect(b"a")
    # Each client holds a socket open and may have a spool, and a Mac allows only 256 files.
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
