"""scikit-learn's estimator interface, around a solver of ours."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fitline.inference.compiled import Floats
from fitline.inference.forms import Form


class SolverEstimator(RegressorMixin, BaseEstimator):
    """Jobs call `solve`: their rows are already valid, and checking outlasts a small fit."""

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        raise NotImplementedError

    def form(self) -> Form:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = validate_data(self, X, y, dtype=np.float64, order="C", y_numeric=True)
        weights = None if sample_weight is None else np.array(sample_weight, dtype=np.float64)
        if weights is not None and (weights.shape != y.shape or not weights.any()):
            raise ValueError("sample_weight needs one weight for each row, and not all zero.")
        return self.solve(x, y.astype(np.float64), weights)

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.form().predict(validate_data(self, X, reset=False, dtype=np.float64, order="C"))
