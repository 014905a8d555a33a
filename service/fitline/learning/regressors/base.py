"""What a regressor must say about itself.

A regressor is a pydantic model of its parameters, so a class is an entry in the catalogue and an
instance is a candidate. The API imports every entry to check requests, so an entry imports
scikit-learn and the like inside the methods that fit.
"""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, JsonValue

from fitline.errors import Notice
from fitline.inference.compiled import Floats
from fitline.inference.component import weighted_sum
from fitline.inference.forms import Form
from fitline.inference.intervals import Exact
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.preprocessing.encoding import Components, EncodedData
from fitline.learning.preprocessing.folds import EncodedFolds, Predicted
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.request import ObjectiveName, Params, Space, TrainingRequest
from fitline.learning.results import Coefficient

Family = Literal["linear", "robust", "trees", "kernels", "other"]
Estimator = Any
"""Whatever a regressor's `fit` gives, which is most often a scikit-learn regressor."""
ALL_OBJECTIVES: frozenset[ObjectiveName] = frozenset(get_args(ObjectiveName))


@dataclass(frozen=True)
class Size:
    """What is known of a fit before any row is encoded."""

    rows: int
    """The fewest rows that a fold trains on."""
    width: int
    target_std: float
    """On the scale that the regressor sees."""
    features: tuple[str, ...] = ()
    indicators: tuple[int, ...] = ()
    """The 0/1 columns, of those in `width`, that each category or boolean makes."""
    mean_weight: float = 1.0
    target_mean: float = 1.0
    objective: Objective = SQUARED_ERROR


@dataclass
class Description:
    """What a fitted regressor can tell its user beyond its scores."""

    params: Params = field(default_factory=dict)
    """Values that were left out of the request and chosen to suit the data."""
    equation: str | None = None
    coefficients: list[Coefficient] | None = None
    details: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    exact_interval: Exact | None = None


@dataclass(frozen=True, eq=False)
class FoldFits:
    """Some candidates, fitted on some folds."""

    candidates: Sequence["Regressor"]
    folds: list[Predicted]
    fit_seconds: Sequence[float]
    """Of each candidate's fit on the last fold."""
    models: Callable[[int], list[Components]]
    """A candidate's models on the folds that keep theirs. A sweep makes none."""


class Regressor(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)

    name: ClassVar[str]
    family: ClassVar[Family]
    objectives: ClassVar[frozenset[ObjectiveName]] = frozenset({"squared_error"})
    """Those that it can minimise. A fit finds its own in `EncodedData.objective`."""
    takes_monotone: ClassVar[bool] = False
    """Whether its fits keep to `EncodedData.monotone` exactly."""
    swept: ClassVar[frozenset[str]] = frozenset()
    """The parameters whose values `sweep` scores in one pass."""
    tunes_on_folds: ClassVar[bool] = False
    """Whether `fit_folds` takes all the folds at once, and gives candidates to choose among."""

    @classmethod
    def summary(cls) -> str:
        return " ".join((inspect.getdoc(cls) or "").split("\n\n")[0].split())

    @classmethod
    def default_search(cls, size: Size) -> Space:
        """The lists to search when a request gives neither `params` nor `search`."""
        return {}

    @property
    def given(self) -> Params:
        """The parameters that were set."""
        return self.model_dump(exclude_unset=True)

    def encoding(self) -> EncodingOptions:
        return EncodingOptions()

    def check(self, size: Size) -> None:
        """Raise `BadInput` where these parameters cannot work on a table of this size."""

    def check_request(self, request: TrainingRequest) -> None:
        """Raise `BadInput` where these parameters contradict the rest of the request."""

    def cost(self, size: Size) -> float:
        """Roughly the core-seconds of one fit, to order candidates and refuse hopeless jobs."""
        return sum(self.cost_terms(size).values())

    def cost_terms(self, size: Size) -> dict[str, float]:
        """The seconds of each kind of work in a fit: a coefficient times a count of that work.

        `benchmarks/costs.py` measures the coefficients.
        """
        return {"start": 1e-3, "solving": 2e-10 * size.rows * size.width * (size.width + 50)}

    def build(self, encoded: EncodedData) -> Estimator:
        """The unfitted estimator, with every left-out parameter set to suit the rows."""
        raise NotImplementedError

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).fit(encoded.x, encoded.y, sample_weight=encoded.weights)

    def form(self, estimator: Estimator) -> Form:
        """The fitted estimator as plain arrays."""
        raise NotImplementedError

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return Description()

    @classmethod
    def fit_folds(cls, candidates: Sequence[Self], folds: EncodedFolds) -> FoldFits:
        """Fit a lone candidate on each fold in turn, or sweep over several."""
        predicted, models, first = [], [], candidates[0]
        for fold in folds:
            if len(candidates) > 1:
                values = fold.in_target_units(cls.sweep(candidates, fold.train, fold.X_test))
                seconds = time.time() - fold.started
            else:
                model = fold.train.model(first.form(first.fit(fold.train)))
                seconds = time.time() - fold.started
                values = weighted_sum(model, fold.raw_test)[None]
                models += [model] if fold.keeps_model else []
            predicted.append(fold.predicted(values))
        return FoldFits(candidates, predicted, [seconds] * len(candidates), lambda _: models)

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """Predictions for the encoded rows `X_test`, a row for each candidate.

        The candidates differ only in `swept` parameters. This plain loop is every sweep's oracle.
        """
        return np.array([each.form(each.fit(encoded)).predict(X_test) for each in candidates])

    def leave_one_out(self, encoded: EncodedData) -> tuple[Floats, Floats] | None:
        """Each row's fitted value with and then without that row, where one fit gives both.

        NaN in the second marks a row that needs a fit of its own.
        """
        return None
