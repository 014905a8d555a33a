"""Keys and model references, answered from memory and yet never out of date.

Whoever changes one raises the store's revision and waits SETTLE_S before answering. A process reads
the revision at least that often while requests come, so each request sees every answered change.
While the database cannot be reached, what was last known stands.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from fastapi.concurrency import run_in_threadpool

from fitline.store import keys, models
from fitline.store.errors import Unavailable
from fitline.store.keys import Keyring
from fitline.store.models import StoredModel
from fitline.store.store import SETTLE_S, Store

MAX_REFERENCES = 1024
IDLE_CHECK_S = 0.5
# How long a request waits to hear from the database, normally and during an outage.
PATIENCE_S = 2.0
OUTAGE_PATIENCE_S = 0.02


class Lookups:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision = store.revision()
        self.keyring = keys.keyring(store)
        self.check_at = 0.0
        """A request that arrives after this, by `time.monotonic`, must await `refresh`."""
        self._trusted_until = 0.0
        self._is_cut_off = False
        self._check: asyncio.Task[None] | None = None
        self._check_started_at = 0.0
        self._thread = ThreadPoolExecutor(1)
        self._models: dict[str, tuple[int, StoredModel]] = {}

    async def resolve(self, ref: str) -> StoredModel:
        revision, entry = self._revision, self._models.get(ref)
        if entry and (entry[0] == revision or self._is_cut_off):
            return entry[1]
        try:
            model = await run_in_threadpool(models.resolve, self._store, ref)
        except Exception as error:
            if not isinstance(error, Unavailable):
                self._models.pop(ref, None)
            raise
        if len(self._models) >= MAX_REFERENCES:
            del self._models[next(iter(self._models))]
        self._models[ref] = revision, model
        return model

    def forget(self, ids: set[str]) -> None:
        self._models = {ref: each for ref, each in self._models.items() if each[1].id not in ids}

    async def refresh(self) -> None:
        """Start the next check, and wait for it only if the last one is too old to trust."""
        arrived = monotonic()
        while True:
            if self._check is None or self._check.done():
                self._check_started_at = monotonic()
                self._check = asyncio.create_task(self._catch_up(self._check_started_at))
            if arrived <= self._trusted_until:
                return
            patience_s = OUTAGE_PATIENCE_S if self._is_cut_off else PATIENCE_S
            left_s = self._check_started_at + patience_s - monotonic()
            if left_s <= 0 or not (await asyncio.wait([self._check], timeout=left_s))[0]:
                self._is_cut_off = True
                return

    async def keep_up(self) -> None:
        """Check now and then without requests, so that an outage does not find old answers."""
        while True:
            await asyncio.sleep(IDLE_CHECK_S)
            await self.refresh()

    async def _catch_up(self, started_at: float) -> None:
        try:
            loop = asyncio.get_running_loop()
            self._revision, self.keyring = await loop.run_in_executor(self._thread, self._read)
            self._is_cut_off = False
        except Unavailable:
            self._is_cut_off = True
        finally:
            self._trusted_until = started_at + SETTLE_S
            self.check_at = started_at + SETTLE_S * 0.6

    def _read(self) -> tuple[int, Keyring]:
        revision = self._store.revision()
        return revision, self.keyring if revision == self._revision else keys.keyring(self._store)
