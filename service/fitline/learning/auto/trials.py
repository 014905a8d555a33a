"""Cross-validate one member, and fit it again on more rows."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import weighted_sum
from fitline.learning.auto.members import Member, tuning_groups
from fitline.learning.auto.outlook import fit_trend
from fitline.learning.auto.weights import nested_choice, nested_gain
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.regressors.trees.gradient_boosting import GradientBoosting
from fitline.learning.regressors.trees.lightgbm_trees import GrowingBooster
from fitline.learning.selection.fitting import Fitted, fit_sample
from fitline.learning.selection.metrics import ABSOLUTE_METRICS

_ALPHAS = (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000)
# A round of boosting counts as better only where it cuts the error by this share.
_LEAST_GAIN = 2e-4


@dataclass(frozen=True, eq=False)
class Trial:
    member: Member
    """With what was learnt of its parameters, such as its number of rounds."""
    predictions: Floats
    """Out of fold, and NaN for rows that no fold holds out."""
    folds: list[list[Fitted]]
    """Each fold's model, as fits whose predictions add up."""
    fit_seconds: float
    """How long one fold's fit took."""
    gain: float = 1.0
    """Undoing a log gives a median, which this factor lifts to a mean."""


@np.errstate(all="ignore")
def try_member(
    member: Member, until: float, latest: float, data: Data, threads: int
) -> Trial | None:
    """A member that can cut its fits short does so to end by `until`, on the wall clock.

    None where it cannot end even by `latest`.
    """
    run = {"boosting": _try_boosting, "splines": _try_ridge}.get(member.family, _try_plainly)
    trial = run(member, until, latest, data, threads)
    if trial is None or not np.isfinite(trial.predictions[data.folds.held_out_rows]).all():
        return None
    if member.encoding.target_transform and data.request.metric not in ABSOLUTE_METRICS:
        gain, predictions = nested_gain(trial.predictions, data)
        return replace(trial, predictions=predictions, gain=gain)
    return trial


@np.errstate(all="ignore")
def fit_member(member: Member, rows: Ints, until: float, data: Data, threads: int) -> list[Fitted]:
    trend, encoded = _prepared(member, rows, until, data, threads)
    if not isinstance(member.regressor, GradientBoosting):
        return [*trend, fit_sample(member.regressor, encoded)]
    booster = GrowingBooster(member.regressor.settings(encoded), encoded)
    while booster.rounds < member.regressor.n_estimators and (
        time.time() < until or not booster.rounds
    ):
        booster.grow(min(5, member.regressor.n_estimators - booster.rounds))
    return [*trend, booster.fitted(booster.rounds)]


def with_params(member: Member, **params: object) -> Member:
    return replace(member, regressor=member.regressor.model_copy(update=params))


def predict(fits: list[Fitted], rows: Ints, data: Data) -> Floats:
    return weighted_sum([fit.component for fit in fits], data.matrix[rows])


def _prepared(
    member: Member, rows: Ints, until: float, data: Data, threads: int
) -> tuple[list[Fitted], EncodedData]:
    """The member's trend, if it has one, and the rows that it is to learn from."""
    trend = []
    if member.trend is not None:
        trend = [fit_trend(member.trend, rows, data)]
        data = replace(data, target=data.target - weighted_sum([trend[0].component], data.matrix))
    return trend, replace(
        encode(data, rows, member.encoding, threads), is_served=False, until=until
    )


def _try_plainly(
    member: Member, until: float, latest: float, data: Data, threads: int
) -> Trial | None:
    predictions, folds, seconds = np.full(len(data.training_rows), np.nan), [], 0.0
    for settled, group in _tuned(member, until, data, threads):
        for fold in group:
            start, left = time.time(), len(data.folds) - fold
            if start + seconds * left * 0.7 > latest:
                return None
            rows, held = data.folds.split(fold)
            folds.append(fit_member(settled, rows, start + (until - start) / left, data, threads))
            seconds = time.time() - start
            predictions[held] = predict(folds[-1], held, data)
    return Trial(settled, predictions, folds, seconds)


def _tuned(
    member: Member, until: float, data: Data, threads: int
) -> Iterator[tuple[Member, list[int]]]:
    """Folds, each with the member as it is to be fitted there.

    A kernel's numbers are the costly part of a Gaussian process. They are shared between folds,
    but never fitted on a row that those folds hold out, which would flatter the member.
    """
    if member.regressor.name != "gaussian_process":
        yield member, list(range(len(data.folds)))
        return
    groups = tuning_groups(data)
    for index, group in enumerate(groups):
        rows = reduce(np.intersect1d, (data.folds.split(fold)[0] for fold in group))
        soon = time.time() + 0.6 * (until - time.time()) / (len(groups) - index)
        tuner = with_params(member, inducing_points=10)
        *_, tuned = fit_member(tuner, some_of(rows, 100_000), soon, data, threads)
        yield with_params(member, kernel=tuned.estimator.kernel_, optimizer=None), group


def _try_ridge(
    member: Member, until: float, latest: float, data: Data, threads: int
) -> Trial | None:
    weight = 1.0 if data.weights is None else data.weights.mean()
    ridges = [with_params(member, alpha=alpha * weight) for alpha in _ALPHAS]
    options = np.full((len(ridges), len(data.training_rows)), np.nan)
    for fold in range(len(data.folds)):
        rows, held = data.folds.split(fold)
        encoded = encode(data, rows, member.encoding, threads, served=False)
        X_test = encoded.encoder.apply(data.matrix[held])
        swept = member.regressor.sweep([ridge.regressor for ridge in ridges], encoded, X_test)
        options[:, held] = encoded.target.inverse(swept)
    scored = data.folds.held_out_rows
    best, predictions = nested_choice(options[:, scored], scored, data)
    trial = _try_plainly(ridges[best], until, latest, data, threads)
    return trial and replace(trial, predictions=predictions)


def _try_boosting(
    member: Member, until: float, latest: float, data: Data, threads: int
) -> Trial | None:
    """All folds grow in step, and stop together once their pooled error has stopped falling."""
    regressor, start = member.regressor, time.time()
    assert isinstance(regressor, GradientBoosting)
    boosters, trends, helds = [], [], []
    base = np.full(len(data.training_rows), np.nan)
    for fold in range(len(data.folds)):
        if time.time() > latest:
            return None
        rows, held = data.folds.split(fold)
        trend, encoded = _prepared(member, rows, until, data, threads)
        boosters.append(GrowingBooster(regressor.settings(encoded), encoded, data.matrix[held]))
        base[held] = predict(trend, held, data)
        trends.append(trend)
        helds.append(held)

    scored = np.concatenate(helds)
    power = 2 if regressor.objective == "l2" else 1
    stops: list[int] = []
    options, least, best, rounds, a_round = [], np.inf, 0, 0, 0.0
    while rounds < min(regressor.n_estimators, 1.25 * best + 3 / regressor.learning_rate):
        # Storing the trees takes about a tenth as long as growing them.
        now = time.time()
        affordable = (until - now - 0.1 * (now - start)) / a_round if a_round else 3
        if (step := int(min(max(8, rounds // 16), affordable))) < 1:
            break
        options.append(base[scored] + np.concatenate([booster.grow(step) for booster in boosters]))
        stops.append(rounds := rounds + step)
        a_round = (time.time() - now) / step
        loss = np.average(
            np.abs(options[-1] - data.target[scored]) ** power, weights=data.weights_of(scored)
        )
        if loss < least * (1 - _LEAST_GAIN):
            least, best = loss, rounds
    chosen, predictions = nested_choice(np.array(options), scored, data)
    seconds = (time.time() - start) / len(boosters) * stops[chosen] / rounds
    folds = [[*trend, b.fitted(stops[chosen])] for trend, b in zip(trends, boosters, strict=True)]
    return Trial(with_params(member, n_estimators=stops[chosen]), predictions, folds, 1.1 * seconds)
