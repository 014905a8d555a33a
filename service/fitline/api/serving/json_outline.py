"""One quick pass over JSON's brackets: how deep they go, and where long arrays can be cut."""

import numpy as np
from numpy.typing import NDArray

from fitline.inference.compiled import BYTES, WHOLE, Ints, compiled, inlined

PIECE_BYTES = 1 << 15

_QUOTE, _ESCAPE, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_NEVER = 1 << 62
_BLOCK = 16
# What is noted of each array or object that is still open.
_START, _NEXT_CUT, _FIRST_CUT = range(3)


@inlined
def _string_end(text: NDArray[np.uint8], at: int) -> int:
    at += 1
    while at < len(text) and text[at] != _QUOTE:
        at += 2 if text[at] == _ESCAPE else 1
    return at


@inlined
def _skip_numbers(text: NDArray[np.uint8], at: int, limit: int) -> int:
    """The index of the next quote, bracket or letter, up to `limit`."""
    # A block with no early exit compiles to a few vector instructions.
    while at + _BLOCK <= limit:
        stops = np.uint8(0)
        for offset in range(_BLOCK):
            byte = text[np.uint64(at + offset)]
            stops = np.uint8(stops | ((byte >= _OPEN_ARRAY) | (byte == _QUOTE)))
        if stops:
            break
        at += _BLOCK
    while at < limit:
        byte = text[np.uint64(at)]
        if byte >= _OPEN_ARRAY or byte == _QUOTE:
            break
        at += 1
    return at


@compiled(BYTES, WHOLE)
def outline(text: NDArray[np.uint8], max_nesting: int) -> tuple[bool, Ints, Ints]:
    """Whether the nesting is too deep, the long arrays, and the commas to cut them at.

    An array is given as its start, end and span of cuts. It is listed where it is an
    object's member and holds no other such array. Whether the text is valid is not checked.
    """
    arrays = np.empty((len(text) // PIECE_BYTES + 1, 4), np.int64)
    cuts = np.empty(len(arrays) * (max_nesting + 1), np.int64)
    stack = np.zeros((max_nesting + 1, 3), np.int64)
    stack[0, _NEXT_CUT] = _NEVER
    at = depth = found = cut = 0
    while True:
        at = _skip_numbers(text, at, min(stack[depth, _NEXT_CUT], len(text)))
        if at >= len(text):
            return False, arrays[:found], cuts[:cut]
        byte = text[at]
        if byte == _QUOTE:
            at = _string_end(text, at)
        elif byte == _COMMA:
            stack[depth, _NEXT_CUT] = at + PIECE_BYTES
            cuts[cut] = at
            cut += 1
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            if depth == max_nesting:
                return True, arrays[:0], cuts[:0]
            is_member = depth > 0 and text[stack[depth, _START]] == _OPEN_OBJECT
            depth += 1
            stack[depth, _START], stack[depth, _FIRST_CUT] = at, cut
            can_be_cut = is_member and byte == _OPEN_ARRAY
            stack[depth, _NEXT_CUT] = at + PIECE_BYTES if can_be_cut else _NEVER
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT) and depth > 0:
            start = stack[depth, _START]
            is_long = at - start > PIECE_BYTES and stack[depth, _NEXT_CUT] != _NEVER
            if is_long and byte == _CLOSE_ARRAY and (not found or arrays[found - 1, 0] < start):
                arrays[found] = start, at, stack[depth, _FIRST_CUT], cut
                found += 1
            depth -= 1
        at += 1
