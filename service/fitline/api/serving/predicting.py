"""The one way from a request's rows to its reply, whatever protocol it came by.

Work that takes less than a trip to a thread is done on the event loop. The rest is kept off it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from fastapi import Response

from fitline.api.service import Service
from fitline.api.serving.model_cache import LoadedModel, cache_of
from fitline.api.serving.replies import JsonReply, Reply
from fitline.api.serving.rows import RowSource
from fitline.api.spool import SMALL_BYTES, Share, Spool
from fitline.cancellation import checkpoint
from fitline.errors import Notice, TooLarge
from fitline.inference.compiled import Floats
from fitline.inference.intervals import Levels
from fitline.inference.outputs import check_quantile_count
from fitline.inference.predictor import Answer, merged_notices
from fitline.inference.schema import Raw
from fitline.worker.machine import usable_cores

# The most that the event loop predicts itself, and the most that counts as small work.
QUICK_S, QUICK_CELLS = 0.002, 2**15
SMALL_S, SMALL_CELLS = 0.25, 2**18
SMALL_ROWS_TO_EXPLAIN = 8
WORTH_MORE_CORES_S = 0.004
# How long predicting goes on without asking whether its caller has gone.
STEP_S = 0.25

_cores = cache(usable_cores)

NewReply = Callable[[Spool], Reply]


class Question(NamedTuple):
    """A model, and what is asked of it for each row."""

    model: LoadedModel
    interval: float | None = None
    quantiles: Levels = ()

    def seconds_for(self, rows: int) -> float:
        return self.model.seconds_for(rows, self.interval, self.quantiles)

    def answer(self, matrix: Floats, first_row: int = 0) -> Answer:
        threads = _cores() if self.seconds_for(len(matrix)) > WORTH_MORE_CORES_S else 1
        return self.model.predictor.answer(
            matrix, self.interval, self.quantiles, threads=threads, first_row=first_row
        )


async def load(service: Service, ref: str) -> LoadedModel:
    return await cache_of(service.store).get(await service.lookups.resolve(ref))


async def respond(
    service: Service,
    model: LoadedModel,
    rows: RowSource,
    new_reply: NewReply,
    interval: float | None = None,
    quantiles: Levels = (),
) -> Response:
    """Small work is tried as such, and waits with the large only if it proves to be large."""
    if rows.is_quick:
        ((matrix, notices),) = read = list(rows.read())
        seconds = model.seconds_for(len(matrix), interval, quantiles)
        if (
            seconds < QUICK_S
            and matrix.size < QUICK_CELLS
            and len(matrix) <= service.settings.max_rows
        ):
            answer = model.predictor.answer(matrix, interval, quantiles)
            answer.warnings[:0] = notices
            with new_reply(Spool(service.store)) as reply:
                return reply.at_once(model.id, answer)
        rows.read = read.copy
    question = Question(model, interval, quantiles)
    pools, write = service.pools, partial(_write, service, question, new_reply)

    def write_if_small() -> Response | None:
        chunks, count = [], 0
        for raw in rows.read():
            chunks.append(raw)
            if (count := count + len(raw[0])) * raw[0].shape[1] > SMALL_CELLS:
                return None
        return write(chunks) if question.seconds_for(count) < SMALL_S else None

    if rows.is_small and (response := await pools.run("predict", write_if_small, is_small=True)):
        return response
    async with pools.turn("predict"):
        if rows.body_bytes <= SMALL_BYTES:  # It has not waited, yet its reply may be large.
            await Share(service.store).wait_for_room()
        return await pools.run("predict", lambda: write(rows.read()))


async def read_to_explain(service: Service, model: LoadedModel, rows: RowSource) -> Raw:
    """All the rows at once, which are few or else refused."""

    def read() -> Raw:
        from fitline.explanations import shapley

        kept, count = [], 0
        for raw in rows.read():
            if (count := count + len(raw[0])) <= shapley.MAX_LINEAR_ROWS:
                kept.append(raw)
        shapley.check_rows(model.predictor, count)
        matrices, notices = zip(*kept, strict=True)
        return np.concatenate(matrices), merged_notices(notices)

    return await service.pools.run("predict", read, is_small=rows.is_small)


async def respond_explained(service: Service, question: Question, raw: Raw) -> Response:
    def write() -> Response:
        from fitline.explanations.shapley import explain
        from fitline.explanations.words import leading_words

        (matrix, notices), model, predictor = raw, question.model, question.model.predictor
        schema = predictor.schema
        with JsonReply(Spool(service.store)) as reply:
            reply.add(answer := question.answer(matrix))
            words = map(partial(leading_words, predictor), matrix) if schema.texts else None
            reply.explain(schema.names, *explain(predictor, model.reference, matrix), words)
            return reply.finish(model.id, notices + answer.warnings)

    return await service.pools.run("explain", write, is_small=len(raw[0]) <= SMALL_ROWS_TO_EXPLAIN)


def _write(
    service: Service, question: Question, new_reply: NewReply, chunks: Iterable[Raw]
) -> Response:
    warnings: list[list[Notice]] = []
    done, max_rows = 0, service.settings.max_rows
    with new_reply(Spool(service.store)) as reply:
        for matrix, notices in chunks:
            if done + len(matrix) > max_rows:
                detail = f"There are more than the limit of {max_rows:,} rows."
                raise TooLarge("too_many_rows", f"{detail} Send fewer at a time.")
            check_quantile_count(done + len(matrix), question.quantiles)
            warnings.append(notices)
            for step in _steps(question, matrix):
                answer = question.answer(step, first_row=done)
                warnings.append(answer.warnings)
                reply.add(answer)
                done += len(step)
        return reply.finish(question.model.id, merged_notices(warnings))


def _steps(question: Question, matrix: Floats) -> Iterator[Floats]:
    count = 1 + int(question.seconds_for(len(matrix)) / (STEP_S * _cores()))
    for step in np.array_split(matrix, count) if 1 < count <= len(matrix) else (matrix,):
        checkpoint()
        yield step
