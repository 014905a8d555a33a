"""Candidates before and after they are cross-validated, and how a job resumes from saved ones."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.learning.preprocessing.encoding import Components
from fitline.learning.preprocessing.folds import RowLimits
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors import stored_regressor
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.results import Candidate


@dataclass(frozen=True)
class TimeLimit:
    deadline: float
    """On the wall clock."""
    share: float
    """Of the time that is left when the batch starts, the part that it aims to end in."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Candidates that one sweep can score, on rows that are encoded alike."""

    regressors: Sequence[Regressor]
    encoding: EncodingOptions
    seconds: float
    """The core-seconds that it is expected to take over all folds."""
    size: Size
    limits: RowLimits = field(default_factory=RowLimits)
    folds: Sequence[int] | None = None
    """By default all."""
    is_for_ensemble: bool = False
    """Keep every fold's model, and save the predictions with the candidate."""
    time_limit: TimeLimit | None = None

    def key(self, regressor: Regressor) -> str:
        # A checkpoint holds only for its own rows and folds, which the size and seconds reflect.
        context = (self.encoding, self.size, self.seconds) if self.is_for_ensemble else None
        return candidate_key(regressor, context)


@dataclass(frozen=True, eq=False)
class FoldPredictions:
    rows: list[Ints]
    """Some of each fold's."""
    values: Floats
    """For all of those, end to end."""


@dataclass(frozen=True, eq=False)
class CVResult:
    regressor: Regressor
    """With any hyperparameters that it chose on the folds."""
    encoding: EncodingOptions
    size: Size
    candidate: Candidate
    loss: float
    """Infinite for a failure. Unlike the candidate's, it is also set in halving's early rounds."""
    predictions: Floats | None = None
    """Out of fold and not yet bounded, for each training row. NaN where no fold holds one out."""
    held_out: FoldPredictions | None = None
    train: FoldPredictions | None = None
    fold_models: Sequence[Components] = ()
    """Of every fold, of the last alone, or of none."""
    fit_seconds: float = 0.0
    """Of one fit on the last fold's rows."""
    row_seconds: float = 0.0
    """For an ensemble's member: what it takes to predict a row."""
    scale: float = 1.0
    shift: float = 0.0
    """A factor on its models' predictions and a term to add, which `predictions` already has."""

    def weighted(self, model: Components, weight: float) -> Components:
        """One of its models as a part of an ensemble."""
        *trend, last = (replace(each, weight=self.scale * weight) for each in model)
        target = replace(last.target, centre=last.target.centre + self.shift)
        return *trend, replace(last, target=target)

    @property
    def out_of_fold(self) -> Floats:
        assert self.predictions is not None
        return self.predictions


def candidate_key(regressor: Regressor, context: object = None) -> str:
    identity = regressor.name + regressor.model_dump_json() + (repr(context) if context else "")
    return hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()


def to_checkpoint(predictions: Floats, fit_seconds: float, row_seconds: float) -> bytes:
    rows = np.flatnonzero(~np.isnan(predictions))
    head = [len(predictions), fit_seconds, row_seconds]
    return np.concatenate([head, rows, predictions[rows]]).tobytes()


def _with_checkpoint(result: CVResult, checkpoint: bytes) -> CVResult:
    (count, fit_seconds, row_seconds), body = np.split(np.frombuffer(checkpoint), [3])
    predictions, (rows, values) = np.full(int(count), np.nan), np.split(body, 2)
    predictions[rows.astype(np.int64)] = values
    return replace(
        result, predictions=predictions, fit_seconds=fit_seconds, row_seconds=row_seconds
    )


def resume(batch: Batch, saved: Mapping[str, Candidate]) -> tuple[list[CVResult], list[Batch]]:
    """The results that an earlier attempt at the job saved, and what is left of the batch."""
    results, left = [], []
    for regressor in batch.regressors:
        if (candidate := saved.get(batch.key(regressor))) is None:
            left.append(regressor)
            continue
        loss = math.inf if candidate.loss is None else candidate.loss
        result = CVResult(regressor, batch.encoding, batch.size, candidate, loss)
        if candidate.checkpoint is not None:
            tuned = stored_regressor(candidate.regressor, candidate.params)
            result = _with_checkpoint(replace(result, regressor=tuned), candidate.checkpoint)
        results.append(result)
    return results, [replace(batch, regressors=left)] if left else []
