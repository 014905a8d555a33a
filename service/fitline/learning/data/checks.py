"""Things in the data that would spoil a fit or flatter its score."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.hashing import row_hashes
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.texts import cut_text_notices

_LEAK_SAMPLE_ROWS = 1000
_MIN_ROWS_TO_JUDGE = 20
_TOO_UNLIKE_R2, _LEAK_R2, _SAME_ORDER_R2 = 0.05, 0.99, 0.998
# Two measurements of one thing may well agree.
_FLATTERING_SHARE_OF_REPEATS, _MIN_REPEATS = 0.02, 3


def data_notices(data: Data) -> list[Notice]:
    return [
        *_zero_targets(data),
        *_repeated_rows(data),
        *_target_leaks(data),
        *cut_text_notices(data),
    ]


def _zero_targets(data: Data) -> Iterator[Notice]:
    if zeros := np.count_nonzero(data.target == 0):
        name = data.request.target
        detail = f"mape is undefined, because the target {quoted(name)} is zero in {zeros} rows."
        if data.request.metric == "mape":
            raise BadInput("mape_undefined", f"metric: {detail} Rank by mae instead.")
        # An objective for counts and costs expects zeros.
        if not data.objective.power:
            yield Notice(code="mape_undefined", detail=detail, column=name)


def _repeated_rows(data: Data) -> Iterator[Notice]:
    if not data.folds.is_shuffled:
        return
    rows = pl.DataFrame({"features": row_hashes(data.matrix), "target": data.target})
    repeats = len(rows) - rows.n_unique()
    if repeats >= max(_FLATTERING_SHARE_OF_REPEATS * len(data.target), _MIN_REPEATS):
        yield Notice(
            code="duplicate_rows",
            detail=f"{repeats} rows repeat others exactly. A copy in the training rows can flatter "
            "the score on a held-out row. If they are one record, remove them or use group folds.",
        )


def _target_leaks(data: Data) -> Iterator[Notice]:
    """Features that alone all but fix the target. A lone feature is meant to."""
    rows = some_of(data.training_rows, _LEAK_SAMPLE_ROWS)
    if len(features := data.schema.features) < 2:
        return
    columns, target = data.matrix[rows, : len(features)].T.copy(), data.target[rows]
    for feature, values in zip(features, columns, strict=True):
        known = ~np.isnan(values)
        if feature.type == "datetime" or known.sum() < max(_MIN_ROWS_TO_JUDGE, len(rows) / 2):
            continue
        explained = _explained_by_levels if feature.has_levels else _explained_by_size
        with np.errstate(all="ignore"):
            r2 = explained(values[known], target[known])
        if r2 >= _LEAK_R2:
            yield Notice(
                code="target_leak",
                detail=f"{quoted(feature.name)} alone explains {r2:.1%} of the target. If it is "
                "worked out from the target, or unknown when you predict, put it in exclude.",
                column=feature.name,
            )


def _explained_by_size(values: Floats, target: Floats) -> float:
    """By a straight line, or by any curve where the two are in all but the same order."""
    r2 = _squared_correlation(values, target)
    if _TOO_UNLIKE_R2 < r2 < _LEAK_R2:
        in_order = _squared_correlation(*(pl.Series(v).rank().to_numpy() for v in (values, target)))
        return in_order if in_order >= _SAME_ORDER_R2 else r2
    return r2


def _squared_correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float((first @ second) / (first @ first) * (first @ second) / (second @ second))


def _explained_by_levels(codes: Floats, target: Floats) -> float:
    _, slots, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(counts) > len(codes) / 2:
        return 0.0
    means = np.bincount(slots, target) / counts
    return float(
        1 - np.square(target - means[slots]).sum() / (len(codes) - len(counts)) / target.var(ddof=1)
    )
