"""Building an ONNX graph with ordinary arithmetic."""

from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fitline.inference.compiled import Floats

ML = "ai.onnx.ml"
Operand: TypeAlias = "Tensor | Floats | float"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._numbers = count()

    def size(self) -> int:
        """In bytes."""
        nodes = sum(node.ByteSize() for node in self.nodes)
        return int(nodes + sum(constant.ByteSize() for constant in self.constants))

    def new_name(self) -> str:
        # Inputs are named after columns, whose names never start with a space.
        return f" {next(self._numbers)}"

    def tensor(self, value: Any) -> "Tensor":
        """A tensor as it is, and anything else as a constant."""
        if isinstance(value, Tensor):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.new_name()))
        return Tensor(self, self.constants[-1].name)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(
        self, outputs: int, kind: str, *inputs: Any, **attributes: Any
    ) -> list["Tensor"]:
        sources = [self.tensor(each).name for each in inputs]
        names = [self.new_name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, sources, names, **attributes))
        return [Tensor(self, name) for name in names]


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Whatever it is combined with in arithmetic is taken as doubles."""

    graph: Graph
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Tensor":
        return self.op("Add", _doubles(other))

    def __sub__(self, other: Operand) -> "Tensor":
        return self.op("Sub", _doubles(other))

    def __mul__(self, other: Operand) -> "Tensor":
        return self.op("Mul", _doubles(other))

    def __truediv__(self, other: Operand) -> "Tensor":
        return self.op("Div", _doubles(other))

    def __matmul__(self, other: Operand) -> "Tensor":
        return self.op("MatMul", _doubles(other))

    def __lt__(self, other: Operand) -> "Tensor":
        return self.op("Less", _doubles(other))

    def __gt__(self, other: Operand) -> "Tensor":
        return self.op("Greater", _doubles(other))

    def choose(self, where_true: Operand, where_false: Operand) -> "Tensor":
        return self.op("Where", _doubles(where_true), _doubles(where_false))

    def at_least(self, lowest: Operand) -> "Tensor":
        return (self < lowest).choose(lowest, self)

    def at_most(self, highest: Operand) -> "Tensor":
        return (self > highest).choose(highest, self)

    def columns(self, indices: Any) -> "Tensor":
        return self.op("Gather", np.asarray(indices, dtype=np.int64), axis=1)

    def log1p(self) -> "Tensor":
        """ONNX has no such operator. The quotient cancels the rounding of `1 + x`."""
        total = self + 1
        kept = total - 1
        return kept.op("Equal", 0.0).choose(self, total.op("Log") * (self / kept))

    def expm1(self) -> "Tensor":
        return (self * 0.5).op("Tanh") * (self.op("Exp") + 1)


def side_by_side(tensors: list[Tensor]) -> Tensor:
    return tensors[0].op("Concat", *tensors[1:], axis=1)


def _doubles(value: Any) -> Any:
    return value if isinstance(value, Tensor) else np.asarray(value, dtype=np.float64)
