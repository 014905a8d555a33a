"""CSV that is safe to open in a spreadsheet."""

from typing import BinaryIO

import polars as pl

from fitline.errors import BadInput, quoted

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True) -> None:
    if header:
        names = _defused(pl.Series(frame.columns, dtype=pl.String))
        names.to_frame().transpose().write_csv(file, include_header=False)
    safe = pl.DataFrame({str(at): _defused(_flat(cells)) for at, cells in enumerate(frame)})
    safe.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.f")


def _flat(cells: pl.Series) -> pl.Series:
    """Without its name, and as text where CSV has no spelling for its type or would drop a zone."""
    name, cells, dtype = cells.name, cells.alias(""), cells.dtype
    if dtype.is_nested() or dtype == pl.Binary:
        detail = f"Column {quoted(name)} holds lists, objects or bytes, which CSV cannot."
        raise BadInput("unwritable_column", f"{detail} Leave it out, or ask for Arrow.")
    if getattr(dtype, "time_zone", None):
        return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
    return cells.dt.total_seconds(fractional=True) if dtype == pl.Duration else cells


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return text.zip_with(is_number, text.str.replace(FORMULA, "'$1"))
