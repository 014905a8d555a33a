"""How large an input may be, and the refusals past that."""

from dataclasses import dataclass, replace
from pathlib import Path

from fitline.errors import TooLarge

# Compression, repeats and cells that are left out all let a small file describe a vast table.
FREE_MEMORY_BYTES, MEMORY_PER_BYTE = 2**29, 64
ROW_BYTES, NUMBER_BYTES, TEXT_BYTES = 56, 8, 40


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 2**30
    """Of a file as it is sent, and again of what it unpacks to."""
    rows: int = 20_000_000
    columns: int = 10_000
    cells: int = 250_000_000
    cell_length: int = 100_000
    """In characters."""
    json_nesting: int = 16
    memory_bytes: int = FREE_MEMORY_BYTES

    def for_file(self, path: Path) -> "Limits":
        return replace(self, memory_bytes=FREE_MEMORY_BYTES + MEMORY_PER_BYTE * path.stat().st_size)

    def check_bytes(self, size: float) -> None:
        if size > self.upload_bytes:
            detail = f"The file holds more than the limit of {self.upload_bytes:,} bytes, once"
            raise TooLarge("file_too_large", f"{detail} unpacked. Send fewer rows or columns.")
        self.check_memory(2 * size)

    def check_columns(self, count: int) -> None:
        _check_count(count, self.columns, "columns")

    def check_shape(self, rows: int, columns: int, numbers: int = 0) -> None:
        """`numbers` is how many of the columns are never held as text."""
        self.check_columns(columns)
        _check_count(rows, self.rows, "rows")
        _check_count(rows * columns, self.cells, "cells")
        texts = columns - numbers
        self.check_memory(rows * (ROW_BYTES + NUMBER_BYTES * numbers + TEXT_BYTES * texts))

    def check_memory(self, needed: float) -> None:
        if needed > self.memory_bytes:
            raise TooLarge(
                "too_many_cells",
                f"The table needs more than the {self.memory_bytes:,} bytes of memory that a file"
                " of its size may take. Remove any stray cells, or send it as uncompressed CSV.",
            )

    def too_deep(self) -> TooLarge:
        detail = f"The JSON is nested more than the limit of {self.json_nesting} deep. Flatten it."
        return TooLarge("json_too_deep", detail)

    def long_cell(self, where: str) -> TooLarge:
        return TooLarge(
            "cell_too_long",
            f"A cell {where} is longer than the limit of {self.cell_length:,} characters."
            " Shorten it, or look for a quote that is never closed.",
        )


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        detail = f"The table has more than the limit of {limit:,} {what}. Send fewer."
        raise TooLarge(f"too_many_{what}", detail)
