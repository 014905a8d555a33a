"""Quantiles and prediction intervals, from stored errors or from least-squares theory.

Quantiles come as a row for each level. An interval is the two quantiles at its `ends`.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Flags, Floats
from fitline.inference.component import Component, weighted_sum
from fitline.inference.forms import Polynomial
from fitline.inference.hashing import Hashes, row_hashes
from fitline.inference.serialization import stored

# An asymmetric interval needs this many errors beyond each end; with fewer it is symmetric.
_MIN_TAIL_ERRORS = 3
_MIN_MEAN = 1e-100

Levels = Sequence[float]


def ends(interval: float) -> Levels:
    return (1 - interval) / 2, (1 + interval) / 2


def interval_of(level: float) -> float:
    """The interval that has the quantile at this level for one of its ends."""
    return abs(2 * level - 1)


@stored("Conformal")
class Conformal:
    """Held-out errors, each divided by the `spread` expected for its row.

    They are kept sorted, in bands by the size of the prediction, since a model's errors often
    lean one way at one end of its range. `centres` holds each band's middle prediction.
    `spread` reads each feature's first raw column, and then the prediction.
    """

    bands: tuple[Floats, ...]
    centres: Floats
    spread: Component | None = None
    is_even: bool = False
    """Whether the interval is symmetric."""
    is_never_negative: bool = False
    """Of the target, so that a row like the training rows needs no bound below zero."""
    exponent: float = 0.0
    """Under a log link, the spread also goes as the prediction to this power."""

    def bounds(self, matrix: Floats, values: Floats, level: float) -> tuple[Floats, Floats]:
        lower, upper = self.quantiles(matrix, values, ends(level))
        return np.minimum(lower, values), np.maximum(upper, values)

    def quantiles(self, matrix: Floats, values: Floats, levels: Levels) -> Floats:
        errors = [np.interp(values, self.centres, self._by_band(level)) for level in levels]
        quantiles: Floats = values + self.spreads(matrix, values) * np.array(errors)
        return quantiles

    def _by_band(self, level: float) -> list[float]:
        if min(map(len, self.bands)) * min(level, 1 - level) < _MIN_TAIL_ERRORS:
            return [_error_at(self._pooled, level, self.is_even)] * len(self.bands)
        return [_error_at(errors, level, self.is_even) for errors in self.bands]

    @cached_property
    def _pooled(self) -> Floats:
        return np.sort(np.concatenate(self.bands))

    def spreads(self, matrix: Floats, values: Floats) -> Floats:
        sizes = natural_spreads(values, self.exponent)
        if self.spread is None:
            return sizes
        return sizes * weighted_sum([self.spread], np.column_stack([matrix, values]))


def natural_spreads(values: Floats, exponent: float) -> Floats:
    return np.maximum(values, _MIN_MEAN) ** exponent if exponent else np.ones(len(values))


@stored("Exact")
class Exact:
    """The interval of least squares: `t × sigma × sqrt(1 + |[1, terms] root|²)`.

    `root @ root.T` is the coefficients' covariance over sigma squared, with the intercept first.
    """

    root: Floats
    sigma: float
    degrees_of_freedom: int

    def bounds(self, component: Component, matrix: Floats, level: float) -> tuple[Floats, Floats]:
        lower, upper = self.quantiles(component, matrix, ends(level))
        return lower, upper

    def quantiles(self, component: Component, matrix: Floats, levels: Levels) -> Floats:
        from scipy.special import stdtrit

        terms = component.encoder.apply(matrix)
        fitted = component.form.predict(terms)
        if isinstance(component.form, Polynomial):
            terms = component.form.products.expand(terms)
        leverage = np.square(self.root[0] + terms @ self.root[1:]).sum(axis=1)
        t = stdtrit(self.degrees_of_freedom, np.array(levels))[:, None]
        reach = t * self.sigma * np.sqrt(1 + leverage)
        # A transform such as the reciprocal turns the order round.
        sides = component.target.inverse(fitted - reach), component.target.inverse(fitted + reach)
        return np.where(t < 0, np.minimum(*sides), np.maximum(*sides))


@stored("NewGroupErrors")
class NewGroupErrors:
    """Errors on entities, such as patients, that the fit had never seen."""

    errors: Floats
    groups: int
    """How many entities the errors are of."""
    keys: tuple[int, ...]
    """The indices of the features by which a row's entity is known."""
    seen: Hashes
    """Of those features, sorted, for each entity of the training rows."""

    def is_new(self, matrix: Floats) -> Flags:
        hashes = row_hashes(matrix.take(self.keys, axis=1))
        is_new: Flags = self.seen.take(np.searchsorted(self.seen, hashes), mode="clip") != hashes
        return is_new

    def reach(self, interval: float) -> float:
        """How far the interval of a new entity's row must reach on each side."""
        # An entity's rows err together, so the entities are the sample. Half of the usual allowance
        # for its size is enough, as the folds' fits saw fewer entities than the model.
        return capped_error_size(self.errors, interval * (1 + 0.5 / self.groups))


def capped_error_size(errors: Floats, level: float) -> float:
    """`error_size`, or the largest error where there are too few for the level."""
    return error_size(errors, min(level, len(errors) / (len(errors) + 1)))


def error_size(errors: Floats, level: float) -> float:
    """The size that a new error stays within, with probability `level`."""
    rank = math.ceil((len(errors) + 1) * level - 1e-9)
    if rank > len(errors):
        highest = math.floor(1000 * len(errors) / (len(errors) + 1)) / 1000
        raise BadInput(
            "too_few_rows_for_interval",
            f"An interval of {level:g}, like a quantile at either of its ends, needs "
            f"{math.ceil(level / (1 - level) - 1e-9)} held-out errors, and this model has "
            f"{len(errors)}. Ask for an interval of {highest:g} or less, or for quantiles from "
            f"{(1 - highest) / 2:g} to {(1 + highest) / 2:g}, or train on more rows.",
        )
    return float(np.sort(np.abs(errors))[max(rank, 1) - 1])


def _error_at(errors: Floats, level: float, is_even: bool) -> float:
    """A quantile of sorted errors, rounded away from their middle."""
    if level == 0.5:
        return 0.0 if is_even else (errors[len(errors) // 2] + errors[(len(errors) - 1) // 2]) / 2
    tail = math.floor((len(errors) + 1) * min(level, 1 - level) + 1e-9)
    if is_even or tail < _MIN_TAIL_ERRORS:
        return math.copysign(error_size(errors, interval_of(level)), level - 0.5)
    return float(errors[tail - 1] if level < 0.5 else errors[-tail])
