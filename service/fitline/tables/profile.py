"""A summary of each column of a table."""

from datetime import datetime

import polars as pl
from pydantic import BaseModel, Field

from fitline.tables.columns import Column, ColumnType
from fitline.tables.table import Table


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
    return [_summarise(column, table.frame[column.name]) for column in table.columns]


def _summarise(column: Column, cells: pl.Series) -> ColumnProfile:
    values = cells.drop_nulls()
    figures: dict[str, object] = {}
    if column.type in ("number", "datetime"):
        figures |= {"min": values.min(), "max": values.max()}
    if column.type == "number":
        figures |= {"mean": values.mean(), "std": values.std()}
    counts = {"missing": cells.null_count(), "distinct": values.n_unique()}
    return ColumnProfile.model_validate(
        {"name": column.name, "type": column.type} | counts | figures
    )
