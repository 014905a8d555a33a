"""Which encoded columns a table's features make, and the encoder that makes them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.encoder import Encoder, Op
from fitline.inference.schema import Feature
from fitline.inference.text import TextEncoder
from fitline.learning.data import level_means
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing import categories
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.terms import (
    Term,
    level_terms,
    number_terms,
    total_terms,
)
from fitline.tables.columns import QUANTITIES

# With fewer rows a level, a term for each would mostly fit noise.
_MAX_FIXED_EFFECTS, _MIN_ROWS_A_LEVEL = 2000, 3
_ORDER_KEEPING = (Op.COPY, Op.TRANSFORM, Op.CLIP, Op.SOFTEN, Op.LOG)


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


def feature_terms(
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
                if encoding.is_for_trees and not needs_cross_fitting(table):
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


def constructed_terms(data: Data, raw: Floats, encoding: EncodingOptions) -> Iterator[Term]:
    plain = replace(encoding, calendar="none", periods=())
    for pair in encoding.pairs or ():
        values, feature = pair.values(raw), Feature(pair.name(data.schema), "number")
        if len(known := values[~np.isnan(values)]):
            terms = number_terms(feature, pair.left, known, None, plain)
            yield from (replace(term, pair=pair) for term in terms)


def _is_redundant(sources: Floats, index: int) -> bool:
    """As a text's last number is, where no cell has two."""
    values = sources[:, index]
    return not np.ptp(values) or np.array_equal(values, sources[:, index - 1])


def direction_of(term: Term, data: Data) -> int:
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
    if not holds_levels_fixed(data, encoding):
        return False
    every = sum(len(feature.levels) for feature in data.schema.features)
    return every <= min(
        categories.max_one_hot_levels(rows, _MAX_FIXED_EFFECTS), rows / _MIN_ROWS_A_LEVEL
    )


def holds_levels_fixed(data: Data, encoding: EncodingOptions) -> bool:
    return encoding.fixed_effects and data.request.regressor != "auto"


def needs_cross_fitting(table: Floats) -> bool:
    return len(table) - categories.FIRST_LEVEL_SLOT > categories.MAX_LEVELS_WITHOUT_CROSS_FITTING


def encoder_of(terms: list[Term], text: TextEncoder | None = None) -> Encoder:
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
