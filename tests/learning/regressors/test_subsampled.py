"""Regressors that fit on a sample, through `svr` and the rows that it reports."""

import numpy as np
from tests.learning.jobs import numbers, predict, run, warnings_of

from fitline.learning.regressors.kernels.svr import Svr

TWO_FOLDS = {"folds": 2}


def test_support_vectors_are_the_rows_on_or_outside_the_tube():
    columns = numbers(120, 2)
    model = run(columns, regressor="svr", params={"epsilon": 0.4}, cv=TWO_FOLDS)
    errors = np.abs(predict(model, columns) - columns["y"])
    assert model.summary.details["support_vector_rows"] == np.flatnonzero(errors > 0.3999).tolist()


def test_a_long_table_is_sampled_with_a_warning(monkeypatch):
    monkeypatch.setattr(Svr, "default_max_samples", lambda self, width: 50)
    model = run(numbers(200, 2), regressor="svr", params={"epsilon": 0}, cv=TWO_FOLDS)
    assert "random 50 of the 200 rows" in warnings_of(model)["rows_sampled"]
    assert (
        model.summary.details["support_vector_count"]
        <= 50
        < max(model.summary.details["support_vector_rows"])
    )
