"""Claims jobs, runs each in a child process, and records the result."""

import os

# OpenMP's threads otherwise spin while they wait, which on a busy machine costs several times the
# work itself. It reads this as it is loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "passive"
    # With no spinning at all, each step of a boosted tree waits for a thread to wake.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
