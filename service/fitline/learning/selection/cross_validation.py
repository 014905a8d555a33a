"""Cross-validate a batch of candidates that one sweep can score."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.predictor import within
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.preprocessing.categories import max_one_hot_levels
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.regressors.base import Regressor
from fitline.learning.results import Candidate, Failure, Metrics
from fitline.learning.selection.fitting import failure_of, fit_sample
from fitline.learning.selection.metrics import Scorer, loss_of
from fitline.learning.selection.parallel import Task

# A candidate's train error comes from at most this many rows, over all its folds.
TRAIN_ERROR_ROWS = 5000
_MAX_TASKS_A_BATCH = 32
_LEARNT_TRANSFORMS = {"box_cox", "yeo_johnson"}


@dataclass(frozen=True, eq=False)
class Scored:
    regressor: Regressor
    candidate: Candidate
    loss: float
    """Infinite for a failure. Unlike the candidate's, it is also set in halving's early rounds."""
    predictions: Floats | None = None
    """Out of fold, for each training row."""
    last_fold: Component | None = None


@dataclass
class FoldResults:
    """Predictions over some folds, in the target's units, with a row for each candidate."""

    held_rows: list[Ints] = field(default_factory=list)
    held: list[Floats] = field(default_factory=list)
    train_rows: list[Ints] = field(default_factory=list)
    train: list[Floats] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)
    last_fold: Component | None = None

    def add(self, held_rows: Ints, train_rows: Ints, predictions: Floats) -> None:
        self.held_rows.append(held_rows)
        self.train_rows.append(train_rows)
        self.held.append(predictions[:, : len(held_rows)])
        self.train.append(predictions[:, len(held_rows) :])


@dataclass(frozen=True)
class Batch:
    regressors: Sequence[Regressor]
    share: float = 1.0
    """Of each fold's training rows."""

    def tasks(self, data: Data) -> list[Task[FoldResults]]:
        if self.share == 1 and has_one_fit_shortcut(self.regressors[0], data):
            return [self._leave_one_out]
        pieces = np.array_split(
            np.arange(len(data.folds)), min(len(data.folds), _MAX_TASKS_A_BATCH)
        )
        return [partial(self._fit_folds, folds.tolist()) for folds in pieces]

    def scored(self, data: Data, results: list[FoldResults]) -> Iterator[Scored]:
        """The candidates' scores, from the results of all the batch's tasks."""
        fold_rows = [rows for result in results for rows in result.held_rows]
        held_rows = np.concatenate(fold_rows)
        train_rows = np.concatenate([rows for result in results for rows in result.train_rows])
        held = np.hstack([each for result in results for each in result.held])
        train = np.hstack([each for result in results for each in result.train])
        score_held, score_train = scorer_for(data, held_rows), scorer_for(data, train_rows)
        listed_folds = [] if data.folds.method == "loo" else fold_rows
        fold_scorers = [scorer_for(data, rows) for rows in listed_folds]
        fold_ends = np.cumsum([len(rows) for rows in listed_folds], dtype=np.int64)
        failures = {index: why for result in results for index, why in result.failures.items()}

        for index, regressor in enumerate(self.regressors):
            candidate = unscored(regressor)
            cv = score_held(held[index])
            loss = loss_of(cv, data.request.metric)
            if loss is None or cv.mse is None:
                candidate.error = failures.get(index, _not_finite(regressor))
                yield Scored(regressor, candidate, np.inf)
                continue
            by_fold = zip(fold_scorers, np.split(held[index], fold_ends), strict=False)
            folds = [score(predicted) for score, predicted in by_fold]
            candidate.metrics = Metrics(train=score_train(train[index]), cv=cv, folds=folds)
            candidate.loss = loss if self.share == 1 else None
            predictions = np.full(len(data.training_rows), np.nan)
            predictions[held_rows] = within(data.bounds, held[index])
            yield Scored(regressor, candidate, loss, predictions, results[-1].last_fold)

    @np.errstate(all="ignore")
    def _fit_folds(self, folds: list[int], data: Data, threads: int) -> FoldResults:
        results = FoldResults()
        for fold in folds:
            rows, held_rows = data.folds.split(fold)
            rows = some_of(rows, round(self.share * len(rows)), data.request.seed)
            probed = some_of(rows, max(TRAIN_ERROR_ROWS // len(data.folds), 1), fold)
            raw = data.matrix.take(np.concatenate([held_rows, probed]), axis=0)
            predictions = np.full((len(self.regressors), len(raw)), np.nan)
            results.add(held_rows, probed, predictions)
            if len(results.failures) == len(self.regressors):
                continue
            try:
                encoded = encode(data, rows, self.regressors[0].encoding(), threads, served=False)
            except Exception as error:
                failure = failure_of(error, self.regressors[0].name)
                results.failures = dict.fromkeys(range(len(self.regressors)), failure)
                continue
            component = self._predict(encoded, raw, predictions, results.failures)
            results.last_fold = component if fold == len(data.folds) - 1 else None
        return results

    def _predict(
        self, encoded: EncodedData, raw: Floats, predictions: Floats, failures: dict[int, Failure]
    ) -> Component | None:
        """Fill in `predictions`, or else `failures`. Returns a lone candidate's model."""
        if len(self.regressors) > 1:
            try:
                swept = self.regressors[0].sweep(
                    self.regressors, encoded, encoded.encoder.apply(raw)
                )
                predictions[:] = encoded.target.inverse(swept)
                return None
            except MemoryError:
                raise
            except Exception:
                pass  # One bad candidate fails a whole sweep. The loop below finds out which.
        component = None
        for index, regressor in enumerate(self.regressors):
            try:
                component = fit_sample(regressor, encoded).component
                predictions[index] = weighted_sum([component], raw)
            except Exception as error:
                failures[index] = failure_of(error, regressor.name)
        return component if len(self.regressors) == 1 else None

    @np.errstate(all="ignore")
    def _leave_one_out(self, data: Data, threads: int) -> FoldResults:
        rows = data.training_rows
        encoded = encode(data, rows, self.regressors[0].encoding(), threads, served=False)
        predictions = np.full((len(self.regressors), 2 * len(rows)), np.nan)
        results = FoldResults()
        results.add(rows, rows, predictions)
        for index, regressor in enumerate(self.regressors):
            try:
                shortcut = regressor.leave_one_out(encoded)
            except Exception as error:
                results.failures[index] = failure_of(error, regressor.name)
                continue
            if shortcut is None:
                fitted = fit_sample(regressor, encoded).component.form.predict(encoded.x)
                shortcut = fitted, np.full(len(rows), np.nan)
            predictions[index] = encoded.target.inverse(np.concatenate(shortcut[::-1]))
            if len(unsolved := np.flatnonzero(np.isnan(shortcut[1]))):
                refits = Batch([regressor])._fit_folds(unsolved.tolist(), data, threads)
                predictions[index, unsolved] = np.hstack(refits.held)[0]
                if refits.failures:
                    results.failures[index] = refits.failures[0]
        return results


def has_one_fit_shortcut(regressor: Regressor, data: Data) -> bool:
    """Whether one fit gives leave-one-out exactly: the encoder must learn nothing that counts."""
    request = data.request
    max_levels = max_one_hot_levels(len(data.target))
    return (
        data.folds.method == "loo"
        and type(regressor).leave_one_out is not Regressor.leave_one_out
        and request.drop_collinear is None
        and request.drop_outliers is None
        and _LEARNT_TRANSFORMS.isdisjoint(request.transforms.values())
        and all(
            len(feature.levels) <= max_levels if feature.has_levels else not has_missing
            for feature, has_missing in zip(data.schema.features, data.has_missing, strict=True)
        )
    )


def scorer_for(data: Data, rows: Ints) -> Scorer:
    return Scorer(data.target[rows], data.weights_of(rows), data.bounds)


def candidate_key(identity: str) -> str:
    return hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()


def unscored(regressor: Regressor) -> Candidate:
    key = candidate_key(regressor.name + regressor.model_dump_json())
    return Candidate(key=key, regressor=regressor.name, params=regressor.given)


def _not_finite(regressor: Regressor) -> Failure:
    return Failure(
        code="prediction_not_finite",
        detail=f"'{regressor.name}' with {regressor.given} made held-out predictions that are not "
        "finite. Try milder parameters, or another transform of the target.",
    )
