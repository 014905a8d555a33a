"""Measuring what a packed file would unpack to, before a library is asked to lay it out.

The readers allocate whatever a file claims, and a failed allocation ends the process.
"""

import mmap
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.parsers import expat

from fitline.tables.limits import Limits

CELL_BYTES = 4
"""The least that a cell is taken to need, however well it is packed."""
XML_BYTES_PER_CELL = 16
CHUNK = 2**22

_COLUMN_PAST_Z = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]{2,})\d""")
_ROW_PAST_9999 = re.compile(rb"""r=(?<=\sr=)["'][A-Za-z]*(\d{5,})""")
_DICTIONARY, _RECORDS = 2, 3


def check_workbook(archive: zipfile.ZipFile, limits: Limits) -> None:
    """Refuses a sheet whose rectangle, out to some stray cell, would fill the memory."""
    for member in archive.infolist():
        # Reading a member to its end also proves the size that the archive claims for it.
        with archive.open(member) as file:
            extent = _ods_extent if member.filename == "content.xml" else _xlsx_extent
            rows, columns = extent(file)
        limits.check_shape(rows, columns, member.file_size // XML_BYTES_PER_CELL)


def _xlsx_extent(file: IO[bytes]) -> tuple[int, int]:
    """The last row and column that a cell refers to, where that is far out."""
    rows, columns, tail = 1, 26, b""
    while chunk := file.read(CHUNK):
        text, tail = tail + chunk, chunk[-40:]
        rows = max([rows, *map(int, set(_ROW_PAST_9999.findall(text)))])
        for letters in set(_COLUMN_PAST_Z.findall(text)):
            digits = enumerate(letters.upper()[:-9:-1])
            columns = max(columns, sum((letter - ord("@")) * 26**at for at, letter in digits))
    return rows, columns


def _ods_extent(file: IO[bytes]) -> tuple[int, int]:
    """The last row and column that hold a value, where one element may stand for many."""
    row = column = rows = columns = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, rows, columns
        if tag == "table:table":
            row = rows
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any("value" in name or "formula" in name for name in attributes):
                rows, columns = row, max(columns, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(file)
    return rows, columns


def arrow_sizes(data: mmap.mmap, is_file: bool) -> Iterator[int]:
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
