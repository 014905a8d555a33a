"""Shapley values: how far each column moves a prediction from the model's usual one.

A column that is "left out" takes its values from background rows of the training data. The
values of a sum are the sum of the values, so each part of a blend is explained on its own.
"""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from fitline.cancellation import checkpoint
from fitline.errors import BadInput
from fitline.inference.compiled import Flags, Floats
from fitline.inference.forms import Linear
from fitline.inference.part import Part
from fitline.inference.predictor import UNBOUNDED, Bounds, Predictor, within
from fitline.learning.evidence import Evidence
from fitline.learning.explanations.background import representative_rows
from fitline.learning.explanations.effort import row_seconds
from fitline.learning.explanations.encoded import output_of, sources_of
from fitline.learning.explanations.stepwise import stepwise_output

MOST_ROWS = 1000
MOST_LINEAR_ROWS = 10_000
SECONDS_A_ROW = 0.03
MOST_BACKGROUND_ROWS = 256
# With fewer, random orders over a larger background come nearer to the truth than enumeration.
_FEWEST_BACKGROUND_ROWS_TO_ENUMERATE = 48
_MOST_ORDERS = 2048
_CELLS_AT_ONCE = 1 << 19

Explainer = tuple[float, Callable[[Floats], Floats]]
"""A part's base, and the function from one encoded row to its contribution a feature."""

_prepared: WeakKeyDictionary[Predictor, list[Explainer]] = WeakKeyDictionary()


def explain(predictor: Predictor, evidence: Evidence, matrix: Floats) -> tuple[float, Floats]:
    """The base, and a contribution for each row and feature. They add up to the prediction."""
    check_rows(predictor, len(matrix))
    predictor.predict(matrix)  # It names any value that cannot be encoded.
    if predictor not in _prepared:
        _prepared[predictor] = _prepare(predictor, evidence)
    base, contributions = 0.0, np.zeros(matrix.shape)
    with np.errstate(all="ignore"):
        for part, (part_base, share_out) in zip(predictor.parts, _prepared[predictor], strict=True):
            base += part_base
            for row, encoded in enumerate(part.encoder.apply(matrix)):
                checkpoint()
                contributions[row] += share_out(encoded)
    if not (is_finite := np.isfinite(base + contributions).all(axis=1)).all():
        raise BadInput(
            "explanation_not_finite",
            f"Row {is_finite.argmin()} cannot be explained: mixed with training rows, its values "
            "give predictions that are not finite. Leave out explain.",
        )
    return _within(predictor.target_bounds, base, contributions)


def _within(bounds: Bounds, base: float, contributions: Floats) -> tuple[float, Floats]:
    """Where a bound cuts a prediction short, every contribution gives way in proportion."""
    if bounds == UNBOUNDED:
        return base, contributions
    totals, held_base = contributions.sum(axis=1), min(max(base, bounds[0]), bounds[1])
    held = within(bounds, base + totals) - held_base
    shares = np.divide(held, totals, out=np.ones(len(held)), where=totals != 0)
    return held_base, contributions * shares[:, None]


def check_rows(predictor: Predictor, count: int) -> None:
    most = MOST_LINEAR_ROWS if all(map(_is_additive, predictor.parts)) else MOST_ROWS
    if count > most:
        raise BadInput(
            "too_many_rows_to_explain",
            f"This model explains at most {most:,} rows a request, and {count:,} were sent. "
            "Send fewer at a time, or leave out explain.",
        )


def _is_additive(part: Part) -> bool:
    return isinstance(part.form, Linear) and not part.target.warp


def _prepare(predictor: Predictor, evidence: Evidence) -> list[Explainer]:
    sample = evidence.sample.matrix
    explainers = {part: _additive(part, sample) for part in predictor.parts if _is_additive(part)}
    if not (others := [part for part in predictor.parts if part not in explainers]):
        return list(explainers.values())
    background = sample[representative_rows(evidence.sample, MOST_BACKGROUND_ROWS)]
    start = 0
    for part, (subset_rows, orders) in _trials(others, background).items():
        if subset_rows >= min(len(background), _FEWEST_BACKGROUND_ROWS_TO_ENUMERATE):
            explainers[part] = _enumerated(part, background[:subset_rows])
        else:
            # Parts take turns along the background, so a blend's fold models see different rows.
            count = int(np.clip(orders // 2, 1, len(background)))
            rows = np.arange(start, start := start + count) % len(background)
            explainers[part] = _sampled(part, background[rows], orders, seed=start)
    return [explainers[part] for part in predictor.parts]


def _trials(parts: list[Part], background: Floats) -> dict[Part, tuple[int, int]]:
    """What each part can afford: background rows with every subset, or else random orders.

    The error is least when a part's trials go as its weight over the root of its cost.
    """
    known = np.nan_to_num(background, nan=np.inf)
    chances_to_differ = (known != np.roll(known, 1, axis=0)).mean(axis=0)
    costs = np.array([row_seconds([part], stepwise=True) for part in parts])
    shares = np.abs([part.weight for part in parts]) * np.sqrt(costs) + 1e-12
    trials = {}
    for part, predictions in zip(parts, SECONDS_A_ROW * shares / shares.sum() / costs, strict=True):
        used = np.unique(sources_of(part))
        subsets = int(predictions * row_seconds([part], stepwise=True) / row_seconds([part]))
        orders = int(predictions / (1 + chances_to_differ[used].sum()))
        trials[part] = subsets >> len(used), min(max(orders, 1), _MOST_ORDERS)
    return trials


def _additive(part: Part, sample: Floats) -> Explainer:
    """Exact at any width: each term's distance from its mean, times its weight."""
    assert isinstance(part.form, Linear)
    means, sources = part.encoder.apply(sample).mean(axis=0), sources_of(part)
    weights, features = part.weight * part.target.scale * part.form.weights, sample.shape[1]

    def share_out(row: Floats) -> Floats:
        return np.bincount(sources, weights * (row - means), features).astype(np.float64)

    return float(output_of(part, means[None])[0]), share_out


def _enumerated(part: Part, background: Floats) -> Explainer:
    """Exact for this background: Shapley's formula over every subset of the features."""
    others = part.encoder.apply(background)
    used, owners = np.unique(sources_of(part), return_inverse=True)
    count, features = len(used), background.shape[1]
    subsets: Flags = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1 == 1
    # The share of all orders in which a feature comes straight after a given set of this size.
    chances = np.array([1 / count / math.comb(count - 1, size) for size in range(count)])
    sizes = subsets.sum(axis=1)

    def share_out(row: Floats) -> Floats:
        mixed = np.where(subsets[:, None, owners], row, others).reshape(-1, len(row))
        worths = output_of(part, mixed).reshape(len(subsets), -1).mean(axis=1)
        contributions = np.zeros(features)
        for feature, has in zip(used, subsets.T, strict=True):
            contributions[feature] = chances[sizes[~has]] @ (worths[has] - worths[~has])
        return contributions

    return float(output_of(part, others).mean()), share_out


def _sampled(part: Part, background: Floats, count: int, seed: int) -> Explainer:
    """Turn a background row into the explained one a feature at a time, in `count` random orders.

    Each order is also taken backwards, which makes effects of one or two features exact.
    """
    features, sources = background.shape[1], sources_of(part)
    pairs = max(count // 2, 1)
    others = part.encoder.apply(background)
    pairs -= pairs % len(others)
    forwards = np.random.default_rng(seed).random((pairs, features)).argsort(axis=1)
    orders = np.vstack([forwards, forwards[:, ::-1]])[: max(count, 1)]
    origins = np.arange(len(orders)) % len(others)
    turns = np.ascontiguousarray(orders.argsort(axis=1)[:, sources], dtype=np.int32)
    firsts = output_of(part, others)

    def share_out(row: Floats) -> Floats:
        # A feature with the same value in both rows changes nothing, so its turn is skipped.
        differs = np.zeros((len(others), features), dtype=bool)
        rows, columns = np.nonzero(others != row)
        differs[rows, sources[columns]] = True
        paths, steps = np.nonzero(differs[origins[:, None], orders])
        after, stride = np.empty(len(paths)), 1 + _CELLS_AT_ONCE // len(row)
        for start in range(0, len(paths), stride):
            some = slice(start, start + stride)
            mixed = others[origins[paths[some]]]
            np.copyto(mixed, row, where=turns[paths[some]] <= steps[some, None])
            after[some] = stepwise_output(part, mixed)
        before = np.where(np.diff(paths, prepend=-1) > 0, firsts[origins[paths]], np.roll(after, 1))
        return np.bincount(orders[paths, steps], after - before, features) / len(orders)

    return float(firsts.mean()), share_out
