"""A whole stored model: the one path that every prediction takes."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import VECTOR, Flags, Floats, compiled
from fitline.inference.component import ROWS_AT_ONCE, Component, weighted_sum
from fitline.inference.encoder import OutOfDomain
from fitline.inference.intervals import (
    Conformal,
    Exact,
    Levels,
    NewGroupErrors,
    capped_error_size,
    ends,
    interval_of,
)
from fitline.inference.schema import Schema
from fitline.inference.serialization import stored

K = TypeVar("K")
Reach = Callable[[float], Floats | float]
"""How far an interval of a level reaches on each side of the prediction."""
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
    quantiles: dict[float, Floats] | None = None

    def bounds(self) -> dict[str, Floats]:
        """The arrays that an interval added, by their names."""
        named = {"lower": self.lower, "upper": self.upper, "std": self.std}
        return {name: values for name, values in named.items() if values is not None}

    def columns(self) -> dict[str, Floats]:
        """The arrays that it has, by their names in a table."""
        quantiles = {f"quantile_{level}": each for level, each in (self.quantiles or {}).items()}
        return {"prediction": self.predictions, **self.bounds(), **quantiles}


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
            feature = self.schema.features[index := self.schema.source_owners[error.source]]
            value, row = matrix[error.row, index], first_row + error.row
            if error.source == self.components[0].exposure and not value > 0:
                given = "missing" if np.isnan(value) else f"{value:g}"
                raise BadInput(
                    "exposure_not_positive",
                    f"{quoted(feature.name)} is {given} in row {row}. It is the model's exposure, "
                    "which multiplies the prediction, so it must be above 0. Send 1 for a rate.",
                ) from None
            raise BadInput(
                "value_out_of_domain",
                f"{quoted(feature.name)} is {value:g} in row {row}, which the model's encoding of "
                "that column cannot take. "
                f"Training had values from {feature.low:g} to {feature.high:g}.",
            ) from None

    def answer(
        self,
        matrix: Floats,
        interval: float | None = None,
        quantiles: Levels = (),
        *,
        threads: int = 1,
        first_row: int = 0,
    ) -> Answer:
        """Finite predictions with their warnings, and any bounds and quantiles asked for."""
        step = min(ROWS_AT_ONCE, -(-len(matrix) // threads))
        if len(matrix) <= step:
            return self._answer(matrix, interval, quantiles, first_row)

        def answer_block(start: int) -> Answer:
            block = matrix[start : start + step]
            return self._answer(block, interval, quantiles, first_row + start)

        with ThreadPoolExecutor(threads) as pool:
            apply = pool.map if threads > 1 else map
            return _joined(list(apply(answer_block, range(0, len(matrix), step))))

    def _answer(
        self, matrix: Floats, interval: float | None, quantiles: Levels, first_row: int
    ) -> Answer:
        values = _finite(self.predict(matrix, first_row), first_row)
        answer = Answer(values, self.schema.range_notices(matrix, first_row))
        if interval is None and not quantiles:
            return answer
        std = self.components[0].std(matrix) if len(self.components) == 1 else None
        if interval is not None:
            lower, upper = self.bounds(matrix, values, interval, std)
            answer.lower, answer.upper = _finite(lower, first_row), _finite(upper, first_row)
            answer.std = std
        if quantiles:
            levels = sorted(quantiles)
            rows = _uncrossed(self.quantiles(matrix, values, levels, std), levels)
            by_level = dict(zip(levels, rows, strict=True))
            answer.quantiles = {level: _finite(by_level[level], first_row) for level in quantiles}
        return answer

    def bounds(
        self, matrix: Floats, values: Floats, level: float, std: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The quantiles at an interval's ends, widened where they would leave out the value."""
        lower, upper = self.quantiles(matrix, values, ends(level), std)
        return np.minimum(lower, values), np.maximum(upper, values)

    def quantiles(
        self, matrix: Floats, values: Floats, levels: Levels, std: Floats | None = None
    ) -> Floats:
        """A row for each level. `std` is a Gaussian process's."""
        if self.intervals is None:
            raise BadInput("no_interval", "This model has no held-out errors to make bounds from.")
        if isinstance(self.intervals, Exact):
            rows = self.intervals.quantiles(self.components[0], matrix, levels)
        else:
            rows = self.intervals.quantiles(matrix[:, : len(self.schema.features)], values, levels)
            if self.intervals.is_never_negative and (is_negative := rows < 0).any():
                rows[is_negative & (values >= 0) & ~self.schema.is_beyond_training(matrix)] = 0
        for is_unusual, reach in self._least_reaches(matrix, std):
            if not is_unusual.any():
                continue
            for row, level in zip(rows, levels, strict=True):
                if level < 0.5:
                    np.minimum(row, values - reach(interval_of(level)), out=row, where=is_unusual)
                elif level > 0.5:
                    np.maximum(row, values + reach(interval_of(level)), out=row, where=is_unusual)
        return within(self.target_bounds, rows)

    def _least_reaches(self, matrix: Floats, std: Floats | None) -> Iterator[tuple[Flags, Reach]]:
        """Each kind of row that the folds' errors say too little of."""
        if self.forward_errors is not None:
            yield self._is_later(matrix), partial(capped_error_size, self.forward_errors)
        for errors in self.new_group_errors:
            yield errors.is_new(matrix), errors.reach
        if std is not None:
            yield self.schema.is_beyond_training(matrix), partial(_normal_reach, std)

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


def _normal_reach(std: Floats, interval: float) -> Floats:
    return -NormalDist().inv_cdf((1 - interval) / 2) * std


def _uncrossed(rows: Floats, levels: Levels) -> Floats:
    """Quantiles at rising levels. The outer ones rest on fewer errors, so it is they that yield."""
    rows, middle = np.ascontiguousarray(rows), levels.index(min(levels, key=interval_of))
    for outer in range(middle + 1, len(rows)):
        np.maximum(rows[outer], rows[outer - 1], out=rows[outer])
    for outer in reversed(range(middle)):
        np.minimum(rows[outer], rows[outer + 1], out=rows[outer])
    return rows


def _joined(answers: list[Answer]) -> Answer:
    def joined(parts: Iterable[dict[K, Floats]]) -> dict[K, Floats]:
        first, *others = parts
        return {key: np.concatenate([first[key], *(each[key] for each in others)]) for key in first}

    return Answer(
        np.concatenate([each.predictions for each in answers]),
        merged_notices(each.warnings for each in answers),
        **joined(each.bounds() for each in answers),
        quantiles=joined(each.quantiles or {} for each in answers),
    )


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
