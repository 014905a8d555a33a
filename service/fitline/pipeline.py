"""A model as a scikit-learn pipeline, which is what a user downloads.

A downloaded file names this module's classes and holds only builtins and arrays besides, so it
keeps loading for as long as these names stay.
"""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.pipeline import Pipeline

from fitline.inference.compiled import Floats
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Schema
from fitline.inference.serialization import pack, unpack
from fitline.tables.types.conform import conform


class _Frozen(BaseEstimator):
    """A step that fitline has fitted. To learn from other rows, post another job."""

    def __init__(self, packed: Any) -> None:
        self.packed = packed

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ReadColumns(TransformerMixin, _Frozen):
    """From a pandas or Polars frame of the original columns to the raw matrix."""

    def transform(self, X: Any) -> Floats:
        schema = unpack(self.packed, Schema)
        named = {str(name).strip(): name for name in X.columns}
        frame = pl.DataFrame(
            [_series(X[name]).alias(key) for key, name in named.items() if key in schema.names]
        )
        return schema.matrix(conform(frame, schema.columns))[0]


class Predict(RegressorMixin, _Frozen):
    """From the raw matrix to predictions."""

    def predict(self, X: Floats) -> Floats:
        return unpack(self.packed, Predictor).predict(X)


def make_pipeline(predictor: Predictor) -> Pipeline:
    return Pipeline(
        [("read", ReadColumns(pack(predictor.schema))), ("model", Predict(pack(predictor)))]
    )


def _series(cells: Any) -> pl.Series:
    """Polars needs PyArrow to take a pandas column of text, so hand it plain values."""
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    return pl.Series(cells.astype(object).where(cells.notna(), None).tolist(), strict=False)
