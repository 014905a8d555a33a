"""Reading Parquet and Arrow, whose columns come with names and types."""

import mmap
from pathlib import Path

import polars as pl

from fitline.tables.columns import category_key
from fitline.tables.reading import Cells, Reading
from fitline.tables.text import trimmed
from fitline.tables.unpacked import CELL_BYTES, arrow_sizes


def read_parquet(path: Path, reading: Reading) -> Cells:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    names = scan.collect_schema().names()
    reading.limits.check_columns(len(names))
    reading.limits.check_bytes(scan.select(pl.len()).collect().item() * len(names) * CELL_BYTES)
    scan = scan.select(pl.nth(_wanted(names, reading)))
    parts, size = [], 0.0
    for part in scan.collect_batches():
        parts.append(part)
        size += part.select(pl.selectors.exclude(pl.selectors.numeric())).estimated_size()
        reading.limits.check_bytes(size)
    return _cells(pl.concat(parts) if parts else scan.clear().collect(), reading)


def read_arrow(path: Path, reading: Reading) -> Cells:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_file = data[:6] == b"ARROW1"
        reading.limits.check_bytes(sum(arrow_sizes(data, is_file)))
    frame = pl.scan_ipc(path, glob=False).collect() if is_file else pl.read_ipc_stream(path)
    reading.limits.check_columns(frame.width)
    return _cells(frame, reading)


def _wanted(names: list[str], reading: Reading) -> list[int]:
    every = list(range(len(names)))
    if reading.count_expected(names) < len(reading.expected):
        return every
    return [at for at in every if category_key(names[at]) in reading.expected] or every


def _cells(frame: pl.DataFrame, reading: Reading) -> Cells:
    wanted = _wanted(frame.columns, reading)
    names, columns = frame.columns, frame.get_columns()
    return Cells([names[at] for at in wanted], trimmed([columns[at] for at in wanted]))
