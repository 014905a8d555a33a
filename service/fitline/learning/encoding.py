"""Learn an encoder from some rows, and encode them for a fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import MATRIX, Floats, Ints, compiled
from fitline.inference.encoder import Encoder, Op
from fitline.inference.warps import TargetScale
from fitline.learning import categories
from fitline.learning.data import Data
from fitline.learning.fixed_effects import partial_residuals
from fitline.learning.request import Scale
from fitline.learning.rounding import RELATIVE_ROUNDING, is_rounding_noise
from fitline.learning.steps import Term, fit_warp, level_terms, number_terms, transformed_name
from fitline.learning.style import Style
from fitline.tables.columns import QUANTITIES

_UNSCALED_KINDS = ("flag", "level")
_WIDEST_SOFTENED_RANGE = 6
# With fewer rows a level, a term for each would mostly fit noise.
_MAX_FIXED_EFFECTS, _MIN_ROWS_A_LEVEL = 2000, 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Encoded rows to fit on, with everything that was learnt to encode them."""

    x: Floats
    y: Floats
    weights: Floats | None
    terms: list[Term]
    encoder: Encoder
    target: TargetScale
    target_name: str
    """Spelt with its transform, as in `log(Price)`."""
    data: Data
    rows: Ints
    """Where each row of `x` is in `data`."""
    dropped_terms: list[str]
    threads: int = 1
    is_served: bool = True
    """False for a fit that is only scored."""
    until: float = math.inf
    """When, on the wall clock, a fit that can be cut short should end."""

    @property
    def seed(self) -> int:
        return self.data.request.seed

    @property
    def unit_weights(self) -> Floats | None:
        """With a mean of 1, for libraries that do not split rows whose weights are all tiny."""
        return None if self.weights is None else self.weights / self.weights.mean()


def encode(data: Data, rows: Ints, style: Style, threads: int = 1, served: bool = True) -> Sample:
    """Encode these rows, learning from them alone.

    An encoder that is not `served` meets no gap in a column that has none, so it skips the median.
    """
    request = data.request
    if request.drop_outliers is not None:
        rows = _without_outliers(rows, data.target[rows], request.drop_outliers)
    raw, weights = data.matrix.take(rows, axis=0), data.weights_of(rows)
    transform = request.transforms.get(request.target, style.target_transform)
    target = _fit_target(data.target[rows], *fit_warp(transform, data.target[rows]), style)
    y = target.apply(data.target[rows])
    shares = np.ones(len(rows)) if weights is None else weights / weights.mean()

    terms = list(_terms(data, raw, y, shares, style, served))
    x = _encoder(terms).apply(raw)
    if not (_holds_levels_fixed(data, style) and _absorbed(x, terms, raw, y, shares)):
        _cross_fit(x, terms, raw, y, shares, request.seed)
    _scale(x, terms, request.scale, style)

    dropped = []
    if request.drop_collinear is not None:
        kept = _uncorrelated(x, terms, request.drop_collinear)
        dropped = [term.name for place, term in enumerate(terms) if place not in kept]
        x, terms = np.ascontiguousarray(x[:, kept]), [terms[place] for place in kept]
    name = transformed_name(request.target, transform)
    return Sample(
        x, y, weights, terms, _encoder(terms), target, name, data, rows, dropped, threads, served
    )


def encoded_width(data: Data, style: Style) -> int:
    """About how many columns `encode` makes, without encoding anything."""
    width = sum(indicator_counts(data, style)) + style.flags_gaps * int(data.has_gaps.sum())
    for feature in data.schema.features:
        if feature.has_levels:
            width += not _has_separate_levels(data, len(feature.levels), style)
        elif feature.type != "boolean":
            width += style.pieces + 3 * (feature.type == "datetime" and style.calendar != "none")
            width += 2 * (feature.type == "time" and not style.is_for_trees)
    return width


def indicator_counts(data: Data, style: Style) -> tuple[int, ...]:
    """How many 0/1 columns each boolean makes, and each category that has a column a level."""
    return tuple(
        max(len(feature.levels) - (style.categories == "reference"), 1)
        for feature in data.schema.features
        if feature.type == "boolean"
        or (feature.has_levels and _has_separate_levels(data, len(feature.levels), style))
    )


def _terms(
    data: Data, raw: Floats, y: Floats, shares: Floats, style: Style, served: bool
) -> Iterator[Term]:
    for source in style.only or range(raw.shape[1]):
        feature, values = data.schema.features[source], raw[:, source]
        if feature.has_levels:
            slots, size = categories.slots_of(values), len(feature.levels) + 2
            if _has_separate_levels(data, len(feature.levels), style):
                counts = np.bincount(slots, shares, size).astype(np.float64)
                yield from level_terms(feature, source, counts, style.categories == "reference")
            else:
                table = categories.level_means(slots, y, shares, size)
                if style.is_for_trees and not _needs_crossing(table):
                    table = categories.with_typical_unseen(table, slots)
                yield Term(f"mean({feature.name})", source, "mean", Op.LOOKUP, table=table)
            continue
        transform = data.request.transforms.get(feature.name)
        if feature.type in QUANTITIES:
            transform = transform or style.feature_transform
        has_gaps = data.has_gaps[source]
        is_bare = not (transform or style.softens_tails or style.pieces > 1 or style.periods)
        if feature.type in QUANTITIES and is_bare and not (served or has_gaps):
            yield Term(feature.name, source, "number")
            continue
        known = values[~np.isnan(values)] if has_gaps else values
        yield from number_terms(
            feature, source, known if len(known) else np.ones(1), transform, style
        )
        if style.flags_gaps and len(known) < len(values):
            yield Term(f"missing({feature.name})", source, "flag", Op.GAP)


def _has_separate_levels(data: Data, levels: int, style: Style) -> bool:
    rows = len(data.target)
    if style.categories == "means":
        return False
    if levels <= categories.max_one_hot_levels(rows):
        return True
    if not _holds_levels_fixed(data, style):
        return False
    every = sum(len(feature.levels) for feature in data.schema.features)
    return every <= min(
        categories.max_one_hot_levels(rows, _MAX_FIXED_EFFECTS), rows / _MIN_ROWS_A_LEVEL
    )


def _holds_levels_fixed(data: Data, style: Style) -> bool:
    return style.fixed_effects and data.request.regressor != "auto"


def _cross_fit(
    x: Floats, terms: list[Term], raw: Floats, y: Floats, shares: Floats, seed: int
) -> None:
    for index, term in enumerate(terms):
        if term.table is not None and term.kind == "mean" and _needs_crossing(term.table):
            slots = categories.slots_of(raw[:, term.source])
            x[:, index] = categories.crossed_means(slots, y, shares, len(term.table), seed)


def _absorbed(x: Floats, terms: list[Term], raw: Floats, y: Floats, shares: Floats) -> bool:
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
    term.table = categories.level_means(slots, residuals, shares, len(term.table))
    term.name, term.kind = term.name.replace("mean", "effect", 1), "effect"
    return True


def _needs_crossing(table: Floats) -> bool:
    return len(table) - categories.FIRST_LEVEL_SLOT > categories.MOST_LEVELS_UNCROSSED


def _encoder(terms: list[Term]) -> Encoder:
    steps, tables, offset = [], [np.zeros(0)], 0
    for term in terms:
        a, b = term.a, term.b
        if term.table is not None:
            a, b = offset, len(term.table) - categories.FIRST_LEVEL_SLOT
            tables.append(term.table)
            offset += len(term.table)
        steps.append((term.source, term.op, term.fill, a, b, term.centre, term.scale))
    return Encoder(np.array(steps, dtype=np.float64), np.concatenate(tables))


def _fit_target(values: Floats, warp: int, power: float, style: Style) -> TargetScale:
    scale = TargetScale(int(warp), power)
    if style.target == "own":
        return scale
    warped = scale.apply(values)
    spread = (float(warped.std()) or 1.0) if style.target == "standard" else 1.0
    return TargetScale(int(warp), power, float(warped.mean()) if style.centres else 0.0, spread)


def _scale(x: Floats, terms: list[Term], scale: Scale, style: Style) -> None:
    """Centre and scale `x` in place, and note how in its terms. 0/1 columns stay as they are."""
    if style.is_for_trees:
        middles, widths = _medians(x)
    elif scale == "standard" or style.ignores_scale:
        middles, widths = _moments(x)
        if style.softens_tails:
            # A column that is nearly always the same has a tiny deviation, and its rare values
            # would stand out by dozens of it.
            widths = np.maximum(widths, np.ptp(x, axis=0) / _WIDEST_SOFTENED_RANGE)
    elif scale == "minmax":
        middles, widths = x.min(axis=0), np.ptp(x, axis=0)
    elif scale == "robust":
        lower, middles, upper = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
        widths = upper - lower
    else:
        return
    is_scaled = np.array([term.kind not in _UNSCALED_KINDS for term in terms])
    is_rounding = widths <= RELATIVE_ROUNDING * np.abs(middles)
    # A column can be constant in one fold alone, and no fit may learn from its last digits.
    for index in np.flatnonzero(is_rounding):
        if is_rounding_noise(x[:, index]):
            x[:, index] = middles[index]
    widths = np.where(is_scaled & ~is_rounding, widths, 1.0)
    middles = np.where(is_scaled & style.centres, middles, 0.0)
    x -= middles
    x /= widths
    for term, middle, width in zip(terms, middles.tolist(), widths.tolist(), strict=True):
        term.centre, term.scale = middle, width


def _medians(x: Floats) -> tuple[Floats, Floats]:
    """Each column's middle value, and the median distance from it of the values that differ."""
    sample = np.sort(x[:: 1 + len(x) // 500], axis=0)
    middles = sample[len(sample) // 2]
    distances = np.sort(np.abs(sample - middles), axis=0)
    places = (len(sample) + np.count_nonzero(distances == 0, axis=0)) // 2
    widths = distances[np.minimum(places, len(sample) - 1), np.arange(x.shape[1])]
    if not widths.all():
        widths = np.where(widths > 0, widths, np.ptp(x, axis=0))
    return middles, widths


@compiled(MATRIX)
def _moments(x: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, with no temporary the size of `x`."""
    means, squares = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for row in range(len(x)):
        for place in range(len(means)):
            means[place] += x[row, place] - x[0, place]
    means = x[0] + means / len(x)
    for row in range(len(x)):
        for place in range(len(means)):
            squares[place] += (x[row, place] - means[place]) ** 2
    return means, np.sqrt(squares / len(x))


def _without_outliers(rows: Ints, target: Floats, most_z: float) -> Ints:
    kept: Ints = rows[np.abs(target - target.mean()) <= most_z * target.std()]
    if len(kept) < 2:
        raise BadInput(
            "too_few_rows",
            f"drop_outliers of {most_z:g} leaves {len(kept)} rows. It is a z-score: try 3.",
        )
    return kept


def _uncorrelated(x: Floats, terms: list[Term], threshold: float) -> list[int]:
    """The places of the columns that no earlier kept column, of another feature, repeats."""
    with np.errstate(invalid="ignore", divide="ignore"):
        is_close = np.abs(np.atleast_2d(np.corrcoef(x, rowvar=False))) >= threshold - 1e-12
    sources = np.array([term.source for term in terms])
    is_close &= sources[:, None] != sources
    kept: list[int] = []
    for place in range(len(terms)):
        if not is_close[place, kept].any():
            kept.append(place)
    return kept
