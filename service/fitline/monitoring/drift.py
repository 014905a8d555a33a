"""How far new rows have moved from a model's training rows, column by column."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import text_encoder
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import UNSEEN, Feature

# The customary readings of the population stability index.
MODERATE, LARGE = 0.1, 0.25
# Few rows give a high index by chance, so a change must also be this unlikely to be chance.
MAX_P_VALUE = 0.001
# Rarer levels are counted together.
MIN_LEVEL_SHARE = 0.01
_MISSING, _OUTSIDE, _FIRST_BIN = range(3)


class Drift(BaseModel):
    column: str
    psi: float = Field(description="The population stability index: 0 where nothing has moved.")
    level: Literal["none", "moderate", "large"]
    outside: float = Field(
        description="The share of rows beyond the training range, or with an unseen category."
    )
    missing: float = Field(description="The share of missing values.")
    missing_in_training: float


class DriftCounter:
    """Counts rows into bins made from the training rows, so that they need not be kept."""

    def __init__(self, model: Predictor, reference: ReferenceRows) -> None:
        schema = model.schema
        # Text looks more familiar to an encoder that was fitted on it, so held-out rows are used.
        self._text = text_encoder(reference.fold_model(model).components)
        firsts = reference.sample.matrix[:, : len(schema.features)]
        columns = [*firsts.T, *self._sources(reference.held_out.matrix).T[len(schema.features) :]]
        self._names = [schema.names[owner] for owner in schema.source_owners]
        self._bins = list(map(_Bins, schema.sources, columns))
        self._before = list(map(_Bins.count, self._bins, columns))
        self._after = [np.zeros_like(counts) for counts in self._before]

    def add(self, matrix: Floats) -> None:
        columns = self._sources(matrix).T
        for bins, counts, values in zip(self._bins, self._after, columns, strict=True):
            counts += bins.count(values)

    def report(self) -> list[Drift]:
        """Most moved first. A text has moved as far as any of the numbers made of it."""
        drifts: dict[str, Drift] = {}
        for drift in map(_compare, self._names, self._before, self._after):
            first = drifts.setdefault(drift.column, drift)
            if (drift.level != "none", drift.psi) > (first.level != "none", first.psi):
                first.psi, first.level = drift.psi, drift.level
        return sorted(drifts.values(), key=lambda each: -each.psi)

    def _sources(self, matrix: Floats) -> Floats:
        return matrix if self._text is None else self._text.apply(matrix)


class _Bins:
    """A number's deciles, or a category's common levels."""

    def __init__(self, feature: Feature, values: Floats) -> None:
        self.feature = feature
        known = values[~np.isnan(values)]
        if feature.has_levels:
            codes, counts = np.unique(known, return_counts=True)
            self.edges = codes[counts >= MIN_LEVEL_SHARE * len(values)]
        else:
            known = known if len(known) else np.zeros(1)
            deciles = np.quantile(known, np.arange(1, 10) / 10, method="lower")
            # An edge on each side of a value that many rows share gives it a bin of its own.
            edges, repeats = np.unique(deciles, return_counts=True)
            self.edges = np.union1d(edges, np.nextafter(edges[repeats > 1], -np.inf))

    def count(self, values: Floats) -> Ints:
        bins = np.searchsorted(self.edges, values)
        if self.feature.has_levels:
            bins[~np.isin(values, self.edges)] = len(self.edges)
            is_outside = values == UNSEEN
        else:
            is_outside = (values < self.feature.low) | (values > self.feature.high)
        bins = np.select([np.isnan(values), is_outside], [_MISSING, _OUTSIDE], _FIRST_BIN + bins)
        return np.bincount(bins, minlength=_FIRST_BIN + len(self.edges) + 1)


def _compare(column: str, before: Ints, after: Ints) -> Drift:
    from scipy.stats import chi2_contingency

    counts = np.array([before, after])[:, before + after > 0]
    # One more row each, spread as all the rows are, keeps an empty bin's logarithm finite.
    smoothed = counts + counts.sum(axis=0) / counts.sum()
    old, new = smoothed / smoothed.sum(axis=1, keepdims=True)
    psi = float((new - old) @ np.log(new / old))
    is_significant = psi >= MODERATE and chi2_contingency(counts, lambda_=0).pvalue < MAX_P_VALUE
    return Drift(
        column=column,
        psi=psi,
        level="none" if not is_significant else "large" if psi >= LARGE else "moderate",
        outside=after[_OUTSIDE] / after.sum(),
        missing=after[_MISSING] / after.sum(),
        missing_in_training=before[_MISSING] / before.sum(),
    )
