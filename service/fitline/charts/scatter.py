"""Each of a dataset's columns against a target."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitline.charts.chart import Axis, Chart, Panel, Series, axis_of
from fitline.charts.columns import OUTLIER_Z, Columns, are_outliers, numbers_of, z_scores
from fitline.charts.formatting import counted, figure, shortened
from fitline.charts.histograms import MAX_LEVELS, commonest, one_page
from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.learning.data.arrays import some_of
from fitline.tables.columns import ORDERED, Column

MAX_POINTS, _MAX_ADDED_OUTLIERS = 2000, 50
_RANKING_ROWS, _TREND_ROWS = 5000, 50_000
_TREND_STEPS, _ROWS_A_STEP = 24, 25


def against_target(table: Columns, target: str, names: Sequence[str] = (), page: int = 1) -> Chart:
    ((column, cells),) = table.read([table.target(target)])
    outcome = numbers_of(column, cells)
    features = [each for each in table.chosen(names) if each != column and each.type != "text"]
    rows = np.flatnonzero(~np.isnan(outcome))
    if not features or not len(rows):
        lacking = "no other column that is not free text" if len(rows) else "no row with a value"
        raise BadInput("nothing_to_plot", f"For {quoted(target)}, the dataset has {lacking}.")
    if not names:
        some = some_of(rows, _RANKING_ROWS)
        scores = np.nan_to_num(z_scores(outcome[some]))
        strengths = {
            each: _strength(each, cells.gather(some), scores)
            for each, cells in table.read(features)
        }
        features.sort(key=lambda each: -strengths[each])
    shown, pages, which = one_page(features, page)

    outcome = outcome[rows]
    panels, is_outlier = [], are_outliers(column, z_scores(outcome))
    for feature, cells in table.read(shown):
        if feature.type in ORDERED:
            values = numbers_of(feature, cells)[rows]
            panels.append(_scatter(feature, values, outcome, is_outlier))
        else:
            panels.append(_by_level(feature, cells.gather(rows), outcome))
    caption = ("" if names else "The most strongly associated columns first. ") + which
    if len(rows) > MAX_POINTS:
        caption += f"Points are {MAX_POINTS:,} of {counted(len(rows), 'row')}. "
    caption += f"Outliers are more than {OUTLIER_Z:g} standard deviations out on either axis."
    title = f"{shortened(target)} against each column"
    return Chart(title=title, caption=caption, panels=panels, pages=pages)


def _groups(values: Floats) -> Ints:
    """Rows in groups of about one size, by their values. Equal values stay together."""
    ordered, steps = np.sort(values), int(np.clip(len(values) // _ROWS_A_STEP, 2, _TREND_STEPS))
    distinct, indices = np.unique(values, return_inverse=True)
    if len(distinct) <= steps:
        return indices
    ranks = np.searchsorted(ordered, distinct) * steps // len(values)
    return np.unique(ranks, return_inverse=True)[1][indices]


def _strength(column: Column, cells: pl.Series, scores: Floats) -> float:
    """The share of the target's variance between groups of the column, less what chance gives."""
    ranks = cells.rank("dense").fill_null(0).to_numpy()
    groups = (
        np.unique(ranks, return_inverse=True)[1] if column.type == "category" else _groups(ranks)
    )
    counts = np.bincount(groups)
    between = (np.square(np.bincount(groups, scores)) / counts).sum()
    return float(between - len(counts) + 1) / max(len(scores) - len(counts) + 1, 1)


def _scatter(column: Column, x: Floats, y: Floats, is_outlier: Flags) -> Panel:
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    scores, rows = z_scores(x), some_of(np.arange(len(x)), MAX_POINTS)
    outliers = [is_outlier[known], are_outliers(column, scores)]
    # A sample shows a long tail well enough, but would miss a few outliers.
    for few in map(np.flatnonzero, outliers):
        rows = np.union1d(rows, few) if len(few) <= _MAX_ADDED_OUTLIERS else rows
    is_outlier = outliers[0] | outliers[1]
    inliers, marked = rows[~is_outlier[rows]], rows[is_outlier[rows]]
    series = [Series("Rows", "points", x=x[inliers], y=y[inliers])]
    if len(marked):
        series.append(Series("Outliers", "points", "accent", x=x[marked], y=y[marked]))
    if len(x) >= 3 * _ROWS_A_STEP:
        some = some_of(np.arange(len(x)), _TREND_ROWS)
        counts = np.bincount(groups := _groups(x[some]))
        means = [np.bincount(groups, each[some]) / counts for each in (x, y)]
        series.append(Series("Mean", "line", "ink", x=means[0], y=means[1]))
    r = float(np.mean(scores * z_scores(y))) if len(x) else np.nan
    note = "" if np.isnan(r) else f"r = {figure(round(r, 2))}"
    return Panel(title=column.name, note=note, x=axis_of(column.type, x), y=Axis(), series=series)


def _by_level(column: Column, cells: pl.Series, y: Floats) -> Panel:
    levels, target = commonest(cells, MAX_LEVELS)["level"], pl.col("y")
    quartiles = (
        pl.DataFrame({"level": cells.cast(pl.String), "y": y})
        .filter(pl.col("level").is_in(levels.implode()))
        .group_by("level")
        .agg(
            x=target.median(),
            low=target.quantile(0.25, "linear"),
            high=target.quantile(0.75, "linear"),
        )
        .sort("x", "level", descending=True)
    )
    distinct = cells.drop_nulls().n_unique()
    spans = {name: quartiles[name] for name in ("x", "low", "high")}
    return Panel(
        title=column.name,
        note=f"top {len(levels)} of {distinct:,} values" if distinct > len(levels) else "",
        x=Axis(),
        y=Axis(levels=quartiles["level"].to_list()),
        series=[Series("Median and middle half", "dots", "second", y=range(len(levels)), **spans)],
    )
