"""A model's likely error, in plain sentences."""

import numpy as np

from fitline.charts.formatting import counted, figure
from fitline.charts.model_view import ModelView
from fitline.inference.reference_rows import Rows

# With fewer errors than this, their 90th percentile is mostly chance.
MIN_ROWS_FOR_A_TAIL = 20
# Later rows are spoken of first when their errors are this much larger.
MUCH_WORSE = 1.25


def likely_error(view: ModelView) -> list[str]:
    """The headline, then how it was measured."""
    metrics, reference = view.summary.metrics, view.reference
    scores = metrics.test or metrics.cv
    if scores is None or scores.mae is None:
        return ["This model's error could not be measured on rows that it had not seen."]
    headline = f"Expect predictions of {view.target} to be off by about {_about(scores.mae)}"
    later = metrics.forward.mae if metrics.forward else None
    is_worse_later = later is not None and later > MUCH_WORSE * scores.mae
    if later is not None and is_worse_later:
        headline += f" on average, but by {_about(later)} when forecasting later dates."
    elif tail := _ninetieth_percentile(reference.held_out if metrics.test else reference.sample):
        headline += f" on average, and by less than {_about(tail)} nine times out of ten."
    else:
        headline += " on average."

    rows = counted(scores.rows, "test row" if metrics.test else "row")
    how = "kept out of training" if metrics.test else "each predicted by a fit that had not seen it"
    sentences = [headline, f"That was measured on {rows}, {how}."]
    if scores.r2 is not None and scores.r2 > 0.01:
        share = "over 99" if scores.r2 > 0.99 else f"{100 * scores.r2:.0f}"
        sentences.append(f"The model accounts for {share}% of how {view.target} varies.")
    elif scores.r2 is not None:
        sentences.append("That is no better than always guessing the average.")
    if later is not None and not is_worse_later:
        sentences.append(f"Forecasting the latest rows, it was off by {_about(later)} on average.")
    if (new := metrics.new_groups) and new.mae is not None:
        sentences.append(f"For a new {new.column}, it was off by {_about(new.mae)} on average.")
    return sentences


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
