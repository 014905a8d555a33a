"""The training rows that a model predicts worst."""

from pydantic import BaseModel, Field

from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Cell, Schema


class WorstRow(BaseModel):
    row: int = Field(examples=[1298], description="Its index in the dataset, from 0.")
    actual: float = Field(examples=[160_000.0])
    predicted: float = Field(examples=[412_500.0], description="By a fit without this row.")
    error: float = Field(examples=[-252_500.0], description="Actual less predicted.")
    values: dict[str, Cell] = Field(examples=[{"Area": 524.0, "Town": "Leeds"}])


def worst_rows(schema: Schema, reference: ReferenceRows, count: int) -> list[WorstRow]:
    """The rows with the largest out-of-fold errors, worst first."""
    worst = reference.worst
    return [
        WorstRow(
            row=number,
            actual=actual,
            predicted=predicted,
            error=actual - predicted,
            values=schema.cells(raws),
        )
        for number, actual, predicted, raws in zip(
            worst.numbers[:count].tolist(),
            worst.target,
            worst.predicted,
            worst.matrix,
            strict=False,
        )
    ]
