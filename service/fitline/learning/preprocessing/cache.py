"""What is costly to learn from some rows, kept for all the candidates that are fitted on them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from fitline.inference.compiled import Ints
from fitline.inference.schema import Schema
from fitline.learning.data.arrays import Data

T = TypeVar("T")

_MAX_BYTES = 2**28


@dataclass
class _Entry(Generic[T]):
    lock: Lock = field(default_factory=Lock)
    value: T | None = None
    nbytes: int = 0


class FitCache(Generic[T]):
    """It lasts as long as the job's schema. A second thread waits for the first one's result."""

    def __init__(self, nbytes: Callable[[T], int] = lambda _: 0) -> None:
        self._jobs: WeakKeyDictionary[Schema, dict[bytes, _Entry[T]]] = WeakKeyDictionary()
        self._lock, self._nbytes = Lock(), nbytes

    def get(self, data: Data, rows: Ints, learn: Callable[[], T]) -> T:
        key = hashlib.blake2b(data.row_numbers[rows].tobytes()).digest()
        with self._lock:
            entries = self._jobs.setdefault(data.schema, {})
            while key not in entries and sum(e.nbytes for e in entries.values()) > _MAX_BYTES:
                del entries[next(iter(entries))]
            entry = entries.setdefault(key, _Entry())
        with entry.lock:
            if entry.value is None:
                entry.value = learn()
                entry.nbytes = self._nbytes(entry.value)
            return entry.value
