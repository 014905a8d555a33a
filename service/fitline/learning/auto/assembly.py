"""From the members' trials to one model: weigh them, refit them, and describe the blend."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.learning.auto.members import Member
from fitline.learning.auto.trials import Trial, fit_member, predict, with_params
from fitline.learning.auto.weights import blend
from fitline.learning.data import Data
from fitline.learning.finishing import forward_split
from fitline.learning.fitting import Fitted
from fitline.learning.parallel import lanes_for, run_uneven_tasks
from fitline.learning.regressors.base import Description
from fitline.learning.report import Finding, train_scores
from fitline.learning.request import Params
from fitline.learning.results import Member as MemberSummary
from fitline.learning.results import Metrics
from fitline.learning.scoring import scorer_for

# The forward error is measured on the leading members alone, and on quicker versions of them.
_FORWARD_WEIGHT = 0.6
_FORWARD_EFFORT = 0.35
# Where this much of the target is noise, averaging the folds' models beats one more fit.
_NOISY_R2 = 0.95
_FORWARD_SCORE_ROWS = 2000


@dataclass(frozen=True)
class Refit:
    trial: Trial
    member: Member
    rows: Ints
    purpose: str
    seconds: float


class Blend:
    def __init__(self, trials: list[Trial], data: Data) -> None:
        weights, self.predictions = blend(np.array([trial.predictions for trial in trials]), data)
        self.weights = {
            trials[at]: float(weights[at]) for at in np.argsort(-weights) if weights[at]
        }
        self.metrics = metrics_of(self.predictions, data)
        self._data = data
        self._refits: dict[tuple[Trial, str], list[Fitted]] = {}

    def family_weights(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for trial, weight in self.weights.items():
            totals[trial.member.family] = totals.get(trial.member.family, 0) + weight
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def wanted_refits(self) -> list[Refit]:
        """Most needed first."""
        data, wanted = self._data, []
        fold_rows = len(data.folds.split(len(data.folds) - 1)[0])

        def want(trial: Trial, rows: Ints, purpose: str, effort: float = 1.0) -> None:
            growth = len(rows) / fold_rows
            member = _resized(trial.member, effort * math.sqrt(growth), effort)
            wanted.append(
                Refit(trial, member, rows, purpose, trial.fit_seconds * effort * growth**1.5)
            )

        if split := forward_split(data):
            before = np.cumsum([0, *self.weights.values()])
            for trial in [
                t for t, w in zip(self.weights, before, strict=False) if w < _FORWARD_WEIGHT
            ]:
                want(trial, split[0], "forward", _FORWARD_EFFORT if trial.fit_seconds > 0.3 else 1)
        is_refitted = data.request.test is not None and data.request.test.refit
        for trial in sorted(
            self.weights, key=lambda trial: trial.fit_seconds / self.weights[trial]
        ):
            if is_refitted:
                want(trial, np.arange(len(data.target)), "kept")
            elif fold_rows < 0.95 * len(data.training_rows):
                want(trial, data.training_rows, "tested")
        return wanted

    def refit(self, until: float, cores: int, width: int) -> None:
        """Make as many of the wanted fits as there is time for, each on the least busy core."""
        loads = [0.0] * lanes_for(self._data, cores, width)
        chosen: list[Refit] = []
        for refit in self.wanted_refits():
            tried = sorted([*chosen, refit], key=lambda each: -each.seconds)
            loads = [0.0] * len(loads)
            for each in tried:
                loads[loads.index(min(loads))] += each.seconds
            if refit.purpose != "tested" or time.time() + max(loads) <= until:
                chosen = tried
        tasks = [partial(fit_member, each.member, each.rows, until + 0.3) for each in chosen]
        for each, fits in zip(
            chosen, run_uneven_tasks(tasks, self._data, cores, width), strict=True
        ):
            self._refits[each.trial, each.purpose] = fits

    def finding(self) -> Finding:
        data = self._data
        tested = [fit for trial in self.weights for fit in self._fits(trial, "tested")]
        is_refitted = any(purpose == "kept" for _, purpose in self._refits)
        kept = (
            [fit for trial in self.weights for fit in self._fits(trial, "kept")]
            if is_refitted
            else tested
        )
        witness = [f for t, w in self.weights.items() for f in _weighted(t.folds[-1], w * t.gain)]
        parts = tuple(fit.part for fit in tested)
        return Finding(
            regressor="auto",
            params={},
            fits=kept,
            tested=parts,
            description=Description(),
            metrics=self.metrics.model_copy(update={"train": train_scores(parts, data)}),
            predictions=self.predictions,
            witness=(tuple(fit.part for fit in witness), data.folds.split(len(data.folds) - 1)[1]),
            forward=self._forward(),
            members=[
                MemberSummary(
                    regressor=trial.member.regressor.name,
                    params=params_of(trial.member),
                    weight=weight,
                    cv_rmse=(cv := metrics_of(trial.predictions, data).cv) and cv.rmse,
                )
                for trial, weight in self.weights.items()
            ],
        )

    def _fits(self, trial: Trial, purpose: str) -> list[Fitted]:
        """A member's share of the model: its refit, the average of its folds' models, or both."""
        folds = trial.folds if self._data.folds.method != "time" else trial.folds[-1:]
        weight = self.weights[trial] * trial.gain
        averaged = [fit for fits in folds for fit in fits]
        if (refit := self._refits.get((trial, purpose))) is None:
            return _weighted(averaged, weight / len(folds))
        is_noisy = self.metrics.cv is not None and (self.metrics.cv.r2 or 0) < _NOISY_R2
        if (
            purpose == "tested"
            and is_noisy
            and len(folds) >= 4
            and trial.member.family in ("boosting", "network")
        ):
            return _weighted(refit, weight / 2) + _weighted(averaged, weight / 2 / len(folds))
        return _weighted(refit, weight)

    def _forward(self) -> tuple[Ints, Floats] | None:
        fitted = {
            trial: fits for (trial, purpose), fits in self._refits.items() if purpose == "forward"
        }
        if not fitted or not (split := forward_split(self._data)):
            return None
        total = sum(self.weights[trial] for trial in fitted)
        fits = [
            f for t, own in fitted.items() for f in _weighted(own, t.gain * self.weights[t] / total)
        ]
        latest = split[1][:: 1 + len(split[1]) // _FORWARD_SCORE_ROWS]
        return latest, predict(fits, latest, self._data)


def metrics_of(predictions: Floats, data: Data) -> Metrics:
    held = [data.folds.split(fold)[1] for fold in range(len(data.folds))]
    scores = [
        scorer_for(data, rows)(predictions[rows]) for rows in (data.folds.held_out_rows, *held)
    ]
    return Metrics(cv=scores[0], folds=scores[1:])


def params_of(member: Member) -> Params:
    """The regressor's parameters, and what else sets this member apart."""
    extras: Params = {
        "target_transform": member.style.target_transform,
        "pieces": member.style.pieces if member.style.pieces > 1 else None,
        "after_trend": member.trend is not None or None,
    }
    return member.regressor.given | {name: value for name, value in extras.items() if value}


def _resized(member: Member, length: float, effort: float) -> Member:
    """More rows take more rounds of boosting. Less `effort` takes fewer and longer steps."""
    given = member.regressor.model_dump()
    if member.family == "boosting":
        rate = min(given["learning_rate"] / effort, 0.5)
        return with_params(
            member, n_estimators=math.ceil(given["n_estimators"] * length), learning_rate=rate
        )
    if member.family in ("forest", "network"):
        name = "n_estimators" if member.family == "forest" else "max_iter"
        return with_params(member, **{name: math.ceil(given[name] * effort)})
    if member.family == "process" and effort < 1:
        return with_params(member, inducing_points=given["inducing_points"] // 2)
    return member


def _weighted(fits: list[Fitted], weight: float) -> list[Fitted]:
    return [replace(fit, part=replace(fit.part, weight=weight)) for fit in fits]
