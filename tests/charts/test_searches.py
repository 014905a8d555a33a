"""A job's pictures, where parameters are lists and dicts."""

from types import SimpleNamespace

from fitline.charts.drawing.figure import draw
from fitline.charts.searches import comparison, validation_curve
from fitline.learning.results import Candidate, Metrics, Scores


def candidates_with(*every_params):
    """Best first."""
    blank = dict.fromkeys(Scores.model_fields) | {"rows": 10}
    return [
        Candidate(
            key=str(loss),
            regressor="some",
            params=params,
            loss=loss,
            metrics=Metrics(cv=Scores(**blank | {"rmse": loss})),
        )
        for loss, params in enumerate(every_params, 1)
    ]


def test_lists_are_levels_in_the_order_of_their_numbers():
    tried = candidates_with({"sizes": [16]}, {"sizes": [4, 4]}, {"sizes": None}, {"sizes": [4]})
    chart = validation_curve(tried, "rmse")
    (panel,) = chart.panels
    assert panel.y.levels == ["null", "[4]", "[4, 4]", "[16]"]
    assert panel.series[1].x == [3, 4, 2, 1]
    assert b"[4, 4]" in draw(chart, "svg")


def test_dicts_are_equal_in_any_order_and_the_stored_one_leads():
    tried = candidates_with(
        {"fixed": {"a": 1, "b": 2}, "start": {"k": 1 / 3, "on": ["x"]}},
        {"fixed": {"b": 2, "a": 1}, "start": {"k": 2.0, "on": []}},
    )
    assert [panel.y.label for panel in validation_curve(tried, "rmse").panels] == ["start"]
    stored = SimpleNamespace(regressor="some", params=tried[1].params)
    (panel,) = comparison(tried, "rmse", stored).panels
    assert panel.y.levels == ["start {k: 2, on: []}", "start {k: 0.333, on: [x]}"]
