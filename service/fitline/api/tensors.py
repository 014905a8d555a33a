"""The Open Inference Protocol's tensors, in JSON and in binary, as a model's rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, SkipValidation

from fitline.api.schemas import Cell, as_array
from fitline.errors import BadInput, listed, quoted
from fitline.inference.json_body import pieces
from fitline.inference.records import Raw, from_columns
from fitline.inference.schema import Schema

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=2**31)]

_LENGTH_BYTES = 4


class InputParameters(BaseModel):
    binary_data_size: Size | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[Size] = Field(max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: SkipValidation[list[Cell | list[Cell]]] | None = None


def read_tensors(schema: Schema, inputs: Sequence[InputTensor], binary: memoryview) -> Raw:
    """An input for each column, or one input whose columns are the features in their order."""
    tables = []
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            cells = _from_json(tensor)
        else:
            cells, binary = _from_binary(tensor, binary[:size]), binary[size:]
        tables.append(_shaped(tensor, cells))
    if len(inputs) == 1 and (inputs[0].name not in schema.names or tables[0].shape[1] > 1):
        table, width = tables[0], len(schema.names)
        is_one_row = len(inputs[0].shape) == 1 and table.size == width
        table = table.reshape(1, -1) if is_one_row else table
        if table.shape[1] != width:
            raise _bad(inputs[0], f"needs the shape [rows, {width}], for {listed(schema.names)}")
        return from_columns(schema, schema.names, list(table.T))
    for tensor, table in zip(inputs, tables, strict=True):
        if table.shape[1] != 1:
            raise _bad(tensor, "is one of several, so it needs the shape [rows] or [rows, 1]")
    return from_columns(schema, [each.name for each in inputs], [each[:, 0] for each in tables])


def _shaped(tensor: InputTensor, cells: NDArray[Any]) -> NDArray[Any]:
    if cells.size != math.prod(tensor.shape):
        raise _bad(tensor, f"has {cells.size} values, which do not make the shape {tensor.shape}")
    if cells.dtype.kind == "f" and (endless := np.flatnonzero(np.isinf(cells))).size:
        raise _bad(tensor, f"is infinite at position {endless[0]}. Send NaN for a gap")
    rows, width = [*tensor.shape, 1, 1][:2]
    return cells.reshape(rows, width)


def _from_json(tensor: InputTensor) -> NDArray[Any]:
    """The cells in a line: as numbers where they are all plain ones, and else as they came."""
    width, blocks = math.prod(tensor.shape[1:]), []
    for run in pieces(as_array(tensor.data, "data"), tensor.datatype.startswith("FP")):
        if isinstance(run, np.ndarray):
            is_even = run.shape[1:] in ((), (width,))
            blocks.append(run.ravel())
        else:
            is_nested = bool(run) and type(run[0]) is list
            is_even = not is_nested or all(type(row) is list and len(row) == width for row in run)
            cells = list(chain.from_iterable(run)) if is_nested and is_even else run
            is_plain = {float}.issuperset(map(type, cells))
            blocks.append(np.fromiter(cells, np.float64 if is_plain else object, len(cells)))
        if not is_even:
            raise _bad(tensor, f"has a row that does not fit the shape {tensor.shape}")
    return np.concatenate(blocks)


def _from_binary(tensor: InputTensor, data: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype == "BYTES":
            return np.fromiter(_texts(data), object)
        dtype = np.dtype(tensor.datatype.lower().replace("fp", "float"))
        return np.frombuffer(data, dtype.newbyteorder("<"))
    except ValueError:
        what = "UTF-8 texts, each after its length" if tensor.datatype == "BYTES" else "values"
        raise _bad(tensor, f"has binary data that is not whole {what}") from None


def _texts(data: memoryview) -> Iterator[str]:
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise ValueError
        yield str(data[start:end], "utf-8")


def _bad(tensor: InputTensor, fault: str) -> BadInput:
    return BadInput("invalid_tensor", f"The input {quoted(tensor.name)} {fault}.")
