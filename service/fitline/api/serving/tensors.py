"""The Open Inference Protocol's tensors, in JSON and in binary, as a model's rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, SkipValidation

from fitline.api.body_schemas import as_array
from fitline.api.serving.json_body import pieces
from fitline.api.serving.records import from_columns
from fitline.api.serving.rows import rows_per_chunk
from fitline.errors import BadInput, listed, quoted
from fitline.inference.schema import Cell, Raw, Schema
from fitline.tables.names import positions

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=2**31)]
Cells = NDArray[Any]

_LENGTH_BYTES = 4
_TEXTS_AT_ONCE = 4096


class InputParameters(BaseModel):
    binary_data_size: Size | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[Size] = Field(max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: SkipValidation[list[Cell | list[Cell]]] | None = None


def read_tensors(
    schema: Schema, inputs: Sequence[InputTensor], binary: memoryview
) -> Iterator[Raw]:
    """An input for each column, or one input whose columns are the features in their order."""
    tensors = []
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            tensors.append((tensor, _from_json(tensor)))
        else:
            tensors.append((tensor, _from_binary(tensor, binary[:size])))
            binary = binary[size:]
    if len(inputs) == 1 and (inputs[0].name not in schema.names or _shape(inputs[0])[1] > 1):
        width = len(schema.names)
        rows = 1 if inputs[0].shape == [width] else _shape(inputs[0])[0]
        if math.prod(inputs[0].shape) != rows * width:
            raise _bad(inputs[0], f"needs the shape [rows, {width}], for {listed(schema.names)}")
    else:
        indexes = positions([each.name for each in inputs], schema.names, "The input")
        tensors, width = [tensors[index] for index in indexes], 1
        rows = _rows_of_each([tensor for tensor, _ in tensors])
    step = rows_per_chunk(len(schema.owners))
    tables = (_chunks(tensor, blocks, rows, width, step) for tensor, blocks in tensors)
    for index, chunks in enumerate(zip(*tables, strict=True)):
        columns = [column for chunk in chunks for column in chunk.T]
        yield from_columns(schema, schema.names, columns, index * step)


def _shape(tensor: InputTensor) -> tuple[int, int]:
    rows, width = [*tensor.shape, 1, 1][:2]
    return rows, width


def _rows_of_each(columns: Sequence[InputTensor]) -> int:
    rows = _shape(columns[0])[0]
    for tensor in columns:
        if _shape(tensor)[1] != 1:
            raise _bad(tensor, "is one of several, so it needs the shape [rows] or [rows, 1]")
        if _shape(tensor)[0] != rows:
            raise BadInput(
                "uneven_columns",
                f"The input {quoted(columns[0].name)} has {rows} rows, but {quoted(tensor.name)} "
                f"has {_shape(tensor)[0]}. Give each a value for every row.",
            )
    return rows


def _chunks(
    tensor: InputTensor, blocks: Iterable[Cells], rows: int, width: int, step: int
) -> Iterator[Cells]:
    """Tables of `step` rows, then a last one once the cells are known to fit the shape."""
    held: list[Cells] = []
    count = given = 0
    for block in blocks:
        if block.dtype.kind == "f" and (endless := np.flatnonzero(np.isinf(block))).size:
            raise _bad(
                tensor, f"is infinite at index {count + endless[0]}. Send NaN if it is missing"
            )
        count += len(block)
        if count > rows * width:
            continue
        held.append(block)
        while count - given > step * width:
            cells = _joined(held)
            yield cells[: step * width].reshape(step, width)
            held, given = [cells[step * width :]], given + step * width
    if count != rows * width:
        raise _bad(tensor, f"has {count} values, which do not make the shape {tensor.shape}")
    yield _joined(held).reshape(-1, width)


def _joined(blocks: list[Cells]) -> Cells:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks or [np.empty(0)])


def _from_json(tensor: InputTensor) -> Iterator[Cells]:
    """Runs of the cells in a line: as numbers where they are all plain, and else as they came."""
    width = math.prod(tensor.shape[1:])
    for run in pieces(as_array(tensor.data, "data"), tensor.datatype.startswith("FP")):
        if isinstance(run, np.ndarray):
            is_even, block = run.shape[1:] in ((), (width,)), run.ravel()
        else:
            is_nested = bool(run) and type(run[0]) is list
            is_even = not is_nested or all(type(row) is list and len(row) == width for row in run)
            cells = list(chain.from_iterable(run)) if is_nested and is_even else run
            is_plain = {float}.issuperset(map(type, cells))
            block = np.fromiter(cells, np.float64 if is_plain else object, len(cells))
        if not is_even:
            raise _bad(tensor, f"has a row that does not fit the shape {tensor.shape}")
        yield block


def _from_binary(tensor: InputTensor, data: memoryview) -> Iterator[Cells]:
    try:
        if tensor.datatype == "BYTES":
            texts = _texts(data)
            while len(block := np.fromiter(islice(texts, _TEXTS_AT_ONCE), object)):
                yield block
        else:
            dtype = np.dtype(tensor.datatype.lower().replace("fp", "float"))
            yield np.frombuffer(data, dtype.newbyteorder("<"))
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
