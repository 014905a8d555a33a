"""A request's rows as raw matrices, a chunk at a time, from JSON or from a file."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import TypeVar

import polars as pl
from fastapi import Request

from fitline.api.bodies import receive_short, receive_upload, spool_body
from fitline.api.body_schemas import MAX_NAMES, M, checked
from fitline.api.body_stream import BodyLimit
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
CELLS_PER_CHUNK = 2**20
WHOLE_COLUMNS_BYTES = 2**23
_ADVICE = "Send the rows as a file to /predict?model=REF, or raise FITLINE_MAX_PREDICT_BYTES."


@dataclass(slots=True)
class RowSource:
    read: Callable[[], Iterable[Raw]]
    """It blocks, gives at least one chunk, and may be called again."""
    body_bytes: int
    is_small: bool
    is_quick: bool = False
    """Whether it is one chunk, and reading it takes less than a trip to a thread."""
    kept: pl.DataFrame | None = None
    """A file's columns to copy into the reply, once it has been read."""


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


async def parse_request(
    service: Service, kind: type[M], body: bytes, allows_nan: bool = False
) -> M:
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
    return checked(kind, document)


def in_json(
    body: bytes, schema: Schema, read: Callable[[], Iterable[Raw]], array: object = None
) -> RowSource:
    """Reading is quicker where the `array` of rows holds only numbers."""
    is_quick = len(body) <= PIECE_BYTES or (
        len(body) <= QUICK_BYTES and isinstance(array, LongArray) and not array.has_text()
    )
    # A row can be as short as `0,`.
    is_quick &= not schema.texts or len(body) <= 2 * rows_per_chunk(len(schema.owners))
    return RowSource(read, len(body), len(body) <= SMALL_BYTES, is_quick)


def by_chunks(schema: Schema, convert: Callable[[Array, int], Raw], array: Array) -> Iterator[Raw]:
    """`convert` takes a chunk of the array, and the number of its first row."""
    first_row = 0
    for chunk in _chunks(schema, array):
        yield (raw := convert(chunk, first_row))
        first_row += len(raw[0])


def _chunks(schema: Schema, array: Array) -> Iterable[Array]:
    if not schema.texts:
        return (array,) if isinstance(array, list) else array.parts()
    # A short text takes as much of the matrix as a long one, so the JSON's size says little.
    rows, step = iter(array), rows_per_chunk(len(schema.owners))
    return chain([list(islice(rows, step))], iter(lambda: list(islice(rows, step)), []))


def by_columns(schema: Schema, names: list[str], columns: list[Array]) -> Iterator[Raw]:
    """Lists are copied, since reading one rewrites its cells."""
    size = sum(each.size for each in columns if isinstance(each, LongArray))
    if size < WHOLE_COLUMNS_BYTES and not schema.texts:
        yield from_columns(
            schema, names, [each.copy() if isinstance(each, list) else each for each in columns]
        )
        return
    step, sources = rows_per_chunk(max(len(columns), len(schema.owners))), list(map(iter, columns))
    for first_row in count(0, step):
        chunk = [list(islice(each, step)) for each in sources]
        yield (raw := from_columns(schema, names, chunk, first_row))
        if len(raw[0]) < step:
            return


@asynccontextmanager
async def in_file(
    service: Service,
    request: Request,
    schema: Schema,
    options: ReadOptions,
    keep: Sequence[str] = (),
) -> AsyncIterator[RowSource]:
    async with receive_upload(request, service.store) as upload:
        if upload.fields:
            raise BadInput("invalid_form", "The form takes only 'file'. Put options in the query.")

        def read() -> Iterator[Raw]:
            table = read_for(upload.path, schema.columns, options, limits(service.settings), keep)
            source.kept, warnings = table.kept, table.warnings
            for chunk in table.frame.iter_slices(rows_per_chunk(len(schema.owners))):
                matrix, notices = schema.matrix(chunk)
                yield matrix, warnings + notices
                warnings = []

        source = RowSource(read, upload.path.stat().st_size, upload.is_small)
        yield source


def rows_per_chunk(columns: int) -> int:
    # A row costs its results too.
    return max(CELLS_PER_CHUNK // (columns + 2), 1)
