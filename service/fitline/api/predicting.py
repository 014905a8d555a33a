"""The one way from a request's rows to its reply, whatever protocol it came by.

Work that takes less than a trip to a thread is done on the event loop. The rest is kept off it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from fitline.api.bodies import chunks, receive_upload
from fitline.api.model_cache import Loaded, cache_of
from fitline.api.service import Service
from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.json_body import LongArray, loads
from fitline.inference.json_outline import PIECE_BYTES
from fitline.inference.predictor import Answer
from fitline.inference.records import Raw
from fitline.inference.schema import Schema
from fitline.store.datasets import limits
from fitline.tables.limits import Limits
from fitline.tables.read import ReadOptions, read_for
from fitline.worker.machine import usable_cores

T = TypeVar("T")

# The most that the event loop does itself: this long predicting, and this much JSON of numbers.
QUICK_S, QUICK_BYTES = 0.002, 2**18
# Past these, work takes turns with uploads, and bounds the memory that they use together.
HEAVY_S, HEAVY_BYTES = 0.25, 2**21
WORTH_MORE_CORES_S = 0.004
_TOO_LARGE = "Send the rows as a file to /predict?model=REF, or raise FITLINE_MAX_PREDICT_BYTES."

_cores = cache(usable_cores)


@dataclass(slots=True)
class Prediction:
    model: Loaded
    answer: Answer
    base: float = 0.0
    contributions: Floats | None = None
    """Where an explanation was asked for: a row for each row, and a column for each feature."""


def predict(
    model: Loaded, raw: Raw, interval: float | None = None, explain: bool = False
) -> Prediction:
    """This blocks. `raw` comes from `inference.records` or `Schema.matrix`."""
    matrix, notices = raw
    is_long = model.seconds_for(len(matrix), interval is not None) > WORTH_MORE_CORES_S
    answer = model.predictor.answer(matrix, interval, threads=_cores() if is_long else 1)
    answer.warnings[:0] = notices
    if not explain:
        return Prediction(model, answer)
    from fitline.learning.explanations import shapley

    return Prediction(model, answer, *shapley.explain(model.predictor, model.evidence, matrix))


async def load(service: Service, ref: str) -> Loaded:
    model = service.lookups.known(ref) or await service.lookups.resolve(ref)
    return await cache_of(service.store).get(model)


async def respond(
    service: Service,
    model: Loaded,
    raw: Raw,
    write: Callable[[Prediction], Response],
    interval: float | None = None,
    explain: bool = False,
) -> Response:
    rows = len(raw[0])
    seconds = model.seconds_for(rows, interval is not None)
    if seconds < QUICK_S and raw[0].nbytes < QUICK_BYTES and not explain:
        return write(predict(model, raw, interval))
    is_heavy = seconds > HEAVY_S or raw[0].nbytes > HEAVY_BYTES or (explain and rows > 1)
    return await _off_loop(service, is_heavy, lambda: write(predict(model, raw, interval, explain)))


async def receive_body(service: Service, request: Request) -> bytes:
    received = [
        each async for each in chunks(request, service.settings.max_predict_bytes, _TOO_LARGE)
    ]
    if len(received) > HEAVY_BYTES // 2**16:
        return await run_in_threadpool(b"".join, received)
    return b"".join(received)


async def parse_object(service: Service, body: bytes, allows_nan: bool = False) -> dict[str, Any]:
    nesting = Limits.json_nesting
    if len(body) <= QUICK_BYTES:
        document = loads(body, nesting, allows_nan)
    else:
        document = await _off_loop(
            service, len(body) > HEAVY_BYTES, loads, body, nesting, allows_nan
        )
    if not isinstance(document, dict):
        raise BadInput(
            "invalid_request", "The body must be a JSON object. See /docs for its fields."
        )
    return document


async def read_json(
    service: Service, size: int, read: Callable[[], Raw], rows: object = None
) -> Raw:
    """Call `read` on a body of `size` bytes. It is quicker where its `rows` hold only numbers."""
    is_quick = size <= PIECE_BYTES or (
        size <= QUICK_BYTES and isinstance(rows, LongArray) and not rows.has_text()
    )
    return read() if is_quick else await _off_loop(service, size > HEAVY_BYTES, read)


async def read_file(
    service: Service, request: Request, schema: Schema, options: ReadOptions
) -> Raw:
    async with receive_upload(request, service.store) as upload:
        if upload.fields:
            raise BadInput("invalid_form", "The form takes only 'file'. Put options in the query.")

        def read() -> Raw:
            table = read_for(upload.path, schema.columns, options, limits(service.settings))
            matrix, notices = schema.matrix(table.frame)
            return matrix, table.warnings + notices

        return await _off_loop(service, upload.path.stat().st_size > QUICK_BYTES, read)


async def _off_loop(service: Service, is_heavy: bool, work: Callable[..., T], *args: Any) -> T:
    return await (
        service.pools.run("predict", work, *args) if is_heavy else run_in_threadpool(work, *args)
    )
