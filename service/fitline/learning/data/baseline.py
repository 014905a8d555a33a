"""An existing model, compared with a new one on the test rows that neither was trained on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.errors import BadInput, Notice
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.component import ROWS_AT_ONCE
from fitline.inference.hashing import Hashes, row_hashes
from fitline.inference.predictor import Predictor
from fitline.learning.data.arrays import Data
from fitline.tables.table import Table
from fitline.tables.types.conform import conform_table

MIN_UNSEEN_ROWS = 20
# Saving a file again may change the last digits of its numbers, so a hash keeps about eleven.
_DROPPED_BITS = np.uint64(16)
_STANDARD_ERRORS = 3


@dataclass(frozen=True, eq=False)
class Baseline:
    predictor: Predictor
    training_hashes: Hashes


@dataclass(frozen=True, eq=False)
class Comparison:
    predictor: Predictor
    indices: Ints
    """Among the test rows, of those that neither model saw."""
    matrix: Floats
    """Those rows, with the baseline's features."""

    @cached_property
    def predictions(self) -> Floats:
        try:
            return self.predictor.predict(self.matrix)
        except BadInput as problem:
            raise _of_the_baseline(problem) from None


def example_hashes(matrix: Floats, target: Floats) -> Hashes:
    blocks = []
    for start in range(0, len(target), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        bits = np.ascontiguousarray(np.column_stack([matrix[some], target[some]])).view(np.uint64)
        rounded = (bits + (np.uint64(1) << _DROPPED_BITS - np.uint64(1))) >> _DROPPED_BITS
        blocks.append(row_hashes((rounded << _DROPPED_BITS).view(np.float64)))
    return np.concatenate(blocks)


def matrix_for(predictor: Predictor, table: Table) -> Floats:
    try:
        return predictor.schema.matrix(conform_table(table, predictor.schema.columns))[0]
    except BadInput as problem:
        raise _of_the_baseline(problem) from None


def compare_with(baseline: Baseline, test: Table, data: Data) -> tuple[Comparison, list[Notice]]:
    if data.request.test is None:
        detail = 'A baseline is scored on test rows. Add "test", such as {"fraction": 0.2}.'
        raise BadInput("baseline_needs_test", detail)
    matrix, first = matrix_for(baseline.predictor, test), len(data.training_rows)
    own = example_hashes(data.matrix, data.target)
    is_seen = _is_seen(example_hashes(matrix, data.target[first:]), baseline.training_hashes)
    is_seen |= _is_seen(own[first:], own[:first])
    unseen = np.flatnonzero(~is_seen)
    comparison = Comparison(baseline.predictor, unseen, matrix[unseen])
    if not is_seen.any():
        return comparison, []
    seen = f"{is_seen.sum():,} of the {len(is_seen):,} test rows"
    if len(unseen) < MIN_UNSEEN_ROWS:
        raise BadInput(
            "too_few_unseen_rows",
            f"baseline: {seen} are also training rows of one of the two models, and a fair "
            f"comparison needs {MIN_UNSEEN_ROWS} that neither saw. Give newer rows as "
            "test.dataset, raise test.fraction, or use the baseline's own fraction and seed.",
        )
    detail = (
        f"{seen} are also training rows of one of the two models. "
        f"metrics.test and metrics.baseline are measured on the other {len(unseen):,}."
    )
    return comparison, [Notice(code="test_rows_seen", detail=detail)]


def _is_seen(hashes: Hashes, training: Hashes) -> Flags:
    """Where few values are possible, new rows match old ones by chance, and those are not seen.

    They do so about as often as a training row matches another (Good and Turing's estimate).
    """
    known, counts = np.unique(training, return_counts=True)
    is_seen = np.isin(hashes, known)
    chance = counts[counts > 1].sum() / len(training)
    error = math.sqrt(chance * (1 - chance) * (1 / len(hashes) + 2 / len(training)))
    return is_seen if is_seen.mean() > chance + _STANDARD_ERRORS * error else np.zeros_like(is_seen)


def _of_the_baseline(problem: BadInput) -> BadInput:
    return BadInput(problem.code, f"baseline: {problem.detail}")
