"""One quick pass over JSON's brackets: how deep they go, and where long arrays can be cut."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from fitline.inference.compiled import WHOLE, Ints, compiled

PIECE_BYTES = 1 << 15
# The width of an array that holds no arrays or objects, and of one that is not even rows.
FLAT, UNEVEN = 0, -1

_QUOTE, _ESCAPE, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_NEVER = 1 << 62
_BLOCK = 32
_BYTES = types.Array(types.uint8, 1, "C", readonly=True)
# What is noted of each array or object that is still open.
_START, _COMMAS, _CHILDREN, _WIDTH, _NEXT_CUT, _FIRST_CUT = range(6)


@compiled(_BYTES, WHOLE)
def _string_end(text: NDArray[np.uint8], at: int) -> int:
    at += 1
    while at < len(text) and text[at] != _QUOTE:
        at += 2 if text[at] == _ESCAPE else 1
    return at


@compiled(_BYTES, WHOLE, WHOLE)
def _skip_numbers(text: NDArray[np.uint8], at: int, limit: int) -> tuple[int, int]:
    """The place of the next quote, bracket or letter, up to `limit`, and the commas before it."""
    commas = 0
    # A block with no early exit compiles to a few vector instructions.
    while at + _BLOCK <= limit:
        stops = found = np.uint8(0)
        for offset in range(_BLOCK):
            byte = text[np.uint64(at + offset)]
            stops = np.uint8(stops | ((byte >= _OPEN_ARRAY) | (byte == _QUOTE)))
            found = np.uint8(found + (byte == _COMMA))
        if stops:
            break
        at, commas = at + _BLOCK, commas + int(found)
    while at < limit:
        byte = text[np.uint64(at)]
        if byte >= _OPEN_ARRAY or byte == _QUOTE:
            break
        commas += byte == _COMMA
        at += 1
    return at, commas


@compiled(_BYTES, WHOLE)
def outline(text: NDArray[np.uint8], most_nesting: int) -> tuple[bool, Ints, Ints]:
    """Whether the nesting is too deep, the long arrays, and the commas to cut them at.

    An array is given as its start, end, width and span of cuts. It is listed where it is an
    object's member and holds no other such array. Whether the text is valid is not checked.
    """
    arrays = np.empty((len(text) // PIECE_BYTES + 1, 5), np.int64)
    cuts = np.empty(len(arrays) * (most_nesting + 1), np.int64)
    stack = np.zeros((most_nesting + 1, 6), np.int64)
    stack[0, _NEXT_CUT] = _NEVER
    at = depth = found = cut = 0
    while True:
        at, commas = _skip_numbers(text, at, min(stack[depth, _NEXT_CUT], len(text)))
        stack[depth, _COMMAS] += commas
        if at >= len(text):
            return False, arrays[:found], cuts[:cut]
        byte = text[at]
        if byte == _QUOTE:
            at = _string_end(text, at)
        elif byte == _COMMA:
            stack[depth, _COMMAS] += 1
            stack[depth, _NEXT_CUT] = at + PIECE_BYTES
            cuts[cut] = at
            cut += 1
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            if depth == most_nesting:
                return True, arrays[:0], cuts[:0]
            is_member = depth > 0 and text[stack[depth, _START]] == _OPEN_OBJECT
            depth += 1
            stack[depth, _START], stack[depth, _FIRST_CUT] = at, cut
            stack[depth, _COMMAS] = stack[depth, _CHILDREN] = stack[depth, _WIDTH] = 0
            can_be_cut = is_member and byte == _OPEN_ARRAY
            stack[depth, _NEXT_CUT] = at + PIECE_BYTES if can_be_cut else _NEVER
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT) and depth > 0:
            start, length = stack[depth, _START], stack[depth, _COMMAS] + 1
            children = stack[depth, _CHILDREN]
            is_long = at - start > PIECE_BYTES and stack[depth, _NEXT_CUT] != _NEVER
            if is_long and byte == _CLOSE_ARRAY and (not found or arrays[found - 1, 0] < start):
                width = stack[depth, _WIDTH] if children in (0, length) else UNEVEN
                arrays[found] = start, at, width, stack[depth, _FIRST_CUT], cut
                found += 1
            depth -= 1
            is_row = byte == _CLOSE_ARRAY and not children
            is_even = is_row and stack[depth, _WIDTH] in (FLAT, length)
            stack[depth, _WIDTH] = length if is_even else UNEVEN
            stack[depth, _CHILDREN] += 1
        at += 1
