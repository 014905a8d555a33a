"""A job's rows as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.hashing import Hashes
from fitline.inference.predictor import UNBOUNDED, Bounds
from fitline.inference.schema import Schema
from fitline.learning.data.folds import Folds
from fitline.learning.objectives import Objective, objective_of
from fitline.learning.request import TrainingRequest


@dataclass(frozen=True, eq=False)
class Entity:
    """What a column says that several rows belong to, such as a patient."""

    column: str
    labels: Hashes
    """Each training row's entity, by the row's number in its dataset."""
    keys: tuple[int, ...]
    """The indices of the features that tell a model which entity a row is of."""
    is_collinear: bool
    """Whether it is a category from which other features follow."""


@dataclass(frozen=True, eq=False)
class Data:
    """The training rows in file order, and then the test rows."""

    request: TrainingRequest
    schema: Schema
    matrix: Floats
    target: Floats
    weights: Floats | None
    row_numbers: Ints
    folds: Folds
    bounds: Bounds = UNBOUNDED
    entities: tuple[Entity, ...] = ()

    @property
    def training_rows(self) -> Ints:
        return np.arange(self.folds.labels.shape[1])

    @property
    def test_rows(self) -> Ints:
        return np.arange(self.folds.labels.shape[1], len(self.target))

    @property
    def fitted_count(self) -> int:
        """How many rows, from the first, the stored model is fitted on."""
        is_refitted = self.request.test is not None and self.request.test.refit
        return len(self.target if is_refitted else self.training_rows)

    @property
    def objective(self) -> Objective:
        return objective_of(self.request)

    @property
    def exposure(self) -> int | None:
        """The exposure's raw column. It multiplies a model, and is not encoded."""
        name = self.request.exposure
        return None if name is None else self.schema.names.index(name)

    @cached_property
    def has_missing(self) -> Flags:
        """For each of the schema's sources, whether any row lacks it."""
        features = len(self.schema.features)
        has_missing = np.zeros(len(self.schema.sources), bool)
        has_missing[:features] = np.isnan(self.matrix[:, :features].sum(axis=0))
        return has_missing

    @cached_property
    def text_cells(self) -> float:
        """How many raw columns a row fills with text, on average. Each is about a word."""
        texts = self.matrix[:: 1 + len(self.matrix) // 1000, len(self.schema.features) :]
        return np.count_nonzero(texts) / len(texts)

    def weights_of(self, rows: Ints) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def subsampled(self, max_rows: int) -> "Data":
        """A random sample of the training rows, in their folds, and all the test rows."""
        if len(self.training_rows) <= max_rows:
            return self
        kept = some_of(self.training_rows, max_rows, self.request.seed)
        rows = np.concatenate([kept, self.test_rows])
        old = self.folds.labels[0, kept]
        present = np.unique(old[old >= 0])
        labels = np.where(old >= 0, np.searchsorted(present, old), -1)
        return replace(
            self,
            matrix=self.matrix[rows],
            target=self.target[rows],
            weights=self.weights_of(rows),
            row_numbers=self.row_numbers[rows],
            folds=Folds(labels[None], len(present), self.folds.method),
        )


def some_of(rows: Ints, count: float, seed: int = 0) -> Ints:
    """All of `rows`, or a seeded sample of `count` of them, in their order."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), int(count), replace=False))]
