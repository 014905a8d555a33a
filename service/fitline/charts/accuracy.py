"""How a model's held-out predictions compare with what happened."""

from statistics import NormalDist

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series
from fitline.charts.formatting import counted, figure
from fitline.charts.histograms import bin_edges
from fitline.charts.model_view import ModelView
from fitline.inference.compiled import Floats
from fitline.inference.reference_rows import Rows
from fitline.learning.results import Scores


def predicted(view: ModelView) -> Chart:
    reference, metrics = view.reference, view.summary.metrics
    actual, values = _scored(reference.sample)
    series = [Series("Cross-validation", "points", x=actual, y=values)]
    caption = _which_rows(view) + _scores("Cross-validated", metrics.cv)
    if metrics.cv is not None and metrics.cv.rows > len(actual):
        is_new = ~np.isin(reference.worst.numbers, reference.sample.numbers)
        if is_new.any():
            worst = reference.worst.target[is_new], reference.worst.predicted[is_new]
            series.append(
                Series("Worst of the other rows", "rings", "muted", x=worst[0], y=worst[1])
            )
    if metrics.test is not None:
        tested = reference.held_out
        series.append(Series("Test", "points", "accent", x=tested.target, y=tested.predicted))
        caption += _scores("Test", metrics.test)
    every = np.array([value for each in series for value in each.x], dtype=np.float64)
    ends = [every.min(), every.max()]
    series.append(Series("Perfect prediction", "dashes", "ink", x=ends, y=ends))
    x, y = Axis(label=f"Actual {view.target}"), Axis(label=f"Predicted {view.target}")
    title = f"Predicted against actual {view.target}"
    return Chart(title=title, caption=caption.strip(), panels=[Panel(x=x, y=y, series=series)])


def residuals(view: ModelView) -> Chart:
    actual, values = _scored(view.reference.sample)
    errors = actual - values
    mean, std = errors.mean(), errors.std()
    label = "Actual less predicted"
    against = [
        Series("Rows", "points", x=values, y=errors),
        Series("No error", "curve", "ink", x=[values.min(), values.max()], y=[0, 0]),
    ]
    edges = bin_edges(errors)
    spread = [Series("Rows", "bins", x=edges, y=np.histogram(errors, edges)[0])]
    if std:
        along = np.linspace(edges[0], edges[-1], 120)
        bell = np.exp(-np.square((along - mean) / std) / 2) / (std * np.sqrt(2 * np.pi))
        heights = bell * len(errors) * (edges[1] - edges[0])
        spread.append(Series("If errors were normal", "dashes", "accent", x=along, y=heights))
    normal = np.array([NormalDist().inv_cdf((n + 0.5) / len(errors)) for n in range(len(errors))])
    ends = normal[[0, -1]]
    quantiles = [
        Series("Rows", "points", x=normal, y=np.sort(errors)),
        Series("If errors were normal", "dashes", "accent", x=ends, y=mean + std * ends),
    ]
    panels = [
        Panel(title=title, x=Axis(label=x), y=Axis(label=y), series=series)
        for title, x, y, series in (
            ("Against the prediction", f"Predicted {view.target}", label, against),
            ("Distribution", label, "Rows", spread),
            ("Q-Q plot", "Normal quantile", label, quantiles),
        )
    ]
    caption = _which_rows(view) + (
        "A bend in the first panel is a pattern that the model misses, and a fan means that errors "
        "grow with the prediction."
    )
    return Chart(title=f"Errors in {view.target}", caption=caption, panels=panels)


def _scored(rows: Rows) -> tuple[Floats, Floats]:
    is_scored = ~np.isnan(rows.predicted)
    return rows.target[is_scored], rows.predicted[is_scored]


def _which_rows(view: ModelView) -> str:
    count = len(_scored(view.reference.sample)[0])
    return f"{counted(count, 'training row')}, each predicted by a fit that did not see it. "


def _scores(name: str, scores: Scores | None) -> str:
    return "" if scores is None else f"{name} RMSE {figure(scores.rmse)}, R² {figure(scores.r2)}. "
