"""What a user may say about a file, in place of what would be inferred."""

from typing import Literal

from pydantic import BaseModel, Field

from fitline.tables.columns import ColumnType


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    sheet: str | None = Field(
        default=None, description="A workbook's sheet: its name, or its position counting from 0."
    )
    header: bool | None = Field(
        default=None, description="Whether the table's first row holds the columns' names."
    )
    delimiter: str | None = Field(
        default=None,
        description="The character between cells; also `tab`, or `space` for aligned columns.",
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(default=None, description="A text encoding, such as `cp1250`.")
    date_format: str | None = Field(
        default=None, description="How dates are spelt, in strftime's terms, such as `%d/%m/%Y`."
    )
    missing: list[str] = Field(
        default=[],
        description="Values to read as missing. `none` stops codes such as -999 being recognised.",
    )
    types: dict[str, ColumnType] = Field(
        default_factory=dict, description="The types of columns, by name."
    )
