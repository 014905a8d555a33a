"""JSON whose long arrays are parsed a piece at a time.

Parsers hold the interpreter's lock, so parsing a large body in one call would stall every other
request, and would take ten times the body's size in memory.
"""

import secrets
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise, starmap
from typing import Any

import numpy as np
import orjson

from fitline.api.serving.json_outline import PIECE_BYTES, outline
from fitline.cancellation import checkpoint
from fitline.errors import BadInput, TooLarge
from fitline.inference.compiled import Floats
from fitline.tables.limits import Limits
from fitline.tables.readers.json_parser import parse

# Stands for a long array while the rest is parsed. No sender can guess it.
_MARK = secrets.token_hex(16)
_PIECES_A_PART = 128
# Roughly the memory that parsing takes for each of these in the text.
_BYTES_BY_MARK = {b",": 50, b'"': 40, b"[": 100, b"{": 200}
_MAX_PARSED_BYTES = 2**29


@dataclass(frozen=True)
class LongArray:
    body: bytes
    edges: list[int]
    """Where its brackets are, and the commas between its pieces."""
    allows_nan: bool

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pieces(as_numbers=False))

    @property
    def size(self) -> int:
        return self.edges[-1] - self.edges[0]

    def has_text(self) -> bool:
        return self.body.find(b'"', self.edges[0], self.edges[-1]) >= 0

    def pieces(self, as_numbers: bool) -> Iterator[list[Any] | Floats]:
        """Runs of its elements. `as_numbers` allows an array for numbers, or even rows of them."""
        for start, end in pairwise(self.edges):
            checkpoint()
            text = b"[%b]" % self.body[start + 1 : end]
            run = _parse(text, self.allows_nan)
            # Packing would take true and false for numbers.
            yield _packed(run) if as_numbers and b"t" not in text and b"f" not in text else run

    def parts(self) -> Iterator["LongArray"]:
        """Shorter arrays that together are this one."""
        for first in range(0, len(self.edges) - 1, _PIECES_A_PART):
            yield replace(self, edges=self.edges[first : first + _PIECES_A_PART + 1])


Array = list[Any] | LongArray


def loads(body: bytes, max_nesting: int, allows_nan: bool = False) -> Any:
    """The body's value, with a `LongArray` for each long array that is an object's member."""
    if len(body) <= PIECE_BYTES and body.count(b"[") + body.count(b"{") <= max_nesting:
        return _parse(body, allows_nan)
    is_too_deep, arrays, cuts = outline(np.frombuffer(body, np.uint8), max_nesting)
    if is_too_deep:
        raise Limits(json_nesting=max_nesting).too_deep()
    long_arrays, rest, done = {}, [], 0
    for start, end, first_cut, last_cut in arrays.tolist():
        inside = cuts[first_cut:last_cut].tolist()
        long_arrays[f"{_MARK}{start}"] = LongArray(body, [start, *inside, end], allows_nan)
        rest += [body[done:start], f'"{_MARK}{start}"'.encode()]
        done = end + 1
    value = _parse(b"".join((*rest, body[done:])), allows_nan)
    return _put_back(value, long_arrays) if long_arrays else value


def pieces(array: Array, as_numbers: bool) -> Iterable[list[Any] | Floats]:
    return array.pieces(as_numbers) if isinstance(array, LongArray) else [array]


def _parse(text: bytes, allows_nan: bool) -> Any:
    if len(text) > _MAX_PARSED_BYTES // 256:
        _check_size(text)
    try:
        return parse(text, allows_nan)
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20].replace(_MARK, "")
        raise BadInput(
            "invalid_json",
            f"The body is not valid JSON: {error.msg}, near {near!r}. "
            "Numbers must be finite, and a missing value is null.",
        ) from None


def _packed(run: list[Any]) -> list[Any] | Floats:
    """Numbers, or even rows of them, as an array in a third of NumPy's time. Others as they are."""
    with suppress(struct.error, TypeError, IndexError):
        if type(run[0]) is not list:
            return np.frombuffer(struct.pack(f"{len(run)}d", *run))
        if width := len(run[0]):
            rows = starmap(struct.Struct(f"{width}d").pack, run)
            return np.frombuffer(b"".join(rows)).reshape(-1, width)
    return run


def _check_size(text: bytes) -> None:
    """Refuse text that would be parsed into gigabytes of objects at once. No table is such."""
    if sum(size * text.count(mark) for mark, size in _BYTES_BY_MARK.items()) > _MAX_PARSED_BYTES:
        raise TooLarge(
            "json_too_complex",
            "The JSON has millions of values in one row, or outside its long arrays. "
            "Send one array of rows, or send the rows as a file to /predict?model=REF.",
        )


def _put_back(value: Any, long_arrays: dict[str, LongArray]) -> Any:
    if isinstance(value, dict):
        return {key: _put_back(each, long_arrays) for key, each in value.items()}
    if isinstance(value, list):
        return [_put_back(each, long_arrays) for each in value]
    return long_arrays.get(value, value) if isinstance(value, str) else value
