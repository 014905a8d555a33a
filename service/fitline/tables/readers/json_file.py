"""Reading JSON: records, columns or rows, in one document or a line at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import polars as pl

from fitline.cancellation import checkpoint
from fitline.errors import BadInput
from fitline.tables.cell_text import as_text, trimmed
from fitline.tables.context import Cells, ReadContext
from fitline.tables.limits import Limits
from fitline.tables.readers.json_parser import parse_values, without_comments
from fitline.tables.readers.table_area import grid_cells
from fitline.tables.readers.utf8 import open_text

START = re.compile(
    r"""(?:\s*(?://|```)[^\n]*\n)*+\s*+"""
    r"""(?:\{\s*(?:["'}]|//)|\[\s*(?:[\[{\]]|//|(?:"[^"\n]*"|[-\d.]+)\s*(?:,|\]\s*\Z)))"""
)
RECORDS_AT_ONCE = 1_000
# Roughly the memory that a parsed object or array takes, and any other value.
OBJECT_BYTES, VALUE_BYTES = 200, 32
_INFINITIES = {"Infinity", "-Infinity"}
_ROW_LINES = re.compile(rb"\[[^\[\]{\n]*\]\s*\[")


def read_json(path: Path, context: ReadContext) -> Cells:
    with open_text(path) as file:
        text, limits = without_comments(file.read().encode()).rstrip(), context.limits
    if "compression" in context.read_as:
        objects = text.count(b"{") + text.count(b"[")
        limits.check_memory(len(text) + OBJECT_BYTES * objects + VALUE_BYTES * text.count(b","))
    at = len(text) - len(text.lstrip())
    is_array = text[at] == ord("[") and text.endswith(b"]") and not _ROW_LINES.match(text, at)
    values = parse_values(text, at + is_array, len(text) - is_array, limits)
    first = list(islice(values, 2))
    context.read_as["format"] = "json" if is_array or len(first) == 1 else "jsonl"
    items: Iterable[Any] = chain(first, values)
    if len(first) == 1 and not is_array and isinstance(document := first[0], dict):
        if columns := _as_columns(document, limits):
            limits.check_shape(max(map(len, columns.values())), len(columns))
            return Cells(list(columns), trimmed([_series(c) for c in columns.values()]))
        items = _inner_records(document)
        first = list(islice(items, 1))
    if first and isinstance(first[0], dict):
        return _from_records(iter(items), limits)
    rows = (item if isinstance(item, list) else [item] for item in items)
    grid = _from_records(({str(at): x for at, x in enumerate(row)} for row in rows), limits).columns
    return grid_cells(list(map(as_text, grid or [pl.Series()])), context)


def _as_columns(document: dict[str, Any], limits: Limits) -> dict[str, list[Any]] | None:
    """The columns of `{name: [...]}`, `{name: {row: ...}}` or `{"columns": ..., "data": ...}`."""
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(type(r) is list for r in rows):
        limits.check_columns(len(names))
        if len(set(map(str, names))) < len(names):
            raise BadInput("invalid_json", "Two of the names in `columns` are the same.")
        for at in (at for at, row in enumerate(rows) if len(row) != len(names)):
            detail = f"Row {at} of `data` has {len(rows[at])} values for {len(names)} columns."
            raise BadInput("ragged_rows", detail)
        return {str(name): [row[at] for row in rows] for at, name in enumerate(names)}
    cells = list(document.values())
    if not cells or (all(map(str.isdigit, document)) and isinstance(cells[0], dict)):
        return None
    if all(isinstance(each, dict) and each.keys() == cells[0].keys() for each in cells):
        limits.check_columns(len(cells))
        return {name: [each[row] for row in cells[0]] for name, each in document.items()}
    if not all(isinstance(each, list) and not _is_table(each) for each in cells):
        return None
    limits.check_columns(len(cells))
    for name, each in document.items():
        if len(each) != len(cells[0]):
            detail = (
                f"Column {name[:80]!r} has {len(each)} values, but the first has {len(cells[0])}."
            )
            raise BadInput("ragged_rows", detail)
    return document


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _inner_records(document: dict[str, Any]) -> list[Any]:
    """The rows of `{"data": [...]}` or `{"0": {...}}`, or else the document as the only row."""
    if tables := list(filter(_is_table, document.values())):
        longest: list[Any] = max(tables, key=len)
        return longest
    is_indexed = document and all(isinstance(row, dict) for row in document.values())
    return list(document.values()) if is_indexed else [document]


def _from_records(records: Iterator[Any], limits: Limits) -> Cells:
    parts: dict[str, list[pl.Series]] = {}
    rows = 0
    while batch := list(islice(records, RECORDS_AT_ONCE)):
        for at in (at for at, record in enumerate(batch) if type(record) is not dict):
            raise BadInput("invalid_json", f"Row {rows + at} is not an object, as the first is.")
        if dict in set(map(type, chain.from_iterable(map(dict.values, batch)))):
            batch = [dict(_flatten(record)) for record in batch]
        names = dict.fromkeys(chain(parts, chain.from_iterable(batch)))
        checkpoint()
        limits.check_shape(rows + len(batch), len(names))
        for name in names:
            cells = _series(list(map(dict.get, batch, repeat(name))))
            if name not in parts:
                parts[name] = [pl.Series("", [], pl.Null).clear(rows)]
            parts[name].append(cells)
        rows += len(batch)
    return Cells(list(parts), trimmed([_joined(series) for series in parts.values()]))


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _series(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    texts = (value for value in values if type(value) is str)
    if {str} <= kinds <= {int, float, str} and all(text in _INFINITIES for text in texts):
        return pl.Series("", [value and float(value) for value in values], pl.Float64)
    if not kinds or kinds in ({str}, {bool}, {float}):
        return pl.Series("", values)
    if kinds <= {int, float}:
        numbers = pl.Series("", values, pl.Float64 if float in kinds else pl.Int64, strict=False)
        if numbers.null_count() == values.count(None):
            return numbers
    return pl.Series("", list(map(_text, values)), pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False)
    # A fourth decimal keeps the number 1.234 from passing for a thousand.
    return f"{text}0" if text[-4:-3] == "." and text[-3:].isdigit() else text


def _joined(parts: list[pl.Series]) -> pl.Series:
    dtypes = {part.dtype for part in parts} - {pl.Null()}
    if len(dtypes) > 1 and not all(dtype.is_numeric() for dtype in dtypes):
        exact = (
            as_text(p).str.replace(r"\.[0-9]{3}$", "${0}0") if p.dtype.is_float() else p
            for p in parts
        )
        return pl.concat([part.cast(pl.String) for part in exact])
    dtype = dtypes.pop() if len(dtypes) == 1 else pl.Float64()
    return pl.concat([part.cast(dtype) for part in parts])
