"""What a stored forecast can show of each series: its backtest errors, and its past."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from fitline.inference.compiled import Floats, Ints
from fitline.inference.series.layout import Label, cell_of
from fitline.inference.series.predictor import ERROR_NAMES, ForecastPredictor


class SeriesErrors(BaseModel):
    """One series in the backtests. Its figures are null where they held none of its rows."""

    series: dict[str, Label] = Field(examples=[{"store": "a"}])
    rows: int = Field(description="How many forecasts were scored.")
    mae: float | None
    rmse: float | None
    mase: float | None = Field(description="The MAE over seasonal naive's in the series' past.")
    bias: float | None = Field(description="The mean of prediction minus truth.")
    seasonal_naive_mae: float | None


@dataclass(frozen=True, eq=False)
class SeriesPast:
    """Times are raw values, and a missing period's value is NaN."""

    times: Floats
    values: Floats
    backtest_times: Floats
    backtest: Floats
    """The forecasts from the latest backtest's origin."""


def worst_first(predictor: ForecastPredictor) -> Ints:
    """The series' indices, by MASE. Those without one come last."""
    assert predictor.backtest is not None
    return np.argsort(-predictor.backtest.errors[:, ERROR_NAMES.index("mase")], kind="stable")


def series_keys(predictor: ForecastPredictor, index: int) -> dict[str, Label]:
    keys = zip(predictor.forecaster.layout.keys, predictor.forecaster.keys[index], strict=True)
    return {feature.name: cell_of(feature, raw) for feature, raw in keys}


def series_errors(predictor: ForecastPredictor, index: int) -> SeriesErrors:
    assert predictor.backtest is not None
    named = zip(ERROR_NAMES, predictor.backtest.errors[index].tolist(), strict=True)
    figures = {name: value if np.isfinite(value) else None for name, value in named}
    return SeriesErrors.model_validate({"series": series_keys(predictor, index), **figures})


def series_past(predictor: ForecastPredictor, index: int) -> SeriesPast:
    assert predictor.backtest is not None
    history, grid = predictor.forecaster.history, predictor.forecaster.layout.grid
    steps = np.flatnonzero(~np.isnan(forecasts := predictor.backtest.forecasts[index]))
    return SeriesPast(
        times=grid.times(np.arange(history.firsts[index], history.lasts[index] + 1)),
        values=history.values[history.offsets[index] : history.offsets[index + 1]],
        backtest_times=grid.times(predictor.backtest.origin + 1 + steps),
        backtest=forecasts[steps],
    )
