"""Partial dependence: the average prediction when one feature is set to each of its values."""

import numpy as np
from pydantic import BaseModel, Field

from fitline.errors import BadInput, quoted, suggest
from fitline.explanations.background import representative_rows
from fitline.explanations.cost import row_seconds
from fitline.inference.compiled import Floats, Ints
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.inference.schema import Cell, Feature, Schema

SECONDS = 0.5
MAX_POINTS = 60
MAX_LEVELS = 20
_MIN_ROWS, _MAX_ROWS = 20, 500


class Dependence(BaseModel):
    """Predictions for training rows with one feature set to each of `values` in turn."""

    feature: str = Field(examples=["Area"])
    values: list[Cell] = Field(examples=[[50.0, 100.0]])
    average: list[float] = Field(examples=[[151_000.0, 248_000.0]])
    low: list[float] = Field(
        examples=[[140_000.0, 235_000.0]],
        description="With `high`, it spans 80% of the rows' own curves, each moved to the "
        "average level. It is wide where the effect depends on other features.",
    )
    high: list[float] = Field(examples=[[164_000.0, 259_000.0]])
    rows: int = Field(examples=[500])


def partial_dependence(
    model: Predictor, reference: ReferenceRows, name: str, seconds: float = SECONDS
) -> Dependence:
    index = feature_index(model.schema, name)
    feature, sample = model.schema.features[index], reference.sample
    grid = values_to_try(feature, sample.matrix[:, index], MAX_POINTS)
    count = int(np.clip(seconds / row_seconds(model.components) / len(grid), _MIN_ROWS, _MAX_ROWS))
    rows = sample.matrix[representative_rows(sample, count)]
    predictions = np.empty((len(grid), len(rows)))
    columns, points = raws_at(model.schema, index, grid, sample.matrix)
    for point, raws in enumerate(points):
        rows[:, columns] = raws
        predictions[point] = model.predict(rows)
    is_finite = np.isfinite(predictions).all(axis=1)
    curves = predictions[is_finite]
    # With each row's own level taken out, what is left is how the effect differs between rows.
    low, high = np.quantile(curves - curves.mean(axis=0) + curves.mean(), [0.1, 0.9], axis=1)
    return Dependence(
        feature=feature.name,
        values=[feature.value(value) for value in points[is_finite, 0]],
        average=curves.mean(axis=1).tolist(),
        low=low.tolist(),
        high=high.tolist(),
        rows=len(rows),
    )


def feature_index(schema: Schema, name: str) -> int:
    if name not in schema.names:
        detail = f"The model has no feature {quoted(name)}. {suggest(name, schema.names)}"
        raise BadInput("unknown_feature", detail)
    return schema.names.index(name)


def raws_at(schema: Schema, index: int, values: Floats, sample: Floats) -> tuple[Ints, Floats]:
    """A feature's raw columns, and a row of them for each of `values` of its first.

    Several columns must go together, so they come from the sample's row with the nearest value.
    """
    columns = np.flatnonzero(schema.owners == index)
    if len(columns) == 1:
        return columns, values[:, None]
    distances = np.nan_to_num(np.abs(sample[:, index] - values[:, None]), nan=np.inf)
    return columns, sample[np.ix_(distances.argmin(axis=1), columns)]


def values_to_try(feature: Feature, seen: Floats, max_points: int) -> Floats:
    """The commonest levels, all of a few values, or even steps across the values `seen`."""
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    if not len(values):
        return np.array([np.nan])
    if feature.has_levels:
        return values[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    if len(values) <= max_points:
        return values
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    step = (high - low) / (max_points - 1)
    if feature.type == "datetime" and step > 0.5:
        # Steps that cut across days and weeks would show their cycles as slow waves (aliasing).
        whole = 7 if step > 2 else 1
        return np.arange(low, high, whole * np.ceil(step / whole))
    return np.linspace(low, high, max_points)
