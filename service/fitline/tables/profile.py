"""A summary of each column of a table."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from fitline.tables.columns import ORDERED, QUANTITIES, Column, ColumnType
from fitline.tables.table import Table

PARALLEL_FROM_ROWS = 20_000


class ColumnProfile(BaseModel):
    """A column's type and summary. A figure that does not apply to its type is null."""

    name: str = Field(examples=["Price"])
    type: ColumnType = Field(examples=["number"])
    missing: int = Field(examples=[0])
    distinct: int = Field(examples=[5000], description="Different values, gaps aside.")
    min: int | float | datetime | time | None = Field(default=None, examples=[15938.7])
    max: int | float | datetime | time | None = Field(default=None, examples=[2469065.6])
    mean: float | None = Field(default=None, examples=[1232072.7])
    std: float | None = Field(default=None, examples=[353117.6])


def profile(table: Table) -> list[ColumnProfile]:
    cells = [table.frame[column.name].alias("") for column in table.columns]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        spread = pool.map if table.frame.height > PARALLEL_FROM_ROWS else map
        return list(spread(_summarise, table.columns, cells))


def _summarise(column: Column, cells: pl.Series) -> ColumnProfile:
    names = ("min", "max") * (column.type in ORDERED) + ("mean", "std") * (
        column.type in QUANTITIES
    )
    figures = {name: getattr(cells, name)() for name in names}
    return ColumnProfile(
        name=column.name,
        type=column.type,
        missing=cells.null_count(),
        distinct=_count_distinct(cells),
        # A sum of huge numbers can overflow.
        **{name: x for name, x in figures.items() if type(x) is not float or math.isfinite(x)},
    )


def _count_distinct(cells: pl.Series) -> int:
    if cells.dtype not in (pl.Float64, pl.Int64):
        return cells.n_unique() - cells.has_nulls()
    # NumPy sorts numbers in half the time that Polars hashes them.
    values = np.sort(cells.drop_nulls().to_numpy())
    return int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))
