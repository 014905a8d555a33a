"""A decision tree's rules, in the user's names and units."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from tests.learning.jobs import numbers, predict, run


def test_rules_are_in_the_user_s_units():
    columns = {
        "kind": [*"abc"] * 8,
        "size": [1000] * 12 + [3000] * 12,
        "y": [10, 100, 10] * 4 + [20, 100, 20] * 4,
    }
    assert run(columns, regressor="decision_tree", params={}).summary.details["rules"] == (
        "if kind in {'a', 'c'}:\n"
        "    if size <= 2000:\n"
        "        y = 10 (8 rows)\n"
        "    if size > 2000:\n"
        "        y = 20 (8 rows)\n"
        "if kind in {'b'}:\n"
        "    y = 100 (8 rows)"
    )


@pytest.mark.parametrize(
    ("cells", "question"),
    [
        (1_700_000_001.0 + np.arange(12), "t <= 1700000006.5"),
        ([datetime(2024, 1, 1) + timedelta(days=2 * day) for day in range(12)], "t <= 2024-01-12"),
        ([False] * 6 + [True] * 6, "t is false"),
        ([*range(11), 1e12], "t <= 5.5"),
    ],
)
def test_a_tree_splits_offsets_dates_booleans_and_long_tails(cells, question):
    columns = {"t": [float(c) if type(c) is int else c for c in cells], "y": [10] * 6 + [50] * 6}
    model = run(columns, regressor="decision_tree")
    assert model.summary.details["rules"].startswith(f"if {question}:\n    y = 10 (6 rows)")
    assert predict(model, columns) == pytest.approx(columns["y"])


def test_a_large_tree_s_rules_are_cut_short():
    rules = run(numbers(2000, 2), regressor="decision_tree", params={}).summary.details["rules"]
    assert "split further" in rules
    assert len(rules.splitlines()) < 400


@pytest.mark.parametrize(
    ("transform", "conditions"),
    [
        (None, ["if x <= 2.5 or missing:", "if x > 2.5:"]),
        ("log", ["if x <= 2 or missing:", "if x > 2:"]),
        ("reciprocal", ["if 1/x <= 0.625:", "if 1/x > 0.625:"]),
    ],
)
def test_a_rule_undoes_an_increasing_transform_and_says_where_missing_values_go(
    transform, conditions
):
    columns = {"x": [1.0] * 12 + [None] * 2 + [4.0] * 6, "y": np.repeat([10, 50], [14, 6])}
    transforms = {"x": transform} if transform else {}
    model = run(columns, regressor="decision_tree", params={}, transforms=transforms)
    assert model.summary.details["rules"].splitlines()[::2] == conditions
