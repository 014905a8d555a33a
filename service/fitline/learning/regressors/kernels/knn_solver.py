"""Nearest neighbours as an estimator, with the very search that serves them."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from fitline.inference.compiled import Floats
from fitline.inference.forms import Neighbours
from fitline.inference.serialization import pack, unpack


class NearestNeighbours(RegressorMixin, BaseEstimator):
    """scikit-learn's `KNeighborsRegressor`, with row weights. A tie goes to the earlier row."""

    def __init__(self, n_neighbors: int = 5, weights: str = "uniform", p: float = 2.0) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.p = p

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        shares = np.ones(len(y)) if sample_weight is None else sample_weight
        count = min(self.n_neighbors, len(y))
        self.form_ = Neighbours(X, y, shares, count, self.weights == "distance", float(self.p))
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: Any) -> Floats:
        return self.form_.predict(np.ascontiguousarray(X, dtype=np.float64))

    # The search index would double the file's size, and is rebuilt on first use.
    def __getstate__(self) -> dict[str, Any]:
        return {name: pack(value) for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "form_" in state:
            self.form_ = unpack(state["form_"], Neighbours)
