"""Learn an encoder from some rows, and encode them for a fit."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.encoder import Encoder
from fitline.inference.forms import Form, Linear
from fitline.inference.transforms import TargetTransform
from fitline.learning.data import level_means
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.preprocessing import categories
from fitline.learning.preprocessing.columns import (
    constructed_terms,
    direction_of,
    encoder_of,
    feature_terms,
    holds_levels_fixed,
    needs_cross_fitting,
)
from fitline.learning.preprocessing.fixed_effects import partial_residuals
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.scaling import scale_columns
from fitline.learning.preprocessing.target import encode_target
from fitline.learning.preprocessing.terms import (
    Term,
)
from fitline.learning.preprocessing.text import learn_text

Components = tuple[Component, ...]
"""A model: its prediction is their weighted sum."""


@dataclass(frozen=True, eq=False)
class EncodedData:
    """Encoded rows to fit on, with everything that was learnt to encode them."""

    x: Floats
    y: Floats
    weights: Floats | None
    terms: list[Term]
    encoder: Encoder
    target: TargetTransform
    target_name: str
    """Spelt with its transform, as in `log(Price)`."""
    data: Data
    rows: Ints
    """Where each row of `x` is in `data`."""
    dropped_terms: list[str]
    objective: Objective
    """Under a log link, `y` is for an exposure of 1, and the form to fit is the log of its mean."""
    threads: int = 1
    is_served: bool = True
    """False for a fit that is only scored, or is one member of an ensemble."""
    trend: Components = ()
    """What was fitted first. `y` is its residuals."""
    until: float = math.inf
    """When, on the wall clock, a fit that can be cut short should end."""

    @property
    def seed(self) -> int:
        return self.data.request.seed

    @property
    def unit_weights(self) -> Floats | None:
        """With a mean of 1, for libraries that do not split rows whose weights are all tiny."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @property
    def monotone(self) -> Ints:
        """For each column: 1 where the fit may only rise with it, -1 where only fall, else 0."""
        return np.array([direction_of(term, self.data) for term in self.terms])

    def model(self, form: Form) -> Components:
        """The whole model, from raw values to the target, of a form fitted on these rows."""
        return (*self.trend, Component(self.encoder, form, self.target, 1.0, self.data.exposure))


def encode(
    data: Data, rows: Ints, encoding: EncodingOptions, threads: int = 1, served: bool = True
) -> EncodedData:
    """Encode these rows, learning from them alone.

    An encoder that is not `served` learns no median for a column that is never missing.
    """
    if encoding.trend is not None:
        trend = fit_trend(data, rows, encoding.trend)
        residuals = replace(data, target=data.target - weighted_sum(trend, data.matrix))
        encoded = encode(residuals, rows, replace(encoding, trend=None), threads, served)
        return replace(encoded, trend=trend)
    request = data.request
    if request.drop_outliers is not None:
        rows = _without_outliers(rows, data.target[rows], request.drop_outliers)
    raw, text = data.matrix[:, : len(data.schema.features)][rows], None
    target = encode_target(data, rows, encoding)
    y, shares = target.y, target.shares
    if data.schema.texts and max(encoding.only or [math.inf]) >= raw.shape[1]:
        learnt = learn_text(data, rows, target.rates, shares, partial(_other_features, data, rows))
        text, raw = learnt.encoder, learnt.sources
    terms = [
        *feature_terms(data, raw, target.linked, shares, encoding, served),
        *constructed_terms(data, raw, encoding),
    ]
    x = encoder_of(terms).apply(raw)
    is_least_squares = target.objective == SQUARED_ERROR and not request.monotone
    may_absorb = is_least_squares and holds_levels_fixed(data, encoding)
    if not (may_absorb and _absorbed(x, terms, raw, y, shares, data)):
        _cross_fit(x, terms, raw, target.linked, shares, request.seed)
    scale_columns(x, terms, request.scale, encoding)

    dropped = []
    if request.drop_collinear is not None:
        kept = _uncorrelated(x, terms, request.drop_collinear)
        dropped = [term.name for index, term in enumerate(terms) if index not in kept]
        x, terms = np.ascontiguousarray(x[:, kept]), [terms[index] for index in kept]
    return EncodedData(
        x=x,
        y=y,
        weights=target.weights,
        terms=terms,
        encoder=encoder_of(terms, text),
        target=target.transform,
        target_name=target.name,
        data=data,
        rows=rows,
        dropped_terms=dropped,
        objective=target.objective,
        threads=threads,
        is_served=served,
    )


def fit_trend(data: Data, rows: Ints, encoding: EncodingOptions) -> Components:
    """Ridge, with the penalty of one row of average weight."""
    from sklearn.linear_model import Ridge

    encoded = encode(data, rows, encoding)
    ridge = Ridge(alpha=1).fit(encoded.x, encoded.y, encoded.unit_weights)
    return encoded.model(Linear(ridge.coef_, float(ridge.intercept_)))


def _other_features(data: Data, rows: Ints) -> Floats:
    """All but the words, as few columns on one scale."""
    skipped = {*data.schema.texts, data.exposure}
    if not (only := tuple(at for at in range(len(data.schema.features)) if at not in skipped)):
        return np.empty((len(rows), 0))
    plain = data.request.model_copy(update={"scale": "standard", "drop_outliers": None})
    options = EncodingOptions(
        categories="means", add_missing_indicator=True, softens_tails=True, only=only
    )
    return encode(replace(data, request=plain), rows, options).x


def _cross_fit(
    x: Floats, terms: list[Term], raw: Floats, y: Floats, shares: Floats, seed: int
) -> None:
    for index, term in enumerate(terms):
        if term.table is not None and term.kind == "mean" and needs_cross_fitting(term.table):
            slots = categories.slots_of(raw[:, term.source])
            x[:, index] = level_means.cross_fitted_means(slots, y, shares, len(term.table), seed)


def _absorbed(
    x: Floats, terms: list[Term], raw: Floats, y: Floats, shares: Floats, data: Data
) -> bool:
    """Turn a lone target-encoded column into its levels' fixed effects, where that can be done.

    New rows get the effects shrunk, since a level of few rows is mostly noise.
    """
    encoded = [index for index, term in enumerate(terms) if term.kind == "mean"]
    if len(encoded) != 1 or len(terms) == 1:
        return False
    term = terms[encoded[0]]
    slots = categories.slots_of(raw[:, term.source])
    residuals = partial_residuals(np.delete(x, encoded, axis=1), y, shares, slots)
    if residuals is None or term.table is None:
        return False
    totals = np.bincount(slots, shares)
    x[:, encoded[0]] = np.bincount(slots, shares * residuals)[slots] / totals[slots]
    term.table = level_means.shrunk_means(slots, residuals, shares, len(term.table))
    term.name, term.kind = f"effect({data.schema.sources[term.source].name})", "effect"
    return True


def _without_outliers(rows: Ints, target: Floats, max_z: float) -> Ints:
    kept: Ints = rows[np.abs(target - target.mean()) <= max_z * target.std()]
    if len(kept) < 2:
        raise BadInput(
            "too_few_rows",
            f"drop_outliers of {max_z:g} leaves {len(kept)} rows. It is a z-score: try 3.",
        )
    return kept


def _uncorrelated(x: Floats, terms: list[Term], threshold: float) -> list[int]:
    """The indices of the columns that no earlier kept column, of another feature, repeats."""
    with np.errstate(invalid="ignore", divide="ignore"):
        is_close = np.abs(np.atleast_2d(np.corrcoef(x, rowvar=False))) >= threshold - 1e-12
    sources = np.array([term.source for term in terms])
    is_close &= sources[:, None] != sources
    kept: list[int] = []
    for index in range(len(terms)):
        if not is_close[index, kept].any():
            kept.append(index)
    return kept
