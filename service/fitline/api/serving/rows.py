"""A request's rows as raw matrices, a part at a time, from JSON or from a file."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

from fastapi import Request

from fitline.api.bodies import receive_short, receive_upload, spool_body
from fitline.api.body_stream import BodyLimit
from fitline.api.schemas import MAX_NAMES
from fitline.api.service import Service
from fitline.api.serving.json_body import Array, LongArray, loads
from fitline.api.serving.json_outline import PIECE_BYTES
from fitline.api.serving.records import from_columns
from fitline.api.spool import SMALL_BYTES, Spool
from fitline.errors import BadInput, TooLarge
from fitline.inference.schema import Raw, Schema
from fitline.store.datasets import limits
from fitline.tables.limits import Limits
from fitline.tables.read import ReadOptions, read_for

T = TypeVar("T")

# The most JSON of numbers that the event loop reads itself.
QUICK_BYTES = 2**18
CELLS_A_PART = 2**20
WHOLE_COLUMNS_BYTES = 2**23
_ADVICE = "Send the rows as a file to /predict?model=REF, or raise FITLINE_MAX_PREDICT_BYTES."


@dataclass(slots=True)
class Rows:
    read: Callable[[], Iterable[Raw]]
    """It blocks, gives at least one part, and may be called again."""
    body_bytes: int
    is_small: bool
    is_quick: bool = False
    """Whether it is one part, and reading it takes less than a trip to a thread."""


async def with_body(service: Service, request: Request, use: Callable[[bytes], Awaitable[T]]) -> T:
    """Await `use` of the whole body. A large one stays spooled until its turn."""
    limit = service.settings.max_predict_bytes
    if (body := await receive_short(request, limit)) is not None:
        return await use(body)
    with Spool(service.store) as spool:
        pieces = await spool_body(request, spool, BodyLimit(limit, _ADVICE))
        if spool.size <= SMALL_BYTES:
            return await use(spool.join(pieces))
        async with service.pools.turn("predict"):
            body = await service.pools.run("predict", spool.join, pieces)
            pieces.clear()
            spool.close()
            return await use(body)


async def parse_object(service: Service, body: bytes, allows_nan: bool = False) -> dict[str, Any]:
    if len(body) <= QUICK_BYTES:
        document = loads(body, Limits.json_nesting, allows_nan)
    else:
        parse = partial(loads, body, Limits.json_nesting, allows_nan)
        document = await service.pools.run("predict", parse, is_small=len(body) <= SMALL_BYTES)
    if not isinstance(document, dict):
        raise BadInput(
            "invalid_request", "The body must be a JSON object. See /docs for its fields."
        )
    if len(body) > QUICK_BYTES:
        for each in (document, *islice(document.values(), MAX_NAMES)):
            if isinstance(each, dict) and len(each) > MAX_NAMES:
                detail = f"An object in the JSON has over {MAX_NAMES:,} keys. Send rows in a list."
                raise TooLarge("json_too_complex", detail)
    return document


def in_json(body: bytes, read: Callable[[], Iterable[Raw]], array: object = None) -> Rows:
    """Reading is quicker where the `array` of rows holds only numbers."""
    is_quick = len(body) <= PIECE_BYTES or (
        len(body) <= QUICK_BYTES and isinstance(array, LongArray) and not array.has_text()
    )
    return Rows(read, len(body), len(body) <= SMALL_BYTES, is_quick)


def by_parts(convert: Callable[[Array, int], Raw], array: Array) -> Iterable[Raw]:
    """`convert` takes a part of the array, and the number of its first row."""
    return [convert(array, 0)] if isinstance(array, list) else _by_parts(convert, array)


def _by_parts(convert: Callable[[Array, int], Raw], array: LongArray) -> Iterator[Raw]:
    first_row = 0
    for part in array.parts():
        yield (raw := convert(part, first_row))
        first_row += len(raw[0])


def by_columns(schema: Schema, names: list[str], columns: list[Array]) -> Iterator[Raw]:
    """Lists are copied, since reading one rewrites its cells."""
    if sum(each.size for each in columns if isinstance(each, LongArray)) < WHOLE_COLUMNS_BYTES:
        yield from_columns(
            schema, names, [each.copy() if isinstance(each, list) else each for each in columns]
        )
        return
    step, sources = rows_a_part(len(columns)), list(map(iter, columns))
    for first_row in count(0, step):
        part = [list(islice(each, step)) for each in sources]
        yield (raw := from_columns(schema, names, part, first_row))
        if len(raw[0]) < step:
            return


@asynccontextmanager
async def in_file(
    service: Service, request: Request, schema: Schema, options: ReadOptions
) -> AsyncIterator[Rows]:
    async with receive_upload(request, service.store) as upload:
        if upload.fields:
            raise BadInput("invalid_form", "The form takes only 'file'. Put options in the query.")

        def read() -> Iterator[Raw]:
            table = read_for(upload.path, schema.columns, options, limits(service.settings))
            warnings = table.warnings
            for part in table.frame.iter_slices(rows_a_part(len(schema.names))):
                matrix, notices = schema.matrix(part)
                yield matrix, warnings + notices
                warnings = []

        yield Rows(read, upload.path.stat().st_size, upload.is_small)


def rows_a_part(columns: int) -> int:
    # A row costs its results too.
    return max(CELLS_A_PART // (columns + 2), 1)
