"""What a user can ask of a forecast."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from fitline.learning.objectives import ABSOLUTE_ERROR, SQUARED_ERROR, Objective
from fitline.learning.request import Strict, TrainingRequest

MAX_HORIZON = 10_000
MAX_SEASON = 100_000
_UNITS = "second", "minute", "hour", "day", "business_day", "week", "month", "quarter", "year"
STEP_PATTERN = re.compile(rf"(?:([1-9][0-9]{{0,3}}) ?)?({'|'.join(_UNITS)})s?")

_NO_CHOICE = "a forecast blends its own members"
_NOT_SUPPORTED = {
    "regressor": _NO_CHOICE,
    "params": _NO_CHOICE,
    "search": _NO_CHOICE,
    "compare": _NO_CHOICE,
    "strategy": _NO_CHOICE,
    "trials": _NO_CHOICE,
    "features": "a forecast reads the columns in forecast.known",
    "test": "a forecast is tested on the latest periods, in metrics.backtest",
    "weights": "a forecast weighs each series by its own scale",
    "exposure": "put that column in forecast.known",
    "monotone": "a forecast cannot keep such a constraint",
    "transforms": "a forecast scales each series itself",
    "drop_collinear": "a forecast makes its own features",
    "drop_outliers": "a forecast's fits are already robust to outliers",
}


class ForecastOptions(Strict):
    time: str = Field(description="A column of dates, or of whole numbers such as years.")
    series: list[str] = Field(
        default=[], max_length=20, description="The columns that say which series a row is of."
    )
    horizon: int = Field(ge=1, le=MAX_HORIZON, description="How many steps to forecast.")
    known: list[str] = Field(
        default=[], max_length=50, description="Columns whose future values you will send."
    )
    step: str | None = Field(
        default=None,
        examples=["month"],
        description="Such as `hour`, `business_day`, `month` or `15 minutes`. "
        "By default it is found from the dates.",
    )
    seasons: list[Annotated[int, Field(ge=1, le=MAX_SEASON)]] | None = Field(
        default=None,
        max_length=3,
        description="Their lengths in steps, such as `[24, 168]`. By default the calendar's.",
    )

    @field_validator("step")
    @classmethod
    def _check_step(cls, step: str | None) -> str | None:
        if step is not None and not STEP_PATTERN.fullmatch(step):
            raise ValueError(f"a step is one of {', '.join(_UNITS)}, or such as '15 minutes'")
        return step


class ForecastingRequest(TrainingRequest):
    """A training request that may ask for a forecast."""

    forecast: ForecastOptions | None = Field(
        default=None, description="Forecast each series from its own past."
    )

    @model_validator(mode="after")
    def _check_forecast(self) -> Self:
        if self.forecast is not None and (reason := self.why_no_forecast(self.forecast.time)):
            raise ValueError(reason)
        return self

    @property
    def forecast_objective(self) -> Objective:
        """The median's unless the mean is asked for, since MASE judges a median."""
        return SQUARED_ERROR if self.objective == "squared_error" else ABSOLUTE_ERROR

    def why_no_forecast(self, time: str, allowed: tuple[str, ...] = ()) -> str | None:
        """What in the rest of the request a forecast along this column cannot honour."""
        for name, reason in _NOT_SUPPORTED.items():
            if name not in allowed and getattr(self, name) != type(self).model_fields[name].default:
                return f"with forecast, leave out {name}: {reason}"
        if self.objective not in (None, "absolute_error", "squared_error"):
            return (
                "a forecast's objective is 'absolute_error' for the median or 'squared_error' for "
                "the mean, and POST /forecast gives any quantile"
            )
        is_along_time = self.cv.method == "time" and str(self.cv.column).strip() == time.strip()
        if self.cv.method != "kfold" and not is_along_time:
            return "a forecast is validated along its time column, so give cv only its folds"
        return None
