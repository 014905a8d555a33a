"""Learn an encoder from some rows, and encode them for a fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.encoder import Encoder, Op
from fitline.inference.forms import Form, Linear
from fitline.inference.schema import Feature
from fitline.inference.text import TextEncoder
from fitline.inference.transforms import TargetTransform, Transform
from fitline.learning.data import level_means
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.preprocessing import categories
from fitline.learning.preprocessing.fixed_effects import partial_residuals
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.scaling import scale_columns
from fitline.learning.preprocessing.terms import (
    Term,
    learn_transform,
    level_terms,
    number_terms,
    total_terms,
    transformed_name,
)
from fitline.learning.preprocessing.text import learn_text
from fitline.learning.request import TransformName
from fitline.tables.columns import QUANTITIES

# With fewer rows a level, a term for each would mostly fit noise.
_MAX_FIXED_EFFECTS, _MIN_ROWS_A_LEVEL = 2000, 3
_ORDER_KEEPING = (Op.COPY, Op.TRANSFORM, Op.CLIP, Op.SOFTEN, Op.LOG)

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
        return np.array([_direction(term, self.data) for term in self.terms])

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
    raw, weights = data.matrix[:, : len(data.schema.features)][rows], data.weights_of(rows)
    objective, values = encoding.objective or data.objective, data.target[rows]
    if data.exposure is not None:
        # With these weights, fitting the rate is the same as an offset of the exposure's log.
        exposure = raw[:, data.exposure]
        values, factors = values / exposure, exposure ** (2 - data.objective.power)
        weights = factors if weights is None else weights * factors
    shares = np.ones(len(rows)) if weights is None else weights / weights.mean()
    transform = request.transforms.get(request.target, encoding.target_transform)
    if objective.link == Transform.LOG:
        mean = float(np.average(values, weights=shares)) or 1.0
        unit = 1.0 if encoding.target == "own" else mean
        target, y = TargetTransform(int(Transform.LOG), centre=math.log(unit)), values / unit
        # Target encoding needs about the link's scale, where a log itself could not take zeros.
        linked = np.log1p(values / mean)
    else:
        target = _fit_target(values, transform, encoding)
        y = linked = target.apply(values)

    text = None
    if data.schema.texts and max(encoding.only or [math.inf]) >= raw.shape[1]:
        learnt = learn_text(data, rows, values, shares, partial(_other_features, data, rows))
        text, raw = learnt.encoder, learnt.sources
    terms = [*_terms(data, raw, linked, shares, encoding, served), *_paired(data, raw, encoding)]
    x = _encoder(terms).apply(raw)
    is_least_squares = objective == SQUARED_ERROR and not request.monotone
    may_absorb = is_least_squares and _holds_levels_fixed(data, encoding)
    if not (may_absorb and _absorbed(x, terms, raw, y, shares, data)):
        _cross_fit(x, terms, raw, linked, shares, request.seed)
    scale_columns(x, terms, request.scale, encoding)

    dropped = []
    if request.drop_collinear is not None:
        kept = _uncorrelated(x, terms, request.drop_collinear)
        dropped = [term.name for index, term in enumerate(terms) if index not in kept]
        x, terms = np.ascontiguousarray(x[:, kept]), [terms[index] for index in kept]
    name = transformed_name(request.target, transform)
    encoder = _encoder(terms, text)
    encoded = EncodedData(
        x, y, weights, terms, encoder, target, name, data, rows, dropped, objective
    )
    return replace(encoded, threads=threads, is_served=served)


def fit_trend(data: Data, rows: Ints, encoding: EncodingOptions) -> Components:
    """Ridge, with the penalty of one row of average weight."""
    from sklearn.linear_model import Ridge

    encoded = encode(data, rows, encoding)
    ridge = Ridge(alpha=1).fit(encoded.x, encoded.y, encoded.unit_weights)
    return encoded.model(Linear(ridge.coef_, float(ridge.intercept_)))


def encoded_width(data: Data, encoding: EncodingOptions) -> int:
    """About how many columns `encode` makes, without encoding anything."""
    width = sum(indicator_counts(data, encoding))
    width -= encoding.spline_segments * (data.exposure is not None)
    width += encoding.spline_segments * encoding.n_constructed
    width += encoding.add_missing_indicator * int(data.has_missing.sum())
    for feature in data.schema.sources:
        if feature.has_levels:
            width += not _has_separate_levels(data, len(feature.levels), encoding)
        elif feature.type != "boolean":
            width += encoding.spline_segments
            width += 3 * (feature.type == "datetime" and encoding.calendar != "none")
            width += 2 * (feature.type == "time" and not encoding.is_for_trees)
    return width


def indicator_counts(data: Data, encoding: EncodingOptions) -> tuple[int, ...]:
    """How many 0/1 columns each boolean makes, and each category that has a column a level."""
    return tuple(
        max(len(feature.levels) - (encoding.categories == "reference"), 1)
        for feature in data.schema.features
        if feature.type == "boolean"
        or (feature.has_levels and _has_separate_levels(data, len(feature.levels), encoding))
    )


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


def _terms(
    data: Data, raw: Floats, y: Floats, shares: Floats, encoding: EncodingOptions, served: bool
) -> Iterator[Term]:
    features = len(data.schema.features)
    if encoding.is_for_trees and encoding.only is None:
        yield from total_terms(raw, features)
    for source in encoding.only or range(raw.shape[1]):
        if source == data.exposure or (source >= features and _is_redundant(raw, source)):
            continue
        feature, values = data.schema.sources[source], raw[:, source]
        if feature.has_levels:
            slots, size = categories.slots_of(values), len(feature.levels) + 2
            if _has_separate_levels(data, len(feature.levels), encoding):
                counts = np.bincount(slots, shares, size).astype(np.float64)
                yield from level_terms(feature, source, counts, encoding.categories == "reference")
            else:
                table = level_means.shrunk_means(slots, y, shares, size)
                if encoding.is_for_trees and not _needs_cross_fitting(table):
                    table = categories.with_typical_unseen(table, slots)
                yield Term(f"mean({feature.name})", source, "mean", Op.LOOKUP, table=table)
            continue
        transform = data.request.transforms.get(feature.name)
        if source < features and data.schema.features[source].type in QUANTITIES:
            transform = transform or encoding.feature_transform
        has_missing = data.has_missing[source]
        is_bare = not (
            transform or encoding.softens_tails or encoding.spline_segments > 1 or encoding.periods
        )
        if feature.type in QUANTITIES and is_bare and not (served or has_missing):
            yield Term(feature.name, source, "number")
            continue
        known = values[~np.isnan(values)] if has_missing else values
        own = number_terms(
            feature, source, known if len(known) else np.ones(1), transform, encoding
        )
        is_free = feature.name not in data.request.monotone
        yield from (term for term in own if is_free or term.op in _ORDER_KEEPING)
        if encoding.add_missing_indicator and len(known) < len(values):
            yield Term(f"missing({feature.name})", source, "flag", Op.IS_MISSING)


def _is_redundant(sources: Floats, index: int) -> bool:
    """As a text's last number is, where no cell has two."""
    values = sources[:, index]
    return not np.ptp(values) or np.array_equal(values, sources[:, index - 1])


def _paired(data: Data, raw: Floats, encoding: EncodingOptions) -> Iterator[Term]:
    plain = replace(encoding, calendar="none", periods=())
    for pair in encoding.pairs or ():
        values, feature = pair.values(raw), Feature(pair.name(data.schema), "number")
        if len(known := values[~np.isnan(values)]):
            terms = number_terms(feature, pair.left, known, None, plain)
            yield from (replace(term, pair=pair) for term in terms)


def _direction(term: Term, data: Data) -> int:
    direction = data.request.monotone.get(data.schema.sources[term.source].name)
    if direction is None or term.op not in _ORDER_KEEPING:
        return 0
    return 1 if direction == "increasing" else -1


def _has_separate_levels(data: Data, levels: int, encoding: EncodingOptions) -> bool:
    rows = len(data.target)
    if encoding.categories == "means":
        return False
    if levels <= categories.max_one_hot_levels(rows):
        return True
    if not _holds_levels_fixed(data, encoding):
        return False
    every = sum(len(feature.levels) for feature in data.schema.features)
    return every <= min(
        categories.max_one_hot_levels(rows, _MAX_FIXED_EFFECTS), rows / _MIN_ROWS_A_LEVEL
    )


def _holds_levels_fixed(data: Data, encoding: EncodingOptions) -> bool:
    return encoding.fixed_effects and data.request.regressor != "auto"


def _cross_fit(
    x: Floats, terms: list[Term], raw: Floats, y: Floats, shares: Floats, seed: int
) -> None:
    for index, term in enumerate(terms):
        if term.table is not None and term.kind == "mean" and _needs_cross_fitting(term.table):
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


def _needs_cross_fitting(table: Floats) -> bool:
    return len(table) - categories.FIRST_LEVEL_SLOT > categories.MAX_LEVELS_WITHOUT_CROSS_FITTING


def _encoder(terms: list[Term], text: TextEncoder | None = None) -> Encoder:
    steps, tables, offset = [], [np.zeros(0)], 0
    for term in terms:
        a, b = term.a, term.b
        if term.table is not None:
            a, b = offset, len(term.table) - categories.FIRST_LEVEL_SLOT
            tables.append(term.table)
            offset += len(term.table)
        steps.append((term.source, term.op, term.fill, a, b, term.centre, term.scale))
    pairs = [
        (index, pair.right, pair.operator, pair.setting)
        for index, term in enumerate(terms)
        if (pair := term.pair)
    ]
    paired = np.array(pairs, np.float64) if pairs else None
    return Encoder(np.array(steps, np.float64), np.concatenate(tables), text, paired)


def _fit_target(
    values: Floats, name: TransformName | None, encoding: EncodingOptions
) -> TargetTransform:
    code, power = learn_transform(name, values)
    unscaled = TargetTransform(int(code), power)
    if encoding.target == "own":
        return unscaled
    transformed = unscaled.apply(values)
    spread = (float(transformed.std()) or 1.0) if encoding.target == "standard" else 1.0
    centre = float(transformed.mean()) if encoding.centres else 0.0
    return replace(unscaled, centre=centre, scale=spread)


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
