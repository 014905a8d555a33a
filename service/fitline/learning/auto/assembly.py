"""From the members' trials to one model: weigh them, refit them, and describe the blend."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.predictor import within
from fitline.learning.auto.members import Member, is_long
from fitline.learning.auto.trials import Trial, fit_member, predict, with_params
from fitline.learning.auto.weights import blend
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.holdouts import Split, SplitPredictions, extra_splits
from fitline.learning.final.report import Finding, train_scores
from fitline.learning.regressors.base import Description
from fitline.learning.request import Params
from fitline.learning.results import Member as MemberSummary
from fitline.learning.results import Metrics
from fitline.learning.selection.cross_validation import scorer_for
from fitline.learning.selection.fitting import Fitted
from fitline.learning.selection.parallel import lanes_for, run_uneven_tasks

# The extra splits are fitted with the leading members alone, and with quicker versions of them.
_SPLIT_WEIGHT = 0.6
_SPLIT_EFFORT = 0.35
_MAX_SPLIT_ROWS, _MAX_SCORED_ROWS = 30_000, 2000
_WEIGHT_FOR_MORE = 0.12
# Where this much of the target is noise, averaging the folds' models beats one more fit.
_NOISY_R2 = 0.95
_MAX_AVERAGED_ROUNDS = 400
_LESSER_EFFORTS = (1.0, 0.8, 0.6)
# On a long table the members were sized by the time, so a refit may use whatever is left of it.
_GREATER_EFFORTS = (1.4, 2.0)
_LONG_ROWS = 10_000
_EFFORT_PARAMETERS = {"forest": "n_estimators", "network": "max_iter", "process": "inducing_points"}

Purpose = Literal["tested", "kept"] | Split
"""The model that test rows are scored by, the one refitted with them, or an extra split's."""


@dataclass(frozen=True)
class Refit:
    trial: Trial
    rows: Ints
    purpose: Purpose
    growth: float
    """Its rows over a fold's."""
    effort: float = 1.0

    @property
    def _lengthening(self) -> float:
        return math.sqrt(max(self.growth, 1))

    @property
    def seconds(self) -> float:
        return float(self.trial.fit_seconds * self.effort * self.growth * self._lengthening)

    @property
    def member(self) -> Member:
        """More rows take more rounds of boosting. More effort takes more and shorter steps."""
        member = self.trial.member
        given = member.regressor.model_dump()
        if member.family == "boosting":
            rounds = math.ceil(given["n_estimators"] * self.effort * self._lengthening)
            rate = min(given["learning_rate"] / self.effort, 0.5)
            return with_params(member, n_estimators=rounds, learning_rate=rate)
        if name := _EFFORT_PARAMETERS.get(member.family):
            return with_params(member, **{name: math.ceil(given[name] * self.effort)})
        return member


class Blend:
    def __init__(self, trials: list[Trial], data: Data, first: "Blend | None" = None) -> None:
        """`first` is the blend of the first round, whose weights called in the other trials."""
        self._trials, self._data, self._splits = trials, data, extra_splits(data)
        members = np.array([trial.predictions for trial in trials])
        weights, self._nested_weights, predictions = blend(
            members, data, first.allowed(trials) if first else None
        )
        self.predictions = within(data.bounds, predictions)
        self.weights = {
            trials[at]: float(weights[at]) for at in np.argsort(-weights) if weights[at]
        }
        self.metrics = metrics_of(self.predictions, data)
        self._refits: dict[tuple[Trial, Purpose], list[Fitted]] = {}

    def called_families(self) -> list[str]:
        """Those that any fold's weights call for more of, the heaviest first."""
        weights = np.array([self.weights.get(trial, 0) for trial in self._trials])
        called = {family for each in self._nested_weights for family in self._called(each)}
        return sorted(sorted(called), key=lambda family: -self._total(weights, family))

    def allowed(self, trials: list[Trial]) -> Flags:
        """For each fold, the trials that would have been made without a look at its rows."""
        return np.array(
            [
                [trial in self._trials or trial.member.family in called for trial in trials]
                for called in map(self._called, self._nested_weights)
            ]
        )

    def _called(self, weights: Floats) -> set[str]:
        families = {trial.member.family for trial in self._trials}
        heavy = {each for each in families if self._total(weights, each) >= _WEIGHT_FOR_MORE}
        return heavy if is_long(self._data) else heavy | {"process"}

    def _total(self, weights: Floats, family: str) -> float:
        return float(weights @ [trial.member.family == family for trial in self._trials])

    def wanted_refits(self) -> list[Refit]:
        """Most needed first."""
        data, wanted = self._data, []
        fold_rows = len(data.folds.split(len(data.folds) - 1)[0])

        def want(trial: Trial, rows: Ints, purpose: Purpose, effort: float = 1.0) -> None:
            wanted.append(Refit(trial, rows, purpose, len(rows) / fold_rows, effort))

        for split in self._splits:
            covered, rows = 0.0, some_of(split.rows, _MAX_SPLIT_ROWS)
            for trial, weight in self.weights.items():
                if covered < _SPLIT_WEIGHT:
                    want(trial, rows, split, _SPLIT_EFFORT if trial.fit_seconds > 0.3 else 1)
                covered += weight
        is_refitted = data.request.test is not None and data.request.test.refit
        for trial in sorted(self.weights, key=lambda each: each.fit_seconds / self.weights[each]):
            if is_refitted:
                want(trial, np.arange(len(data.target)), "kept")
            elif fold_rows < 0.95 * len(data.training_rows):
                want(trial, data.training_rows, "tested")
        return wanted

    def refit(self, until: float, cores: int, width: int) -> None:
        """Make the wanted fits, each with the effort that there is time for."""
        lanes, seconds = lanes_for(self._data, cores, width), until - time.time()
        chosen: list[Refit] = []
        for refit in self.wanted_refits():
            lesser = [replace(refit, effort=refit.effort * share) for share in _LESSER_EFFORTS]
            fitting = [each for each in lesser if _span([*chosen, each], lanes) <= seconds]
            # A member without a refit is served by its folds' models, which never saw test rows.
            chosen += fitting[:1] or (lesser[-1:] if refit.purpose != "tested" else [])
        for effort in _GREATER_EFFORTS if len(self._data.training_rows) > _LONG_ROWS else ():
            for index, refit in enumerate(chosen):
                gains_by_effort = refit.trial.member.family in ("network", "boosting")
                if gains_by_effort and not isinstance(refit.purpose, Split):
                    tried = [*chosen[:index], replace(refit, effort=effort), *chosen[index + 1 :]]
                    chosen = tried if _span(tried, lanes) <= 0.9 * seconds else chosen
        chosen.sort(key=lambda each: -each.seconds)
        tasks = [partial(fit_member, each.member, each.rows, until + 0.3) for each in chosen]
        results = run_uneven_tasks(tasks, self._data, cores, width)
        for each, fits in zip(chosen, results, strict=True):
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
        fold_model = [
            f for t, w in self.weights.items() for f in _weighted(t.folds[-1], w * t.gain)
        ]
        components = tuple(fit.component for fit in tested)
        return Finding(
            regressor="auto",
            params={},
            fits=kept,
            tested=components,
            description=Description(),
            metrics=self.metrics.model_copy(update={"train": train_scores(components, data)}),
            predictions=self.predictions,
            fold_model=(
                tuple(fit.component for fit in fold_model),
                data.folds.split(len(data.folds) - 1)[1],
            ),
            splits=list(self._split_predictions()),
            members=[
                MemberSummary(
                    regressor=trial.member.regressor.name,
                    params=params_of(trial.member, trial.gain),
                    weight=weight,
                    cv_rmse=(cv := metrics_of(trial.predictions, data).cv) and cv.rmse,
                )
                for trial, weight in self.weights.items()
            ],
        )

    def _fits(self, trial: Trial, purpose: Purpose) -> list[Fitted]:
        """A member's share of the model: its refit, the average of its folds' models, or both."""
        folds = trial.folds if self._data.folds.method != "time" else trial.folds[-1:]
        weight = self.weights[trial] * trial.gain
        averaged = [fit for fits in folds for fit in fits]
        if (refit := self._refits.get((trial, purpose))) is None:
            return _weighted(averaged, weight / len(folds))
        is_noisy = self.metrics.cv is not None and (self.metrics.cv.r2 or 0) < _NOISY_R2
        if purpose == "tested" and is_noisy and len(folds) >= 4 and _is_cheap_to_average(trial):
            return _weighted(refit, weight / 2) + _weighted(averaged, weight / 2 / len(folds))
        return _weighted(refit, weight)

    def _split_predictions(self) -> Iterator[SplitPredictions]:
        for split in self._splits:
            fitted = {t: fits for (t, purpose), fits in self._refits.items() if purpose is split}
            total = sum(self.weights[trial] for trial in fitted)
            fits = [
                fit
                for trial, own in fitted.items()
                for fit in _weighted(own, trial.gain * self.weights[trial] / total)
            ]
            if fits:
                rows = split.held_rows[:: 1 + len(split.held_rows) // _MAX_SCORED_ROWS]
                yield SplitPredictions(split.entity, rows, predict(fits, rows, self._data))


def metrics_of(predictions: Floats, data: Data) -> Metrics:
    held = [data.folds.split(fold)[1] for fold in range(len(data.folds))]
    scores = [
        scorer_for(data, rows)(predictions[rows]) for rows in (data.folds.held_out_rows, *held)
    ]
    return Metrics(cv=scores[0], folds=scores[1:])


def params_of(member: Member, gain: float = 1.0) -> Params:
    """The regressor's parameters, and what else sets this member apart."""
    extras: Params = {
        "target_transform": member.encoding.target_transform,
        "pieces": member.encoding.pieces if member.encoding.pieces > 1 else None,
        "after_trend": member.trend is not None or None,
        "bias_factor": gain if gain != 1 else None,
    }
    return member.regressor.given | {name: value for name, value in extras.items() if value}


def _is_cheap_to_average(trial: Trial) -> bool:
    """Whether a member varies from fit to fit, and is quick enough to serve several times over."""
    rounds = getattr(trial.member.regressor, "n_estimators", 0)
    return trial.member.family in ("boosting", "network") and rounds <= _MAX_AVERAGED_ROUNDS


def _span(refits: list[Refit], lanes: int) -> float:
    """How long they take, where each in turn, longest first, goes to the least busy core."""
    loads = [0.0] * lanes
    for seconds in sorted((refit.seconds for refit in refits), reverse=True):
        loads[loads.index(min(loads))] += seconds
    return max(loads)


def _weighted(fits: list[Fitted], weight: float) -> list[Fitted]:
    return [replace(fit, component=replace(fit.component, weight=weight)) for fit in fits]
