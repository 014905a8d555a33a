"""Reading Parquet and Arrow, whose columns come with names and types."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from fitline.tables.cell_text import trimmed
from fitline.tables.columns import category_key
from fitline.tables.context import Cells, ReadContext
from fitline.tables.readers import sandbox

CELL_BYTES = 4
"""The least that a cell is taken to need, however well it is packed."""
_ZSTD, _LZ4, _BLOCK = 0xFD2FB528, 0x184D2204, 2**19
# Without this Polars refuses a zone such as +05:30, which Arrow allows and `zones` reads.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def scan(kind: str, path: Path) -> pl.LazyFrame:
    if kind == "parquet":
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    with path.open("rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    return pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)


def read_columnar(kind: str, path: Path, context: ReadContext) -> Cells:
    limits, size = context.limits, path.stat().st_size
    if kind == "arrow" and _is_compressed(path):
        sandbox.shapes(kind, path, size, limits)
    table = scan(kind, path)
    names, rows = table.collect_schema().names(), table.select(pl.len()).collect().item()
    limits.check_columns(len(names))
    limits.check_bytes(rows * len(names) * CELL_BYTES)
    needed, keys = {*context.expected, *context.keep}, list(map(category_key, names))
    wanted = [at for at, key in enumerate(keys) if key in needed]
    if not wanted or "*" in context.keep or not needed.issubset(keys):
        wanted = list(range(len(names)))
    table = table.select(pl.nth(wanted))
    dtypes = table.collect_schema().dtypes()
    limits.check_shape(rows, len(wanted), sum(dtype.is_numeric() for dtype in dtypes))
    if kind == "parquet":
        sandbox.shapes(kind, path, size + rows * len(names) * CELL_BYTES, limits)
    parts, text_bytes = [table.clear().collect()], 0.0
    for part in table.collect_batches():
        parts.append(part)
        text_bytes += sum(_text_bytes(cells.alias("")) for cells in part)
        limits.check_bytes(text_bytes)
    return Cells([names[at] for at in wanted], trimmed(pl.concat(parts).get_columns()))


def _text_bytes(cells: pl.Series) -> float:
    """Once each row has a copy of its own: a dictionary holds a long text only once."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return 0 if cells.dtype.is_numeric() else cells.estimated_size()
    lengths = (cells.str if cells.dtype == pl.String else cells.cat).len_bytes()
    return int(lengths.cast(pl.Int64).sum())


def _is_compressed(path: Path) -> bool:
    """Whether a codec's magic number is anywhere. `bytes.find` is slower, and holds the GIL."""
    data = np.asarray(np.memmap(path, mode="r"))
    starts = (at + shift for at in range(0, len(data), _BLOCK) for shift in range(4))
    blocks = (data[at : at + _BLOCK] for at in starts)
    words = (block[: len(block) // 4 * 4].view("<u4") for block in blocks)
    return any((each == _ZSTD).any() or (each == _LZ4).any() for each in words)
