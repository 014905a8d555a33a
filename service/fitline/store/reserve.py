"""Disk space that is set aside beside SQLite's file, since even a deletion must be written."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Twice what SQLite's log grows to before it is moved into the database.
RESERVE_BYTES = 8 * 2**20
MAX_SHARE_OF_DISK = 1 / 8
BLOCK_BYTES = 2**16


class Reserve:
    def __init__(self, database: Path) -> None:
        self._path = database.with_name(f"{database.name}-reserve")

    def keep(self) -> None:
        """Set the space aside, if that leaves as much again."""
        with suppress(OSError), self._locked() as file:
            if shutil.disk_usage(self._path).free >= 2 * self._shortfall(file):
                self._fill(file)

    def release(self) -> None:
        with suppress(OSError), self._locked() as file:
            file.truncate(0)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Free the space for the block, then take back what is left before an upload does."""
        with self._locked() as file:
            file.truncate(0)
            try:
                yield
            finally:
                with suppress(OSError):
                    self._fill(file)

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        with self._path.open("ab", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file

    def _shortfall(self, file: BinaryIO) -> int:
        wanted = min(RESERVE_BYTES, int(MAX_SHARE_OF_DISK * shutil.disk_usage(self._path).total))
        return wanted - os.fstat(file.fileno()).st_size

    def _fill(self, file: BinaryIO) -> None:
        for _ in range(self._shortfall(file) // BLOCK_BYTES):
            file.write(os.urandom(BLOCK_BYTES))  # Zeros take no room on a disk that compresses.
