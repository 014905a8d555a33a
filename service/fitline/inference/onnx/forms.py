"""Each form as ONNX operators: encoded rows in, one column of fitted values out."""

import numpy as np
from onnx import TensorProto, numpy_helper

from fitline.inference.compiled import Ints
from fitline.inference.component import Component
from fitline.inference.forms import (
    Dense,
    Forecaster,
    Form,
    KernelSum,
    Linear,
    LocalKernel,
    Neighbours,
    Polynomial,
    Trees,
)
from fitline.inference.forms.linear import Products
from fitline.inference.onnx import forecasts, kernels
from fitline.inference.onnx.encoding import encode, inverse
from fitline.inference.onnx.graph import ML, Tensor

_GOES_LEFT_UP_TO_THRESHOLD = 0


def fitted(form: Form, x: Tensor) -> Tensor:
    match form:
        case Linear():
            return x @ form.weights[:, None] + form.intercept
        case Polynomial():
            return fitted(form.linear, _expand(form.products, x))
        case Trees():
            return _trees(form, x)
        case KernelSum():
            return kernels.kernel_sum(form, x)
        case Dense():
            return _dense(form, x)
        case Neighbours():
            return kernels.neighbours(form, x)
        case LocalKernel():
            return kernels.local_kernel(form, x)
        case Forecaster():
            return forecasts.forecast(form, x, _pooled)


def _pooled(component: Component, raw: Tensor) -> Tensor:
    return inverse(component.target, fitted(component.form, encode(component.encoder, raw)))


def _expand(products: Products, x: Tensor) -> Tensor:
    """Multiply in one factor of every term at a time, until each has run out of parents."""
    terms, ancestors = x.columns(products.factors), products.parents
    while (has_more := ancestors >= 0).any():
        more = x.columns(products.factors[ancestors])
        terms = terms * x.graph.tensor(has_more).choose(more, 1)
        ancestors = np.where(has_more, products.parents[ancestors], -1)
    return terms


def _dense(form: Dense, x: Tensor) -> Tensor:
    for weights, bias in zip(form.weights[:-1], form.biases[:-1], strict=True):
        x = x @ weights + bias
        if form.activation == "relu":
            x = x.at_least(0)
        elif form.activation == "tanh":
            x = x.op("Tanh")
        elif form.activation == "logistic":
            x = (x * 0.5).op("Tanh") * 0.5 + 0.5
        elif form.activation == "hardswish":
            x = x * (x * (1 / 6) + 0.5).at_least(0).at_most(1)
    return x @ form.weights[-1] + form.biases[-1]


def _trees(form: Trees, x: Tensor) -> Tensor:
    trees = np.repeat(np.arange(len(form.roots)), np.diff(form.roots, append=len(form.nodes)))
    if form.votes is None:
        return _leaf_sums(form, np.zeros_like(trees), x) + form.base
    leaves, order = x.graph.op_with_outputs(
        2, "TopK", _leaf_sums(form, trees, x), [len(form.roots)], largest=0
    )
    running = x.graph.op("Gather", form.votes, order).op("CumSum", 1)
    is_below = running < running.columns([-1]) * 0.5
    middle = is_below.op("Cast", to=TensorProto.INT64).op("ReduceSum", [1])
    return leaves.op("GatherElements", middle, axis=1) + form.base


def _leaf_sums(form: Trees, outputs: Ints, x: Tensor) -> Tensor:
    """Each row's leaves, added into the column that `outputs` gives for their node."""
    features, lefts = form.nodes.view(np.uint32)[:, :2].astype(np.int64).T
    is_leaf = lefts == np.arange(len(lefts))
    # ONNX numbers splits and leaves apart. A tree of one leaf needs a split that leads only to it.
    is_split = ~is_leaf
    is_split[form.roots] = True
    split_numbers = np.cumsum(is_split) - 1
    numbers = np.where(is_leaf, np.cumsum(is_leaf) - 1, split_numbers)
    left, right = lefts[is_split], (lefts + ~is_leaf)[is_split]
    modes = np.full(len(left), _GOES_LEFT_UP_TO_THRESHOLD, dtype=np.uint8)
    return x.op(
        "TreeEnsemble",
        domain=ML,
        n_targets=int(outputs[-1]) + 1,
        tree_roots=split_numbers[form.roots].tolist(),
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=features[is_split].tolist(),
        nodes_splits=numpy_helper.from_array(form.nodes[is_split, 1]),
        nodes_truenodeids=numbers[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=numbers[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=outputs[is_leaf].tolist(),
        leaf_weights=numpy_helper.from_array(form.nodes[is_leaf, 1]),
    )
