"""Each picture by its name."""

from collections.abc import Sequence
from typing import Literal, get_args

from fitline.charts import accuracy, effects, forecasts, training_curves
from fitline.charts.chart import Chart
from fitline.charts.columns import Columns
from fitline.charts.correlations import correlation_map
from fitline.charts.fit import INTERVAL, fit
from fitline.charts.histograms import histograms
from fitline.charts.model_view import ModelView
from fitline.charts.scatter import against_target
from fitline.charts.tree import DEPTH, tree
from fitline.errors import BadInput, NotFound, listed
from fitline.inference.forms import Trees
from fitline.tables.columns import QUANTITIES

DatasetPlot = Literal["histograms", "scatter", "correlations"]
JobPlot = Literal["comparison", "validation_curve"]
ModelPlot = Literal[
    "predicted",
    "residuals",
    "importance",
    "fit",
    "dependence",
    "loss",
    "tree",
    "learning_curve",
    "forecast",
    "error_by_step",
]


def dataset_chart(
    table: Columns,
    kind: DatasetPlot,
    target: str | None = None,
    columns: Sequence[str] = (),
    page: int = 1,
) -> Chart:
    if kind == "histograms":
        return histograms(table, columns, page)
    if kind == "correlations":
        return correlation_map(table, columns, target)
    if target is None:
        numbers = listed(column.name for column in table.layout if column.type in QUANTITIES)
        detail = f"This plot needs ?target=, a number column. The dataset has {numbers or 'none'}."
        raise BadInput("target_needed", detail)
    return against_target(table, target, columns, page)


def model_plots(view: ModelView) -> list[ModelPlot]:
    """The pictures that this model has."""
    components = view.predictor.components
    has = {
        "loss": training_curves.has_loss(view.summary),
        "tree": len(components) == 1 and isinstance(components[0].form, Trees),
        **dict.fromkeys(("forecast", "error_by_step"), view.summary.forecast is not None),
    }
    return [kind for kind in get_args(ModelPlot) if has.get(kind, True)]


def leading_plots(view: ModelView) -> list[ModelPlot]:
    """Those that a page or report shows. Effects of features say little of a forecast."""
    if view.summary.forecast:
        return ["forecast", "error_by_step", "predicted", "residuals"]
    return model_plots(view)


def model_chart(
    view: ModelView,
    kind: ModelPlot,
    feature: str | None = None,
    interval: float = INTERVAL,
    tree_number: int = 0,
    depth: int = DEPTH,
    series: Sequence[str] = (),
) -> Chart:
    """Any but the learning curve, which needs refits and so a job."""
    if kind not in (kinds := model_plots(view)):
        detail = f"This model has no '{kind}' plot. It has {listed(kinds)}."
        raise NotFound("plot_not_available", detail)
    match kind:
        case "fit":
            return fit(view, feature, interval)
        case "forecast":
            return forecasts.forecast(view, series, interval)
        case "error_by_step":
            return forecasts.error_by_step(view)
        case "dependence":
            return effects.dependence(view, feature)
        case "tree":
            return tree(view, tree_number, depth)
        case "importance":
            return effects.importance(view)
        case "loss":
            return training_curves.loss(view)
    return accuracy.predicted(view) if kind == "predicted" else accuracy.residuals(view)
