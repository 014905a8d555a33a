"""Threads for long work, in a pool for each kind, so that no kind can starve another."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Literal, TypeVar

from anyio import CapacityLimiter, Semaphore, to_thread

from fitline.cancellation import checkpoint

T = TypeVar("T")

Pool = Literal["upload", "plan", "predict", "explain", "picture", "export"]

# The large work that runs at once. It bounds the memory, and the share of the interpreter.
POOL_SIZES: dict[Pool, int] = {
    "upload": 2,
    "plan": 2,
    "predict": 2,
    "explain": 2,
    "picture": 2,
    "export": 1,
}
# Small work has this many more threads in each pool, so it never waits behind large work.
SMALL_POOL_SIZE = 4

_has_turn = ContextVar("has_turn", default=False)


class Pools:
    def __init__(self) -> None:
        self._turns = {
            (pool, is_small): Semaphore(SMALL_POOL_SIZE if is_small else size, fast_acquire=True)
            for pool, size in POOL_SIZES.items()
            for is_small in (True, False)
        }
        # Turns are the only limit. The default one is left to the database's short calls.
        self._threads = CapacityLimiter(float("inf"))

    async def run(
        self, pool: Pool, work: Callable[..., T], *args: object, is_small: bool = False
    ) -> T:
        """Call `work` on a thread when its turn comes, unless the caller has gone by then."""
        async with self.turn(pool, is_small):
            checkpoint()
            return await to_thread.run_sync(work, *args, limiter=self._threads)

    @asynccontextmanager
    async def turn(self, pool: Pool, is_small: bool = False) -> AsyncIterator[None]:
        """One turn for several steps, between which memory is held. Each `run` inside shares it."""
        if _has_turn.get():
            yield
            return
        async with self._turns[pool, is_small]:
            token = _has_turn.set(True)
            try:
                yield
            finally:
                _has_turn.reset(token)
