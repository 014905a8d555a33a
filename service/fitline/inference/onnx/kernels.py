"""The forms that measure rows against stored points, as ONNX operators.

Rows are shaped (..., rows, columns), so the same code serves one set of points or a set a row.
"""

import operator
from functools import reduce

import numpy as np
from onnx import TensorProto, helper

from fitline.inference.forms import KernelSum, LocalKernel, Neighbours
from fitline.inference.forms.kernels import Factor, Kernel
from fitline.inference.nearest import SPLITTER
from fitline.inference.onnx.graph import Tensor


def kernel_sum(form: KernelSum, x: Tensor) -> Tensor:
    if not len(form.points):
        return x.columns([0]) * 0 + form.intercept
    values = _between(form.kernel, x, x.graph.tensor(form.points))
    return values @ form.weights[:, None] + form.intercept


def neighbours(form: Neighbours, x: Tensor) -> Tensor:
    powers, indices = _nearest(x, x.graph.tensor(form.points), form.count, form.p)
    shares = x.graph.op("Gather", form.row_weights, indices)
    if form.by_distance:
        distances = powers.op("Pow", 1 / form.p)
        shares *= (distances > 0).choose(distances.columns([0]) / distances, 1)
    targets = x.graph.op("Gather", form.targets, indices)
    return (shares * targets).op("ReduceSum", [1]) / shares.op("ReduceSum", [1])


def local_kernel(form: LocalKernel, x: Tensor) -> Tensor:
    """ONNX solves no equations. But eliminating K from [[K, y], [k, 0]] leaves -k K⁻¹ y."""
    graph, count = x.graph, form.count
    _, indices = _nearest(x * form.scales, graph.tensor(form.points * form.scales), count, 2)
    near = graph.op("Gather", form.points, indices)
    noises, targets = (
        graph.op("Gather", each, indices).op("Unsqueeze", [2])
        for each in (form.noises, form.targets)
    )
    among = _between(form.kernel, near, near)
    among += (among * 1e-12 + noises) * np.eye(count)
    last_row = _between(form.kernel, x.op("Unsqueeze", [1]), near).op("Pad", [0, 0, 0, 0, 0, 1])
    block = among.op("Concat", targets, axis=2).op("Concat", last_row, axis=1)
    first, rest = (0, 1), (1, count + 1)
    for _ in range(count):
        shares = _slice(block, rest, first) / _slice(block, first, first)
        block = _slice(block, rest, rest) - shares * _slice(block, first, rest)
    return block.op("Squeeze", [2]) * -1


def _slice(block: Tensor, rows: tuple[int, int], columns: tuple[int, int]) -> Tensor:
    starts, stops = zip(rows, columns, strict=True)
    return block.op("Slice", starts, stops, [1, 2])


def _nearest(rows: Tensor, points: Tensor, count: int, p: float) -> list[Tensor]:
    """As in serving, distances that differ only by rounding tie, and the earlier point wins."""
    powers = _distance_powers(rows, points, p)
    spread = powers * SPLITTER
    return rows.graph.op_with_outputs(2, "TopK", spread - (spread - powers), [count], largest=0)


def _between(kernel: Kernel, rows: Tensor, points: Tensor) -> Tensor:
    total = _zeros_between(rows, points)
    for product in kernel.products:
        factors = (_factor(factor, rows, points) for factor in product.factors)
        total += reduce(operator.mul, factors, rows.graph.tensor(np.float64(product.variance)))
    return total


def _factor(factor: Factor, rows: Tensor, points: Tensor) -> Tensor:
    rows, points = rows * factor.scales, points * factor.scales
    if factor.shape == "dot":
        dots = rows.op("Einsum", points, equation="...ik,...jk->...ij")
        return (dots + factor.a).op("Pow", float(int(factor.b)))
    squares = _distance_powers(rows, points, 2)
    if factor.shape == "rbf":
        return (squares * -0.5).op("Exp")
    if factor.shape == "rational_quadratic":
        return ((squares / (2 * factor.a)).log1p() * -factor.a).op("Exp")
    if factor.shape == "periodic":
        wave = (squares.op("Sqrt") * np.pi).op("Sin") / factor.a
        return (wave * wave * -2).op("Exp")
    reach = (squares * (2 * factor.a)).op("Sqrt")
    values = (reach * -1).op("Exp")
    if factor.a < 1:
        return values
    return values * (reach + 1 if factor.a < 2 else reach + 1 + reach * reach / 3)


def _zeros_between(rows: Tensor, points: Tensor) -> Tensor:
    down, across = (each.op("Gather", 0, axis=-1) * 0 for each in (rows, points))
    return down.op("Unsqueeze", [-1]) + across.op("Unsqueeze", [-2])


def _distance_powers(rows: Tensor, points: Tensor, p: float) -> Tensor:
    """Each distance to the power `p`, a column at a time, which needs little memory."""
    graph = rows.graph
    total, column, others = (Tensor(graph, graph.new_name()) for _ in range(3))
    outside, graph.nodes = graph.nodes, []
    diffs = column - others
    after = total + (diffs * diffs if p == 2 else diffs.op("Abs").op("Pow", float(p)))
    *inputs, output = (
        helper.make_tensor_value_info(each.name, TensorProto.DOUBLE, None)
        for each in (total, column, others, after)
    )
    step, graph.nodes = helper.make_graph(graph.nodes, "add_a_column", inputs, [output]), outside
    scanned = rows.op("Unsqueeze", [-2]), points.op("Unsqueeze", [-3])
    return _zeros_between(rows, points).op(
        "Scan", *scanned, body=step, num_scan_inputs=2, scan_input_axes=[-1, -1]
    )
