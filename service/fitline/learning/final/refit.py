"""Refit the winners of a search, with the other fits that their reports need."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fitline.errors import Notice, Problem, listed
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.folds import shuffled_labels
from fitline.learning.data.holdouts import Split, SplitPredictions, extra_splits
from fitline.learning.events import Trained
from fitline.learning.final.conformal import Calibration, calibrate
from fitline.learning.final.report import Finding, report, train_scores
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.regressors.base import Description, Regressor
from fitline.learning.results import Failure, Metrics, Scores
from fitline.learning.selection.cross_validation import Batch, Scored
from fitline.learning.selection.fitting import Fitted, failure_of, fit_sample
from fitline.learning.selection.parallel import Task, run_tasks

_MAX_SCORED_ROWS = 50_000


def finish(winners: list[Scored], plan: Plan, cores: int) -> Iterator[Trained | Failure]:
    """Each winner's model, or why it could not be made."""
    data = plan.data
    sizes = {search_space.kind.name: search_space.size for search_space in plan.search_spaces}
    costs = {winner: winner.regressor.cost(sizes[winner.regressor.name]) for winner in winners}
    splits = extra_splits(data)
    needs = {winner: _needed_tasks(winner, splits, data) for winner in winners}
    order = [(w, name) for w in sorted(winners, key=lambda w: -costs[w]) for name in needs[w]]
    tasks = [partial(_or_failure, w.regressor.name, needs[w][name]) for w, name in order]
    seconds = sum(costs[winner] for winner, _ in order)
    width = max(size.width for size in sizes.values())
    results = dict(zip(order, run_tasks(tasks, data, cores, seconds, width), strict=True))
    for winner in winners:
        made = {name: results[winner, name] for name in needs[winner]}
        failure = next((each for each in made.values() if isinstance(each, Failure)), None)
        yield failure or report(_finding(winner, made, data), plan)


def _needed_tasks(winner: Scored, splits: list[Split], data: Data) -> dict[str | Split, Task[Any]]:
    regressor, test = winner.regressor, data.request.test
    needed: dict[str | Split, Task[Any]] = {"main": partial(_main_fit, regressor)}
    if test is not None and test.refit:
        needed["refit"] = partial(_described_fit, regressor, np.arange(len(data.target)))
    if test is None and (winner.last_fold is None or data.folds.method == "loo"):
        needed["witness"] = partial(_witness, regressor)
    for split in splits:
        needed[split] = partial(_split_predictions, regressor, split)
    if winner.predictions is None:
        needed["predictions"] = partial(_predictions_again, regressor)
    elif winner.regressor.family == "linear":
        # Beside a costly fit, this short task would only hold a core that the fit could use.
        needed["calibration"] = partial(_calibration, winner.predictions, winner.candidate.metrics)
    return needed


def _finding(winner: Scored, made: dict[str | Split, Any], data: Data) -> Finding:
    tested, description, train = made["main"]
    kept, description = made.get("refit", (tested, description))
    fold_model = made.get("witness")
    if fold_model is None and winner.last_fold is not None:
        fold_model = (winner.last_fold,), data.folds.split(len(data.folds) - 1)[1]
    return Finding(
        regressor=winner.regressor.name,
        params=description.params | winner.regressor.given,
        fits=[kept],
        tested=(tested.component,),
        description=description,
        metrics=winner.candidate.metrics.model_copy(update={"train": train}),
        calibration=made.get("calibration"),
        predictions=made["predictions"] if winner.predictions is None else winner.predictions,
        fold_model=fold_model,
        splits=[each for each in made.values() if isinstance(each, SplitPredictions)],
    )


def _or_failure(regressor: str, task: Task[Any], data: Data, threads: int) -> Any:
    try:
        with np.errstate(all="ignore"):
            return task(data, threads)
    except Exception as error:
        return failure_of(error, regressor)


def _main_fit(regressor: Regressor, data: Data, threads: int) -> tuple[Fitted, Description, Scores]:
    fitted, description = _described_fit(regressor, data.training_rows, data, threads)
    return fitted, description, train_scores((fitted.component,), data)


def _described_fit(
    regressor: Regressor, rows: Ints, data: Data, threads: int
) -> tuple[Fitted, Description]:
    encoded = encode(data, rows, regressor.encoding(), threads)
    fitted = fit_sample(regressor, encoded)
    description = regressor.describe(fitted.estimator, encoded)
    if encoded.dropped_terms:
        detail = f"drop_collinear left out {listed(encoded.dropped_terms)}."
        description.warnings.append(Notice(code="collinear_dropped", detail=detail))
    if outliers := len(rows) - len(encoded.rows):
        detail = (
            f"drop_outliers left {outliers} training rows out of the fit. All are still scored."
        )
        description.warnings.append(Notice(code="outliers_dropped", detail=detail))
        description.exact_interval = None
    return fitted, description


def _unserved_part(regressor: Regressor, rows: Ints, data: Data, threads: int) -> Component:
    return fit_sample(
        regressor, encode(data, rows, regressor.encoding(), threads, served=False)
    ).component


def _witness(regressor: Regressor, data: Data, threads: int) -> tuple[tuple[Component], Ints]:
    """One fold's model, with the rows that it held out."""
    rows, held_rows = data.folds.split(len(data.folds) - 1)
    if data.folds.method == "loo" and len(rows) >= 10:
        is_held = shuffled_labels(len(rows) + 1, 5, 1, data.request.seed)[0] == 0
        try:
            component = _unserved_part(regressor, np.flatnonzero(~is_held), data, threads)
            return (component,), np.flatnonzero(is_held)
        except (Problem, ValueError):
            pass  # It needs more rows than a fifth leaves, so one held-out row must do.
    return (_unserved_part(regressor, rows, data, threads),), held_rows


def _split_predictions(
    regressor: Regressor, split: Split, data: Data, threads: int
) -> SplitPredictions | None:
    try:
        component = _unserved_part(regressor, split.rows, data, threads)
    except (Problem, ValueError):
        return None
    rows = some_of(split.held_rows, _MAX_SCORED_ROWS)
    return SplitPredictions(split.entity, rows, weighted_sum([component], data.matrix[rows]))


def _calibration(predictions: Floats, metrics: Metrics, data: Data, threads: int) -> Calibration:
    return calibrate(predictions, metrics, data)


def _predictions_again(regressor: Regressor, data: Data, threads: int) -> Floats | None:
    """A winner that was scored before the job was interrupted has only its scores saved."""
    batch = Batch([regressor])
    return next(batch.scored(data, [task(data, threads) for task in batch.tasks(data)])).predictions
