"""Text in the raw matrix, and the words, tokens and numbers that are found in it.

A cell's UTF-8 is packed into whole numbers, so that a row with text is still one row of floats.
Stored models hold hashes of tokens, so the rules here must stay as they are.
"""

import math
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fitline.inference.compiled import (
    BYTES,
    INDEXES,
    MATRIX,
    Floats,
    Ints,
    compiled,
    inlined,
)

Tokens = NDArray[np.uint32]

# The most that a float holds exactly.
BYTES_A_COLUMN = 6
NUMBER_NAMES = ("first_number", "last_number", "max_number", "log_product", "number_count")
_NUMBERS, _MAX_NUMBER = len(NUMBER_NAMES), 1e15
# A word's first letters stand for its other forms, in any language that inflects by endings.
_STEM_LETTERS = 4
_SPACE, _LETTER, _DIGIT, _SYMBOL, _UNSPACED = range(5)
# Thai, Lao and Tibetan; Myanmar; Khmer; kana. Han and Hangul are past the end of the tables.
_UNSPACED_BLOCKS = (0x0E00, 0x1000), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100)
_TABLED, _EMOJI_START, _EMOJI_END = 0x3400, 0x1F000, 0x20000
_POINT, _COMMA, _ZERO = map(ord, ".,0")
# 2⁶⁴ over the golden ratio, as in Fibonacci hashing.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WORD, _STEM, _PAIR, _WHOLE = range(1, 5)


def _kinds_and_folds() -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Each character's kind, and its lower case or its ASCII digit."""
    by_category = dict.fromkeys("LMN", _LETTER) | dict.fromkeys("PS", _SYMBOL)
    characters = list(map(chr, range(_TABLED)))
    categories = map(unicodedata.category, characters)
    kinds = np.array([by_category.get(each[0], _SPACE) for each in categories], np.uint8)
    kinds[[each.isdecimal() for each in characters]] = _DIGIT
    for start, end in _UNSPACED_BLOCKS:
        kinds[start:end][kinds[start:end] == _LETTER] = _UNSPACED
    folded = (str(int(each)) if each.isdecimal() else each.upper().lower() for each in characters)
    return kinds, np.array([ord(each[0]) for each in folded], np.int32)


_KINDS, _FOLDS = _kinds_and_folds()


def packed(cells: Iterable[str | None], width: int) -> Floats:
    """A row of `width` numbers for each cell, with as much of its start as they can hold."""
    size = width * BYTES_A_COLUMN
    texts = [unicodedata.normalize("NFKC", cell[:size]) if cell else "" for cell in cells]
    encoded = np.array([text.encode(errors="ignore") for text in texts], f"S{size}")
    return _joined_bytes(encoded.view(np.uint8)).reshape(len(texts), width)


def unpacked(numbers: Floats) -> str:
    every = numbers.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :BYTES_A_COLUMN]
    return every.tobytes().rstrip(b"\0").decode(errors="ignore")


def word_spans(text: str) -> dict[str, list[slice]]:
    """Each word in lower case, with where it stands. Punctuation is left out."""
    spans: dict[str, list[slice]] = {}
    for start, end in _spans(np.array(list(map(ord, text)), np.int64)).tolist():
        if not unicodedata.category(text[start]).startswith("P"):
            spans.setdefault(text[start:end].lower(), []).append(slice(start, end))
    return spans


@compiled(BYTES)
def _joined_bytes(utf8: NDArray[np.uint8]) -> Floats:
    numbers = np.empty(len(utf8) // BYTES_A_COLUMN)
    for index in range(len(numbers)):
        number = 0
        for place in range(BYTES_A_COLUMN):
            number |= int(utf8[BYTES_A_COLUMN * index + place]) * (1 << 8 * place)
        numbers[index] = number
    return numbers


@inlined
def _decode(numbers: Floats, characters: Ints) -> int:
    """Write a cell's code points and count them. One that was cut in two is dropped."""
    count = character = awaited = 0
    for number in numbers:
        if not number > 0:
            break
        for place in range(BYTES_A_COLUMN):
            byte = int(number) >> 8 * place & 0xFF
            if byte >= 0xC0:
                awaited = 1 + (byte >= 0xE0) + (byte >= 0xF0)
                character = byte & 0x3F >> awaited
            elif byte >= 0x80:
                character, awaited = character << 6 | byte & 0x3F, awaited - 1
            else:
                character, awaited = byte, 0
            if not awaited:
                characters[count] = character
                count += 1
    return count


@inlined
def _kind(character: int) -> int:
    if character < _TABLED:
        return int(_KINDS[character])
    return _SYMBOL if _EMOJI_START <= character < _EMOJI_END else _UNSPACED


@inlined
def _folded(character: int) -> int:
    return int(_FOLDS[character]) if character < _TABLED else character


@inlined
def _next_word(characters: Ints, start: int) -> tuple[int, int, int]:
    """The start and end of the first word from `start` on, and where to look for the next.

    In a script without spaces, every two characters in a row are a word.
    """
    count = len(characters)
    while start < count and _kind(characters[start]) == _SPACE:
        start += 1
    if start == count:
        return count, count, count
    kind, end = _kind(characters[start]), start + 1
    if kind == _UNSPACED:
        return start, end + (end < count and _kind(characters[end]) == kind), end
    while kind != _SYMBOL and end < count:
        is_mark = kind == _DIGIT and (characters[end] == _POINT or characters[end] == _COMMA)
        if end + is_mark == count or _kind(characters[end + is_mark]) != kind:
            break
        end += 1 + is_mark
    return start, end, end


@compiled(INDEXES)
def _spans(characters: Ints) -> Ints:
    spans, count = np.empty((len(characters), 2), np.int64), 0
    start, end, following = _next_word(characters, 0)
    while start < end:
        spans[count, 0], spans[count, 1] = start, end
        count += 1
        start, end, following = _next_word(characters, following)
    return spans[:count]


@inlined
def _number(digits: Ints) -> float:
    """A mark is a decimal point, unless it is a comma before three digits."""
    value, unit = 0.0, 1.0
    for index, digit in enumerate(digits):
        if digit != _POINT and digit != _COMMA:
            value = min(10 * value + _folded(digit) - _ZERO, _MAX_NUMBER)
        else:
            places = len(digits) - index - 1
            unit = 1.0 if digit == _COMMA and places == 3 else 0.1**places
    return value * unit


@inlined
def _note_number(value: float, numbers: Floats) -> None:
    """Logs keep one serial number from swamping all the sizes."""
    log = math.log1p(value)
    if not numbers[4]:
        numbers[0] = log
    numbers[1], numbers[2] = log, max(numbers[2], log)
    numbers[3] += log
    numbers[4] += 1


@inlined
def _mixed(hashed: np.uint64, value: int | np.uint64) -> np.uint64:
    return ((hashed ^ hashed >> np.uint64(32)) + np.uint64(value)) * _MULTIPLIER


@inlined
def _hashed(characters: Ints, salt: np.uint64) -> np.uint64:
    for character in characters:
        salt = _mixed(salt, _folded(character))
    return salt


@inlined
def _add(hashed: np.uint64, kind: int, tokens: Tokens, count: int, seen: Tokens) -> int:
    """Append a token unless it is in `seen`, a hash table in which 0 is empty."""
    token = np.uint32(_mixed(hashed, kind) >> np.uint64(32))
    slot = token & len(seen) - 1
    while seen[slot] and seen[slot] != token:
        slot = slot + 1 & len(seen) - 1
    if seen[slot] == token:
        return count
    seen[slot] = tokens[count] = token
    return count + 1


@compiled(MATRIX, INDEXES)
def tokenise(matrix: Floats, edges: Ints) -> tuple[Ints, Tokens, Floats]:
    """Of the cells between these raw columns, row by row: offsets, distinct tokens, and numbers.

    The tokens are hashes of the words, of their stems, of each two in a row, and of the whole
    cell. No two columns share a token.
    """
    texts = len(edges) - 1
    cells, filled = len(matrix) * texts, np.count_nonzero(matrix[:, edges[0] : edges[-1]])
    offsets, numbers = np.zeros(cells + 1, np.int64), np.zeros((cells, _NUMBERS))
    tokens = np.empty(3 * BYTES_A_COLUMN * filled + 2 * cells, np.uint32)
    buffer, count = np.empty(BYTES_A_COLUMN * (edges[-1] - edges[0]), np.int64), 0
    slots = np.empty(8 * len(buffer) + 8, np.uint32)
    for cell in range(cells):
        row, text = divmod(cell, texts)
        characters = buffer[: _decode(matrix[row, edges[text] : edges[text + 1]], buffer)]
        seen = slots[: 1 << int(math.log2(8 * len(characters) + 8))]
        seen[:] = 0
        salt = whole = last = _mixed(np.uint64(1), text)
        start, end, following = _next_word(characters, 0)
        while start < end:
            kind = _kind(characters[start])
            letters = 1 if kind == _UNSPACED else min(end - start, _STEM_LETTERS)
            stem = _hashed(characters[start : start + letters], salt)
            word = _hashed(characters[start + letters : end], stem)
            count = _add(word, _WORD, tokens, count, seen)
            count = _add(stem, _STEM, tokens, count, seen)
            count = _add(_mixed(last, word), _PAIR, tokens, count, seen)
            last, whole = word, _mixed(whole, word)
            if kind == _DIGIT:
                _note_number(_number(characters[start:end]), numbers[cell])
            start, end, following = _next_word(characters, following)
        count = _add(last, _PAIR, tokens, count, seen)
        offsets[cell + 1] = count = _add(whole, _WHOLE, tokens, count, seen)
    return offsets, tokens[:count].copy(), numbers
