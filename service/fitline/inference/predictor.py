"""A whole stored model: the one path that every prediction takes."""

from dataclasses import dataclass

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import VECTOR, Floats, compiled
from fitline.inference.encoder import OutOfDomain
from fitline.inference.intervals import Conformal, Exact, error_size
from fitline.inference.part import Part, weighted_sum
from fitline.inference.plain import plain
from fitline.inference.schema import Schema


@dataclass(slots=True)
class Answer:
    predictions: Floats
    warnings: list[Notice]
    lower: Floats | None = None
    upper: Floats | None = None
    std: Floats | None = None


@plain
class Predictor:
    """A weighted sum of parts, which is one part for all but a blend."""

    schema: Schema
    parts: tuple[Part, ...]
    intervals: Conformal | Exact | None = None
    forward_errors: Floats | None = None

    def predict(self, matrix: Floats) -> Floats:
        """Bare predictions for a raw matrix."""
        try:
            return weighted_sum(self.parts, matrix)
        except OutOfDomain as error:
            feature = self.schema.features[error.source]
            raise BadInput(
                "value_out_of_domain",
                f"{quoted(feature.name)} is {matrix[error.row, error.source]:g} in row "
                f"{error.row}, which the model's transform of that column cannot take. "
                f"Training had values from {feature.low:g} to {feature.high:g}.",
            ) from None

    def answer(self, matrix: Floats, interval: float | None = None) -> Answer:
        """Finite predictions with their warnings, and bounds where an `interval` is asked for."""
        answer = Answer(_finite(self.predict(matrix)), self.schema.range_notices(matrix))
        if interval is not None:
            answer.lower, answer.upper = map(
                _finite, self.bounds(matrix, answer.predictions, interval)
            )
            answer.std = self.parts[0].std(matrix) if len(self.parts) == 1 else None
        return answer

    def bounds(self, matrix: Floats, values: Floats, level: float) -> tuple[Floats, Floats]:
        if self.intervals is None:
            raise BadInput("no_interval", "This model has no held-out errors to make bounds from.")
        if isinstance(self.intervals, Exact):
            lower, upper = self.intervals.bounds(self.parts[0], matrix, level)
        else:
            lower, upper = self.intervals.bounds(matrix, values, level)
        if self.forward_errors is None:
            return lower, upper
        is_later = np.zeros(len(matrix), dtype=bool)
        for place, feature in enumerate(self.schema.features):
            if feature.type == "datetime":
                is_later |= matrix[:, place] > feature.high
        if is_later.any():
            # A short series has too few forward errors for a high level: then take the largest.
            count = len(self.forward_errors)
            size = error_size(self.forward_errors, min(level, count / (count + 1)))
            lower = np.where(is_later, np.minimum(lower, values - size), lower)
            upper = np.where(is_later, np.maximum(upper, values + size), upper)
        return lower, upper


def _finite(values: Floats) -> Floats:
    if (row := _first_not_finite(values)) >= 0:
        raise BadInput(
            "prediction_not_finite",
            f"The result for row {row} is not a finite number. "
            "Check that row for values far outside the training range.",
        )
    return values


@compiled(VECTOR)
def _first_not_finite(values: Floats) -> int:
    for row, value in enumerate(values):
        if not np.isfinite(value):
            return row
    return -1
