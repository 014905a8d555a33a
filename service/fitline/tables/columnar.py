"""Reading Parquet and Arrow, whose columns come with names and types."""

import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fitline.tables.columns import category_key
from fitline.tables.reading import Cells, Reading
from fitline.tables.text import trimmed
from fitline.tables.trial import survives_parquet

CELL_BYTES = 4
"""The least that a cell is taken to need, however well it is packed."""
_DICTIONARY, _RECORDS = 2, 3
# Without this Polars refuses a zone such as +05:30, which Arrow allows and `zones` reads.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def read_parquet(path: Path, reading: Reading) -> Cells:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    names = scan.collect_schema().names()
    reading.limits.check_columns(len(names))
    cell_bytes = scan.select(pl.len()).collect().item() * len(names) * CELL_BYTES
    reading.limits.check_bytes(cell_bytes)
    if not survives_parquet(path, cell_bytes + path.stat().st_size):
        raise ValueError("its pages cannot be decoded")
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
        reading.limits.check_bytes(sum(_unpacked_sizes(data, is_file)))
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


def _unpacked_sizes(data: mmap.mmap, is_file: bool) -> Iterator[int]:
    """The bytes that each Arrow batch says it unpacks to, which Polars would allocate unasked."""

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", data, at)[0])

    def field(table: int, index: int) -> int:
        """Where a FlatBuffers table keeps a field, or 0."""
        layout = table - number("i", table)
        offset = number("H", layout + 4 + 2 * index) if 4 + 2 * index < number("H", layout) else 0
        return offset and table + offset

    def follow(at: int) -> int:
        return at + number("I", at)

    def items(table: int, index: int, size: int) -> range:
        start = follow(at) + 4 if (at := field(table, index)) else 0
        return range(start, start and start + size * number("I", start - 4), size)

    def stream() -> Iterator[int]:
        at = 0
        while at + 8 <= len(data) and (length := number("I", at + 4)):
            yield at
            body = field(follow(at + 8), 3)
            at += 8 + length + (body and number("Q", body))

    def blocks() -> Iterator[int]:
        footer = follow(len(data) - 10 - number("I", len(data) - 10))
        return (number("Q", at) for index in (2, 3) for at in items(footer, index, 24))

    for start in blocks() if is_file else stream():
        message, body = follow(start + 8), start + 8 + number("I", start + 4)
        if (kind := number("B", field(message, 1))) in (_DICTIONARY, _RECORDS):
            batch = follow(field(message, 2))
            batch = follow(field(batch, 1)) if kind == _DICTIONARY else batch
            cells = sum(number("Q", node) for node in items(batch, 1, 16))
            buffers = [(number("Q", at), number("Q", at + 8)) for at in items(batch, 2, 16)]
            sizes = (
                max(number("q", body + offset), length) if length and field(batch, 3) else length
                for offset, length in buffers
            )
            yield max(sum(sizes), cells * CELL_BYTES)
