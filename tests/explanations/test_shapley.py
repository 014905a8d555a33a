from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shap

from fitline.errors import BadInput
from fitline.explanations import shapley
from fitline.explanations.background import representative_rows
from fitline.explanations.shapley import explain
from fitline.explanations.stepwise import stepwise_output
from fitline.inference.predictor import Predictor

SMALL = {
    "linear": {},
    "exponential": {},
    "polynomial": {"degree": 2},
    "decision_tree": {"max_depth": 5},
    "adaboost": {"n_estimators": 5},
    "gradient_boosting": {"n_estimators": 20},
    "svr": {},
    "knn": {},
    "gaussian_process": {"max_iter": 3},
    "neural_network": {"hidden_layer_sizes": [8], "max_iter": 10},
    "mean": {},
}


def exact_values(model, background, rows):
    """With a sample for every subset, the kernel method is exact."""
    found = shap.KernelExplainer(lambda x: model.predict(np.ascontiguousarray(x)), background)
    values = found.shap_values(rows, nsamples=2 ** rows.shape[1], l1_reg=False, silent=True)
    return found.expected_value, values


def wide_frame(rows, columns):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, columns))
    y = 3 * x[:, 0] + 2 * x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + random.normal(0, 0.1, rows)
    return pl.DataFrame(x).with_columns(y=y)


@pytest.mark.parametrize("regressor", SMALL)
def test_few_columns_equal_the_shap_package(trained, mixed, regressor):
    view = trained(mixed, regressor, SMALL[regressor])
    model, encoded = view.predictor, view.reference.sample.matrix
    rows = encoded[[0, 1, np.isnan(encoded[:, 1]).argmax()]]
    base, contributions = explain(model, view.reference, rows)
    expected_base, expected = exact_values(model, encoded, rows)
    assert base == pytest.approx(expected_base)
    np.testing.assert_allclose(contributions, expected, atol=1e-7)


def test_a_blend_equals_the_shap_package(trained, mixed):
    members = [trained(mixed, name, SMALL[name]) for name in ("linear", "exponential", "svr")]
    weights, reference = (0.5, 0.2, 0.3), members[0].reference
    components = [
        replace(m.predictor.components[0], weight=w) for m, w in zip(members, weights, strict=True)
    ]
    blend, rows = (
        Predictor(members[0].predictor.schema, tuple(components)),
        reference.sample.matrix[:2],
    )
    expected = exact_values(blend, reference.sample.matrix, rows)[1]
    np.testing.assert_allclose(explain(blend, reference, rows)[1], expected, atol=1e-7)


def test_a_linear_model_is_exact_at_any_width(trained):
    view = trained(wide_frame(700, 300), "ridge", {"alpha": 1.0})
    sample = view.reference.sample.matrix
    slopes = np.array([each.estimate for each in view.summary.coefficients[1:]])
    contributions = explain(view.predictor, view.reference, sample[:5])[1]
    np.testing.assert_allclose(contributions, slopes * (sample[:5] - sample.mean(0)), atol=1e-10)


@pytest.fixture(scope="module")
def wide_forest(trained):
    return trained(wide_frame(400, 30), "random_forest", {"n_estimators": 10, "max_depth": 6})


def test_many_columns_come_near_the_shap_package(wide_forest):
    model, reference = wide_forest.predictor, wide_forest.reference
    sample, trees = reference.sample.matrix, model.components[0].form
    links, encoded = trees.nodes.view(np.uint32), model.components[0].encoder.apply(sample)
    described = []
    for root, end in zip(trees.roots, [*trees.roots[1:], len(links)], strict=True):
        left, values = links[root:end, 1].astype(int) - root, trees.nodes[root:end, 1]
        is_leaf = left == np.arange(end - root)
        described.append(
            {
                "children_left": np.where(is_leaf, -1, left),
                "children_right": np.where(is_leaf, -1, left + 1),
                "children_default": np.where(is_leaf, -1, left),
                "features": np.where(is_leaf, -2, links[root:end, 0].astype(int)),
                "thresholds": values.copy(),
                "values": (values * is_leaf * model.components[0].target.scale)[:, None],
                "node_sample_weight": np.ones(end - root),
            }
        )
    background = shap.maskers.Independent(encoded, max_samples=len(encoded))
    expected = shap.TreeExplainer({"trees": described}, background).shap_values(encoded[:20])
    contributions = explain(model, reference, sample[:20])[1]
    assert np.linalg.norm(contributions - expected) < 0.06 * np.linalg.norm(expected)


@pytest.mark.parametrize("seconds", [0, 0.001, shapley.SECONDS_A_ROW])
def test_any_budget_adds_up_and_repeats(wide_forest, monkeypatch, seconds):
    monkeypatch.setattr(shapley, "SECONDS_A_ROW", seconds)
    model, reference = replace(wide_forest.predictor), wide_forest.reference
    rows = reference.sample.matrix[:4]
    base, together = explain(model, reference, rows)
    np.testing.assert_allclose(base + together.sum(axis=1), model.predict(rows))
    alone = explain(replace(model), reference, rows[2:3])
    assert alone[0] == base
    assert np.array_equal(alone[1][0], together[2])


@pytest.mark.parametrize("value", [3.0, 1e12])
@pytest.mark.parametrize("kernel", ["matern * linear + constant", "rational_quadratic + rbf"])
def test_updated_distances_equal_fresh_ones(trained, kernel, value):
    view = trained(wide_frame(300, 12), "gaussian_process", {"kernel": kernel, "optimizer": None})
    component, random = view.predictor.components[0], np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(100, 12)), 5, axis=0)
    rows[np.arange(500), random.integers(0, 12, 500)] = random.normal(size=500)
    rows[7, 0] = value
    np.testing.assert_allclose(stepwise_output(component, rows), component.predict(rows), atol=1e-8)


def test_an_ignored_column_contributes_nothing(trained):
    view = trained(wide_frame(200, 30), "decision_tree", {"max_depth": 1})
    contributions = explain(view.predictor, view.reference, np.full((1, 30), 2.0))[1]
    assert np.flatnonzero(contributions).tolist() == [0]


def test_a_short_background_is_balanced(wide_forest):
    sample = wide_forest.reference.sample
    chosen = representative_rows(sample, wide_forest.predictor.schema, 16)
    assert len(set(chosen)) == 16
    chance = sample.predicted.std() / 4
    assert abs(sample.predicted[chosen].mean() - sample.predicted.mean()) < chance / 2


def test_too_many_rows_are_refused(wide_forest):
    with pytest.raises(BadInput, match="at most 1,000 rows"):
        explain(wide_forest.predictor, wide_forest.reference, np.zeros((1001, 30)))
