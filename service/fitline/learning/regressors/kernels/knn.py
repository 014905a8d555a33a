"""Nearest neighbours."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.forms import Neighbours
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import SMOOTH, EncodingOptions
from fitline.learning.regressors.base import Description, Size
from fitline.learning.regressors.subsampled import Subsampled
from fitline.learning.request import Space

_USUAL_NEIGHBOURS = 5
# Up to this many columns a search tree rules out nearly all rows, however many there are.
_FEW_COLUMNS = 6


class Knn(Subsampled):
    """The average target of the most similar training rows."""

    name = "knn"
    family = "other"
    swept = frozenset({"n_neighbors", "weights"})

    n_neighbors: int | None = Field(
        default=None, ge=1, le=10_000, description="How many rows are averaged. By default 5."
    )
    weights: Literal["uniform", "distance"] = Field(
        default="uniform", description="With `distance`, a nearer row counts for more."
    )
    p: float = Field(
        default=2.0, ge=1, le=10, description="The distance's power: 1 is Manhattan, 2 Euclidean."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        return {"n_neighbors": [1, 2, 3, 5, 8, 12, 20, 35], "weights": ["uniform", "distance"]}

    def encoding(self) -> EncodingOptions:
        return replace(SMOOTH, categories="means")

    def default_max_samples(self, width: int) -> int:
        return 2_000_000 if width <= _FEW_COLUMNS else 100_000

    def check(self, size: Size) -> None:
        if (self.n_neighbors or 1) > (rows := self.sample_size(size.rows, size.width)):
            raise BadInput(
                "bad_parameter",
                f"n_neighbors is {self.n_neighbors:,}, and a fold trains on {rows:,} rows. "
                f"Use {rows:,} or fewer.",
            )

    def cost_terms(self, size: Size) -> dict[str, float]:
        """Most of the work is in predicting: the held-out rows, and some for the train error."""
        stored = self.sample_size(size.rows, size.width)
        queries = size.rows / 4 + min(size.rows, 1000)
        count = self.n_neighbors or _USUAL_NEIGHBOURS
        distances = queries * min(stored, (count + 30) * 2 ** min(size.width, 30))
        return {
            "start": 1e-4,
            "indexing": 3e-8 * stored * math.log2(stored + 1),
            "neighbours": 1e-7 * queries * count,
            "distances": 5e-10 * distances,
            "columns": 4e-11 * distances * size.width * (1 if self.p == 2 else 5),
        }

    def fit(self, encoded: EncodedData) -> Neighbours:
        subsample = self.subsample(encoded)
        weights = np.ones(len(subsample.y)) if subsample.weights is None else subsample.weights
        count = min(self.n_neighbors or _USUAL_NEIGHBOURS, len(subsample.y))
        return Neighbours(
            subsample.x, subsample.y, weights, count, self.weights == "distance", self.p
        )

    def form(self, estimator: Neighbours) -> Neighbours:
        return estimator

    def describe(self, estimator: Neighbours, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params["n_neighbors"] = estimator.count
        return description

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """The nearest few are the start of the nearest many, so one query serves all."""
        counts = np.array([each.n_neighbors or _USUAL_NEIGHBOURS for each in candidates])
        form = candidates[int(counts.argmax())].fit(encoded)
        columns = np.minimum(counts, form.count) - 1
        by_distance = np.array([each.weights == "distance" for each in candidates])
        predictions = np.empty((len(candidates), len(X_test)))
        for rows, distances, indices in form.in_blocks(X_test):
            for kind in set(by_distance.tolist()):
                averages = form.averages(distances, indices, kind)
                predictions[by_distance == kind, rows] = averages[:, columns[by_distance == kind]].T
        return predictions
