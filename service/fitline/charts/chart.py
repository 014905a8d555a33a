"""A picture as plain numbers: what `.json` answers, and all that a drawing is made from."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

Format = Literal["svg", "png", "json"]
Mark = Literal["points", "rings", "line", "curve", "dashes", "band", "bins", "bars", "dots"]
Tone = Literal["main", "accent", "second", "muted", "ink"]


def _listed(values: Any) -> list[float | None]:
    numbers = np.asarray(values, dtype=np.float64)
    listed: list[float | None] = np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()
    return listed


Numbers = Annotated[list[float | None], BeforeValidator(_listed)]


class Axis(BaseModel):
    label: str = Field(default="", examples=["Price"])
    scale: Literal["linear", "whole", "log", "date", "time"] = Field(
        default="linear", description="Dates are days since 1970, and times seconds since midnight."
    )
    limits: tuple[float, float] | None = Field(default=None, description="Where not all is shown.")
    shared: bool = Field(default=False, description="Whether it has one range in all its panels.")
    levels: list[str] | None = Field(
        default=None, description="On an axis of categories, the names of 0, 1, 2 and so on."
    )


def axis_of(kind: str, raws: np.ndarray, label: str = "") -> Axis:
    """The axis for an ordered column's raw values."""
    if kind in ("datetime", "time"):
        return Axis(label=label, scale="time" if kind == "time" else "date")
    return Axis(label=label, scale="whole" if (raws == raws.round()).all() else "linear")


def axis_of_levels(cells: Iterable[object], label: str = "") -> Axis:
    """The axis for a discrete column's values, which are to be plotted at 0, 1, 2 and so on."""
    names = [str(each).lower() if isinstance(each, bool) else str(each) for each in cells]
    return Axis(label=label, levels=names)


class Series(BaseModel):
    """`bins` has one more `x` than `y`: its edges. `bars` and `dots` run along the x axis."""

    name: str = Field(examples=["Prediction"])
    mark: Mark
    tone: Tone = "main"
    x: Numbers = Field(examples=[[1.0, 2.0]])
    y: Numbers = Field(default=[], examples=[[51.0, 57.0]])
    low: Numbers = Field(default=[], description="With `high`, a band or error bars.")
    high: Numbers = []

    def __init__(self, name: str, mark: Mark, tone: Tone = "main", **numbers: Any) -> None:
        super().__init__(name=name, mark=mark, tone=tone, **numbers)


class Panel(BaseModel):
    title: str = ""
    note: str = ""
    x: Axis
    y: Axis
    series: list[Series]


class CollinearPair(BaseModel):
    columns: tuple[str, str] = Field(examples=[("Garage Cars", "Garage Area")])
    correlation: float = Field(examples=[0.89])


class Outliers(BaseModel):
    column: str = Field(examples=["Lot Area"])
    count: int = Field(examples=[2])
    rows: list[int] = Field(examples=[[956, 1570]], description="The farthest, up to 20.")


class Correlations(BaseModel):
    """Pearson's correlation of numbers, booleans and dates, over the rows that have both values."""

    columns: list[str] = Field(examples=[["Area", "Price"]])
    matrix: list[Numbers] = Field(
        examples=[[[1.0, 0.71], [0.71, 1.0]]], description="Null where a column does not vary."
    )
    rows: int = Field(examples=[5000], description="All rows, or a sample of a very large table.")
    columns_left_out: int = Field(
        examples=[0], description="From the matrix of a wide table. The lists cover every column."
    )
    collinear: list[CollinearPair] = Field(description="The strongest first, up to 1,000.")
    outliers: list[Outliers] = Field(description="For each number column that has any.")


class Node(BaseModel):
    parent: int | None = Field(description="Its parent's index in the list.")
    answer: Literal["yes", "no"] | None = Field(description="To its parent's question.")
    feature: str | None = Field(description="What its question is about. Null at a leaf.")
    question: str | None = Field(examples=["≤ 1,250"])
    share: float = Field(description="Of the training rows, those that reach it.")
    value: float | None = Field(description="Their mean target, or a lone tree's prediction.")


class Chart(BaseModel):
    """Holds `panels`, `correlations` or a `tree`."""

    title: str = Field(examples=["Predicted against actual Price"])
    caption: str = Field(examples=["5,000 rows, each predicted by a fit that did not see it."])
    panels: list[Panel] = []
    correlations: Correlations | None = None
    tree: list[Node] | None = None
    pages: int = Field(default=1, description="Ask for the others with `page`.")
