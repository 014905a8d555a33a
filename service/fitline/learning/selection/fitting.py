"""One fit of one regressor."""

from dataclasses import dataclass

import numpy as np

from fitline.errors import Problem
from fitline.inference.compiled import Ints
from fitline.inference.component import Component
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Estimator, Regressor
from fitline.learning.results import Failure


@dataclass(frozen=True, eq=False)
class Fitted:
    component: Component
    estimator: Estimator


def fit_sample(regressor: Regressor, encoded: EncodedData) -> Fitted:
    estimator = regressor.fit(encoded)
    return Fitted(Component(encoded.encoder, regressor.form(estimator), encoded.target), estimator)


@np.errstate(all="ignore")
def fit_rows(
    regressor: Regressor,
    rows: Ints,
    data: Data,
    threads: int,
    encoding: EncodingOptions | None = None,
) -> Fitted:
    return fit_sample(regressor, encode(data, rows, encoding or regressor.encoding(), threads))


def failure_of(error: Exception, regressor: str) -> Failure:
    """Why a fit failed, in words for its user."""
    if isinstance(error, Problem):
        return Failure(code=error.code, detail=error.detail)
    if isinstance(error, MemoryError):
        raise error
    reason = " ".join(str(error).split())[:300] or type(error).__name__
    return Failure(code="fit_failed", detail=f"The fit of '{regressor}' failed: {reason}")
