"""From cross-validated candidates to a weighted ensemble of them."""

from dataclasses import replace

import numpy as np

from fitline.inference.compiled import Flags, Floats
from fitline.learning.auto.portfolio import encoding_params, family_of, is_long
from fitline.learning.auto.weights import nested_bias_factor, nested_weights
from fitline.learning.data.arrays import Data
from fitline.learning.final.refit import Fit, Selected
from fitline.learning.regressors.auto import Auto
from fitline.learning.results import Candidate, Member
from fitline.learning.selection.candidates import CVResult, candidate_key
from fitline.learning.selection.metrics import FoldScorer, loss_of

_WEIGHT_FOR_MORE = 0.12
# Where this much of the target is noise, averaging the folds' models beats one more fit.
_NOISY_R2 = 0.95
_MAX_AVERAGED_ROUNDS, _MIN_AVERAGED_FOLDS = 400, 4


def as_member(result: CVResult, data: Data) -> CVResult:
    """With its encoding among its parameters, and lifted to the mean if it fitted a median."""
    candidate, params = result.candidate, result.regressor.given | encoding_params(result.encoding)
    is_transformed = result.encoding.target_transform is not None
    if result.predictions is not None and is_transformed and data.objective.is_for_the_mean:
        factor, predictions = nested_bias_factor(result.predictions, data)
        candidate = _scored(candidate, predictions, data)
        result = replace(result, predictions=predictions, scale=factor)
    return replace(result, candidate=candidate.model_copy(update={"params": params}))


class Ensemble:
    def __init__(self, results: list[CVResult], data: Data, first: "Ensemble | None" = None):
        """`first` is that of the first round, whose weights called in the other candidates."""
        self._results, self._data = results, data
        self._families = np.array([family_of(each.regressor) for each in results])
        allowed = first.allowed(results) if first else None
        self._weights, self._fold_weights, self.predictions = nested_weights(
            np.array([each.out_of_fold for each in results]), data, allowed
        )
        order = np.argsort(-self._weights)[: np.count_nonzero(self._weights)]
        self.weights = {results[index]: float(self._weights[index]) for index in order}
        unscored = Candidate(key=candidate_key(Auto()), regressor=Auto.name, params={})
        self.candidate = _scored(unscored, self.predictions, data)

    def called_families(self) -> list[str]:
        """Those that any fold's weights call for more of, the heaviest first."""
        called = {family for each in self._fold_weights for family in self._called(each)}
        return sorted(sorted(called), key=lambda family: -self._total(self._weights, family))

    def allowed(self, results: list[CVResult]) -> Flags:
        """For each fold, the candidates that would have been tried without a look at its rows."""
        return np.array(
            [
                [each in self._results or family_of(each.regressor) in called for each in results]
                for called in map(self._called, self._fold_weights)
            ]
        )

    def selected(self, fits: list[Fit]) -> Selected:
        metrics, folds = self.candidate.metrics, self._data.folds
        is_noisy = metrics.cv is not None and (metrics.cv.r2 or 0) < _NOISY_R2
        averages = is_noisy and folds.method != "time"
        averaged = set(filter(_is_worth_averaging, self.weights)) if averages else set()
        members = [_described(member, weight) for member, weight in self.weights.items()]
        return Selected(self.weights, metrics, self.predictions, fits, members, averaged)

    def _called(self, weights: Floats) -> set[str]:
        families: set[str] = set(self._families.tolist())
        heavy = {each for each in families if self._total(weights, each) >= _WEIGHT_FOR_MORE}
        return heavy if is_long(self._data) else heavy | {"gaussian_process"}

    def _total(self, weights: Floats, family: str) -> float:
        return float(weights[self._families == family].sum())


def _scored(candidate: Candidate, predictions: Floats, data: Data) -> Candidate:
    scorer = FoldScorer(data, [data.folds.split(fold)[1] for fold in range(len(data.folds))])
    metrics = scorer(predictions[scorer.rows])
    loss = loss_of(metrics, data.request.metric)
    return candidate.model_copy(update={"metrics": metrics, "loss": loss})


def _described(member: CVResult, weight: float) -> Member:
    candidate, cv = member.candidate, member.candidate.metrics.cv
    params = candidate.params | ({"bias_factor": member.scale} if member.scale != 1 else {})
    return Member(
        regressor=candidate.regressor, params=params, weight=weight, cv_rmse=cv and cv.rmse
    )


def _is_worth_averaging(member: CVResult) -> bool:
    """Whether it varies from fit to fit, and is quick enough to serve several times over."""
    varies = member.regressor.name in ("gradient_boosting", "neural_network")
    is_quick = getattr(member.regressor, "n_estimators", 0) <= _MAX_AVERAGED_ROUNDS
    return varies and is_quick and len(member.fold_models) >= _MIN_AVERAGED_FOLDS
