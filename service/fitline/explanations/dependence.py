"""Partial dependence: the average prediction when one feature is set to each of its values."""

import numpy as np
from pydantic import BaseModel, Field

from fitline.errors import BadInput, quoted, suggest
from fitline.explanations.background import representative_rows
from fitline.inference.compiled import Floats
from fitline.inference.cost import row_seconds
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows, Rows
from fitline.inference.schema import Cell, Feature, Schema

SECONDS = 0.5
MAX_POINTS = 60
MAX_LEVELS, _MAX_TEXTS = 20, 10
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
    schema, sample = model.schema, reference.sample
    points, columns = rows_to_try(schema, index, sample), schema.owners == index
    affordable = seconds / row_seconds(model.components) / len(points)
    count = int(np.clip(affordable, _MIN_ROWS, _MAX_ROWS))
    rows = sample.matrix[representative_rows(sample, schema, count)]
    predictions = np.empty((len(points), len(rows)))
    for at, point in enumerate(points):
        rows[:, columns] = point[columns]
        predictions[at] = model.predict(rows)
    is_finite = np.isfinite(predictions).all(axis=1)
    curves = predictions[is_finite]
    # With each row's own level taken out, what is left is how the effect differs between rows.
    low, high = np.quantile(curves - curves.mean(axis=0) + curves.mean(), [0.1, 0.9], axis=1)
    return Dependence(
        feature=name,
        values=[schema.value(index, point) for point in points[is_finite]],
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


def rows_to_try(schema: Schema, index: int, sample: Rows) -> Floats:
    """Raw rows with a feature at each value to try. A text's are those of low to high targets."""
    feature, seen = schema.features[index], sample.matrix[:, index]
    if feature.type != "text" or feature.has_levels or np.isnan(seen).all():
        return rows_at(schema, index, _values_to_try(feature, seen), sample.matrix)
    known = np.flatnonzero(~np.isnan(seen))
    runs = np.array_split(known[np.argsort(sample.target[known])], min(_MAX_TEXTS, len(known)))
    examples = {
        schema.value(index, row): row for row in sample.matrix[[run[len(run) // 2] for run in runs]]
    }
    return np.array(list(examples.values()))


def rows_at(schema: Schema, index: int, values: Floats, sample: Floats) -> Floats:
    """Raw rows with these values of a feature, and the words of a row that has each."""
    rows = np.zeros((len(values), sample.shape[1]))
    if (words := schema.texts.get(index)) is not None:
        is_same = sample[:, index] == values[:, None]
        rows[:, words] = is_same.any(axis=1)[:, None] * sample[is_same.argmax(axis=1), words]
    rows[:, index] = values
    return rows


def _values_to_try(feature: Feature, seen: Floats) -> Floats:
    """The commonest levels, all of a few values, or even steps across the values `seen`."""
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    if not len(values):
        return np.array([np.nan])
    if feature.has_levels:
        return values[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    if len(values) <= MAX_POINTS:
        return values
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    step = (high - low) / (MAX_POINTS - 1)
    if feature.type == "datetime" and step > 0.5:
        # Steps that cut across days and weeks would show their cycles as slow waves (aliasing).
        whole = 7 if step > 2 else 1
        return np.arange(low, high, whole * np.ceil(step / whole))
    return np.linspace(low, high, MAX_POINTS)
