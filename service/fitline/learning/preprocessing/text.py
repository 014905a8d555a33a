"""What is learnt about text: a vocabulary, ridge scores for the target, and topics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.inference.compiled import Floats, Ints, Singles
from fitline.inference.text import (
    SCORE_NAMES,
    SOURCE_NAMES,
    TOPIC_NAMES,
    TextEncoder,
    token_indices,
)
from fitline.inference.words import Tokens, tokenise
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.bounds import skewness
from fitline.learning.data.level_means import CROSS_FITS
from fitline.learning.preprocessing.cache import FitCache

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The commonest tokens are kept, so that a model's table is at most 3 MB.
MAX_VOCABULARY = 2**16
_MIN_ROWS_A_TOKEN, _TOKENS_OF_NO_WORDS = 2, 2
# Raw columns that hold text, which is 24 MB of it. Further rows are scored and not learnt from.
_MAX_LEARNT_CELLS = 4_000_000
_ROWS_AT_ONCE = 2048
# Rows of TF-IDF have a length of 1, so one penalty suits most tables.
_PENALTY, _TOLERANCE, _MAX_ITERATIONS = 1.0, 4e-3, 50
# Beside the words, another feature counts as a quarter of a text.
_OTHERS_SCALE = 0.5
_SKEWED = 0.9
_MAX_TOPIC_ROWS, _MIN_ROWS_A_TOPIC, _MIN_STRENGTH = 5000, 25, 1e-3


@dataclass(frozen=True, eq=False)
class LearntText:
    encoder: TextEncoder
    sources: Floats
    """Of the rows that it was learnt from. Their scores are cross-fitted."""


_cache = FitCache[LearntText](lambda each: each.sources.nbytes + each.encoder.table.nbytes)


def learn_text(
    data: Data, rows: Ints, target: Floats, weights: Floats, others: Callable[[], Floats]
) -> LearntText:
    """From these rows alone, once for all the candidates that are fitted on them.

    `others` gives the other features, encoded, so that the words get no credit for what they say.
    """
    return _cache.get(data, rows, lambda: _learn(data, rows, target, weights, others()))


def _learn(data: Data, rows: Ints, target: Floats, weights: Floats, others: Floats) -> LearntText:
    edges, seed = data.schema.text_edges, data.request.seed
    texts = len(edges) - 1
    used = some_of(np.arange(len(rows)), _MAX_LEARNT_CELLS / (1 + data.text_cells), seed)
    vocabulary, idf, cells = _tf_idf(data.matrix, rows[used], edges)
    min_norms = _normalise(cells, texts)

    folds = np.random.default_rng(seed).permutation(len(used)) % CROSS_FITS
    # One fit without each fold, and a last with all of them.
    shares = (folds[:, None] != np.arange(CROSS_FITS + 1)) * weights[used, None]
    targets = _targets(target)[used]
    coefficients = _ridge(cells, others[used], targets, shares.astype(np.float32))

    table = np.zeros((len(vocabulary), 1 + len(SCORE_NAMES) + len(TOPIC_NAMES)), np.float32)
    table[:, 0], table[:, 1 : 1 + targets.shape[1]] = idf, coefficients[:, :, -1]
    sample = some_of(np.arange(len(used)), _MAX_TOPIC_ROWS)
    for text in range(texts):
        tokens, topics = _topics(cells[sample * texts + text])
        table[tokens[:, None], 1 + len(SCORE_NAMES) + np.arange(len(topics))] = topics.T
    no_limits = np.repeat([[-np.inf], [np.inf]], len(data.schema.sources), axis=1)
    encoder = TextEncoder(edges, vocabulary, table, min_norms, no_limits)

    sources = np.vstack([encoder.apply(data.matrix[some]) for some in _chunks(rows)])
    scores = cells @ coefficients.reshape(len(vocabulary), -1)
    scores = scores.reshape(len(used), texts, *coefficients.shape[1:])
    for text in range(texts):
        first = edges[0] + text * len(SOURCE_NAMES)
        sources[used, first : first + targets.shape[1]] = scores[range(len(used)), text, :, folds]
    # Every source but a feature's own value has been made of a text.
    is_made = [each not in data.schema.features for each in data.schema.sources]
    limits = np.where(is_made, [np.fmin.reduce(sources), np.fmax.reduce(sources)], no_limits)
    return LearntText(replace(encoder, limits=limits), sources)


def _chunks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)


def _tf_idf(matrix: Floats, rows: Ints, edges: Ints) -> tuple[Tokens, Singles, "csr_array"]:
    """The vocabulary, its inverse document frequencies, and a row for each cell of text."""
    from scipy.sparse import csr_array, vstack

    found = [tokenise(matrix[some], edges)[:2] for some in _chunks(rows)]
    every, counts = np.unique(np.concatenate([tokens for _, tokens in found]), return_counts=True)
    is_repeated = np.flatnonzero(counts >= min(_MIN_ROWS_A_TOKEN, counts.max()))
    kept = np.sort(is_repeated[np.argsort(-counts[is_repeated], kind="stable")[:MAX_VOCABULARY]])
    vocabulary = every[kept]
    idf = (1 + np.log((1 + len(rows)) / (1 + counts[kept]))).astype(np.float32)
    blocks = []
    while found:
        offsets, tokens = found.pop(0)
        indices = token_indices(tokens, vocabulary)
        known = np.flatnonzero(indices >= 0)
        columns, starts = indices[known], np.searchsorted(known, offsets)
        parts = idf[columns], columns.astype(np.int32), starts.astype(np.int32)
        blocks.append(csr_array(parts, shape=(len(offsets) - 1, len(kept))))
    return vocabulary, idf, vstack(blocks, format="csr")


def _normalise(cells: "csr_array", texts: int) -> Floats:
    """Give the longer cells a norm of 1, in place, and return the least divisor of each text."""
    norms = np.sqrt(_sums_of_squares(cells, axis=1)).reshape(-1, texts)
    has_words = np.diff(cells.indptr).reshape(-1, texts) > _TOKENS_OF_NO_WORDS
    worded = (norms[has_words[:, text], text] for text in range(texts))
    min_norms = np.array([np.median(each) if len(each) else 1 for each in worded], np.float64)
    divisors = np.maximum(norms, min_norms, dtype=np.float32)
    cells.data /= divisors.ravel().repeat(np.diff(cells.indptr))
    return min_norms


def _sums_of_squares(sparse: "csr_array", axis: int) -> Singles:
    """Unlike `power`, this does not copy the indices."""
    squares = type(sparse)((sparse.data**2, sparse.indices, sparse.indptr), shape=sparse.shape)
    sums: Singles = squares.sum(axis=axis)
    return sums


def _targets(target: Floats) -> Singles:
    """The target, and where a few large values would rule a fit, its normal scores too."""
    from scipy.stats import norm, rankdata

    columns = [target]
    if np.ptp(target) and abs(skewness(target)) > _SKEWED:
        columns.append(norm.ppf((rankdata(target) - 0.5) / len(target)))
    standard = [(each - each.mean()) / (each.std() or 1) for each in columns]
    return np.column_stack(standard).astype(np.float32)


def _ridge(cells: "csr_array", others: Floats, targets: Singles, weights: Singles) -> Singles:
    """Coefficients by token, target and column of weights, all from one conjugate gradient."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator, cg

    rows, tokens = len(targets), cells.shape[1]
    starts = cells.indptr[:: cells.shape[0] // rows].copy()
    words = csr_array((cells.data, cells.indices, starts), shape=(rows, tokens))
    dense = np.column_stack([np.ones(rows), _OTHERS_SCALE * others]).astype(np.float32)
    shares = np.tile(weights, targets.shape[1])

    def gradient(values: Singles) -> Singles:
        weighted = shares * values
        return np.vstack([words.T @ weighted, dense.T @ weighted]).ravel()

    def normal_equations(flat: Singles) -> Singles:
        each = flat.reshape(-1, shares.shape[1])
        return gradient(words @ each[:tokens] + dense @ each[tokens:]) + _PENALTY * flat

    squares = np.append(_sums_of_squares(words, axis=0), (dense**2).sum(axis=0))
    diagonal = (squares + _PENALTY).repeat(shares.shape[1]).astype(np.float32)
    shape = (len(diagonal),) * 2
    solution, _ = cg(
        LinearOperator(shape, normal_equations, dtype=np.float32),
        gradient(targets.repeat(weights.shape[1], axis=1)),
        M=LinearOperator(shape, lambda flat: flat / diagonal, dtype=np.float32),
        rtol=_TOLERANCE,
        maxiter=_MAX_ITERATIONS,
    )
    coefficients: Singles = solution.reshape(-1, targets.shape[1], weights.shape[1])[:tokens]
    return coefficients


def _topics(cells: "csr_array") -> tuple[Ints, Singles]:
    """One text's tokens, and their weights in its leading singular vectors."""
    from sklearn.utils.extmath import randomized_svd

    tokens = np.flatnonzero(np.bincount(cells.indices))
    count = min(len(TOPIC_NAMES), cells.shape[0] // _MIN_ROWS_A_TOPIC, len(tokens))
    if not count:
        return tokens, np.zeros((0, len(tokens)), np.float32)
    _, strengths, topics = randomized_svd(cells[:, tokens], count, n_iter=2, random_state=0)
    # Few different cells span few directions, and the rest are rounding errors.
    return tokens, topics[strengths > _MIN_STRENGTH * strengths[0]]
