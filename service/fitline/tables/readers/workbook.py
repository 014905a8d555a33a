"""Reading the table in an .xlsx, .xls or .ods workbook."""

from functools import partial
from pathlib import Path

import fastexcel
import polars as pl
from fastexcel import ExcelReader

from fitline.errors import BadInput, listed, quoted, suggest
from fitline.tables.cell_text import LIKE_THOUSANDS
from fitline.tables.context import Cells, ReadContext
from fitline.tables.readers import sandbox
from fitline.tables.readers.table_area import first_rows, grid_cells

_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"


def read_workbook(path: Path, size: int, context: ReadContext) -> Cells:
    """`size` is the workbook's bytes once unpacked."""
    for rows, columns in sandbox.shapes("workbook", path, size, context.limits):
        context.limits.check_shape(rows, columns)
    # The reader goes by a path's extension, but by the content of bytes.
    book = fastexcel.read_excel(path.read_bytes())
    sheet, text = _choose_sheet(book, context)
    context.read_as["sheet"] = sheet
    return grid_cells(_with_exact_numbers(book, sheet, text), context)


def _load(book: ExcelReader, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _choose_sheet(book: ExcelReader, context: ReadContext) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, or else the first whose table is not dwarfed by another's."""
    names = book.sheet_names
    if (asked := context.options.sheet) is not None:
        by_position = {str(at): name for at, name in enumerate(names)}
        if asked not in names and asked not in by_position:
            detail = f"The workbook has no sheet {quoted(asked)}. {suggest(asked, names)}"
            raise BadInput("unknown_sheet", detail)
        names = [asked if asked in names else by_position[asked]]
    sheets = {name: text for name in names if (text := _load(book, name, "string")).width}
    if not sheets:
        raise BadInput("empty_file", "There are no cells in the sheet. Check the option `sheet`.")
    if len(sheets) == 1:
        return sheets.popitem()

    values = pl.sum_horizontal(pl.all().str.contains(r"^\W{0,2}[0-9][0-9\W]*$").sum())
    sizes = {name: text.select(values).item() for name, text in sheets.items()}
    named = {
        name: max(map(context.count_expected, first_rows(text)), default=0)
        for name, text in sheets.items()
    }
    chosen = max(sheets, key=lambda name: (named[name], 4 * sizes[name] >= max(sizes.values())))
    others = listed(name for name in sheets if name != chosen)
    detail = f"Read the sheet {quoted(chosen)}, and not {others}. The option `sheet` picks another."
    context.warn("sheets_skipped", detail)
    return chosen, sheets[chosen]


def _with_exact_numbers(book: ExcelReader, sheet: str, text: pl.DataFrame) -> list[pl.Series]:
    """The sheet's text, in which the reader has rounded numbers to nine decimals, made exact."""
    columns, typed = [], None
    for at, (cells, exact) in enumerate(zip(text, _load(book, sheet, "float"), strict=True)):
        is_rounded = cells.str.contains(_NUMBER) & (cells.cast(float, strict=False) != exact)
        cells = exact.cast(pl.String).zip_with(is_rounded.fill_null(False), cells)
        ambiguous = cells.str.contains(LIKE_THOUSANDS).fill_null(False)
        settled = (cells.str.contains(r"^-?[0-9]+\.[0-9]+$") & ~ambiguous).any()
        if ambiguous.any() and (not settled or cells.str.contains(r"^[0-9.]+,[0-9]+$").any()):
            # Only cells that hold numbers, not text, can be read as booleans. A fourth decimal
            # keeps them from passing for thousands.
            typed = _load(book, sheet, "boolean") if typed is None else typed
            cells = (cells + "0").zip_with(ambiguous & typed.to_series(at).is_not_null(), cells)
        is_time = cells.str.contains("^(1899-12-31|1900-..-..) ").fill_null(False)
        columns.append(_times(book, sheet, at, cells, is_time) if is_time.any() else cells)
    return columns


def _times(book: ExcelReader, sheet: str, at: int, text: pl.Series, rows: pl.Series) -> pl.Series:
    """Times of day and durations, which the reader gives as dates from the last day of 1899."""
    load = partial(book.load_sheet, sheet, header_row=None)
    first = load(skip_rows=rows.arg_max(), n_rows=1).available_columns()[at]
    is_long = text.str.contains("^1900-").any() and text.str.contains("^1899-").any()
    if first.dtype != "duration" and not is_long:
        return text.str.strip_prefix("1899-12-31 ")
    lengths = load(skip_rows=0, dtypes="duration").to_polars().to_series(at)
    return lengths.dt.to_string("iso").fill_null(text)
