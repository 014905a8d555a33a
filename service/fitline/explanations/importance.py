"""Permutation importance: how much worse a model does when one column is shuffled."""

import numpy as np
from pydantic import BaseModel, Field

from fitline.inference.compiled import Floats
from fitline.inference.cost import row_seconds
from fitline.inference.predictor import Predictor, within
from fitline.inference.reference_rows import ReferenceRows
from fitline.learning.data.arrays import some_of

SECONDS = 1.5
MIN_REPEATS, MAX_REPEATS = 3, 10
_MIN_ROWS = 60
# Fewer held-out rows than this are too few to shuffle, so they borrow training rows' values.
_MIN_ROWS_TO_SHUFFLE = 10


class FeatureImportance(BaseModel):
    feature: str = Field(examples=["Area"])
    importance: float = Field(
        examples=[182_400.5], description="The mean rise in RMSE, in the target's units."
    )
    std: float = Field(examples=[3120.8], description="Its spread over the shuffles.")


class Importance(BaseModel):
    """How far shuffling a column raises the error on rows that the model did not train on."""

    rmse: float = Field(examples=[101_200.3], description="With nothing shuffled.")
    rows: int = Field(examples=[1000])
    repeats: int = Field(examples=[10])
    items: list[FeatureImportance] = Field(description="Every feature, the most important first.")


def importance(model: Predictor, reference: ReferenceRows, seconds: float = SECONDS) -> Importance:
    components = reference.fold_model(model).components
    held, names = reference.held_out, model.schema.names
    affordable = int(seconds / row_seconds(components) / len(names))
    repeats = int(np.clip(affordable // len(held.target), MIN_REPEATS, MAX_REPEATS))
    rows = some_of(np.arange(len(held.target)), max(affordable // repeats, _MIN_ROWS))
    matrix = held.matrix[rows]
    donors = matrix if len(rows) >= _MIN_ROWS_TO_SHUFFLE else reference.sample.matrix
    random = np.random.default_rng(0)
    shuffles = [np.resize(random.permutation(len(donors)), len(rows)) for _ in range(repeats)]

    predicted = np.zeros(len(rows))
    changes = np.zeros((len(names), repeats, len(rows)))
    for component in components:
        sources, donated = map(component.encoder.sources, (matrix.copy(), donors))
        usual = component.from_sources(sources)
        predicted += component.weight * usual
        for feature in range(len(names)):
            columns = np.flatnonzero(model.schema.source_owners == feature)
            own = sources[:, columns]
            for repeat, shuffle in enumerate(shuffles):
                sources[:, columns] = donated[np.ix_(shuffle, columns)]
                change = component.weight * (component.from_sources(sources) - usual)
                changes[feature, repeat] += np.where(np.isfinite(change), change, 0)
            sources[:, columns] = own

    weights = held.weights[rows] if held.weights is not None and held.weights[rows].any() else None
    errors, shuffled_errors = (
        held.target[rows] - within(model.target_bounds, predicted + change)
        for change in (0, changes)
    )
    rises = _rmse(shuffled_errors, weights) - _rmse(errors, weights)
    items = [
        FeatureImportance(feature=name, importance=rise.mean(), std=rise.std(ddof=1))
        for name, rise in zip(names, rises, strict=True)
    ]
    items.sort(key=lambda item: -item.importance)
    return Importance(
        rmse=float(_rmse(errors, weights)), rows=len(rows), repeats=repeats, items=items
    )


def _rmse(errors: Floats, weights: Floats | None) -> Floats:
    roots: Floats = np.sqrt(np.average(np.square(errors), axis=-1, weights=weights))
    return roots
