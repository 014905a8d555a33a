"""A model's likely error, in plain sentences."""

import numpy as np

from fitline.charts.formatting import counted, figure
from fitline.charts.model_view import ModelView
from fitline.inference.reference_rows import Rows
from fitline.learning.results import ForecastSummary

# With fewer errors than this, their 90th percentile is mostly chance.
MIN_ROWS_FOR_A_TAIL = 20
# Later rows are spoken of first when their errors are this much larger.
MUCH_WORSE = 1.25
QUANTILE_SCORES = "A quantile is meant to lie to one side, so judge it by the pinball loss, not R²."


def likely_error(view: ModelView) -> list[str]:
    """The headline, then how it was measured."""
    metrics, reference = view.summary.metrics, view.reference
    if view.summary.forecast:
        return _forecast_error(view, view.summary.forecast)
    scores = metrics.test or metrics.cv
    if scores is None or scores.mae is None:
        return ["This model's error could not be measured on rows that it had not seen."]
    held_out = reference.held_out if metrics.test else reference.sample
    rows = counted(scores.rows, "test row" if metrics.test else "row")
    how = "kept out of training" if metrics.test else "each predicted by a fit that had not seen it"
    measured = f"That was measured on {rows}, {how}."
    if view.summary.objective == "quantile":
        return [_quantile_headline(view, held_out), measured, QUANTILE_SCORES]

    headline = f"Expect predictions of {view.target} to be off by about {_about(scores.mae)}"
    later = metrics.forward.mae if metrics.forward else None
    is_worse_later = later is not None and later > MUCH_WORSE * scores.mae
    if later is not None and is_worse_later:
        headline += f" on average, but by {_about(later)} when forecasting later dates."
    elif tail := _ninetieth_percentile(held_out):
        headline += f" on average, and by less than {_about(tail)} nine times out of ten."
    else:
        headline += " on average."

    sentences = [headline, measured]
    if scores.r2 is not None and scores.r2 > 0.01:
        share = "over 99" if scores.r2 > 0.99 else f"{100 * scores.r2:.0f}"
        sentences.append(f"The model accounts for {share}% of how {view.target} varies.")
    # The average is the best constant only by squared error.
    elif scores.r2 is not None and view.summary.objective == "squared_error":
        sentences.append("That is no better than always guessing the average.")
    if later is not None and not is_worse_later:
        sentences.append(f"Forecasting the latest rows, it was off by {_about(later)} on average.")
    if (new := metrics.new_groups) and new.mae is not None:
        sentences.append(f"For a new {new.column}, it was off by {_about(new.mae)} on average.")
    return sentences


def _forecast_error(view: ModelView, forecast: ForecastSummary) -> list[str]:
    own, naive = view.summary.metrics.backtest, view.summary.metrics.seasonal_naive
    if own is None or naive is None or own.mae is None or naive.mae is None:
        return ["This model's error could not be measured on periods that it had not seen."]
    baseline = "the last season" if forecast.seasons else "the last value"
    return [
        f"Expect forecasts of {view.target}, up to {counted(forecast.horizon, 'step')} ahead, to "
        f"be off by about {_about(own.mae)} on average.",
        f"Repeating {baseline} is off by {_about(naive.mae)}.",
        f"That was measured on {counted(own.rows, 'forecast')} from "
        f"{counted(own.origins, 'past period')}, each made without the rows after it.",
    ]


def _quantile_headline(view: ModelView, rows: Rows) -> str:
    is_scored = ~np.isnan(rows.predicted)
    weights = None if rows.weights is None else rows.weights[is_scored]
    share = np.average((rows.target <= rows.predicted)[is_scored], weights=weights)
    return (
        f"This model predicts the {view.summary.quantile} quantile of {view.target}. "
        f"The true value was at or under its prediction in {share:.0%} of held-out rows."
    )


def _ninetieth_percentile(rows: Rows) -> float | None:
    errors = np.abs(rows.target - rows.predicted)
    weights = np.ones(len(errors)) if rows.weights is None else rows.weights
    is_scored = np.isfinite(errors) & (weights > 0)
    if is_scored.sum() < MIN_ROWS_FOR_A_TAIL:
        return None
    tail = np.quantile(errors[is_scored], 0.9, weights=weights[is_scored], method="inverted_cdf")
    return float(tail)


def _about(error: float) -> str:
    return figure(float(f"{error:.3g}"))
