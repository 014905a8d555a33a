"""Choosing constructed features: those that a small booster splits on most."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.encoder import Operator
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.preprocessing.cache import FitCache
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.preprocessing.pairs import Pair
from fitline.tables.columns import QUANTITIES

_MAX_OPERANDS, _MAX_OTHER_COLUMNS = 10, 40
# The choice takes about a tenth of a core-second for each thousand rows.
_ROWS_A_SECOND, _MIN_ROWS, _MAX_ROWS = 170, 1500, 20_000
_RANKING_ROUNDS, _CHOOSING_ROUNDS = 30, 80
# Spreads this alike suggest one unit, in which the plain sum and difference mean something.
_ALIKE = 2.0

_cache = FitCache[tuple[Pair, ...]]()


def with_pairs(data: Data, rows: Ints, encoding: EncodingOptions) -> EncodingOptions:
    """The encoding with its constructed features chosen, from these rows alone."""
    if not encoding.n_constructed or encoding.pairs is not None:
        return encoding
    count = np.clip(_ROWS_A_SECOND * data.request.auto_budget_s, _MIN_ROWS, _MAX_ROWS)
    # Where enough rows are in no fold, one choice serves all folds and the refit.
    never_held_out = np.intersect1d(rows, np.flatnonzero(data.folds.labels[0] < 0))
    if data.folds.method != "time" and len(never_held_out) >= min(count, len(rows) / 2):
        rows = never_held_out
    rows = some_of(rows, count, data.request.seed)
    ranked = _cache.get(data, rows, lambda: _ranked_pairs(data, rows))
    free = (each for each in ranked if {each.left, each.right}.isdisjoint(encoding.clipped_times))
    return replace(encoding, pairs=tuple(free)[: encoding.n_constructed])


def max_pairs(data: Data) -> int:
    """How many constructed features are worth having, which is two for each pair of operands."""
    count = len(_operands(data))
    return count * (count - 1)


def _operands(data: Data) -> list[int]:
    """A constraint on a column would not hold through a feature that is made of it."""
    fixed = {*data.request.monotone, data.request.exposure}
    return [
        index
        for index, feature in enumerate(data.schema.features)
        if feature.type in (*QUANTITIES, "datetime") and feature.name not in fixed
    ]


def _ranked_pairs(data: Data, rows: Ints) -> tuple[Pair, ...]:
    features = tuple(range(len(data.schema.features)))
    encoded = encode(data, rows, replace(TREES, only=features), served=False)
    raw, sources = data.matrix[encoded.rows, : len(features)], [t.source for t in encoded.terms]
    gains = _importances(encoded.x, encoded, _RANKING_ROUNDS, "gain")
    by_feature = np.bincount(sources, gains, len(features))
    ranked = sorted(_operands(data), key=lambda index: -by_feature[index])
    varied = (index for index in ranked if len(np.unique(_known(raw[:, index]))) > 2)
    if not (pairs := list(_pairs(sorted(list(varied)[:_MAX_OPERANDS]), raw, data))):
        return ()
    others = encoded.x[:, np.argsort(-gains)[:_MAX_OTHER_COLUMNS]]
    columns = np.column_stack([*(pair.values(raw) for pair in pairs), others])
    splits = _importances(columns, encoded, _CHOOSING_ROUNDS, "split")[: len(pairs)]
    return tuple(pairs[index] for index in np.argsort(-splits, kind="stable") if splits[index])


def _pairs(operands: list[int], raw: Floats, data: Data) -> Iterator[Pair]:
    known = {index: _known(raw[:, index]) for index in operands}
    for left, right in combinations(operands, 2):
        if dates := sum(data.schema.features[each].type == "datetime" for each in (left, right)):
            yield from [Pair(left, right, Operator.SUM, -1.0)] if dates == 2 else []
            continue
        ratio = float(known[left].std() / known[right].std())
        factor = 1.0 if 1 / _ALIKE < ratio < _ALIKE else ratio
        yield Pair(left, right, Operator.SUM, factor)
        yield Pair(left, right, Operator.SUM, -factor)
        yield Pair(left, right, Operator.PRODUCT)
        if (floor := float(known[right].min())) > 0:
            yield Pair(left, right, Operator.RATIO, floor)
        elif (floor := float(known[left].min())) > 0:
            yield Pair(right, left, Operator.RATIO, floor)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _importances(x: Floats, encoded: EncodedData, rounds: int, kind: str) -> Floats:
    import lightgbm

    settings = {
        "learning_rate": 0.15,
        "num_leaves": 15,
        "min_data_in_leaf": int(np.clip(len(x) // 100, 5, 20)),
        "max_bin": 31,
        "feature_fraction": 0.4,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": encoded.seed,
        "verbose": -1,
    }
    # A few huge targets would otherwise decide which features are made.
    y = np.arcsinh(encoded.y)
    rows = lightgbm.Dataset(x, y, weight=encoded.unit_weights, params=settings)
    return lightgbm.train(settings, rows, rounds).feature_importance(kind).astype(np.float64)
