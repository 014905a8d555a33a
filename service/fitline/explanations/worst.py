"""The training rows that a model predicts worst."""

from pydantic import BaseModel, Field

from fitline.explanations.dependence import Cell
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Schema


class WorstRow(BaseModel):
    row: int = Field(examples=[1298], description="Its place in the dataset, from 0.")
    actual: float = Field(examples=[160_000.0])
    predicted: float = Field(examples=[412_500.0], description="By a fit without this row.")
    error: float = Field(examples=[-252_500.0], description="Actual less predicted.")
    values: dict[str, Cell] = Field(examples=[{"Area": 524.0, "Town": "Leeds"}])


def worst_rows(schema: Schema, reference: ReferenceRows, most: int) -> list[WorstRow]:
    """The rows with the largest out-of-fold errors, worst first."""
    worst = reference.worst
    return [
        WorstRow(
            row=number,
            actual=actual,
            predicted=predicted,
            error=actual - predicted,
            values={f.name: f.value(raw) for f, raw in zip(schema.features, cells, strict=True)},
        )
        for number, actual, predicted, cells in zip(
            worst.numbers[:most].tolist(), worst.target, worst.predicted, worst.matrix, strict=False
        )
    ]
