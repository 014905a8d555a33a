"""How large an input may be, and the refusals past that."""

from dataclasses import dataclass

from fitline.errors import TooLarge

# Text and JSON may leave cells out, so a small file can describe a vast, empty table.
FREE_CELLS = 20_000_000
CELLS_PER_BYTE = 8


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 2**30
    """Of a file as it is sent, and again of what it unpacks to."""
    columns: int = 10_000
    cell_length: int = 100_000
    """In characters."""
    json_nesting: int = 16

    def check_bytes(self, size: float) -> None:
        if size > self.upload_bytes:
            raise TooLarge(
                "file_too_large",
                f"The file holds more than the limit of {self.upload_bytes:,} bytes, once"
                " unpacked. Send fewer rows or columns.",
            )

    def check_columns(self, count: int) -> None:
        if count > self.columns:
            raise TooLarge(
                "too_many_columns",
                f"The table has more than the limit of {self.columns:,} columns. Send fewer.",
            )

    def check_shape(self, rows: int, columns: int, size: int) -> None:
        """Refuses a table that is out of all proportion to the `size` bytes that describe it."""
        self.check_columns(columns)
        if rows * columns > FREE_CELLS + CELLS_PER_BYTE * size:
            raise TooLarge(
                "too_many_cells",
                f"The table spans {rows:,} rows by {columns:,} columns, nearly all of it empty."
                " Remove the stray cells or the rare columns.",
            )

    def too_deep(self) -> TooLarge:
        detail = f"The JSON is nested more than the limit of {self.json_nesting} deep. Flatten it."
        return TooLarge("json_too_deep", detail)

    def long_cell(self, place: str) -> TooLarge:
        return TooLarge(
            "cell_too_long",
            f"A cell {place} is longer than the limit of {self.cell_length:,} characters."
            " Shorten it, or look for a quote that is never closed.",
        )
