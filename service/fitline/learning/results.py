"""What training reports, as plain data that is stored and sent as JSON."""

import math
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, JsonValue

from fitline.errors import Notice, Problem
from fitline.learning.request import Direction, ObjectiveName, Params
from fitline.tables.columns import ColumnType

CUT_SHORT = Notice(
    code="time_limit",
    detail="The time budget ran out before the search ended. The best model so far is kept.",
)


def finite(value: float | np.floating[Any]) -> float | None:
    """A figure for JSON, which has null for what is undefined."""
    return float(value) if math.isfinite(value) else None


class Scores(BaseModel):
    """Errors in the target's units. A figure that is undefined on these rows is null."""

    rows: int
    rmse: float | None
    mse: float | None
    mae: float | None
    r2: float | None
    median_ae: float | None
    mape: float | None = Field(description="A fraction: 0.1 is 10%.")
    max_error: float | None
    explained_variance: float | None
    bias: float | None = Field(default=None, description="The mean of prediction minus truth.")
    pinball: float | None = Field(default=None, description="For the objective `quantile`.")
    deviance: float | None = Field(
        default=None, description="The mean deviance, for an objective with a log link."
    )


class NewGroupScores(Scores):
    column: str = Field(description="The column that names the entities.")
    groups: int = Field(description="How many of them were scored.")


class ForecastScores(BaseModel):
    rows: int = Field(description="How many forecasts were scored.")
    mae: float | None
    rmse: float | None
    mase: float | None = Field(
        description="The mean of each error over seasonal naive's MAE in its series' past."
    )
    bias: float | None = Field(description="The mean of prediction minus truth.")


class StepScores(ForecastScores):
    step: int


class BacktestScores(ForecastScores):
    origins: int = Field(description="How many periods the forecasts were made from.")
    by_step: list[StepScores]


class Metrics(BaseModel):
    train: Scores | None = None
    cv: Scores | None = Field(default=None, description="Over all out-of-fold predictions.")
    test: Scores | None = None
    folds: list[Scores] = Field(default=[], description="Empty for leave-one-out.")
    forward: Scores | None = Field(
        default=None, description="On the latest fifth of dated rows, from a fit on the rest."
    )
    new_groups: NewGroupScores | None = Field(
        default=None,
        description="Where an entity such as a patient has many rows: on entities that the fit "
        "never saw.",
    )
    baseline: Scores | None = Field(
        default=None,
        description="The job's `baseline` model. It and `test` are then measured on the test rows "
        "that neither model was trained on.",
    )
    coverage: dict[str, float] | None = Field(
        default=None,
        description="For each interval level, the share of held-out rows that fell inside.",
    )
    backtest: BacktestScores | None = Field(
        default=None, description="Of a forecast, over rolling origins."
    )
    seasonal_naive: BacktestScores | None = Field(
        default=None, description="Of repeating the last season, in the same backtests."
    )


class Failure(BaseModel):
    code: str
    detail: str

    @classmethod
    def of(cls, error: Exception, regressor: str) -> Self:
        """Why a fit failed, in words for its user. A lack of memory ends the job instead."""
        if isinstance(error, Problem):
            return cls(code=error.code, detail=error.detail)
        if isinstance(error, MemoryError):
            raise error
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        return cls(code="fit_failed", detail=f"The fit of '{regressor}' failed: {reason}")


class Candidate(BaseModel):
    """One regressor with one choice of parameters, and how it scored."""

    key: str = Field(description="Identifies the candidate within its job.")
    regressor: str
    params: Params
    metrics: Metrics = Metrics()
    loss: float | None = Field(
        default=None,
        description="The job's metric, turned so that lower is better. "
        "Null where the candidate failed or was dropped before the last round of halving.",
    )
    error: Failure | None = None
    checkpoint: bytes | None = Field(default=None, exclude=True, repr=False)
    """What an ensemble needs of it to resume. It is kept only until the job ends."""


class FeatureSummary(BaseModel):
    name: str
    type: ColumnType


class Coefficient(BaseModel):
    """A term's weight in the user's units. Only least squares has the figures after `estimate`."""

    term: str
    estimate: float | None
    std_error: float | None = None
    t: float | None = None
    p_value: float | None = None
    lower: float | None = Field(default=None, description="The 95% confidence limit.")
    upper: float | None = None
    vif: float | None = Field(default=None, description="The variance inflation factor.")


class Member(BaseModel):
    """One of the models in a blend."""

    regressor: str
    params: Params
    weight: float
    cv_rmse: float | None


class ForecastSummary(BaseModel):
    """A job's `forecast`, with what was found or assumed filled in."""

    time: str
    series: list[str]
    horizon: int
    known: list[str]
    step: str | None = Field(description="Null where the time is a column of numbers.")
    seasons: list[int]
    series_count: int


class ModelSummary(BaseModel):
    regressor: str
    params: Params
    target: str
    features: list[FeatureSummary]
    objective: ObjectiveName = "squared_error"
    quantile: float | None = Field(default=None, description="The one that it predicts.")
    power: float | None = Field(default=None, description="For the objective `tweedie`.")
    exposure: str | None = Field(default=None, description="The feature that multiplies it.")
    monotone: dict[str, Direction] = {}
    metrics: Metrics
    bounds: list[float | None] = Field(
        default=[None, None], description="`[low, high]`, which predictions stay inside."
    )
    equation: str | None = None
    coefficients: list[Coefficient] | None = None
    members: list[Member] | None = None
    forecast: ForecastSummary | None = None
    details: dict[str, JsonValue] = Field(
        default={}, description="What is particular to the regressor."
    )
    warnings: list[Notice] = []
