"""How a model's error falls: with more rounds of its fit, and with more rows."""

from typing import Any

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series, Tone
from fitline.charts.formatting import counted, shortened
from fitline.charts.model_view import ModelView
from fitline.charts.searches import error_axis
from fitline.explanations.learning_curve import LearningCurve
from fitline.inference.component import times_exposure
from fitline.inference.forms import Trees
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import Rows
from fitline.learning.data.arrays import some_of
from fitline.learning.results import ModelSummary
from fitline.learning.selection.metrics import Scorer

_BOOSTERS = ("gradient_boosting", "xgboost")
_MAX_LEAF_VISITS, _MIN_ROWS, _MAX_STEPS = 4_000_000, 100, 400


def has_loss(summary: ModelSummary) -> bool:
    return bool(summary.details.get("loss_history")) or summary.regressor in _BOOSTERS


def loss(view: ModelView) -> Chart:
    details: dict[str, Any] = view.summary.details
    if losses := details.get("loss_history"):
        steps = details.get("loss_steps") or range(1, len(losses) + 1)
        series = [Series("Training", "line", "second", x=steps, y=losses)]
        x, name = "Passes over the rows", details.get("loss_name", "loss")
    else:
        model, reference = view.predictor, view.reference
        series = [
            _after_each_tree("Training", "second", model, reference.sample),
            _after_each_tree("Held out", "main", reference.fold_model(model), reference.held_out),
        ]
        x, name = "Trees", "RMSE"
    every = np.array([value for each in series for value in each.y], dtype=np.float64)
    y = error_axis(name[0].upper() + name[1:], every)
    return Chart(
        title=f"Loss history of {view.summary.regressor} for {view.target}",
        caption="The error as the fit went on. One that still falls at the end had further to go.",
        panels=[Panel(x=Axis(label=x, scale="whole"), y=y, series=series)],
    )


def learning_curve(summary: ModelSummary, curve: LearningCurve) -> Chart:
    rows = [point.rows for point in curve.points]
    train = np.array([point.train for point in curve.points])
    held_out = np.array([point.held_out for point in curve.points])
    series = [
        _over_folds("Training", "second", rows, train),
        _over_folds("Cross-validated", "main", rows, held_out),
    ]
    caption = "If the cross-validated error still falls at the right, more rows would help."
    if (folds := train.shape[1]) > 1:
        caption += f" Bands span the {counted(folds, 'fold')}."
    if curve.regressor != summary.regressor:
        caption += f" These are fits of {curve.regressor} alone, standing in for the blend."
    # An exact fit on a few rows has no place on a log scale, and rounding is not worth one.
    y = error_axis("RMSE", held_out.mean(axis=1))
    if y.scale == "log":
        floor = held_out.min() / 100
        series[0] = _over_folds("Training", "second", rows, np.where(train > floor, train, np.nan))
    panel = Panel(
        x=Axis(label="Training rows", scale="log" if rows[-1] > 20 else "whole"), y=y, series=series
    )
    title = f"Learning curve of {curve.regressor} for {shortened(summary.target)}"
    return Chart(title=title, caption=caption, panels=[panel])


def _after_each_tree(name: str, tone: Tone, model: Predictor, rows: Rows) -> Series:
    """A boosted model's first trees are the model as it was after that many rounds."""
    (component,) = model.components
    trees = component.form
    assert isinstance(trees, Trees)
    count = len(trees.roots)
    some = some_of(np.arange(len(rows.target)), max(_MAX_LEAF_VISITS // count, _MIN_ROWS))
    steps = np.unique(np.linspace(1, count, _MAX_STEPS).round().astype(int))
    staged = trees.base + trees.leaves(component.encoder.apply(rows.matrix[some])).cumsum(axis=0)
    score = Scorer(rows.target[some], None if rows.weights is None else rows.weights[some])
    rates = component.target.inverse(staged[steps - 1])
    errors = [
        score(each).rmse for each in times_exposure(rates, rows.matrix[some], component.exposure)
    ]
    return Series(name, "line", tone, x=steps, y=errors)


def _over_folds(name: str, tone: Tone, rows: list[int], errors: np.ndarray) -> Series:
    low, high = errors.min(axis=1), errors.max(axis=1)
    return Series(name, "line", tone, x=rows, y=errors.mean(axis=1), low=low, high=high)
