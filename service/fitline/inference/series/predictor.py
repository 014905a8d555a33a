"""A stored model that forecasts. It answers rows as any other does."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms import Forecaster
from fitline.inference.intervals import Levels
from fitline.inference.predictor import Answer, Predictor, within
from fitline.inference.serialization import stored
from fitline.inference.series.checks import check_known, check_times
from fitline.inference.series.errors import ForecastErrors
from fitline.inference.series.layout import cell_of

ERROR_NAMES = ("rows", "mae", "rmse", "mase", "bias", "seasonal_naive_mae")
# Past the horizon, a spread grows as the step to this power. A random walk's grows as 0.5.
_GROWTH_PAST_HORIZON = 0.7


@stored("BacktestRecord")
class BacktestRecord:
    errors: Floats
    """A row for each series, and a column for each of `ERROR_NAMES`. NaN where it had no test."""
    origin: int
    """The period from which the latest backtest was made."""
    forecasts: Floats
    """Of that backtest, a row for each series and a column for each step. NaN with no value."""


@stored("ForecastPredictor", components="parts")
class ForecastPredictor(Predictor):
    """Its one component is a `Forecaster`, behind an encoder that orders and fills the columns."""

    errors: ForecastErrors | None = None
    backtest: BacktestRecord | None = None
    is_asked_for: bool = True
    """One that was not takes every row that a regression would, where this one refuses some."""

    @cached_property
    def forecaster(self) -> Forecaster:
        form = self.components[0].form
        assert isinstance(form, Forecaster)
        return form

    @property
    def horizon(self) -> int:
        return self.forecaster.design.horizon

    @cached_property
    def order(self) -> Ints:
        """The raw matrix's columns, as the forecaster's layout orders them."""
        return np.array(list(map(self.schema.names.index, self.forecaster.layout.schema.names)))

    def with_forecaster(self, forecaster: Forecaster) -> "ForecastPredictor":
        return replace(self, components=(replace(self.components[0], form=forecaster),))

    def quantiles(
        self, matrix: Floats, values: Floats, levels: Levels, std: Floats | None = None
    ) -> Floats:
        assert self.errors is not None
        model, encoded = self.forecaster, self.components[0].encoder.apply(matrix)
        forecasts = model.forecasts(queries := model.queries(encoded), with_members=False)
        spreads = self.errors.spreads(forecasts, values)
        spreads *= (queries.steps / forecasts.steps) ** _GROWTH_PAST_HORIZON
        if not (is_known := model.find(model.layout.split(encoded)[1])[1]).all():
            spreads[~is_known] += model.last_values.std()
        return within(self.target_bounds, self.errors.around(forecasts, values, spreads, levels))

    def _answer(
        self, matrix: Floats, interval: float | None, quantiles: Levels, first_row: int
    ) -> Answer:
        answer = super()._answer(matrix, interval, quantiles, first_row)
        layout = self.forecaster.layout
        if self.is_asked_for:
            check_times(layout, rows := matrix[:, self.order], "rows")
            check_known(layout, rows, "rows", "Send the value that is planned or expected.")
        own = self._forecast_notices(self.components[0].encoder.apply(matrix), first_row)
        # Later dates are what it is for, and a new series is no outlier.
        roles = {each.name for each in (layout.time, *layout.keys)}
        answer.warnings = [*own, *(each for each in answer.warnings if each.column not in roles)]
        return answer

    def _forecast_notices(self, encoded: Floats, first_row: int) -> Iterator[Notice]:
        model, layout = self.forecaster, self.forecaster.layout
        times, keys, _ = layout.split(encoded)
        for row in np.flatnonzero(~model.find(keys)[1])[:1]:
            names = " and ".join(quoted(each.name) for each in layout.keys)
            detail = f"The model has no history of row {first_row + row}'s {names}."
            way_out = "Send its past rows as history to POST /forecast."
            if self.is_asked_for:
                raise BadInput("unknown_series", f"{detail} Check its spelling. {way_out}")
            detail = f"{detail} A middle-sized series stands in, with wide bounds. {way_out}"
            yield Notice(code="unknown_series", detail=detail)
        series, indices = model.indices(encoded)
        steps = indices + 1 - model.history.lengths[series]
        for row in np.flatnonzero(steps > self.horizon)[:1]:
            yield Notice(
                code="after_training_dates",
                detail=f"{quoted(layout.time.name)} is {cell_of(layout.time, times[row])} in row "
                f"{first_row + row}, {steps[row]:,} steps after its series ends. The model was "
                f"tested up to {self.horizon}, so the bounds are wider. Train with a longer "
                "forecast.horizon, or send newer rows as history to POST /forecast.",
                column=layout.time.name,
            )
