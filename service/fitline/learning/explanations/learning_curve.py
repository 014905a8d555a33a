"""Would more rows help? Refit a model's regressor on growing shares of its training rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import BaseModel

from fitline.errors import BadInput, Problem
from fitline.inference.part import weighted_sum
from fitline.inference.schema import Schema
from fitline.learning.contests import Contest, make_contest
from fitline.learning.data import Data, some_of
from fitline.learning.evidence import Evidence
from fitline.learning.fitting import fit_rows
from fitline.learning.folds import Folds, make_folds, shuffled_labels
from fitline.learning.metrics import Scorer
from fitline.learning.parallel import run_tasks
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor
from fitline.learning.request import Contender, CrossValidation, TrainingRequest
from fitline.learning.results import Member, ModelSummary

STEPS, MOST_FOLDS = 6, 5
# A slow regressor is refitted on fewer folds, to stay near this much work.
CORE_SECONDS = 40.0
_FEWEST_ROWS = 5
_MOST_SCORED_ROWS = 20_000


class CurvePoint(BaseModel):
    """The RMSE in each fold, of fits on about this many rows."""

    rows: int
    train: list[float]
    held_out: list[float]


class LearningCurve(BaseModel):
    regressor: str
    points: list[CurvePoint]


def contender_of(summary: ModelSummary) -> Contender:
    """What to refit. A blend is too slow to repeat, so its heaviest member stands for it."""
    members = sorted(summary.members or [], key=lambda member: -member.weight)
    choices: list[ModelSummary | Member] = [summary, *members]
    for each in choices:
        if each.regressor != "auto" and (kind := REGRESSORS.get(each.regressor)):
            params = {name: each.params[name] for name in each.params.keys() & kind.model_fields}
            return Contender(regressor=each.regressor, params=params)
    return Contender(regressor="gradient_boosting", params={})


def data_from_evidence(request: TrainingRequest, schema: Schema, evidence: Evidence) -> Data:
    """The rows kept beside a model, on shuffled folds, for when its dataset is gone."""
    rows = evidence.sample
    transforms = {name.strip(): how for name, how in request.transforms.items()}
    request = request.model_copy(
        update={"target": request.target.strip(), "transforms": transforms}
    )
    cv = CrossValidation(folds=min(MOST_FOLDS, len(rows.target)))
    folds = make_folds(cv, len(rows.target), None, request.seed)
    return Data(request, schema, rows.matrix, rows.target, rows.weights, rows.numbers, folds)


def learning_curve(
    contender: Contender, data: Data, cores: int
) -> Iterator[tuple[int, int] | LearningCurve]:
    """Report the fits done and their total, and end with the curve."""
    rows = len(data.training_rows)
    if data.folds.method == "loo" and rows > MOST_FOLDS:
        labels = shuffled_labels(rows, MOST_FOLDS, 1, data.request.seed)
        data = replace(data, folds=Folds(labels, MOST_FOLDS, "kfold"))
    contest = make_contest(contender, data)
    folds, regressor = _affordable_folds(contest, data.folds), contest.candidate({})
    most = min(len(data.folds.split(fold)[0]) for fold in folds)
    fewest = min(max(most / 25, _FEWEST_ROWS), max(most / 2, 2))
    sizes = np.unique(np.geomspace(fewest, most, STEPS).round().astype(int)).tolist()

    fits = [(size, fold) for size in sizes for fold in folds]
    tasks = [partial(_errors, regressor, size, fold) for size, fold in fits]
    errors: dict[int, list[tuple[float, float]]] = {size: [] for size in sizes}
    results = run_tasks(tasks, data, cores, contest.cost * len(tasks), contest.size.width)
    for done, ((size, _), result) in enumerate(zip(fits, results, strict=True), 1):
        errors[size] += [result] if result else []
        yield done, len(fits)
    points = [
        CurvePoint(rows=size, train=[a for a, _ in pairs], held_out=[b for _, b in pairs])
        for size, pairs in errors.items()
        if len(pairs) == len(folds)
    ]
    if not points:
        detail = f"'{regressor.name}' cannot be fitted on a part of its {rows} training rows."
        raise BadInput("too_few_rows", f"{detail} Train on more rows.")
    yield LearningCurve(regressor=regressor.name, points=points)


def _affordable_folds(contest: Contest, folds: Folds) -> range:
    """The last folds, which under time folds are those with the longest history."""
    most = 1 + folds.per_repeat // 2 if folds.method == "time" else folds.per_repeat
    count = int(np.clip(CORE_SECONDS / (2 * contest.cost), 1, min(most, MOST_FOLDS)))
    return range(folds.per_repeat - count, folds.per_repeat)


@np.errstate(all="ignore")
def _errors(
    regressor: Regressor, size: int, fold: int, data: Data, threads: int
) -> tuple[float, float] | None:
    """The training and held-out RMSE of one fit, or None where its rows are too few."""
    rows, held_rows = data.folds.split(fold)
    rows = np.sort(np.random.default_rng([data.request.seed, fold]).permutation(rows)[:size])
    try:
        part = fit_rows(regressor, rows, data, threads).part
        train, held_out = (
            Scorer(data.target[some], data.weights_of(some))(
                weighted_sum([part], data.matrix[some])
            ).rmse
            for some in (some_of(rows, _MOST_SCORED_ROWS), some_of(held_rows, _MOST_SCORED_ROWS))
        )
    except (Problem, ValueError, ArithmeticError):
        return None
    return None if train is None or held_out is None else (train, held_out)
