"""From cross-validated candidates to a weighted ensemble of them."""

from dataclasses import replace

import numpy as np

from fitline.inference.compiled import Flags, Floats
from fitline.learning.auto.budget import ITERATIVE
from fitline.learning.auto.portfolio import family_of
from fitline.learning.auto.sizing import encoding_params, is_long
from fitline.learning.auto.weights import nested_bias_factor, nested_shift, nested_weights
from fitline.learning.data.arrays import Data
from fitline.learning.final.refit import Fit, Selected
from fitline.learning.regressors.auto import Auto
from fitline.learning.results import Candidate, Member
from fitline.learning.selection.candidates import CVResult, candidate_key
from fitline.learning.selection.metrics import FoldScorer, loss_of
from fitline.learning.selection.nested import row_losses

_WEIGHT_FOR_MORE = 0.1
# A member must lower the loss by this share for each second that it takes to predict a row, which
# is 0.15% for 10 µs. Its call is charged too, since that is most of the time for a lone row.
_PRICE_A_SECOND, _CALL_SECONDS = 150, 4e-6
# Where this much of the target is noise, averaging the folds' models beats one more fit.
_NOISY_R2 = 0.95
_MIN_AVERAGED_FOLDS, _MAX_AVERAGING_SECONDS = 4, 6e-5


def as_member(result: CVResult, data: Data) -> CVResult:
    """With its encoding among its parameters, and moved to what the job predicts."""
    encoding, quantile = result.encoding, data.objective.quantile
    if (predictions := result.predictions) is not None:
        if quantile is None and encoding.target_transform:
            factor, predictions = nested_bias_factor(predictions, data)
            result = replace(result, scale=factor)
        elif quantile is not None and encoding.objective:
            shift, predictions = nested_shift(predictions, quantile, data)
            result = replace(result, shift=shift)
    candidate, params = result.candidate, result.regressor.given | encoding_params(encoding)
    if predictions is not None and predictions is not result.predictions:
        candidate = _scored(candidate, predictions, data)
    candidate = candidate.model_copy(update={"params": params})
    return replace(result, candidate=candidate, predictions=predictions)


class Ensemble:
    def __init__(self, results: list[CVResult], data: Data, first: "Ensemble | None" = None):
        """`first` is that of the first round, whose weights called in the other candidates."""
        self._results, self._data = results, data
        self._families = np.array([family_of(each.regressor) for each in results])
        self._weights, self._fold_weights, self.predictions = nested_weights(
            np.array([each.out_of_fold for each in results]),
            data,
            first.allowed(results) if first else None,
            _PRICE_A_SECOND * np.array(list(map(_serving_seconds, results))),
        )
        order = np.argsort(-self._weights)[: np.count_nonzero(self._weights)]
        self.weights = {results[index]: float(self._weights[index]) for index in order}
        unscored = Candidate(key=candidate_key(Auto()), regressor=Auto.name, params={})
        self.candidate = _scored(unscored, self.predictions, data)
        rows = data.folds.held_out_rows
        self.loss = float(row_losses(self.predictions[rows], rows, data).mean())

    @property
    def useful(self) -> list[CVResult]:
        """The candidates that it or any fold gives a weight."""
        is_weighed = (self._weights > 0) | self._fold_weights.any(axis=0)
        return [self._results[index] for index in np.flatnonzero(is_weighed)]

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
        members = [_described(member, weight) for member, weight in self.weights.items()]
        metrics = self.candidate.metrics
        return Selected(self.weights, metrics, self.predictions, fits, members, self._averaged())

    def _averaged(self) -> set[CVResult]:
        """The heaviest members that vary from fit to fit, while serving them stays quick."""
        cv, averaged, seconds = self.candidate.metrics.cv, set[CVResult](), 0.0
        if cv is None or (cv.r2 or 0) >= _NOISY_R2 or self._data.folds.method == "time":
            return averaged
        for member in self.weights:
            varies = member.regressor.name in ITERATIVE
            more = len(member.fold_models) * _serving_seconds(member)
            is_quick = seconds + more <= _MAX_AVERAGING_SECONDS
            if varies and is_quick and len(member.fold_models) >= _MIN_AVERAGED_FOLDS:
                averaged.add(member)
                seconds += more
        return averaged

    def _called(self, weights: Floats) -> set[str]:
        families: set[str] = set(self._families.tolist())
        heavy = {each for each in families if self._total(weights, each) >= _WEIGHT_FOR_MORE}
        return heavy if is_long(self._data) else heavy | {"gaussian_process"}

    def _total(self, weights: Floats, family: str) -> float:
        return float(weights[self._families == family].sum())


def _serving_seconds(member: CVResult) -> float:
    return member.row_seconds + _CALL_SECONDS


def _scored(candidate: Candidate, predictions: Floats, data: Data) -> Candidate:
    scorer = FoldScorer(data, [data.folds.split(fold)[1] for fold in range(len(data.folds))])
    metrics = scorer(predictions[scorer.rows])
    loss = loss_of(metrics, data.request.metric)
    return candidate.model_copy(update={"metrics": metrics, "loss": loss})


def _described(member: CVResult, weight: float) -> Member:
    candidate, cv = member.candidate, member.candidate.metrics.cv
    params = candidate.params | ({"bias_factor": member.scale} if member.scale != 1 else {})
    params |= {"shift": member.shift} if member.shift else {}
    return Member(
        regressor=candidate.regressor, params=params, weight=weight, cv_rmse=cv and cv.rmse
    )
