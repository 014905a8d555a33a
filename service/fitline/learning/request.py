"""What a user can ask of a training job."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

ErrorMetric = Literal[
    "rmse", "mse", "mae", "r2", "median_ae", "mape", "max_error", "explained_variance"
]
Metric = Literal[ErrorMetric, "pinball", "deviance"]
ObjectiveName = Literal[
    "squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"
]
Direction = Literal["increasing", "decreasing"]
TransformName = Literal["log", "log1p", "sqrt", "reciprocal", "box_cox", "yeo_johnson"]
Scale = Literal["standard", "minmax", "robust", "none"]
Strategy = Literal["grid", "random", "halving", "bayes"]
Value = JsonValue
"""Any JSON, so that the regressor can say which name or value it does not take."""
Params = dict[str, Value]

MAX_CANDIDATES = 10_000
AUTO_BUDGET_S = 30.0
# With fewer training rows, `auto` chooses among the models that have an equation.
MIN_ROWS_TO_BLEND = 24
DEFAULT_POWER = 1.5
ABSOLUTE_METRICS: tuple[Metric, ...] = ("mae", "median_ae", "mape")
LOG_LINK_OBJECTIVES: tuple[ObjectiveName, ...] = ("poisson", "gamma", "tweedie")
_OWN_METRICS: dict[ObjectiveName | None, Metric] = {
    "absolute_error": "mae",
    "quantile": "pinball",
    **dict.fromkeys(LOG_LINK_OBJECTIVES, "deviance"),
}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Range(Strict):
    """A span of values to search. It is whole numbers where the parameter is."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs a low above 0")
        return self


Space = dict[str, Annotated[list[Value], Field(min_length=1)] | Range]


class RegressorSpec(Strict):
    """A regressor with its fixed and searched parameters."""

    regressor: str = Field(default="auto", description="A name from `GET /regressors`.")
    params: Params | None = Field(default=None, description="Fixed parameter values.")
    search: Space | None = Field(
        default=None,
        description="Lists or ranges to search. "
        "With neither `params` nor `search`, the regressor's own small search runs.",
    )


class CrossValidation(Strict):
    method: Literal["kfold", "loo", "repeated", "group", "time", "column"] = "kfold"
    folds: int = Field(default=5, ge=2, le=1000)
    repeats: int = Field(default=3, ge=1, le=100, description="For `repeated`.")
    column: str | None = Field(default=None, description="For `group`, `time` and `column`.")

    @model_validator(mode="after")
    def _check_column(self) -> Self:
        if self.method in ("group", "time", "column") and self.column is None:
            raise ValueError(f"the method '{self.method}' needs a column")
        if self.method in ("kfold", "loo", "repeated") and self.column is not None:
            raise ValueError("a column goes with the method 'group', 'time' or 'column'")
        return self


class Holdout(Strict):
    """Rows that take no part in the search or the fit."""

    fraction: float | None = Field(default=None, gt=0, lt=1)
    dataset: str | None = None
    refit: bool = Field(default=False, description="Add the test rows to the fit after scoring.")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.fraction is None) == (self.dataset is None):
            raise ValueError("give either a fraction or a dataset")
        return self


def _default_metric(fields: dict[str, Any]) -> Metric:
    return _OWN_METRICS.get(fields.get("objective"), "rmse")


class TrainingRequest(RegressorSpec):
    """Everything that decides what is learnt from a table."""

    target: str = Field(description="The number column to predict.")
    compare: (
        Literal["all"] | Annotated[list[RegressorSpec], Field(min_length=1, max_length=50)] | None
    ) = Field(default=None, description="Regressors to search on the same folds.")
    strategy: Strategy | None = Field(
        default=None, description="By default `grid` for lists and `bayes` with a range."
    )
    trials: int | None = Field(
        default=None,
        ge=1,
        le=MAX_CANDIDATES,
        description="Candidates to draw for each regressor, unless the strategy is `grid`.",
    )
    features: list[str] | None = Field(
        default=None, min_length=1, description="By default, every usable column."
    )
    exclude: list[str] = []
    weights: str | None = Field(default=None, description="A column of row weights.")
    cv: CrossValidation = CrossValidation()
    test: Holdout | None = None
    objective: ObjectiveName | None = Field(
        default=None,
        description="The loss to minimise, by default `squared_error`. "
        "`poisson`, `gamma` and `tweedie` have a log link.",
    )
    quantile: float | None = Field(
        default=None, gt=0, lt=1, description="The one to predict, for the objective `quantile`."
    )
    power: float | None = Field(
        default=None, gt=1, lt=2, description=f"For `tweedie`, by default {DEFAULT_POWER}."
    )
    exposure: str | None = Field(
        default=None,
        description="A positive column that multiplies the prediction, for an objective with a "
        "log link. `/predict` needs it too.",
    )
    monotone: dict[str, Direction] = Field(
        default={}, description="By column, the only way that the prediction may move as it rises."
    )
    metric: Metric = Field(
        default_factory=_default_metric,
        description="Ranks the candidates. By default `rmse`, or the objective's own loss.",
    )
    transforms: dict[str, TransformName] = Field(
        default={}, description="By column, for features or the target."
    )
    scale: Scale = "standard"
    drop_collinear: float | None = Field(
        default=None, gt=0, le=1, description="Drop a feature this correlated with an earlier one."
    )
    drop_outliers: float | None = Field(
        default=None, gt=0, description="Drop training rows whose target's z-score is past this."
    )
    bounds: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = Field(
        default=None,
        description="`[low, high]`, either one null. Predictions and intervals stay inside. "
        "`auto` infers them unless they are given.",
    )
    time_budget_s: float | None = Field(
        default=None,
        gt=0,
        le=86_400,
        description="Wall time from the start of the run to the stored model. 30 for `auto`.",
    )
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _check_compare(self) -> Self:
        named = self.regressor != "auto" or self.params is not None or self.search is not None
        if self.compare is not None and named:
            raise ValueError("with compare, put each regressor, params and search inside its list")
        return self

    @model_validator(mode="after")
    def _check_objective(self) -> Self:
        if self.objective == "quantile" and self.quantile is None:
            raise ValueError("the objective 'quantile' needs a quantile, such as 0.9")
        needs: list[tuple[bool, str, tuple[ObjectiveName, ...]]] = [
            (self.quantile is not None, "quantile", ("quantile",)),
            (self.metric == "pinball", "the metric 'pinball'", ("quantile",)),
            (self.power is not None, "power", ("tweedie",)),
            (self.exposure is not None, "exposure", LOG_LINK_OBJECTIVES),
            (self.metric == "deviance", "the metric 'deviance'", LOG_LINK_OBJECTIVES),
        ]
        for is_given, field, objectives in needs:
            if is_given and self.objective not in objectives:
                names = " or ".join(map(repr, objectives))
                raise ValueError(f"{field} goes with the objective {names}")
        return self

    @model_validator(mode="after")
    def _check_transforms(self) -> Self:
        if self.objective in LOG_LINK_OBJECTIVES and self.target in self.transforms:
            raise ValueError(
                f"the objective '{self.objective}' has its own log link, "
                "so leave the target out of transforms"
            )
        needs_order = self.monotone or self.objective == "quantile"
        ordered = [*self.monotone, self.target] if needs_order else []
        if any(self.transforms.get(name) == "reciprocal" for name in ordered):
            raise ValueError(
                "the transform 'reciprocal' does not keep the order that monotone and quantile "
                "rely on, so use 'log' or another"
            )
        return self

    @field_validator("bounds")
    @classmethod
    def _check_bounds(cls, bounds: list[float | None] | None) -> list[float | None] | None:
        low, high = bounds or (None, None)
        if low is not None and high is not None and low >= high:
            raise ValueError("the low bound must be less than the high one")
        return bounds

    @property
    def is_auto(self) -> bool:
        return self.compare is None and self.regressor == "auto"

    @property
    def budget_s(self) -> float | None:
        """The time budget in force."""
        return self.auto_budget_s if self.is_auto else self.time_budget_s

    @property
    def auto_budget_s(self) -> float:
        return self.time_budget_s or AUTO_BUDGET_S
