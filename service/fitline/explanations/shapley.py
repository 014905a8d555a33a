"""Shapley values: how far each column moves a prediction from the model's usual one.

A column that is "left out" takes its values from background rows of the training data. The
values of a sum are the sum of the values, so each component is explained on its own.
"""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from fitline.cancellation import checkpoint
from fitline.errors import BadInput
from fitline.explanations.background import representative_rows
from fitline.explanations.stepwise import stepwise_output
from fitline.inference.compiled import Flags, Floats
from fitline.inference.component import Component
from fitline.inference.cost import row_seconds
from fitline.inference.encoder import SOURCE
from fitline.inference.forms import Linear
from fitline.inference.predictor import UNBOUNDED, Bounds, Predictor, within
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Schema

MAX_ROWS = 1000
MAX_LINEAR_ROWS = 10_000
SECONDS_A_ROW = 0.03
MAX_BACKGROUND_ROWS = 256
# With fewer, random orders over a larger background come nearer to the truth than enumeration.
_MIN_BACKGROUND_ROWS_TO_ENUMERATE = 48
_MAX_ORDERS = 2048
_CELLS_AT_ONCE = 1 << 19

Explainer = tuple[float, Callable[[Floats], Floats]]
"""A component's base, and the function from one row of sources to its contribution a feature."""

_prepared: WeakKeyDictionary[Predictor, dict[Component, Explainer]] = WeakKeyDictionary()


def explain(predictor: Predictor, reference: ReferenceRows, matrix: Floats) -> tuple[float, Floats]:
    """The base, and a contribution for each row and feature. They add up to the prediction."""
    check_rows(predictor, len(matrix))
    predictor.predict(matrix)  # It names any value that cannot be encoded.
    if predictor not in _prepared:
        _prepared[predictor] = _prepare(predictor, reference)
    base, contributions = 0.0, np.zeros((len(matrix), len(predictor.schema.features)))
    with np.errstate(all="ignore"):
        for component, (component_base, attribute) in _prepared[predictor].items():
            base += component_base
            for row, sources in enumerate(component.encoder.sources(matrix)):
                checkpoint()
                contributions[row] += attribute(sources)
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
    is_quick = all(map(_is_additive, predictor.components)) and not predictor.schema.texts
    max_rows = MAX_LINEAR_ROWS if is_quick else MAX_ROWS
    if count > max_rows:
        raise BadInput(
            "too_many_rows_to_explain",
            f"This model explains at most {max_rows:,} rows a request, and {count:,} were sent. "
            "Send fewer at a time, or leave out explain.",
        )


def _is_additive(component: Component) -> bool:
    is_plain = not component.target.code and component.exposure is None
    return isinstance(component.form, Linear) and is_plain and component.encoder.pairs is None


def _prepare(predictor: Predictor, reference: ReferenceRows) -> dict[Component, Explainer]:
    sample, schema, components = reference.sample.matrix, predictor.schema, predictor.components
    explainers = {
        each: _additive(each, schema, sample) for each in filter(_is_additive, components)
    }
    if not (others := [each for each in components if each not in explainers]):
        return explainers
    background = sample[representative_rows(reference.sample, schema, MAX_BACKGROUND_ROWS)]
    start = 0
    for component, (subset_rows, orders) in _budgets(others, schema, background).items():
        if subset_rows >= min(len(background), _MIN_BACKGROUND_ROWS_TO_ENUMERATE):
            explainers[component] = _enumerated(component, schema, background[:subset_rows])
        else:
            # Each starts where the last ended, so a blend's fold models see different rows.
            count = int(np.clip(orders // 2, 1, len(background)))
            rows = np.arange(start, start := start + count) % len(background)
            explainers[component] = _sampled(component, schema, background[rows], orders, start)
    return explainers


def _budgets(
    components: list[Component], schema: Schema, background: Floats
) -> dict[Component, tuple[int, int]]:
    """What each component can afford: background rows with every subset, or else random orders.

    The error is least when a component's predictions go as its weight over the root of its cost.
    """
    known = np.nan_to_num(background[:, : len(schema.features)], nan=np.inf)
    chances_to_differ = (known != np.roll(known, 1, axis=0)).mean(axis=0)
    costs = np.array([row_seconds([component], stepwise=True) for component in components])
    shares = np.abs([component.weight for component in components]) * np.sqrt(costs) + 1e-12
    budgets = {}
    for component, cost, share in zip(components, costs, shares, strict=True):
        predictions = SECONDS_A_ROW * share / shares.sum() / cost
        subsets = int(predictions * cost / row_seconds([component]))
        orders = int(predictions / (1 + chances_to_differ.sum()))
        budgets[component] = subsets >> len(schema.features), min(max(orders, 1), _MAX_ORDERS)
    return budgets


def _additive(component: Component, schema: Schema, sample: Floats) -> Explainer:
    """Exact at any width: each term's distance from its mean, times its weight."""
    assert isinstance(component.form, Linear)
    encoder = component.encoder
    means = encoder.apply(sample).mean(axis=0)
    owners = schema.source_owners[encoder.steps[:, SOURCE].astype(np.int64)]
    weights = component.weight * component.target.scale * component.form.weights

    def attribute(row: Floats) -> Floats:
        effects = weights * (encoder.apply_steps(row[None])[0] - means)
        return np.bincount(owners, effects, len(schema.names)).astype(np.float64)

    base = component.target.inverse(component.form.predict(means[None]))[0]
    return float(component.weight * base), attribute


def _enumerated(component: Component, schema: Schema, background: Floats) -> Explainer:
    """Exact for this background: Shapley's formula over every subset of the features."""
    others, count = component.encoder.sources(background), len(schema.features)
    subsets: Flags = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1 == 1
    # The share of all orders in which a feature comes straight after a given set of this size.
    chances = np.array([1 / count / math.comb(count - 1, size) for size in range(count)])
    sizes = subsets.sum(axis=1)

    def attribute(row: Floats) -> Floats:
        mixed = np.where(subsets[:, None, schema.source_owners], row, others).reshape(-1, len(row))
        values = component.from_sources(mixed).reshape(len(subsets), -1).mean(axis=1)
        gains = [chances[sizes[~has]] @ (values[has] - values[~has]) for has in subsets.T]
        return np.multiply(component.weight, gains, dtype=np.float64)

    return component.weight * float(component.from_sources(others).mean()), attribute


def _sampled(
    component: Component, schema: Schema, background: Floats, count: int, seed: int
) -> Explainer:
    """Turn a background row into the explained one a feature at a time, in `count` random orders.

    Each order is also taken backwards, which makes effects of one or two features exact.
    """
    features, owners = len(schema.names), schema.source_owners
    pairs = max(count // 2, 1)
    others = component.encoder.sources(background)
    pairs -= pairs % len(others)
    forwards = np.random.default_rng(seed).random((pairs, features)).argsort(axis=1)
    orders = np.vstack([forwards, forwards[:, ::-1]])[: max(count, 1)]
    origins = np.arange(len(orders)) % len(others)
    turns = np.ascontiguousarray(orders.argsort(axis=1)[:, owners], dtype=np.int32)
    firsts = component.weight * component.from_sources(others)

    def attribute(row: Floats) -> Floats:
        # A feature with the same value in both rows changes nothing, so its turn is skipped.
        differs = np.zeros((len(others), features), dtype=bool)
        rows, columns = np.nonzero((others != row) & ~(np.isnan(others) & np.isnan(row)))
        differs[rows, owners[columns]] = True
        paths, steps = np.nonzero(differs[origins[:, None], orders])
        after, stride = (
            np.empty(len(paths)),
            1 + _CELLS_AT_ONCE // max(len(row), len(component.encoder.steps)),
        )
        for start in range(0, len(paths), stride):
            some = slice(start, start + stride)
            mixed = others[origins[paths[some]]]
            np.copyto(mixed, row, where=turns[paths[some]] <= steps[some, None])
            after[some] = stepwise_output(component, mixed)
        before = np.where(np.diff(paths, prepend=-1) > 0, firsts[origins[paths]], np.roll(after, 1))
        return np.bincount(orders[paths, steps], after - before, features) / len(orders)

    return float(firsts.mean()), attribute
