"""Prediction intervals, from stored errors or from least-squares theory."""

import math

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.component import Component, weighted_sum
from fitline.inference.forms import Polynomial
from fitline.inference.hashing import Hashes, row_hashes
from fitline.inference.serialization import stored

# An asymmetric interval needs this many errors beyond each end; with fewer it is symmetric.
_MIN_TAIL_ERRORS = 3


@stored("Conformal")
class Conformal:
    """Held-out errors, each divided by the `spread` expected for its row.

    They are kept sorted, in bands by the size of the prediction, since a model's errors often
    lean one way at one end of its range. `centres` holds each band's middle prediction.
    `spread` reads the raw matrix with the prediction as one more column.
    """

    bands: tuple[Floats, ...]
    centres: Floats
    spread: Component | None = None
    is_even: bool = False
    """Whether the interval is symmetric."""
    is_never_negative: bool = False
    """Of the target, so that a row like the training rows needs no bound below zero."""

    def bounds(self, matrix: Floats, values: Floats, level: float) -> tuple[Floats, Floats]:
        bands = self.bands
        if min(map(len, bands)) * (1 - level) / 2 < _MIN_TAIL_ERRORS:
            bands = (np.sort(np.concatenate(bands)),) * len(bands)
        lows, highs = np.array([_ends(errors, level, self.is_even) for errors in bands]).T
        spread = self.spreads(matrix, values)
        below = np.minimum(np.interp(values, self.centres, lows), 0)
        above = np.maximum(np.interp(values, self.centres, highs), 0)
        return values + spread * below, values + spread * above

    def spreads(self, matrix: Floats, values: Floats) -> Floats:
        if self.spread is None:
            return np.ones(len(values))
        return weighted_sum([self.spread], np.column_stack([matrix, values]))


@stored("Exact")
class Exact:
    """The interval of least squares: `t × sigma × sqrt(1 + |[1, terms] root|²)`.

    `root @ root.T` is the coefficients' covariance over sigma squared, with the intercept first.
    """

    root: Floats
    sigma: float
    degrees_of_freedom: int

    def bounds(self, component: Component, matrix: Floats, level: float) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        terms = component.encoder.apply(matrix)
        fitted = component.form.predict(terms)
        if isinstance(component.form, Polynomial):
            terms = component.form.products.expand(terms)
        leverage = np.square(self.root[0] + terms @ self.root[1:]).sum(axis=1)
        t = stdtrit(self.degrees_of_freedom, (1 + level) / 2)
        reach = t * self.sigma * np.sqrt(1 + leverage)
        ends = component.target.inverse(fitted - reach), component.target.inverse(fitted + reach)
        return np.minimum(*ends), np.maximum(*ends)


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

    def reach(self, matrix: Floats, level: float) -> Floats:
        """How far each row's interval must reach, which is 0 where its entity was seen."""
        hashes = row_hashes(matrix.take(self.keys, axis=1))
        is_new = self.seen.take(np.searchsorted(self.seen, hashes), mode="clip") != hashes
        if not is_new.any():
            return np.zeros(len(matrix))
        # An entity's rows err together, so the entities are the sample. Half of the usual allowance
        # for its size is enough, as the folds' fits saw fewer entities than the model.
        size = capped_error_size(self.errors, level * (1 + 0.5 / self.groups))
        return np.where(is_new, size, 0.0)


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
            f"An interval of {level:g} needs {math.ceil(level / (1 - level) - 1e-9)} held-out "
            f"errors, and this model has {len(errors)}. "
            f"Ask for {highest:g} or less, or train on more rows.",
        )
    return float(np.sort(np.abs(errors))[max(rank, 1) - 1])


def _ends(errors: Floats, level: float, is_even: bool) -> tuple[float, float]:
    tail = math.floor((len(errors) + 1) * (1 - level) / 2 + 1e-9)
    if is_even or tail < _MIN_TAIL_ERRORS:
        size = error_size(errors, level)
        return -size, size
    return errors[tail - 1], errors[-tail]
