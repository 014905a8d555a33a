"""Claims jobs, runs each in a child process, and records the result."""

import os

# OpenMP's threads otherwise spin while they wait, which on a busy machine costs several times the
# work itself. It reads this as it is loaded.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
