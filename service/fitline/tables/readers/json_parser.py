"""Parsing JSON with orjson, and rewriting first what it would refuse or round."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from fitline.errors import BadInput
from fitline.tables.limits import Limits

BLOCK_BYTES = 2**17
_COMMENT = r"(?://|```)[^\n]*"
_CONSTANT = r"NaN|-?Infinity"
_LONG_INTEGER = r"(?<![\d.eE+-])(?:-9\d{18}|-?[1-9]\d{19,}+)(?![\d.eE])"
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789-[: \t\n", b"0000000000,,,,,")
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8).tobytes()


def parse(text: bytes, allows_nan: bool) -> Any:
    """`allows_nan` reads Python's NaN as null, and its Infinity as text."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if not allows_nan:
            raise
    return orjson.loads(_rewritten(text, _CONSTANT, _quoted))


def without_comments(text: bytes) -> bytes:
    # A search for one byte is many times quicker than one for two.
    has_slashes = b"/" in text and text.count(b"//") > text.count(b"://")
    return _rewritten(text, _COMMENT, lambda _: b"") if has_slashes or b"`" in text else text


def parse_values(text: bytes, start: int, end: int, limits: Limits) -> Iterator[Any]:
    """The values in a span, a block at a time, so that neither memory nor the GIL is held long."""
    size = BLOCK_BYTES
    while start < end:
        ends = _value_ends(text[start : min(start + size, end)], limits)
        edges = [start, *(start + ends).tolist()] + [end] * (start + size >= end)
        items = (text[first:last].strip(b", \t\n") for first, last in pairwise(edges))
        run = b"[%b]" % b",".join(filter(None, items))
        # orjson would round an integer past 64 bits, which may be a code.
        if b"," + b"0" * 20 in run.translate(_DIGITS_AS_ZERO):
            run = _rewritten(run, _LONG_INTEGER, _quoted)
        try:
            yield from parse(run, allows_nan=True)
        except orjson.JSONDecodeError as error:
            where = _line_of_error(text, edges)
            detail = f"The file starts as JSON, but is not valid JSON on line {where}: {error.msg}."
            raise BadInput("invalid_json", f"{detail} Mend it or export it again.") from None
        start, size = edges[-1], BLOCK_BYTES if len(ends) else 8 * size


def _line_of_error(text: bytes, edges: list[int]) -> int:
    line = text.count(b"\n", 0, edges[0])
    for first, last in pairwise(edges):
        try:
            parse(b"[%b]" % text[first:last].lstrip(b", \t"), allows_nan=True)
        except orjson.JSONDecodeError as error:
            return line + error.lineno
        line += text.count(b"\n", first, last)
    return line + 1


def _value_ends(block: bytes, limits: Limits) -> NDArray[np.intp]:
    """Where outermost arrays and objects end with no comma after them, and where the last does."""
    block = block.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in block else block
    steps = np.frombuffer(block.translate(_STEPS), np.int8)
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    brackets = np.flatnonzero(steps != 0)
    brackets = brackets[quotes.searchsorted(brackets) % 2 == 0]
    depths = steps[brackets].cumsum()
    if depths.max(initial=0) > limits.json_nesting:
        raise limits.too_deep()
    ends: NDArray[np.intp] = brackets[depths == 0] + 1
    return np.append(ends[:-1][codes[ends[:-1]] != ord(",")], ends[-1:])


def _rewritten(text: bytes, token: str, replace: Callable[[bytes], bytes]) -> bytes:
    """The text with each such token replaced, unless it is inside a string."""
    pattern = rf'"(?:[^"\\]++|\\.?)*+"?|({token})'.encode()
    return re.sub(pattern, lambda match: replace(match[1]) if match[1] else match[0], text)


def _quoted(token: bytes) -> bytes:
    return b"null" if token == b"NaN" else b'"%b"' % token
