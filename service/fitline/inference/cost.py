"""What a prediction costs, judged from a model's shape.

Explanations and blends are sized by this and not by a clock, so that they repeat exactly.
"""

import math
from collections.abc import Iterable

from fitline.inference.component import Component
from fitline.inference.forms import (
    Dense,
    Forecaster,
    KernelSum,
    Linear,
    LocalKernel,
    Neighbours,
    Polynomial,
    Trees,
)

_KERNEL_NS = {"dot": 1.0, "rbf": 2.0, "matern": 3.0, "rational_quadratic": 6.0, "periodic": 20.0}


def row_seconds(components: Iterable[Component], stepwise: bool = False) -> float:
    """Roughly the time of one core to lay out one encoded row, among many, and predict it."""
    return 1e-9 * sum(
        50 + 3 * len(component.encoder.steps) + _form_ns(component, stepwise)
        for component in components
    )


def _form_ns(component: Component, stepwise: bool) -> float:
    width = len(component.encoder.steps)
    match form := component.form:
        case Linear():
            return 0.3 * width
        case Polynomial():
            return 6.0 * len(form.products.parents)
        case Trees() if form.votes is None and form.bins is not None:
            return 8 * width + len(form.roots) + 0.02 * len(form.nodes)
        case Trees():
            # The deepest of the walks made in step goes about twice as far as in a balanced tree.
            depth = 2 * math.log2(len(form.nodes) / len(form.roots))
            return len(form.roots) * (4 + 1.5 * depth + (0 if form.votes is None else 40))
        case KernelSum():
            shapes = [factor.shape for each in form.kernel.products for factor in each.factors]
            summing = min(0.13 * width, 1.5) if stepwise else 0.13 * width
            return len(form.points) * sum(_KERNEL_NS[shape] + summing for shape in shapes)
        case Neighbours():
            return _search_ns(len(form.points), form.count, width) * (1 if form.p in (1, 2) else 20)
        case LocalKernel():
            solving = form.count**2 * (15 + 0.3 * width + 0.1 * form.count)
            return _search_ns(len(form.points), form.count, width) + solving
        case Forecaster():
            return 6000.0
        case Dense():
            return sum(0.05 * weights.size + 2 * weights.shape[1] for weights in form.weights)


def _search_ns(points: int, count: int, width: int) -> float:
    """A k-d tree prunes less with every column, until a scan of all the points is quicker."""
    visited = (20 + count) * 1.6 ** min(width, 40)
    return 1000 + min(visited * (2 + 0.3 * width), points * (2 + 0.045 * width))
