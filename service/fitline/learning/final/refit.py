"""The one refit: from selected candidates to the fits that a stored model and its report need."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fitline.errors import Notice, Problem, listed
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import weighted_sum
from fitline.inference.predictor import within
from fitline.learning.data.arrays import Data
from fitline.learning.data.holdouts import Split, SplitPredictions, extra_splits, fold_splits
from fitline.learning.events import Trained
from fitline.learning.final.conformal import Calibration, calibrate, calibration_seconds
from fitline.learning.final.report import FitResult, report
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.construction import with_pairs
from fitline.learning.preprocessing.encoding import Components, EncodedData, encode
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Regressor
from fitline.learning.results import Failure, Member, Metrics
from fitline.learning.selection.candidates import CVResult
from fitline.learning.selection.parallel import Task, run_tasks, run_uneven_tasks

Purpose = Literal["train", "all"] | Split
"""The model of the training rows, the one with the test rows too, or one that is only scored."""


@dataclass(frozen=True, eq=False)
class Fit:
    member: CVResult
    regressor: Regressor
    """The member's, perhaps with more or less effort."""
    purpose: Purpose
    rows: Ints
    seconds: float
    max_seconds: float = math.inf
    """For the part of it that can be cut short."""

    @property
    def has_stand_in(self) -> bool:
        """Whether its member's folds' models can be served in its place."""
        return self.purpose == "train" and bool(self.member.fold_models)


@dataclass(frozen=True, eq=False)
class Selected:
    """What model selection ends with: one candidate, or several with their weights."""

    weights: dict[CVResult, float]
    metrics: Metrics
    predictions: Floats
    """Out of fold, for each training row."""
    fits: list[Fit]
    """Of its members' `needed_fits`, those to make. Folds' models stand in for a missing one."""
    members: list[Member] | None = None
    """For an ensemble."""
    averaged: set[CVResult] = field(default_factory=set)
    """The members whose fit on the training rows is averaged with their folds' models."""

    @classmethod
    def alone(cls, winner: CVResult, data: Data) -> "Selected":
        splits = [*fold_splits(data), *extra_splits(data)]
        fits = needed_fits(winner, winner.regressor.cost(winner.size), splits, data)
        return cls({winner: 1.0}, winner.candidate.metrics, winner.out_of_fold, fits)


@dataclass(frozen=True, eq=False)
class _Fitted:
    model: Components = ()
    description: Description = field(default_factory=Description)
    predictions: Floats | None = None
    """For a split's held-out rows."""


_ByPurpose = dict[tuple[CVResult, Purpose], _Fitted]


def needed_fits(member: CVResult, seconds: float, splits: Sequence[Split], data: Data) -> list[Fit]:
    rows: dict[Purpose, Ints] = {"train": data.training_rows}
    if data.fitted_count > len(data.training_rows):
        rows["all"] = np.arange(len(data.target))
    has_fold_model = member.fold_models and data.folds.method != "loo"
    rows |= {split: split.rows for split in splits if not (split.kind == "fold" and has_fold_model)}
    return [Fit(member, member.regressor, purpose, own, seconds) for purpose, own in rows.items()]


def refit(
    selections: Sequence[Selected], plan: Plan, cores: int, until: float = math.inf
) -> Iterator[Trained | Failure]:
    """Each one's model, or why it could not be made. Fits that can be cut short end by `until`."""
    data, tasks = plan.data, dict[Fit | Selected, Task[Any]]()
    for selected in selections:
        for fit in selected.fits:
            # A task may go to another machine, so it takes none of the member's fold models.
            job = fit.regressor, fit.member.encoding, fit.purpose, fit.rows
            tasks[fit] = partial(_fit, *job, selected.members is None, fit.max_seconds, until)
            if fit.has_stand_in and fit.regressor.name == "gradient_boosting":
                tasks[fit] = partial(_unless_late, tasks[fit], until)
        # Beside a costly fit, this short task would only hold a core that the fit could use.
        if all(member.regressor.family == "linear" for member in selected.weights):
            tasks[selected] = partial(_calibrate, selected.predictions, selected.metrics)
    calibrating = calibration_seconds(data)
    seconds = {key: key.seconds if isinstance(key, Fit) else calibrating for key in tasks}
    order = sorted(tasks, key=lambda key: -seconds[key])
    ordered = [tasks[key] for key in order]
    width = max((member.size.width for each in selections for member in each.weights), default=0)
    if any(selected.members for selected in selections):
        results = run_uneven_tasks(ordered, data, cores, width)
    else:
        results = run_tasks(ordered, data, cores, sum(seconds.values()), width)
    made = dict(zip(order, results, strict=True))
    for selected in selections:
        if failures := [made[fit] for fit in selected.fits if isinstance(made[fit], Failure)]:
            yield failures[0]
            continue
        fitted = {(fit.member, fit.purpose): made[fit] for fit in selected.fits if made[fit]}
        yield report(_fit_result(selected, fitted, data), made.get(selected), plan)


@np.errstate(all="ignore")
def _fit(
    regressor: Regressor,
    encoding: EncodingOptions,
    purpose: Purpose,
    rows: Ints,
    is_alone: bool,
    max_seconds: float,
    until: float,
    data: Data,
    threads: int,
) -> _Fitted | Failure | None:
    """None for an optional split that cannot be fitted."""
    split = purpose if isinstance(purpose, Split) else None
    try:
        encoded = encode(
            data, rows, with_pairs(data, rows, encoding), threads, served=split is None
        )
        until = min(until, time.time() + max_seconds)
        encoded = replace(encoded, is_served=is_alone and split is None, until=until)
        estimator = regressor.fit(encoded)
        model = encoded.model(regressor.form(estimator))
        if split is not None and split.kind != "fold":
            return _Fitted(predictions=weighted_sum(model, data.matrix[split.held_rows]))
        if not encoded.is_served:
            return _Fitted(model)
        return _Fitted(model, _described(regressor, estimator, encoded, len(rows)))
    except Exception as error:
        if split and split.is_optional and isinstance(error, Problem | ValueError):
            return None
        return Failure.of(error, regressor.name)


def _unless_late(task: Task[Any], until: float, data: Data, threads: int) -> Any:
    """Boosting that was cut short predicts too near the mean, so its folds' models do better."""
    fitted = task(data, threads)
    return fitted if time.time() < until else None


def _described(
    regressor: Regressor, estimator: Estimator, encoded: EncodedData, rows: int
) -> Description:
    description = regressor.describe(estimator, encoded)
    description.params |= regressor.given
    if encoded.dropped_terms:
        detail = f"drop_collinear left out {listed(encoded.dropped_terms)}."
        description.warnings.append(Notice(code="collinear_dropped", detail=detail))
    if outliers := rows - len(encoded.rows):
        detail = (
            f"drop_outliers left {outliers} training rows out of the fit. All are still scored."
        )
        description.warnings.append(Notice(code="outliers_dropped", detail=detail))
        description.exact_interval = None
    return description


def _calibrate(predictions: Floats, metrics: Metrics, data: Data, threads: int) -> Calibration:
    return calibrate(within(data.bounds, predictions), metrics, data)


def _fit_result(selected: Selected, fitted: _ByPurpose, data: Data) -> FitResult:
    first = next(iter(selected.weights))
    final: Purpose = "all" if (first, "all") in fitted else "train"
    return FitResult(
        regressor=first.regressor.name if selected.members is None else "auto",
        model=_ensemble(selected, final, fitted, data),
        tested=_ensemble(selected, "train", fitted, data),
        description=fitted.get((first, final), _Fitted()).description,
        metrics=selected.metrics,
        predictions=within(data.bounds, selected.predictions),
        fold_model=_fold_model(selected, fitted, data),
        splits=list(_split_predictions(selected, fitted)),
        members=selected.members,
    )


def _ensemble(selected: Selected, purpose: Purpose, fitted: _ByPurpose, data: Data) -> Components:
    components: Components = ()
    for member, weight in selected.weights.items():
        # Earlier time folds have seen too little.
        folds = member.fold_models[-1:] if data.folds.method == "time" else member.fold_models
        if (own := fitted.get((member, purpose))) is None:
            groups = [folds]
        elif purpose == "train" and member in selected.averaged:
            groups = [[own.model], folds]
        else:
            groups = [[own.model]]
        for models in groups:
            for model in models:
                components += member.weighted(model, weight / len(groups) / len(models))
    return components


def _fold_model(
    selected: Selected, fitted: _ByPurpose, data: Data
) -> tuple[Components, Ints] | None:
    if len(data.test_rows):
        return None
    components: Components = ()
    held_rows = data.folds.split(len(data.folds) - 1)[1]
    for member, weight in selected.weights.items():
        refits = [
            (own.model, split.held_rows)
            for (whose, split), own in fitted.items()
            if whose is member and isinstance(split, Split) and split.kind == "fold"
        ]
        model, held_rows = refits[0] if refits else (member.fold_models[-1], held_rows)
        components += member.weighted(model, weight)
    return components, held_rows


def _split_predictions(selected: Selected, fitted: _ByPurpose) -> Iterator[SplitPredictions]:
    """Each from the members that were fitted for it."""
    by_split: dict[Split, list[tuple[Floats, float]]] = defaultdict(list)
    for (member, split), own in fitted.items():
        if isinstance(split, Split) and own.predictions is not None:
            predicted = member.scale * own.predictions + member.shift
            by_split[split].append((predicted, selected.weights[member]))
    for split, pairs in by_split.items():
        predictions, weights = zip(*pairs, strict=True)
        yield SplitPredictions(split, np.average(predictions, axis=0, weights=weights))
