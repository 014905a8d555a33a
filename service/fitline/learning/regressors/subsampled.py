"""Regressors that are too slow for all the rows of a long table, and so take a sample."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from fitline.errors import Notice
from fitline.learning.data.arrays import some_of
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.regressors.base import Description, Estimator, Regressor
from fitline.learning.regressors.parameters import Count, Share, resolve_count


class Subsampled(Regressor):
    max_samples: Count | Share | None = Field(
        default=None,
        description="Fit on a random sample of this many rows, or this share: 1.0 is all of them. "
        "By default only a long table is sampled, with a warning.",
    )

    def default_max_samples(self, width: int) -> int:
        """The default for `max_samples`."""
        raise NotImplementedError

    def sample_size(self, rows: int, width: int) -> int:
        return resolve_count(self.max_samples or self.default_max_samples(width), rows)

    def subsample(self, encoded: EncodedData) -> EncodedData:
        """The rows to fit on. None of them has a weight of zero."""
        weights = encoded.weights
        usable = np.arange(len(encoded.y)) if weights is None else np.flatnonzero(weights)
        kept = some_of(usable, self.sample_size(len(usable), len(encoded.terms)), encoded.seed)
        if len(kept) == len(encoded.y):
            return encoded
        x, y, rows = encoded.x[kept], encoded.y[kept], encoded.rows[kept]
        return replace(
            encoded, x=x, y=y, rows=rows, weights=None if weights is None else weights[kept]
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        return super().fit(self.subsample(encoded))

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        usable = (
            len(encoded.y) if encoded.weights is None else int(np.count_nonzero(encoded.weights))
        )
        if (size := self.sample_size(usable, len(encoded.terms))) == usable:
            return Description()
        detail = (
            f"'{self.name}' was fitted on a random {size:,} of the {usable:,} rows, and its "
            "scores are for that. Raise max_samples to take more, or use gradient_boosting."
        )
        return Description(
            params={"max_samples": size}, warnings=[Notice(code="rows_sampled", detail=detail)]
        )
