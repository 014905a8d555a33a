"""A summary of each column of a table."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, WithJsonSchema

from fitline.tables.columns import ORDERED, QUANTITIES, Column, ColumnType
from fitline.tables.table import Table

PARALLEL_FROM_ROWS = 20_000
# JSON Schema's own formats for these demand an offset.
LocalTime = Annotated[datetime | time, WithJsonSchema({"type": "string"})]


class ColumnProfile(BaseModel):
    """A column's type and summary. A figure that does not apply to its type is null."""

    name: str = Field(examples=["Price"])
    type: ColumnType = Field(examples=["number"])
    missing: int = Field(examples=[0])
    distinct: int = Field(examples=[5000], description="Different values, missing ones aside.")
    min: int | float | LocalTime | None = Field(default=None, examples=[15938.7])
    max: int | float | LocalTime | None = Field(default=None, examples=[2469065.6])
    mean: float | None = Field(default=None, examples=[1232072.7])
    std: float | None = Field(default=None, examples=[353117.6])


def profile(table: Table) -> list[ColumnProfile]:
    cells = [table.frame[column.name].alias("") for column in table.columns]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        spread = pool.map if table.frame.height > PARALLEL_FROM_ROWS else map
        return list(spread(_summarise, table.columns, cells))


def _summarise(column: Column, cells: pl.Series) -> ColumnProfile:
    known = cells.drop_nulls() if cells.has_nulls() else cells
    figures: dict[str, Any]
    if cells.dtype in (pl.Float64, pl.Int64) and len(known):
        # NumPy sorts numbers in half the time that Polars hashes them.
        values = np.sort(known.to_numpy())
        distinct = int(np.count_nonzero(values[1:] != values[:-1])) + 1
        figures = {"distinct": distinct, "min": values[0].item(), "max": values[-1].item()}
    else:
        figures = {"distinct": known.n_unique()}
        figures |= {"min": known.min(), "max": known.max()} if column.type in ORDERED else {}
    if column.type in QUANTITIES:
        # A sum of huge numbers can overflow.
        moments = {"mean": known.mean(), "std": known.std()}
        figures |= {name: x for name, x in moments.items() if type(x) is float and math.isfinite(x)}
    return ColumnProfile(name=column.name, type=column.type, missing=cells.null_count(), **figures)
