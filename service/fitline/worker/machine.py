"""What this machine, or the container on it, allows a process."""

import ctypes
import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path

import psutil

from fitline.errors import Problem


def usable_cores(root: Path = Path("/")) -> int:
    import joblib

    limits = [int(joblib.cpu_count())]
    for group in _cgroups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((group / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    limits = [psutil.virtual_memory().total]
    for group in _cgroups(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((group / name).read_text()))
    return min(limits)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, in version 2 and in version 1."""
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount = root / "sys/fs/cgroup" / (controller if controllers else "")
                own = Path(name.lstrip("/"))
                yield from (mount / group for group in (own, *own.parents))


def check_openmp() -> None:
    """LightGBM's library is loaded alone, which takes no time beside importing it."""
    package = Path(str(distribution("lightgbm").locate_file("lightgbm")))
    for library in package.glob("lib/lib_lightgbm.*"):
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            remedy = (
                "`brew install libomp`"
                if sys.platform == "darwin"
                else "`apt-get install libgomp1` or `dnf install libgomp`"
            )
            detail = f"Training needs OpenMP's library. Install it with {remedy}.\n{error}"
            raise Problem("no_openmp", detail) from None


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For imports. The collector spends no time on what they make, then or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def end_with_parent(by: signal.Signals) -> None:
    """Signal this process when the one that started it ends, however that happens."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), by)

    threading.Thread(target=watch, daemon=True).start()
