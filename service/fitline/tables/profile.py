"""A summary of each column of a table."""

import math
from datetime import datetime

import polars as pl
from pydantic import BaseModel, Field

from fitline.tables.columns import ColumnType
from fitline.tables.table import Table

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
    cells = [table.frame[column.name] for column in table.columns]
    frame = pl.DataFrame({str(at): series for at, series in enumerate(cells)})
    counts = frame.select(pl.all().n_unique()).row(0)
    profiles = []
    for column, series, count in zip(table.columns, cells, counts, strict=True):
        figures = {name: getattr(series, name)() for name in FIGURES.get(column.type, ())}
        profiles.append(
            ColumnProfile(
                name=column.name,
                type=column.type,
                missing=series.null_count(),
                distinct=count - series.has_nulls(),
                # A sum of huge numbers can overflow.
                **{k: v for k, v in figures.items() if type(v) is not float or math.isfinite(v)},
            )
        )
    return profiles
