"""A whole stored model: the one path that every prediction takes."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import VECTOR, Flags, Floats, compiled
from fitline.inference.component import ROWS_AT_ONCE, Component, weighted_sum
from fitline.inference.encoder import OutOfDomain
from fitline.inference.intervals import Conformal, Exact, NewGroupErrors, capped_error_size
from fitline.inference.schema import Schema
from fitline.inference.serialization import stored

Bounds = tuple[float, float]
UNBOUNDED: Bounds = -math.inf, math.inf


def within(bounds: Bounds, values: Floats) -> Floats:
    return values if bounds == UNBOUNDED else np.minimum(np.maximum(values, bounds[0]), bounds[1])


@dataclass(slots=True)
class Answer:
    predictions: Floats
    warnings: list[Notice]
    lower: Floats | None = None
    upper: Floats | None = None
    std: Floats | None = None

    def columns(self) -> dict[str, Floats]:
        """The arrays that it has, by their names in a table."""
        named = {
            "prediction": self.predictions,
            "lower": self.lower,
            "upper": self.upper,
            "std": self.std,
        }
        return {name: values for name, values in named.items() if values is not None}


@stored("Predictor", components="parts")
class Predictor:
    """A weighted sum of components. Only a blend has more than one."""

    schema: Schema
    components: tuple[Component, ...]
    intervals: Conformal | Exact | None = None
    forward_errors: Floats | None = None
    target_bounds: Bounds = UNBOUNDED
    new_group_errors: tuple[NewGroupErrors, ...] = ()

    def predict(self, matrix: Floats, first_row: int = 0) -> Floats:
        """Bare predictions for a raw matrix. Messages count its rows from `first_row`."""
        try:
            return within(self.target_bounds, weighted_sum(self.components, matrix))
        except OutOfDomain as error:
            feature = self.schema.features[index := self.schema.owners[error.source]]
            raise BadInput(
                "value_out_of_domain",
                f"{quoted(feature.name)} is {matrix[error.row, index]:g} in row "
                f"{first_row + error.row}, which the model's encoding of that column cannot take. "
                f"Training had values from {feature.low:g} to {feature.high:g}.",
            ) from None

    def answer(
        self,
        matrix: Floats,
        interval: float | None = None,
        *,
        threads: int = 1,
        first_row: int = 0,
    ) -> Answer:
        """Finite predictions with their warnings, and bounds where an `interval` is asked for."""
        step = min(ROWS_AT_ONCE, -(-len(matrix) // threads))
        if len(matrix) <= step:
            return self._answer(matrix, interval, first_row)

        def answer_block(start: int) -> Answer:
            return self._answer(matrix[start : start + step], interval, first_row + start)

        with ThreadPoolExecutor(threads) as pool:
            apply = pool.map if threads > 1 else map
            return _joined(list(apply(answer_block, range(0, len(matrix), step))))

    def _answer(self, matrix: Floats, interval: float | None, first_row: int) -> Answer:
        values = _finite(self.predict(matrix, first_row), first_row)
        answer = Answer(values, self.schema.range_notices(matrix, first_row))
        if interval is not None:
            lower, upper = self.bounds(matrix, values, interval)
            answer.std = self.components[0].std(matrix) if len(self.components) == 1 else None
            if answer.std is not None:
                # Held-out errors say nothing of rows beyond the data, and the posterior does.
                reach = NormalDist().inv_cdf((1 + interval) / 2) * answer.std
                reach *= self.schema.is_beyond_training(matrix)
                lower, upper = self._widened(lower, upper, values, reach)
            answer.lower, answer.upper = _finite(lower, first_row), _finite(upper, first_row)
        return answer

    def bounds(self, matrix: Floats, values: Floats, level: float) -> tuple[Floats, Floats]:
        if self.intervals is None:
            raise BadInput("no_interval", "This model has no held-out errors to make bounds from.")
        if isinstance(self.intervals, Exact):
            lower, upper = self.intervals.bounds(self.components[0], matrix, level)
        else:
            lower, upper = self.intervals.bounds(matrix, values, level)
            if self.intervals.is_never_negative and (is_negative := lower < 0).any():
                lower[is_negative & (values >= 0) & ~self.schema.is_beyond_training(matrix)] = 0
        reach = np.zeros(len(matrix))
        if self.forward_errors is not None and (is_later := self._is_later(matrix)).any():
            reach[is_later] = capped_error_size(self.forward_errors, level)
        for errors in self.new_group_errors:
            reach = np.maximum(reach, errors.reach(matrix, level))
        return self._widened(lower, upper, values, reach)

    def _widened(
        self, lower: Floats, upper: Floats, values: Floats, reach: Floats
    ) -> tuple[Floats, Floats]:
        """To `reach` on each side of the values, but never past the target's bounds."""
        ends = np.minimum(lower, values - reach), np.maximum(upper, values + reach)
        return within(self.target_bounds, ends[0]), within(self.target_bounds, ends[1])

    def _is_later(self, matrix: Floats) -> Flags:
        is_later = np.zeros(len(matrix), dtype=bool)
        for index, feature in enumerate(self.schema.features):
            if feature.type == "datetime":
                is_later |= matrix[:, index] > feature.high
        return is_later


def merged_notices(chunks: Iterable[list[Notice]]) -> list[Notice]:
    """Each chunk's notices, less those whose code and column an earlier chunk had."""
    merged: list[Notice] = []
    for notices in filter(None, chunks):
        said = {(each.code, each.column) for each in merged}
        merged += [each for each in notices if (each.code, each.column) not in said]
    return merged


def _joined(answers: list[Answer]) -> Answer:
    blocks = zip(*(answer.columns().values() for answer in answers), strict=True)
    predictions, *bounds = map(np.concatenate, blocks)
    return Answer(predictions, merged_notices(each.warnings for each in answers), *bounds)


def _finite(values: Floats, first_row: int) -> Floats:
    if (row := _first_not_finite(values)) >= 0:
        raise BadInput(
            "prediction_not_finite",
            f"The result for row {first_row + row} is not a finite number. "
            "Check that row for values far outside the training range.",
        )
    return values


@compiled(VECTOR)
def _first_not_finite(values: Floats) -> int:
    for row, value in enumerate(values):
        if not np.isfinite(value):
            return row
    return -1
