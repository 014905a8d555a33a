"""The one cross-validation, for a named regressor, a search, `auto` and a learning curve."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.cost import row_seconds
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import SQUARED_ERROR
from fitline.learning.preprocessing.categories import max_one_hot_levels
from fitline.learning.preprocessing.encoding import Components, encode
from fitline.learning.preprocessing.folds import EncodedFolds, OutOfTime
from fitline.learning.regressors.base import Regressor
from fitline.learning.results import Candidate, Failure
from fitline.learning.selection.candidates import Batch, CVResult, FoldPredictions, to_checkpoint
from fitline.learning.selection.metrics import FoldScorer, loss_of
from fitline.learning.selection.nested import nested_choice
from fitline.learning.selection.parallel import Task, run_tasks, run_uneven_tasks

# Enough to share out evenly, and few enough that thousands of tiny folds are not a task each.
_MAX_TASKS_A_BATCH = 32
_MAX_SCORING_THREADS = 4
_LEARNT_TRANSFORMS = {"box_cox", "yeo_johnson"}


@dataclass(frozen=True, eq=False)
class _Fits:
    """One candidate on the folds of one task."""

    regressor: Regressor
    held_out: FoldPredictions
    train: FoldPredictions
    models: Sequence[Components] = ()
    fit_seconds: float = 0.0


# For each candidate of a batch. None where its time ran out.
_TaskResult = Sequence[_Fits | Failure | None]


def cross_validate(
    batches: Sequence[Batch], data: Data, cores: int
) -> Iterator[tuple[int, list[CVResult]]]:
    """As the work goes on: how many more fits are done, and the results of a batch that is.

    A candidate whose time ran out has no result. No fit is running when the last are handed over.
    """
    tasks = [_tasks(batch, data) for batch in batches]
    every = [task for own in tasks for _, task in own]
    seconds = sum(batch.seconds for batch in batches)
    width = max((batch.size.width for batch in batches), default=0)
    if any(batch.time_limit for batch in batches):
        stream = run_uneven_tasks(every, data, cores, width)
    else:
        stream = run_tasks(every, data, cores, seconds, width)
    for batch, own in zip(batches, tasks, strict=True):
        done: list[_TaskResult] = []
        for folds, _ in own:
            done.append(next(stream))
            is_last = len(done) == len(own)
            if is_last and batch is batches[-1]:
                next(stream, None)
            yield (
                folds * len(batch.regressors),
                _results(batch, done, data, cores) if is_last else [],
            )


def has_one_fit_shortcut(regressor: Regressor, data: Data) -> bool:
    """Whether one fit gives leave-one-out exactly: the encoder must learn nothing that counts."""
    request = data.request
    max_levels = max_one_hot_levels(len(data.target))
    return (
        data.folds.method == "loo"
        and type(regressor).leave_one_out is not Regressor.leave_one_out
        and data.objective == SQUARED_ERROR
        and not (request.monotone or data.schema.texts)
        and request.drop_collinear is None
        and request.drop_outliers is None
        and _LEARNT_TRANSFORMS.isdisjoint(request.transforms.values())
        and all(
            len(feature.levels) <= max_levels if feature.has_levels else not has_missing
            for feature, has_missing in zip(data.schema.sources, data.has_missing, strict=True)
        )
    )


def _tasks(batch: Batch, data: Data) -> list[tuple[int, Task[_TaskResult]]]:
    """Each with its number of folds."""
    folds, first = batch.folds or range(len(data.folds)), batch.regressors[0]
    if batch.folds is None and batch.limits.share == 1 and has_one_fit_shortcut(first, data):
        return [(len(folds), partial(_leave_one_out, batch))]
    count = 1 if batch.time_limit or first.tunes_on_folds else min(len(folds), _MAX_TASKS_A_BATCH)
    groups = np.array_split(folds, count)
    return [(len(group), partial(_fit_folds, batch, group.tolist())) for group in groups]


@np.errstate(all="ignore")
def _fit_folds(batch: Batch, indices: list[int], data: Data, threads: int) -> _TaskResult:
    folds = EncodedFolds(
        data, indices, batch.encoding, batch.limits, threads, batch.is_for_ensemble
    )
    if limit := batch.time_limit:
        until = time.time() + limit.share * (limit.deadline - time.time())
        folds = replace(folds, until=until, deadline=limit.deadline)
    try:
        return _fit_together(batch.regressors, folds)
    except OutOfTime:
        return [None] * len(batch.regressors)
    except Exception as error:
        failure = Failure.of(error, batch.regressors[0].name)
        if len(batch.regressors) == 1:
            return [failure]
        # One bad candidate fails a whole sweep. If each works alone, the sweep itself is at fault.
        alone = [
            _fit_folds(replace(batch, regressors=[each]), indices, data, threads)[0]
            for each in batch.regressors
        ]
        if not any(isinstance(each, Failure) for each in alone):
            raise
        return alone


def _fit_together(regressors: Sequence[Regressor], folds: EncodedFolds) -> list[_Fits]:
    fits = regressors[0].fit_folds(regressors, folds)
    held_rows = [fold.held_rows for fold in fits.folds]
    train_rows = [fold.train_rows for fold in fits.folds]
    held = np.hstack([fold.values[:, : len(fold.held_rows)] for fold in fits.folds])
    train = np.hstack([fold.values[:, len(fold.held_rows) :] for fold in fits.folds])

    def of(index: int, held_out: Floats) -> _Fits:
        return _Fits(
            fits.candidates[index],
            FoldPredictions(held_rows, held_out),
            FoldPredictions(train_rows, train[index]),
            fits.models(index),
            fits.fit_seconds[index],
        )

    if regressors[0].tunes_on_folds:
        return [of(*nested_choice(held, np.concatenate(held_rows), folds.data))]
    return [of(index, values) for index, values in enumerate(held)]


@np.errstate(all="ignore")
def _leave_one_out(batch: Batch, data: Data, threads: int) -> _TaskResult:
    rows = data.training_rows
    encoded = encode(data, rows, batch.encoding, threads, served=False)

    def of(regressor: Regressor) -> _Fits | Failure | None:
        try:
            shortcut = regressor.leave_one_out(encoded)
            if shortcut is None:
                fitted = regressor.form(regressor.fit(encoded)).predict(encoded.x)
                shortcut = fitted, np.full(len(rows), np.nan)
        except Exception as error:
            return Failure.of(error, regressor.name)
        train, held = map(encoded.target.inverse, shortcut)
        if len(unsolved := np.flatnonzero(np.isnan(shortcut[1]))):
            alone = replace(batch, regressors=[regressor])
            (refits,) = _fit_folds(alone, unsolved.tolist(), data, threads)
            if not isinstance(refits, _Fits):
                return refits
            held[unsolved] = refits.held_out.values
        return _Fits(regressor, FoldPredictions([rows], held), FoldPredictions([rows], train))

    return [of(regressor) for regressor in batch.regressors]


def _results(batch: Batch, tasks: list[_TaskResult], data: Data, cores: int) -> list[CVResult]:
    @cache
    def scorer() -> FoldScorer:
        fits = _joined([next(each for each in task if isinstance(each, _Fits)) for task in tasks])
        return FoldScorer(data, fits.held_out.rows, fits.train.rows)

    def result_of(regressor: Regressor, *outcomes: Any) -> CVResult | None:
        if None in outcomes:
            return None
        key = batch.key(regressor)
        candidate = Candidate(key=key, regressor=regressor.name, params=regressor.given)
        candidate.error = next((each for each in outcomes if isinstance(each, Failure)), None)
        result = CVResult(regressor, batch.encoding, batch.size, candidate, math.inf)
        return (
            result if candidate.error else _scored(result, _joined(outcomes), scorer(), batch, data)
        )

    # Scoring a long sweep of a linear regressor takes as long as fitting it.
    with ThreadPoolExecutor(min(cores, _MAX_SCORING_THREADS)) as pool:
        return list(filter(None, pool.map(result_of, batch.regressors, *tasks)))


def _joined(tasks: Sequence[_Fits]) -> _Fits:
    def join(predictions: list[FoldPredictions]) -> FoldPredictions:
        rows = [rows for each in predictions for rows in each.rows]
        return FoldPredictions(rows, np.concatenate([each.values for each in predictions]))

    held_out, train = join([each.held_out for each in tasks]), join([each.train for each in tasks])
    return replace(tasks[-1], held_out=held_out, train=train)


def _scored(
    result: CVResult, fits: _Fits, scorer: FoldScorer, batch: Batch, data: Data
) -> CVResult:
    candidate, metrics = result.candidate, scorer(fits.held_out.values, fits.train.values)
    if (loss := loss_of(metrics, data.request.metric)) is None:
        candidate.error = Failure(
            code="prediction_not_finite",
            detail=f"'{candidate.regressor}' with {candidate.params} made held-out predictions "
            "that are not finite. Try milder parameters, another transform of the target, or "
            "mending a feature's extreme values.",
        )
        return result
    predictions = np.full(len(data.training_rows), np.nan)
    predictions[scorer.rows] = fits.held_out.values
    candidate.params, candidate.metrics = fits.regressor.given, metrics
    candidate.loss = loss if batch.limits.share == 1 else None
    if batch.is_for_ensemble:
        result = replace(result, row_seconds=sum(map(row_seconds, fits.models[-1:])))
        candidate.checkpoint = to_checkpoint(predictions, fits.fit_seconds, result.row_seconds)
    return replace(
        result,
        regressor=fits.regressor,
        loss=loss,
        predictions=predictions,
        held_out=fits.held_out,
        train=fits.train,
        fold_models=fits.models,
        fit_seconds=fits.fit_seconds,
    )
