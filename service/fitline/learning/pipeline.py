"""A model as a scikit-learn pipeline, which is what a user downloads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.pipeline import Pipeline

from fitline.inference.compiled import Floats
from fitline.inference.encoder import Encoder
from fitline.inference.predictor import UNBOUNDED, Bounds, within
from fitline.inference.schema import Schema
from fitline.inference.warps import TargetScale
from fitline.learning.fitting import Fitted
from fitline.tables.conform import conform


class _Frozen(BaseEstimator):
    """A step that fitline has fitted. To learn from other rows, post another job."""

    def fit(self, X: Any, y: Any = None) -> "_Frozen":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ReadColumns(TransformerMixin, _Frozen):
    """From a pandas or Polars frame of the original columns to the raw matrix."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def transform(self, X: Any) -> Floats:
        wanted = {feature.name for feature in self.schema.features}
        named = {str(name).strip(): name for name in X.columns}
        frame = pl.DataFrame(
            [_series(X[name]).alias(key) for key, name in named.items() if key in wanted]
        )
        return self.schema.matrix(conform(frame, self.schema.columns))[0]


class Encode(TransformerMixin, _Frozen):
    """Fills gaps, encodes categories and dates, and scales, as in training."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def transform(self, X: Floats) -> Floats:
        return self.encoder.apply(X)


class InTargetUnits(RegressorMixin, _Frozen):
    """A regressor that was fitted on a transformed target."""

    def __init__(self, regressor: Any, target: TargetScale) -> None:
        self.regressor = regressor
        self.target = target

    def predict(self, X: Floats) -> Floats:
        return self.target.undo(np.asarray(self.regressor.predict(X), dtype=np.float64))


class Blend(RegressorMixin, _Frozen):
    def __init__(self, members: list[Pipeline], weights: list[float]) -> None:
        self.members = members
        self.weights = weights

    def predict(self, X: Floats) -> Floats:
        return np.asarray(np.dot(self.weights, [member.predict(X) for member in self.members]))


class Bounded(RegressorMixin, _Frozen):
    """A regressor whose predictions are held between two bounds."""

    def __init__(self, regressor: Any, bounds: Bounds) -> None:
        self.regressor = regressor
        self.bounds = bounds

    def predict(self, X: Floats) -> Floats:
        return within(self.bounds, self.regressor.predict(X))


def make_pipeline(schema: Schema, fits: Sequence[Fitted], bounds: Bounds = UNBOUNDED) -> Pipeline:
    if len(fits) == 1 and fits[0].part.weight == 1:
        *steps, (_, model) = _steps(fits[0])
    else:
        members = [Pipeline(_steps(fit)) for fit in fits]
        steps, model = [], Blend(members, [fit.part.weight for fit in fits])
    model = model if bounds == UNBOUNDED else Bounded(model, bounds)
    return Pipeline([("read", ReadColumns(schema)), *steps, ("model", model)])


def _steps(fit: Fitted) -> list[tuple[str, Any]]:
    target = fit.part.target
    is_unchanged = (target.warp, target.centre, target.scale) == (0, 0, 1)
    model = fit.estimator if is_unchanged else InTargetUnits(fit.estimator, target)
    return [("encode", Encode(fit.part.encoder)), ("model", model)]


def _series(cells: Any) -> pl.Series:
    """Polars needs PyArrow to take a pandas column of text, so hand it plain values."""
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    return pl.Series(cells.astype(object).where(cells.notna(), None).tolist(), strict=False)
