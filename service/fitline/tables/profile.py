"""A summary of each column of a table."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from fitline.tables.columns import Column, ColumnType
from fitline.tables.table import Table

PARALLEL_FROM_ROWS = 20_000
FIGURES = {"number": ("min", "max", "mean", "std"), "datetime": ("min", "max")}


class ColumnProfile(BaseModel):
    """A column's type and summary. A figure that does not apply to its type is null."""

    name: str = Field(examples=["Price"])
    type: ColumnType = Field(examples=["number"])
    missing: int = Field(examples=[0])
    distinct: int = Field(examples=[5000], description="Different values, gaps aside.")
    min: float | datetime | None = Field(default=None, examples=[15938.7])
    max: float | datetime | None = Field(default=None, examples=[2469065.6])
    mean: float | None = Field(default=None, examples=[1232072.7])
    std: float | None = Field(default=None, examples=[353117.6])


def profile(table: Table) -> list[ColumnProfile]:
    cells = [table.frame[column.name].alias("") for column in table.columns]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        spread = pool.map if table.frame.height > PARALLEL_FROM_ROWS else map
        return list(spread(_summarise, table.columns, cells))


def _summarise(column: Column, cells: pl.Series) -> ColumnProfile:
    figures = {name: getattr(cells, name)() for name in FIGURES.get(column.type, ())}
    return ColumnProfile(
        name=column.name,
        type=column.type,
        missing=cells.null_count(),
        distinct=_count_distinct(cells),
        # A sum of huge numbers can overflow.
        **{name: x for name, x in figures.items() if type(x) is not float or math.isfinite(x)},
    )


def _count_distinct(cells: pl.Series) -> int:
    if cells.dtype != pl.Float64:
        return cells.n_unique() - cells.has_nulls()
    # NumPy sorts numbers in half the time that Polars hashes them. Gaps, as NaN, come last.
    values = cells.to_numpy(writable=True)
    values.sort()
    values = values[: cells.count()]
    return int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))
