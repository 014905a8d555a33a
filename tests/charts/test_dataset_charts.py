import warnings
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib import rc_context

from fitline.charts.catalogue import dataset_chart
from fitline.charts.columns import Columns
from fitline.charts.correlations import correlations
from fitline.charts.drawing.figure import draw, figure_of
from fitline.charts.drawing.style import SETTINGS
from fitline.charts.formatting import figure, tick
from fitline.errors import BadInput

AWKWARD_NAMES = ["$a^{$", "<script>&", "^a.*$", "*", "_b\x01\u202e", "価格", "long " * 200]


@pytest.fixture
def columns_of(table_of):
    return lambda frame: Columns(frame.lazy(), table_of(frame).columns, len(frame))


def test_correlations_equal_pandas_with_missing_values(columns_of, mixed):
    frame = mixed.with_columns(offset=1e9 + pl.col("size") * 2, flat=pl.lit(0.1))
    found = correlations(columns_of(frame))
    expected = frame.to_pandas().drop(columns=["town", "flat"]).astype(float).corr()
    matrix = np.array(found.matrix, dtype=float)
    assert found.columns == [*expected.columns, "flat"]
    np.testing.assert_allclose(matrix[:-1, :-1], expected, atol=1e-7)
    assert np.isnan(matrix[-1]).all()
    assert found.collinear[0].columns == ("size", "offset")


def test_outliers_name_their_rows_but_a_rare_flag_is_none(columns_of):
    values = np.tile([1.0, 2.0], 50)
    values[[7, 70]] = 40, -60
    frame = pl.DataFrame({"v": values, "flag": (values == 40).astype(float)})
    (found,) = correlations(columns_of(frame)).outliers
    assert (found.column, found.count, found.rows) == ("v", 2, [70, 7])


def test_histograms_count_every_row(columns_of, mixed):
    panels = {each.title: each for each in dataset_chart(columns_of(mixed), "histograms").panels}
    bins, town = panels["age"].series[0], panels["town"]
    assert bins.y == np.histogram(mixed["age"].drop_nulls(), bins.x)[0].tolist()
    assert sum(bins.y) == mixed["age"].count()
    counts = dict(zip(town.y.levels, town.series[0].x, strict=True))
    assert counts == dict(mixed["town"].value_counts().rows())


def test_an_outlier_does_not_flatten_a_histogram(columns_of):
    frame = pl.DataFrame({"v": [*np.linspace(0, 1, 999), -9999.0]})
    (panel,) = dataset_chart(columns_of(frame), "histograms").panels
    assert (panel.series[0].x[0], sum(panel.series[0].y)) == (0, 999)
    assert panel.x.label == "1 not shown; all span −9999 to 1"


def test_a_large_table_keeps_its_pictures_small(columns_of):
    x = np.random.default_rng(0).normal(size=(20_000, 45))
    x[123, 44] = 50
    table = columns_of(pl.DataFrame(x).with_columns(y=np.square(x[:, 43]) + x[:, 44]))
    chart = dataset_chart(table, "scatter", target="y")
    assert (chart.pages, len(chart.panels)) == (3, 20)
    assert [panel.title for panel in chart.panels[:2]] == ["column_43", "column_44"]
    assert max(chart.panels[1].series[1].x) == 50
    assert all(len(panel.series[0].x) <= 2100 for panel in chart.panels)
    shown = dataset_chart(table, "correlations", target="y").correlations
    assert shown.columns[-2:] == ["column_44", "y"]
    assert (len(shown.columns), shown.columns_left_out) == (40, 6)
    with pytest.raises(BadInput, match="3 pages"):
        dataset_chart(table, "histograms", page=4)


@pytest.mark.parametrize("kind", ["histograms", "scatter", "correlations"])
def test_awkward_names_stay_text_and_in_the_figure(columns_of, kind):
    x = np.random.default_rng(0).normal(size=(14, len(AWKWARD_NAMES)))
    frame = pl.DataFrame(dict(zip(AWKWARD_NAMES, x.T, strict=True)) | {"c": AWKWARD_NAMES * 2})
    chart = dataset_chart(columns_of(frame), kind, target=AWKWARD_NAMES[-1])
    texts = {element.text for element in ElementTree.fromstring(draw(chart, "svg")).iter()}
    assert texts >= {"$a^{$", "<script>&", "^a.*$", "価格"}
    with rc_context(SETTINGS), warnings.catch_warnings(action="ignore"):
        figure = figure_of(chart)
        used = figure.get_tightbbox()
    assert (used.min >= 0).all() and (used.max <= figure.get_size_inches()).all()


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("kind", ["histograms", "scatter", "correlations"])
def test_degenerate_columns_are_drawn(columns_of, kind, rows):
    frame = pl.DataFrame(
        {
            "huge": [1.7e308, -1.7e308, 0.0],
            "tiny": [5e-324, 0.0, 1e-320],
            "close": [1e15, 1e15 + 0.125, 1e15],
            "empty": pl.Series([None] * 3, dtype=pl.Float64),
            "blank": pl.Series([None] * 3, dtype=pl.String),
            "ages": [datetime(1, 1, 1), datetime(9999, 12, 31), None],
            "instants": [datetime(2020, 1, 1, 1) + timedelta(microseconds=n) for n in range(3)],
            "y": [1.0, 2.0, 4.0],
        }
    )
    chart = dataset_chart(columns_of(frame.head(rows)), kind, target="y")
    assert b"instants" in draw(chart, "svg")


def test_numbers_are_written_for_people():
    assert [figure(x) for x in (1232072.6, 1958.2, -0.012345, 0, 2e-7)] == [
        "1,232,073",
        "1958",
        "−0.0123",
        "0",
        "2e−07",
    ]
    assert [tick(x, 2.5e6) for x in (0, 5e5, 2e6)] == ["0", "0.5M", "2M"]
    assert tick(0.1 + 0.2, 1) == "0.3"
