"""A model as a scikit-learn pipeline, which is what a user downloads.

A saved pipeline names this module and holds only builtins and arrays besides, in the stored
format. So it keeps loading for as long as the public names here stay.
"""

import pickle
from typing import Any, BinaryIO, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.pipeline import Pipeline

import fitline.inference.series.predictor  # noqa: F401  It registers its stored classes.
from fitline.inference.compiled import Floats
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Schema
from fitline.inference.serialization import pack, unpack
from fitline.tables.types.conform import conform

# The first that writes an array without copying it.
PICKLE_PROTOCOL = 5


class _Frozen(BaseEstimator):
    """A step that fitline has fitted. To learn from other rows, post another job."""

    fitted_: Any
    """The schema, or the predictor."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_clone__(self) -> Self:
        return self

    def __getstate__(self) -> Any:
        return pack(self.fitted_)

    def __setstate__(self, packed: Any) -> None:
        self.fitted_ = unpack(packed, object)


class ReadColumns(TransformerMixin, _Frozen):
    """From a pandas or Polars frame of the original columns to the raw matrix."""

    def transform(self, X: Any) -> Floats:
        schema: Schema = self.fitted_
        named = {str(name).strip(): name for name in X.columns}
        frame = pl.DataFrame(
            [_series(X[name]).alias(key) for key, name in named.items() if key in schema.names]
        )
        return schema.matrix(conform(frame, schema.columns))[0]


class Predict(RegressorMixin, _Frozen):
    """From the raw matrix to predictions."""

    def predict(self, X: Floats) -> Floats:
        predictor: Predictor = self.fitted_
        return predictor.predict(np.ascontiguousarray(X, dtype=np.float64))


def make_pipeline(predictor: Predictor) -> Pipeline:
    read, model = ReadColumns(), Predict()
    read.fitted_, model.fitted_ = predictor.schema, predictor
    return Pipeline([("read", read), ("model", model)])


def unpack_pipeline(packed: Any) -> Pipeline:
    return make_pipeline(unpack(packed, Predictor))


def dump_pipeline(predictor: Predictor, file: BinaryIO) -> None:
    """Write a call of `unpack_pipeline`, so that the reader's own scikit-learn builds it."""

    class Call:
        def __reduce__(self) -> tuple[Any, ...]:
            return unpack_pipeline, (pack(predictor),)

    pickle.dump(Call(), file, PICKLE_PROTOCOL)


def _series(cells: Any) -> pl.Series:
    """Polars needs PyArrow to take a pandas column of text, so hand it plain values."""
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    return pl.Series(cells.astype(object).where(cells.notna(), None).tolist(), strict=False)
