"""The encoder's first stage: from the tokens of each text to a few numbers."""

import math
from functools import cached_property

import numpy as np
from numba import types

from fitline.inference.compiled import (
    INDEXES,
    MATRIX,
    VECTOR,
    Floats,
    Ints,
    Singles,
    compiled,
    inlined,
)
from fitline.inference.serialization import stored
from fitline.inference.words import NUMBER_NAMES, Tokens, tokenise

SCORE_NAMES = ("score", "rank_score")
TOPIC_NAMES = tuple(f"topic{number}" for number in range(1, 9))
SOURCE_NAMES = (*SCORE_NAMES, *TOPIC_NAMES, *NUMBER_NAMES)
"""What each text is turned into."""

_TOKENS = types.Array(types.uint32, 1, "C", readonly=True)
_TABLE = types.Array(types.float32, 2, "C", readonly=True)
# Few enough that their tokens stay in the processor's cache.
_CELLS_AT_ONCE = 2**17


@stored("TextEncoder")
class TextEncoder:
    """A text's scores and topics are linear in its TF-IDF, so each is a sum over one table."""

    edges: Ints
    """The raw columns at which each text starts, and the one at which the last has ended."""
    vocabulary: Tokens
    """Sorted."""
    table: Singles
    """For each token: its inverse document frequency, and its weight in each score and topic."""
    min_norms: Floats
    """The least that each text's TF-IDF is divided by, or a word alone would count many times."""
    limits: Floats
    """The lowest and highest of each source, so that no odd text sends a smooth model astray."""

    @cached_property
    def _starts(self) -> Ints:
        return _slot_starts(self.vocabulary)

    def apply(self, matrix: Floats) -> Floats:
        """The raw matrix with each text's `SOURCE_NAMES` in place of its bytes."""
        if len(matrix) > (step := 1 + _CELLS_AT_ONCE // matrix.shape[1]):
            starts = range(0, len(matrix), step)
            return np.vstack([self.apply(matrix[start : start + step]) for start in starts])
        offsets, tokens, numbers = tokenise(matrix, self.edges)
        sums = _sums(offsets, tokens, self.vocabulary, self._starts, self.table, self.min_norms)
        return _side_by_side(matrix, sums, numbers, self.limits)


def token_indices(tokens: Tokens, vocabulary: Tokens) -> Ints:
    """Where each is in the vocabulary, or -1."""
    return _indices(tokens, vocabulary, _slot_starts(vocabulary))


def _slot_starts(vocabulary: Tokens) -> Ints:
    """Hashes are spread evenly, so cutting their range into slots leaves about one in each."""
    slots = len(vocabulary) + 1
    return np.searchsorted(vocabulary.astype(np.int64) * slots >> 32, np.arange(slots + 1))


@inlined
def _index(token: np.uint32, vocabulary: Tokens, starts: Ints) -> int:
    slot = np.int64(token) * (len(starts) - 1) >> 32
    for index in range(starts[slot], starts[slot + 1]):
        if vocabulary[index] == token:
            return index
    return -1


@compiled(_TOKENS, _TOKENS, INDEXES)
def _indices(tokens: Tokens, vocabulary: Tokens, starts: Ints) -> Ints:
    indices = np.empty(len(tokens), np.int64)
    for at, token in enumerate(tokens):
        indices[at] = _index(token, vocabulary, starts)
    return indices


@compiled(INDEXES, _TOKENS, _TOKENS, INDEXES, _TABLE, VECTOR)
def _sums(
    offsets: Ints,
    tokens: Tokens,
    vocabulary: Tokens,
    starts: Ints,
    table: Singles,
    min_norms: Floats,
) -> Floats:
    """Each cell's scores and topics."""
    sums = np.zeros((len(offsets) - 1, table.shape[1] - 1))
    for cell in range(len(sums)):
        squares = 0.0
        for token in tokens[offsets[cell] : offsets[cell + 1]]:
            index = _index(token, vocabulary, starts)
            if index >= 0:
                idf = np.float64(table[index, 0])
                squares += idf * idf
                for column in range(sums.shape[1]):
                    sums[cell, column] += idf * table[index, 1 + column]
        sums[cell] /= max(math.sqrt(squares), min_norms[cell % len(min_norms)])
    return sums


@compiled(MATRIX, MATRIX, MATRIX, MATRIX)
def _side_by_side(matrix: Floats, sums: Floats, numbers: Floats, limits: Floats) -> Floats:
    sources, learnt = np.empty((len(matrix), limits.shape[1])), sums.shape[1]
    for row in range(len(matrix)):
        texts, width = len(sums) // len(matrix), learnt + numbers.shape[1]
        features = limits.shape[1] - texts * width
        for source in range(limits.shape[1]):
            text, at = divmod(source - features, width)
            if text < 0:
                x = matrix[row, source]
            else:
                cell = row * texts + text
                x = sums[cell, at] if at < learnt else numbers[cell, at - learnt]
            low, high = limits[0, source], limits[1, source]
            sources[row, source] = low if x < low else high if x > high else x
    return sources
