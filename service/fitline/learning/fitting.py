"""One fit of one regressor."""

from dataclasses import dataclass

import numpy as np

from fitline.errors import Problem
from fitline.inference.compiled import Ints
from fitline.inference.part import Part
from fitline.learning.data import Data
from fitline.learning.encoding import Sample, encode
from fitline.learning.regressors.base import Estimator, Regressor
from fitline.learning.results import Failure
from fitline.learning.style import Style


@dataclass(frozen=True, eq=False)
class Fitted:
    part: Part
    estimator: Estimator


def fit_sample(regressor: Regressor, sample: Sample) -> Fitted:
    estimator = regressor.fit(sample)
    return Fitted(Part(sample.encoder, regressor.form(estimator), sample.target), estimator)


@np.errstate(all="ignore")
def fit_rows(
    regressor: Regressor, rows: Ints, data: Data, threads: int, style: Style | None = None
) -> Fitted:
    return fit_sample(regressor, encode(data, rows, style or regressor.style(), threads))


def failure_of(error: Exception, regressor: str) -> Failure:
    """Why a fit failed, in words for its user."""
    if isinstance(error, Problem):
        return Failure(code=error.code, detail=error.detail)
    if isinstance(error, MemoryError):
        raise error
    reason = " ".join(str(error).split())[:300] or type(error).__name__
    return Failure(code="fit_failed", detail=f"The fit of '{regressor}' failed: {reason}")
