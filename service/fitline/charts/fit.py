"""A model's prediction along one feature, with its interval and the training rows."""

from contextlib import suppress

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series, axis_of, axis_of_levels
from fitline.charts.formatting import counted, figure, shortened
from fitline.charts.gaussian_process import is_gaussian_process, prior_and_posterior
from fitline.charts.model_view import ModelView, is_discrete
from fitline.errors import BadInput, quoted
from fitline.explanations.dependence import feature_index, rows_at, rows_to_try
from fitline.inference.compiled import Flags, Floats
from fitline.inference.cost import row_seconds
from fitline.inference.encoder import OP, SOURCE, Op
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Feature
from fitline.inference.transforms import TargetTransform
from fitline.learning.data.arrays import some_of

INTERVAL = 0.9
_MIN_STEPS, _MAX_STEPS = 300, 1000
_SECONDS_FOR_ROWS, _MIN_ROWS = 0.5, 300
# How far past the data a Gaussian process is drawn, to show its uncertainty growing.
_OVERHANG = 0.12
# The regressors that set rows apart by their residuals, each with its parameter for that.
_MARGINS = {"svr": "epsilon", "ransac": "residual_threshold"}


def fit(view: ModelView, feature: str | None = None, interval: float = INTERVAL) -> Chart:
    """By default along the most important number or date."""
    model, sample = view.predictor, view.reference.sample
    name = min(view.leading_features(), key=is_discrete).name if feature is None else feature
    along = model.schema.features[index := feature_index(model.schema, name)]
    if np.isnan(seen := sample.matrix[:, index]).all():
        detail = (
            f"feature: {quoted(name)} is empty in the rows kept with this model. Choose another."
        )
        raise BadInput("nothing_to_plot", detail)
    if is_discrete(along):
        points = rows_to_try(model.schema, index, sample)
    else:
        points = rows_at(model.schema, index, _steps(model, index, seen), sample.matrix)
    rows, grid = _typical_rows(view, index, points), points[:, index]
    values = model.predict(rows)
    lower = upper = np.empty(0)
    caption = ""
    if len(model.schema.features) > 1:
        caption = "The other features are held at their median or commonest value. "
    with suppress(BadInput):
        lower, upper = model.bounds(rows, values, interval)
    if not len(lower):
        caption += "The model has too few held-out rows for this interval. "

    title, outcome = f"{view.target} along {shortened(name)}", Axis(label=view.target)
    band = f"{figure(100 * interval)}% interval"
    if is_discrete(along):
        order = np.argsort(-values, kind="stable")
        low, high = (ends[order[: len(ends)]] for ends in (lower, upper))
        dots = Series("Prediction", "dots", x=values[order], y=range(len(grid)), low=low, high=high)
        levels = axis_of_levels((model.schema.value(index, row) for row in rows[order]), name)
        panel = Panel(x=outcome, y=levels, series=[dots])
        return Chart(
            title=title, caption=f"{caption}A dot is a prediction, with its {band}.", panels=[panel]
        )

    if len(model.schema.features) > 1:
        outcome = Axis(label=f"{view.target}, adjusted for the other features")
        caption += "Each row is drawn as far from the line as it is from its own prediction. "
    series = _training_rows(view, index)
    series += [Series(band, "band", x=grid, low=lower, high=upper)] if len(lower) else []
    series.append(Series("Prediction", "line", x=grid, y=values))
    if width := _margin(view):
        scale = model.components[0].target
        margin = "Tube" if view.summary.regressor == "svr" else "Inlier limit"
        edges = [
            scale.inverse(scale.apply(values) + side * width / scale.scale) for side in (-1, 1)
        ]
        series += [Series(margin, "dashes", "accent", x=grid, y=edge) for edge in edges]
    x = axis_of(along.type, seen[~np.isnan(seen)], name)
    panels = [Panel(x=x, y=outcome, series=series)]
    if is_gaussian_process(model):
        prior, posterior = prior_and_posterior(model.components[0], rows, grid, interval)
        panels = [
            Panel(title="Prior", x=x, y=outcome, series=prior),
            Panel(title="Posterior", x=x, y=outcome, series=posterior + series),
        ]
        caption += "The prior is what the fitted kernel allows before any row is seen. "
    count = sum(len(each.x) for each in series if each.mark in ("points", "rings"))
    return Chart(
        title=title, caption=f"{caption}{counted(count, 'training row')} shown.", panels=panels
    )


def _steps(model: Predictor, index: int, seen: Floats) -> Floats:
    known, steps = seen[~np.isnan(seen)], model.components[0].encoder.steps
    is_transformed = (steps[steps[:, SOURCE] == index, OP] == Op.TRANSFORM).any()
    reach = _OVERHANG * np.ptp(known) if is_gaussian_process(model) and not is_transformed else 0
    count = int(np.clip(2 * len(np.unique(known)), _MIN_STEPS, _MAX_STEPS))
    is_date = model.schema.features[index].type == "datetime"
    is_alone = len(model.schema.features) == 1
    grid = np.linspace(
        known.min() - reach, known.max() + reach, count if is_date or is_alone else _MIN_STEPS
    )
    if is_transformed:
        grid = grid[(grid != 0) | (known == 0).any()]
    return np.unique(grid.round()) if is_date and (known == known.round()).all() else grid


def _typical_rows(view: ModelView, index: int, points: Floats) -> Floats:
    """These raw rows, with every other feature at its typical value."""
    schema, sample = view.predictor.schema, view.reference.sample.matrix
    typical = np.empty(sample.shape[1])
    for each, feature in enumerate(schema.features):
        (row,) = rows_at(schema, each, np.array([_typical(feature, sample[:, each])]), sample)
        np.copyto(typical, row, where=schema.owners == each)
    return np.where(schema.owners == index, points, typical)


def _typical(feature: Feature, seen: Floats) -> float:
    if feature.has_levels:
        levels, counts = np.unique(seen, return_counts=True)
        return float(levels[counts.argmax()])
    known = seen[~np.isnan(seen)]
    return float(np.quantile(known, 0.5, method="nearest")) if len(known) else np.nan


def _margin(view: ModelView) -> float | None:
    """Half the width of SVR's tube, or of the strip that holds RANSAC's inliers."""
    width = view.summary.params.get(_MARGINS.get(view.summary.regressor, ""))
    return float(width) if isinstance(width, int | float) else None


@np.errstate(all="ignore")
def _training_rows(view: ModelView, index: int) -> list[Series]:
    """Each row's target, less what the model puts down to its other features."""
    model, sample, regressor = view.predictor, view.reference.sample, view.summary.regressor
    limit = max(int(_SECONDS_FOR_ROWS / row_seconds(model.components)), _MIN_ROWS)
    rows = some_of(np.flatnonzero(~np.isnan(sample.matrix[:, index])), limit)
    x, y = sample.matrix[rows, index], sample.target[rows]
    if len(model.schema.features) > 1:
        # A forest all but repeats its training rows, so held-out errors are the honest ones.
        own = np.full(len(rows), np.nan) if regressor in _MARGINS else sample.predicted[rows]
        own[np.isnan(own)] = model.predict(sample.matrix[rows[np.isnan(own)]])
        scale = model.components[0].target if len(model.components) == 1 else TargetTransform()
        line = model.predict(_typical_rows(view, index, sample.matrix[rows]))
        y = scale.inverse(scale.apply(y) - scale.apply(own) + scale.apply(line))
    if regressor not in _MARGINS:
        return [Series("Rows", "points", "muted", x=x, y=y)]
    is_out = _is_marked(view)[rows]
    inside, outside = {"x": x[~is_out], "y": y[~is_out]}, {"x": x[is_out], "y": y[is_out]}
    if regressor == "svr":
        return [
            Series("Rows", "points", "muted", **inside),
            Series("Support vectors", "rings", "accent", **outside),
        ]
    return [
        Series("Inliers", "points", "muted", **inside),
        Series("Outliers", "points", "accent", **outside),
    ]


def _is_marked(view: ModelView) -> Flags:
    """Which of the sample's rows are support vectors or outliers."""
    (component,), sample = view.predictor.components, view.reference.sample
    label = "outlier" if view.summary.regressor == "ransac" else "support_vector"
    listed = np.array(view.summary.details[f"{label}_rows"])
    if len(listed) == view.summary.details[f"{label}_count"]:
        return np.isin(sample.numbers, listed)
    # A long list is cut short, so go by the rule that made it.
    transform = component.target
    residuals = transform.apply(sample.target) - transform.apply(component.predict(sample.matrix))
    is_out: Flags = np.abs(residuals) * transform.scale > (_margin(view) or 0)
    return is_out
