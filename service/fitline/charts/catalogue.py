"""Each picture by its name."""

from collections.abc import Sequence
from typing import Literal, get_args

from fitline.charts import accuracy, effects, histories
from fitline.charts.chart import Chart
from fitline.charts.columns import Columns
from fitline.charts.correlations import correlation_map
from fitline.charts.distributions import histograms
from fitline.charts.fit import INTERVAL, fit
from fitline.charts.relations import against_target
from fitline.charts.subject import Subject
from fitline.charts.tree import DEPTH, tree
from fitline.errors import BadInput, NotFound, listed
from fitline.inference.forms import Trees
from fitline.tables.columns import QUANTITIES

DatasetPlot = Literal["histograms", "scatter", "correlations"]
JobPlot = Literal["comparison", "validation_curve"]
ModelPlot = Literal[
    "predicted", "residuals", "importance", "fit", "dependence", "loss", "tree", "learning_curve"
]


def dataset_chart(
    table: Columns,
    kind: DatasetPlot,
    *,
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


def model_plots(subject: Subject) -> list[ModelPlot]:
    """The pictures that this model has."""
    components = subject.predictor.components
    has = {
        "loss": histories.has_loss(subject.summary),
        "tree": len(components) == 1 and isinstance(components[0].form, Trees),
    }
    return [kind for kind in get_args(ModelPlot) if has.get(kind, True)]


def model_chart(
    subject: Subject,
    kind: ModelPlot,
    *,
    feature: str | None = None,
    interval: float = INTERVAL,
    tree_number: int = 0,
    depth: int = DEPTH,
) -> Chart:
    """Any but the learning curve, which needs refits and is drawn by `histories.learning_curve`."""
    if kind not in (kinds := model_plots(subject)):
        detail = f"This model has no '{kind}' plot. It has {listed(kinds)}."
        raise NotFound("plot_not_available", detail)
    match kind:
        case "fit":
            return fit(subject, feature, interval)
        case "dependence":
            return effects.dependence(subject, feature)
        case "tree":
            return tree(subject, tree_number, depth)
    plain = {
        "predicted": accuracy.predicted,
        "residuals": accuracy.residuals,
        "importance": effects.importance,
        "loss": histories.loss,
    }
    return plain[kind](subject)
