"""Loaded models, kept within a number of bytes. Any thread may ask for one."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from time import thread_time

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.intervals import Levels
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Schema
from fitline.store.loading import load_predictor, load_reference_rows
from fitline.store.models import StoredModel
from fitline.store.store import Store

LOADS_AT_ONCE = 4
# What a model's objects take beyond its arrays.
OVERHEAD_BYTES = 2**16
# A model is timed on made-up rows as it loads, with an interval that the fewest errors allow.
TIMED_ROWS, TIMED_INTERVAL = 64, 0.5
# What a quantile adds, at once and for each row.
QUANTILE_S, QUANTILE_ROW_S = 5e-5, 1e-7


class LoadedModel:
    """A model that is ready to answer: its lazy imports are done and its indexes built."""

    def __init__(self, store: Store, model: StoredModel) -> None:
        self._store, self._model = store, model
        self.id = model.id
        self.size = OVERHEAD_BYTES + model.files.predictor.size
        self.predictor = load_predictor(store, model)
        self._timings = [_timing(self.predictor, interval) for interval in (None, TIMED_INTERVAL)]

    @cached_property
    def reference(self) -> ReferenceRows:
        """Read at its first use, so keep that off the event loop."""
        reference = load_reference_rows(self._store, self._model)
        self.size += self._model.files.evidence.size
        return reference

    def seconds_for(
        self, rows: int, interval: float | None = None, quantiles: Levels = ()
    ) -> float:
        first_s, each_s = self._timings[interval is not None or bool(quantiles)]
        return first_s + (rows - 1) * each_s + len(quantiles) * (QUANTILE_S + rows * QUANTILE_ROW_S)


class ModelCache:
    """Each model is loaded once, however many ask for it together. The least used goes first."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._ready: OrderedDict[str, LoadedModel] = OrderedDict()
        self._loading: dict[str, Future[LoadedModel]] = {}
        self._loaders = ThreadPoolExecutor(LOADS_AT_ONCE)

    async def get(self, model: StoredModel) -> LoadedModel:
        return self._known(model) or await asyncio.shield(asyncio.wrap_future(self._start(model)))

    def wait_for(self, model: StoredModel) -> LoadedModel:
        """`get` for code that is not on the event loop."""
        return self._known(model) or self._start(model).result()

    def ids(self) -> list[str]:
        with self._lock:
            return list(self._ready)

    def forget(self, ids: Iterable[str]) -> None:
        with self._lock:
            for id_ in ids:
                self._ready.pop(id_, None)

    def _known(self, model: StoredModel) -> LoadedModel | None:
        with self._lock:
            if loaded := self._ready.get(model.id):
                self._ready.move_to_end(model.id)
            return loaded

    def _start(self, model: StoredModel) -> Future[LoadedModel]:
        with self._lock:
            if model.id not in self._loading:
                self._loading[model.id] = self._loaders.submit(self._load, model)
            return self._loading[model.id]

    def _load(self, model: StoredModel) -> LoadedModel:
        try:
            loaded = self._known(model) or LoadedModel(self._store, model)
            with self._lock:
                self._ready[model.id] = loaded
                size = sum(each.size for each in self._ready.values())
                while size > self._store.settings.model_cache_bytes and len(self._ready) > 1:
                    size -= self._ready.popitem(last=False)[1].size
            return loaded
        finally:
            with self._lock:
                del self._loading[model.id]


@cache
def cache_of(store: Store) -> ModelCache:
    return ModelCache(store)


def _timing(predictor: Predictor, interval: float | None) -> tuple[float, float]:
    """The seconds that one row takes, and at most each further row."""
    rows = _made_up_rows(predictor.schema)

    def timed(count: int) -> float:
        started = thread_time()
        with suppress(BadInput):
            predictor.answer(rows[:count], interval)
        return thread_time() - started

    each_s = min(timed(TIMED_ROWS), timed(TIMED_ROWS)) / TIMED_ROWS
    return timed(1), each_s


def _made_up_rows(schema: Schema) -> Floats:
    """Rows spread over the training range, and missing in the columns that have none."""
    lows, highs = schema.training_range
    shares = np.random.default_rng(0).random((TIMED_ROWS, len(lows)))
    with np.errstate(invalid="ignore"):
        rows: Floats = lows * (1 - shares) + highs * shares
    return rows
