"""Which features a model relies on, and which way each moves its prediction."""

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series, axis_of, axis_of_levels
from fitline.charts.formatting import counted, figure, shortened
from fitline.charts.model_view import ModelView, is_discrete
from fitline.explanations.dependence import SECONDS, feature_index, partial_dependence
from fitline.tables.types.conform import read_cells

MAX_BARS, MAX_PANELS, MAX_LEVELS_A_PANEL = 20, 6, 10


def importance(view: ModelView) -> Chart:
    found = view.importance
    shown = found.items[:MAX_BARS]
    rises, spreads = np.array([(item.importance, item.std) for item in shown]).T
    bars = Series(
        "Importance",
        "bars",
        x=rises,
        y=range(len(shown)),
        low=rises - spreads,
        high=rises + spreads,
    )
    caption = (
        f"How far the RMSE rises from {figure(found.rmse)} when a column is shuffled, on "
        f"{counted(found.rows, 'row')} held out of the fit. A line is one standard deviation over "
        f"{found.repeats} shuffles, each way."
    )
    if len(found.items) > len(shown):
        caption += f" The top {len(shown)} of {len(found.items):,} features."
    y = Axis(levels=[item.feature for item in shown])
    panel = Panel(x=Axis(label="Rise in RMSE"), y=y, series=[bars])
    return Chart(title=f"What {view.target} is predicted from", caption=caption, panels=[panel])


def dependence(view: ModelView, feature: str | None = None) -> Chart:
    """Along one feature, or else along each of the most important."""
    if feature is not None:
        names, which = [feature], shortened(feature)
    else:
        names = [each.name for each in view.leading_features()[:MAX_PANELS]]
        which = "its leading features"
    return Chart(
        title=f"How predicted {view.target} moves with {which}",
        caption="Partial dependence: training rows are predicted with one feature set to each "
        "value in turn, and the others left as they are. A wide band means that the effect "
        "differs from row to row.",
        panels=[_dependence_panel(view, name, len(names)) for name in names],
    )


def _dependence_panel(view: ModelView, name: str, panels: int) -> Panel:
    model = view.predictor
    feature = model.schema.features[feature_index(model.schema, name)]
    found = partial_dependence(model, view.reference, name, min(SECONDS, 2 * SECONDS / panels))
    average, low, high = np.array([found.average, found.low, found.high])
    title, along = ("", name) if panels == 1 else (name, "")
    outcome = Axis(label=f"Predicted {view.target}" if panels == 1 else "", shared=True)
    if is_discrete(feature):
        kept = np.argsort(-average[: None if panels == 1 else MAX_LEVELS_A_PANEL], kind="stable")
        dots = Series(
            "Average, and 80% of rows",
            "dots",
            x=average[kept],
            y=range(len(kept)),
            low=low[kept],
            high=high[kept],
        )
        levels = axis_of_levels((found.values[at] for at in kept), along)
        return Panel(title=title, x=outcome, y=levels, series=[dots])
    raws = np.array([feature.raw_value(cell) for cell in read_cells(feature.column, found.values)])
    series = [
        Series("Average", "line", x=raws, y=average),
        Series("80% of rows", "band", x=raws, low=low, high=high),
    ]
    return Panel(title=title, x=axis_of(feature.type, raws, along), y=outcome, series=series)
