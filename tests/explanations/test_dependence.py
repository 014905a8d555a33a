import numpy as np
import pytest

from fitline.errors import BadInput
from fitline.explanations.dependence import partial_dependence


def test_dependence_is_the_average_prediction(trained, mixed):
    view = trained(mixed, "polynomial", {"degree": 2})
    model, rows = view.predictor, view.reference.sample.matrix.copy()
    found = partial_dependence(model, view.reference, "town")
    assert sorted(found.values) == ["a", "b", "c", "d"]
    for level, average in zip(found.values, found.average, strict=True):
        rows[:, 2] = "abcd".index(level)
        assert average == pytest.approx(model.predict(rows).mean())
    assert found.high[0] > found.low[0] + 0.1
    with pytest.raises(BadInput, match="Did you mean 'town'"):
        partial_dependence(model, view.reference, "twon")


def test_an_additive_effect_has_no_band(trained, mixed):
    view = trained(mixed, "linear")
    found = partial_dependence(view.predictor, view.reference, "size")
    np.testing.assert_allclose(found.low, found.high)
    slopes = np.diff(found.average) / np.diff(found.values)
    np.testing.assert_allclose(slopes, view.summary.coefficients[1].estimate)
