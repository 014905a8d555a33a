"""Would more rows help? Refit a model on growing shares of its training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import BaseModel

from fitline.errors import BadInput, Problem
from fitline.inference.compiled import Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.folds import Folds, make_folds, shuffled_labels
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor
from fitline.learning.request import CrossValidation, RegressorSpec, TrainingRequest
from fitline.learning.results import ModelSummary
from fitline.learning.selection.cross_validation import scorer_for
from fitline.learning.selection.fitting import fit_rows
from fitline.learning.selection.parallel import run_tasks
from fitline.learning.selection.search_space import make_search_space

STEPS, MAX_FOLDS = 6, 5
# A slow regressor is refitted on fewer folds, to stay near this much work.
CORE_SECONDS = 40.0
_MIN_ROWS = 5
_MAX_SCORED_ROWS = 20_000


class CurvePoint(BaseModel):
    """The RMSE in each fold, of fits on about this many rows."""

    rows: int
    train: list[float]
    held_out: list[float]


class LearningCurve(BaseModel):
    regressor: str
    points: list[CurvePoint]


@dataclass(frozen=True)
class Recipe:
    """How to fit a stored model again, on other rows."""

    regressor: str
    fit: Callable[[Ints, Data, int], list[Component]]
    """Takes the rows, the data and the threads."""
    seconds: float
    """Of one fit on a fold's rows."""
    width: int


def recipe_of(summary: ModelSummary, data: Data) -> Recipe:
    """For a model of one regressor."""
    fields = REGRESSORS[summary.regressor].model_fields
    params = {name: value for name, value in summary.params.items() if name in fields}
    search_space = make_search_space(
        RegressorSpec(regressor=summary.regressor, params=params), data
    )
    fit = partial(_fit_alone, search_space.candidate({}))
    return Recipe(summary.regressor, fit, search_space.cost, search_space.size.width)


def _fit_alone(regressor: Regressor, rows: Ints, data: Data, threads: int) -> list[Component]:
    return [fit_rows(regressor, rows, data, threads).component]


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
    recipe: Recipe, data: Data, cores: int
) -> Iterator[tuple[int, int] | LearningCurve]:
    """Report the fits done and their total, and end with the curve."""
    rows = len(data.training_rows)
    if data.folds.method == "loo" and rows > MAX_FOLDS:
        labels = shuffled_labels(rows, MAX_FOLDS, 1, data.request.seed)
        data = replace(data, folds=Folds(labels, MAX_FOLDS, "kfold"))
    folds = _affordable_folds(recipe, data.folds)
    most = min(len(data.folds.split(fold)[0]) for fold in folds)
    fewest = min(max(most / 25, _MIN_ROWS), max(most / 2, 2))
    sizes = np.unique(np.geomspace(fewest, most, STEPS).round().astype(int)).tolist()

    fits = [(size, fold) for size in sizes for fold in folds]
    tasks = [partial(_errors, recipe, size, fold) for size, fold in fits]
    errors: dict[int, list[tuple[float, float]]] = {size: [] for size in sizes}
    results = run_tasks(tasks, data, cores, recipe.seconds * len(tasks), recipe.width)
    for done, ((size, _), result) in enumerate(zip(fits, results, strict=True), 1):
        errors[size] += [result] if result else []
        yield done, len(fits)
    points = [
        CurvePoint(rows=size, train=[a for a, _ in pairs], held_out=[b for _, b in pairs])
        for size, pairs in errors.items()
        if len(pairs) == len(folds)
    ]
    if not points:
        detail = f"'{recipe.regressor}' cannot be fitted on a part of its {rows} training rows."
        raise BadInput("too_few_rows", f"{detail} Train on more rows.")
    yield LearningCurve(regressor=recipe.regressor, points=points)


def _affordable_folds(recipe: Recipe, folds: Folds) -> range:
    """The last folds, which under time folds are those with the longest history."""
    most = 1 + folds.per_repeat // 2 if folds.method == "time" else folds.per_repeat
    count = int(np.clip(CORE_SECONDS / (2 * recipe.seconds), 1, min(most, MAX_FOLDS)))
    return range(folds.per_repeat - count, folds.per_repeat)


@np.errstate(all="ignore")
def _errors(
    recipe: Recipe, size: int, fold: int, data: Data, threads: int
) -> tuple[float, float] | None:
    """The training and held-out RMSE of one fit, or None where its rows are too few."""
    rows, held_rows = data.folds.split(fold)
    rows = np.sort(np.random.default_rng([data.request.seed, fold]).permutation(rows)[:size])
    try:
        components = recipe.fit(rows, data, threads)
        train, held_out = (
            scorer_for(data, some)(weighted_sum(components, data.matrix[some])).rmse
            for some in (some_of(rows, _MAX_SCORED_ROWS), some_of(held_rows, _MAX_SCORED_ROWS))
        )
    except (Problem, ValueError, ArithmeticError):
        return None
    return None if train is None or held_out is None else (train, held_out)
