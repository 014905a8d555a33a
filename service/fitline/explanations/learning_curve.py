"""Would more rows help? Refit a model on growing shares of its training rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
from pydantic import BaseModel

from fitline.errors import BadInput
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.learning.auto.budget import affordable_rows
from fitline.learning.auto.sizing import Sizer
from fitline.learning.data.arrays import Data
from fitline.learning.data.folds import Folds, make_folds, shuffled_labels
from fitline.learning.preprocessing.folds import RowLimits
from fitline.learning.regressors import stored_regressor
from fitline.learning.request import CrossValidation, RegressorSpec, TrainingRequest
from fitline.learning.results import ModelSummary
from fitline.learning.selection.candidates import Batch, FoldPredictions
from fitline.learning.selection.cross_validation import cross_validate
from fitline.learning.selection.metrics import scorer_for
from fitline.learning.selection.search_space import make_search_space

STEPS, MAX_FOLDS = 6, 5
# A slow regressor is refitted on fewer folds, to stay near this much work.
CORE_SECONDS = 40.0
_MIN_ROWS = 5
_SCORED = RowLimits(held_out=20_000, scored_training=5000)


class CurvePoint(BaseModel):
    """The RMSE in each fold, of fits on about this many rows."""

    rows: int
    train: list[float]
    held_out: list[float]


class LearningCurve(BaseModel):
    regressor: str
    points: list[CurvePoint]


def data_from_reference_rows(
    request: TrainingRequest, model: Predictor, reference: ReferenceRows
) -> Data:
    """The rows kept beside a model, on shuffled folds, for when its dataset is gone."""
    rows = reference.sample
    transforms = {name.strip(): how for name, how in request.transforms.items()}
    request = request.model_copy(
        update={"target": request.target.strip(), "transforms": transforms}
    )
    cv = CrossValidation(folds=min(MAX_FOLDS, len(rows.target)))
    folds = make_folds(cv, len(rows.target), None, request.seed)
    return Data(
        request,
        model.schema,
        rows.matrix,
        rows.target,
        rows.weights,
        rows.numbers,
        folds,
        model.target_bounds,
    )


def learning_curve(
    summary: ModelSummary, data: Data, cores: int
) -> Iterator[tuple[int, int] | LearningCurve]:
    """Report the fits done and their total, and end with the curve."""
    if summary.regressor == "auto":
        # The members were sized for the rows that the job's budget allowed.
        data = data.subsampled(affordable_rows(data, cores))
    rows = len(data.training_rows)
    if data.folds.method == "loo" and rows > MAX_FOLDS:
        labels = shuffled_labels(rows, MAX_FOLDS, 1, data.request.seed)
        data = replace(data, folds=Folds(labels, MAX_FOLDS, "kfold"))
    members = _members(summary, data)
    folds = _affordable_folds(sum(each.seconds for each in members) / len(data.folds), data.folds)
    most = min(len(data.folds.split(fold)[0]) for fold in folds)
    fewest = min(max(most / 25, _MIN_ROWS), max(most / 2, 2))
    sizes = np.unique(np.geomspace(fewest, most, STEPS).round().astype(int)).tolist()

    batches = [
        replace(member, folds=folds, limits=replace(_SCORED, fitted=size), is_for_ensemble=False)
        for size in sizes
        for member in members
    ]
    done, results = 0, []
    for fits, finished in cross_validate(batches, data, cores):
        done += fits
        results += [replace(each, fold_models=()) for each in finished]
        yield done, len(batches) * len(folds)
    points, weights = [], list(members.values())
    for index, size in enumerate(sizes):
        own = results[index * len(members) : (index + 1) * len(members)]
        train = _fold_errors([each.train for each in own], weights, data)
        held_out = _fold_errors([each.held_out for each in own], weights, data)
        if len(train) == len(held_out) == len(folds):
            points.append(CurvePoint(rows=size, train=train, held_out=held_out))
    if not points:
        detail = f"'{summary.regressor}' cannot be fitted on a part of its {rows} training rows."
        raise BadInput("too_few_rows", f"{detail} Train on more rows.")
    yield LearningCurve(regressor=summary.regressor, points=points)


def _members(summary: ModelSummary, data: Data) -> dict[Batch, float]:
    """A stored model's regressors, with the factor on each one's predictions."""
    if summary.regressor == "auto":
        sizer = Sizer(data, seconds=1)
        return {
            sizer.restored(each): each.weight * cast(float, each.params.get("bias_factor", 1))
            for each in summary.members or []
        }
    regressor = stored_regressor(summary.regressor, summary.params)
    space = make_search_space(RegressorSpec(regressor=regressor.name, params=regressor.given), data)
    return {Batch([regressor], regressor.encoding(), space.cost * len(data.folds), space.size): 1}


def _affordable_folds(fit_seconds: float, folds: Folds) -> range:
    """The last folds, which under time folds are those with the longest history."""
    most = 1 + folds.per_repeat // 2 if folds.method == "time" else folds.per_repeat
    count = int(np.clip(CORE_SECONDS / (2 * fit_seconds), 1, min(most, MAX_FOLDS)))
    return range(folds.per_repeat - count, folds.per_repeat)


def _fold_errors(
    members: list[FoldPredictions | None], weights: list[float], data: Data
) -> list[float]:
    """The RMSE in each fold where it is finite, and in none if a member could not be fitted."""
    if len(fitted := [each for each in members if each is not None]) < len(members):
        return []
    values, folds = np.dot(weights, [each.values for each in fitted]), fitted[0].rows
    by_fold = zip(folds, np.split(values, np.cumsum([len(rows) for rows in folds])), strict=False)
    errors = (scorer_for(data, rows)(predicted).rmse for rows, predicted in by_fold)
    return [error for error in errors if error is not None]
