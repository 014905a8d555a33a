"""Every op, transform and form, run in ONNX Runtime against the served path."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.tree import DecisionTreeRegressor

from fitline.inference.component import Component
from fitline.inference.encoder import Encoder, Op, Operator
from fitline.inference.forms import (
    Dense,
    KernelSum,
    Linear,
    LocalKernel,
    Neighbours,
    Polynomial,
    Trees,
)
from fitline.inference.forms.kernels import Factor, Kernel, Product
from fitline.inference.forms.linear import Products
from fitline.inference.forms.trees import Tree
from fitline.inference.onnx import to_onnx
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Feature, Schema
from fitline.inference.transforms import TargetTransform, Transform

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(40, 3))
POINTS = np.vstack([ROWS[:5], RANDOM.normal(size=(9, 3))])
NUMBERS = Schema(tuple(Feature(name, "number") for name in ("a", "size, [m2]", "prediction")))
SUM = Linear(np.array([0.3, -0.2, 0.1]), 0.7)


def encoder(op=Op.COPY, a=0.0, b=0.0):
    steps = [(2, op, 0.5, a, b, 0.1, 1.7), (0, Op.COPY, 0.2, 0, 0, 0, 1), (1, op, 2, a, b, 0, 0.3)]
    return Encoder(np.array(steps, dtype=float), np.zeros(0))


def run(predictor, columns):
    exported = to_onnx(predictor)
    onnx.checker.check_model(exported, full_check=True)
    feed = {
        name: cells[:, None] for name, cells in zip(predictor.schema.names, columns, strict=True)
    }
    return onnxruntime.InferenceSession(exported).run(None, feed)[0][:, 0]


def assert_faithful(*components, rows=ROWS):
    predictor = Predictor(NUMBERS, components)
    np.testing.assert_allclose(run(predictor, rows.T), predictor.predict(rows), 1e-11, 1e-12)


def trees(count, **options):
    def grow(depth):
        target = RANDOM.normal(size=len(ROWS)) if depth else np.ones(len(ROWS))
        t = DecisionTreeRegressor(max_depth=depth or 1).fit(ROWS, target).tree_
        return Tree(t.children_left, t.children_right, t.feature, t.threshold, t.value.ravel())

    return Trees.of(map(grow, range(count)), 0.25, **options)


def kernel(shape, a=0.0, b=1.0):
    factor = Factor(shape, np.array([0.7, 0.0, 1.3]), a, b)
    smooth = Factor("rbf", np.full(3, 0.1))
    products = (Product(1.3, (factor, smooth)), Product(0.4, ()))
    return KernelSum(Kernel(products), POINTS, RANDOM.normal(size=len(POINTS)), 0.3)


def network(activation):
    weights = tuple(RANDOM.normal(size=shape) for shape in [(3, 5), (5, 4), (4, 1)])
    return Dense(weights, tuple(RANDOM.normal(size=w.shape[1]) for w in weights), activation)


FORMS = {
    "linear": SUM,
    "polynomial": Polynomial(
        Products(np.array([-1, -1, 0, 2]), np.array([0, 2, 1, 1])), Linear(np.arange(4.0), 1.0)
    ),
    "one leaf": trees(1),
    "forest": trees(7),
    "median of trees": trees(7, votes=RANDOM.uniform(size=7)),
    "rbf": kernel("rbf"),
    "dot": kernel("dot", 1.0, 3),
    "periodic": kernel("periodic", 0.9),
    "rational_quadratic": kernel("rational_quadratic", 1.1),
    **{
        f"local {shape}": LocalKernel(
            kernel(shape, 0.5).kernel, POINTS, POINTS[:, 0] ** 2, np.full(14, 0.1), 6
        )
        for shape in ("matern", "dot")
    },
    "no support vectors": KernelSum(kernel("rbf").kernel, np.zeros((0, 3)), np.zeros(0), 2.0),
    **{f"matern {order}": kernel("matern", order) for order in (0.5, 1.5, 2.5)},
    **{name: network(name) for name in ("relu", "tanh", "logistic", "identity", "hardswish")},
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form(name):
    assert_faithful(Component(encoder(), FORMS[name], TargetTransform(0, 0, 3.1, 0.7)))


def test_a_blend():
    assert_faithful(
        *(Component(encoder(), form, TargetTransform(), 0.1) for form in FORMS.values())
    )


@pytest.mark.parametrize("op", sorted(set(Op) - {Op.TRANSFORM, Op.LOOKUP, Op.TOTAL}))
def test_each_op_with_missing_values(op):
    rows = np.where(RANDOM.uniform(size=ROWS.shape) < 0.2, np.nan, 3 * ROWS)
    assert_faithful(Component(encoder(op, 0.7, 1.1), SUM, TargetTransform()), rows=rows)


@pytest.mark.parametrize("power", [0, 0.3, 2])
@pytest.mark.parametrize("code", Transform)
def test_each_transform_of_features_and_target(code, power):
    rows = ROWS if code == Transform.YEO_JOHNSON else np.abs(ROWS)
    target = TargetTransform(code, power, 0.0, 0.1)
    assert_faithful(Component(encoder(Op.TRANSFORM, code, power), SUM, target), rows=rows)


def test_levels_missing_values_and_unseen_levels():
    schema = Schema((Feature("colour", "category", levels=("red", "Dark blue", "rare")),))
    lookup = Encoder(np.array([[0, Op.LOOKUP, 0, 0, 2, 0, 1.0]]), np.array([1.0, 2, 3, 4]))
    predictor = Predictor(schema, (Component(lookup, Linear(np.ones(1), 0.0), TargetTransform()),))
    cells = np.array(["", "violet", "red", "RED", "Dark blue", "dark blue", "rare"], dtype=object)
    assert run(predictor, [cells]).tolist() == [1, 2, 3, 3, 4, 4, 2]


def test_a_value_outside_a_transform_gives_nan_even_through_trees():
    component = Component(encoder(Op.TRANSFORM, Transform.LOG), FORMS["forest"], TargetTransform())
    results = run(Predictor(NUMBERS, (component,)), np.array([[1.0, 1], [1, 1], [1, -1]]))
    assert np.isnan(results).tolist() == [False, True]


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("by_distance", [False, True])
def test_neighbours_on_a_grid_where_many_are_equally_near(p, by_distance):
    rows, points = (RANDOM.integers(0, 5, (count, 3)).astype(float) for count in (200, 90))
    stored = encoder().apply(points), RANDOM.normal(size=90), RANDOM.uniform(1, 2, 90)
    assert_faithful(
        Component(encoder(), Neighbours(*stored, 4, by_distance, p), TargetTransform()), rows=rows
    )


@pytest.mark.parametrize("operator", Operator)
def test_a_constructed_feature(operator):
    paired = replace(encoder(Op.LOG, 0.2, 0.1), pairs=np.array([[2, 0, operator, 0.4]]))
    rows = np.where(RANDOM.random(ROWS.shape) < 0.2, np.nan, ROWS)
    assert_faithful(Component(paired, SUM, TargetTransform()), rows=rows)
