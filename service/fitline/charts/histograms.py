"""A dataset's histograms."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from fitline.charts.chart import Axis, Chart, Panel, Series, axis_of
from fitline.charts.columns import OUTLIER_Z, Columns, are_outliers, numbers_of, z_scores
from fitline.charts.formatting import counted, figure
from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.schema import Feature
from fitline.tables.columns import ORDERED, Column

T = TypeVar("T")

PANELS_A_PAGE = 20
MAX_BINS, MAX_LEVELS = 40, 8


def histograms(table: Columns, names: Sequence[str] = (), page: int = 1) -> Chart:
    """By default of every column but free text."""
    columns = table.chosen(names)
    if not names:
        columns = [column for column in columns if column.type != "text"] or columns
    shown, pages, which = one_page(columns, page)
    panels = [_histogram(column, cells) for column, cells in table.read(shown)]
    caption = f"Counts over all {counted(table.rows, 'row')}. {which}"
    if any(series.tone == "accent" for panel in panels for series in panel.series):
        caption += f"Outliers are more than {OUTLIER_Z:g} standard deviations from the mean."
    return Chart(
        title="How each column is spread", caption=caption.strip(), panels=panels, pages=pages
    )


def one_page(columns: Sequence[T], page: int) -> tuple[Sequence[T], int, str]:
    """A page's columns, the number of pages, and a sentence on which columns they are."""
    pages, start = math.ceil(len(columns) / PANELS_A_PAGE), (page - 1) * PANELS_A_PAGE
    if not 1 <= page <= pages:
        raise BadInput("no_such_page", f"page: this plot has {counted(pages, 'page')}, from 1.")
    shown = columns[start : start + PANELS_A_PAGE]
    which = f"Columns {start + 1} to {start + len(shown)} of {len(columns):,}, page {page}. "
    return shown, pages, which if pages > 1 else ""


def bin_edges(known: Floats) -> Floats:
    """Even bins. Whole numbers get whole bins, or some would catch more values than others."""
    low, high = float(known.min()), float(known.max())
    count = int(np.clip(3 * len(known) ** (1 / 3) - 2, 5, MAX_BINS))
    if max(-low, high) < 1e12 and (known == np.rint(known)).all():
        step = 1 if high - low < 1.5 * MAX_BINS else math.ceil((high - low + 1) / count)
        return low - 0.5 + step * np.arange(math.ceil((high - low + 1) / step) + 1.0)
    if low == high:
        return np.array([low - abs(low) / 100, high + abs(high) / 100])
    shares = np.linspace(0, 1, count + 1)
    return np.unique(low * (1 - shares) + high * shares)


def commonest(cells: pl.Series, count: int) -> pl.DataFrame:
    """The `level` and `count` of the commonest values, as text."""
    counts = cells.drop_nulls().cast(pl.String).alias("level").value_counts()
    order = ["count", "level"]
    return counts.top_k(count, by=order, reverse=[False, True]).sort(
        order, descending=[True, False]
    )


def _bulk(known: Floats) -> Floats:
    """All the values, unless a long tail would squeeze nearly all of them into a few bins."""
    low, high = np.quantile(known[:: 1 + len(known) // 100_000], [0.005, 0.995], method="nearest")
    if not 0 < 4 * (reach := high - low) < np.ptp(known):
        return known
    near: Floats = known[(known >= low - reach / 4) & (known <= high + reach / 4)]
    return near


def _histogram(column: Column, cells: pl.Series) -> Panel:
    missing = cells.null_count()
    notes = [f"{figure(100 * missing / len(cells), 2)}% empty"] if missing else []
    if column.type in ORDERED and missing < len(cells):
        known = numbers_of(column, cells.drop_nulls())
        edges, outliers = bin_edges(_bulk(known)), known[are_outliers(column, z_scores(known))]
        series = [Series("Rows", "bins", x=edges, y=np.histogram(known, edges)[0])]
        if len(outliers):
            series.append(
                Series("Outliers", "bins", "accent", x=edges, y=np.histogram(outliers, edges)[0])
            )
            notes.append(counted(len(outliers), "outlier"))
        x, y = axis_of(column.type, known), Axis(scale="whole")
        if beyond := np.count_nonzero((known < edges[0]) | (known > edges[-1])):
            ends = (Feature("", column.type).value(end) for end in (known.min(), known.max()))
            low, high = (end if isinstance(end, str) else figure(end) for end in ends)
            x.label = f"{beyond:,} not shown; all span {low} to {high}"
    else:
        top, distinct = commonest(cells, MAX_LEVELS), cells.drop_nulls().n_unique()
        if distinct > len(top):
            notes.append(f"top {len(top)} of {distinct:,} values")
        series = [Series("Rows", "bars", x=top["count"], y=range(len(top)))]
        x, y = Axis(scale="whole"), Axis(levels=top["level"].to_list())
    return Panel(title=column.name, note=", ".join(notes), x=x, y=y, series=series)
