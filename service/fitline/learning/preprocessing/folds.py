"""A job's folds as a regressor sees them: each encoded from its own training rows alone."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import times_exposure, weighted_sum
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.preprocessing.construction import with_pairs
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.preprocessing.options import EncodingOptions

# Later folds may be quicker than the last one, so only this share of its time is counted on.
_LEAST_PACE = 0.7


class OutOfTime(Exception):
    """The folds cannot all be fitted by the deadline."""


@dataclass(frozen=True)
class RowLimits:
    """How much of each fold is used."""

    share: float = 1.0
    """Of its training rows."""
    fitted: float = math.inf
    held_out: float = math.inf
    scored_training: int = 0
    """The training rows that are predicted too, for the train score."""


@dataclass(frozen=True, eq=False)
class Predicted:
    """A row of `values` for each candidate: the held-out rows, then the scored training rows."""

    held_rows: Ints
    train_rows: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class EncodedFold:
    train: EncodedData
    held_rows: Ints
    train_rows: Ints
    keeps_model: bool
    started: float

    @cached_property
    def raw_test(self) -> Floats:
        rows = np.concatenate([self.held_rows, self.train_rows])
        return self.train.data.matrix.take(rows, axis=0)

    @cached_property
    def X_test(self) -> Floats:
        return self.train.encoder.apply(self.raw_test)

    @cached_property
    def _trend(self) -> Floats | float:
        return weighted_sum(self.train.trend, self.raw_test) if self.train.trend else 0.0

    def in_target_units(self, fitted: Floats) -> Floats:
        """From an estimator's predictions for `X_test`."""
        rates = self.train.target.inverse(fitted)
        return times_exposure(rates, self.raw_test, self.train.data.exposure) + self._trend

    def predicted(self, values: Floats) -> Predicted:
        return Predicted(self.held_rows, self.train_rows, values)


@dataclass(frozen=True, eq=False)
class EncodedFolds:
    """Times are on the wall clock, on which the machines of a cluster agree."""

    data: Data
    indices: Sequence[int]
    encoding: EncodingOptions
    limits: RowLimits
    threads: int
    keeps_models: bool = False
    """Of every fold, and fit to be served. Otherwise only the job's last fold keeps its model."""
    until: float = math.inf
    """When fits that can be cut short should end."""
    deadline: float = math.inf
    """When any fit must."""

    def __iter__(self) -> Iterator[EncodedFold]:
        seconds = 0.0
        for done, index in enumerate(self.indices):
            start, left = time.time(), len(self.indices) - done
            if start + _LEAST_PACE * seconds * left >= self.deadline:
                raise OutOfTime
            yield self._fold(index, start, until=start + (self.until - start) / left)
            seconds = time.time() - start

    def encode(self, rows: Ints, until: float) -> EncodedData:
        encoding = with_pairs(self.data, rows, self.encoding)
        encoded = encode(self.data, rows, encoding, self.threads, served=self.keeps_models)
        return replace(encoded, is_served=False, until=until)

    def _fold(self, index: int, start: float, until: float) -> EncodedFold:
        data, limits = self.data, self.limits
        rows, held_rows = data.folds.split(index)
        count = min(round(limits.share * len(rows)), limits.fitted)
        rows = some_of(rows, count, data.request.seed)
        return EncodedFold(
            train=self.encode(rows, until),
            held_rows=some_of(held_rows, limits.held_out),
            train_rows=some_of(rows, limits.scored_training, index),
            keeps_model=self.keeps_models or index == len(data.folds) - 1,
            started=start,
        )
