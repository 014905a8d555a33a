"""The models that `auto` tries, each sized to the table and to its share of the time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from fitline.learning.auto.outlook import Outlook
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.encoding import encoded_width
from fitline.learning.preprocessing.options import SMOOTH, TREES, EncodingOptions
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.selection.metrics import ABSOLUTE_METRICS

# Most tables are learnt once the learning rate times the rounds has reached this.
_USUAL_DISTANCE = 45
# More would gain little, and every round is a tree to walk for each row served.
_MAX_ROUNDS = 2500
_LONG_ROWS = 4000
_MAX_SMOOTH_COLUMNS = 300
_MAX_NEIGHBOUR_COLUMNS = 40
_MAX_EXACT_ROWS = 3500
_MAX_PIECED_COLUMNS = 90
_ONE_SCALE = "constant * matern"
_SMOOTHER = "constant * matern(nu=2.5)"
_TWO_SCALES = "constant * matern(nu=2.5) + constant(0.05) * matern(nu=0.5)"


@dataclass(frozen=True)
class Member:
    family: str
    """Members of a family make like errors, so one that does well calls in the others."""
    regressor: Regressor
    encoding: EncodingOptions
    seconds: float
    """The core-seconds that it is expected to take over all folds."""
    trend: EncodingOptions | None = None
    """It learns what a ridge fit in this style leaves."""


class Roster:
    """Members for one table. `seconds` is the core time for all of them on all folds."""

    def __init__(self, data: Data, outlook: Outlook, seconds: float) -> None:
        self._data, self._outlook = data, outlook
        self._rows, self._folds = data.folds.min_training_rows, len(data.folds)
        self._a_fold = seconds / self._folds
        self._is_long = is_long(data)
        self._trees = replace(TREES, periods=outlook.periods)
        self._smooth = replace(
            SMOOTH, target="standard", softens_tails=True, periods=outlook.periods
        )
        self._compact = replace(self._smooth, categories="means")

    def first(self) -> list[Member]:
        """One or two of each family, the most often useful first."""
        leaves = int(np.clip(self._rows**0.5 / 2, 8, 255))
        leaf = int(np.clip(self._rows // 300, 2, 20))
        usual = {"num_leaves": leaves, "min_child_samples": leaf, "subsample": 0.8}
        varied = {"num_leaves": max(leaves // 2, 12), "min_child_samples": 2, "subsample": 0.6}
        members = [
            *self._boosting(0.28, evened=False, colsample_bynode=0.5, reg_lambda=1, **usual),
            *self._process(0.16, _ONE_SCALE, evened=True),
            *self._network(0.14, evened=False, pieces=8),
            *self._forest(0.1),
            *self._local(0.08, evened=True, nu=0.5, n_neighbors=32),
            *self._boosting(0.18, evened=True, colsample_bynode=0.25, reg_lambda=3, **varied),
            *self._network(0.08, evened=False, pieces=1),
            *self._splines(evened=False),
        ]
        if self._outlook.evener:
            members += self._splines(evened=True)
        return members

    def second(self, families: list[str], seconds: float, longest: float) -> list[Member]:
        """Other members of these families, in turns, as far as the time goes."""
        chosen: list[Member] = []
        for member in chain(*zip_longest(*map(self._more, families))):
            left = 1.2 * seconds - sum(each.seconds for each in chosen)
            if member and member.seconds <= min(longest, left):
                chosen.append(member)
        return chosen

    def restored(self, name: str, params: dict[str, Any]) -> Member:
        """The member that a stored model lists with this regressor and these parameters."""
        family, encoding = {
            "gradient_boosting": ("boosting", self._trees),
            "extra_trees": ("forest", self._trees),
            "gaussian_process": ("process", self._compact),
            "neural_network": ("network", self._network_style()),
            "ridge": ("splines", self._smooth),
        }[name]
        encoding = replace(
            encoding,
            target_transform=params.get("target_transform"),
            pieces=params.get("pieces", 1),
        )
        own = {key: params[key] for key in params.keys() & REGRESSORS[name].model_fields}
        return self._member(family, name, encoding, **own)

    def _more(self, family: str) -> list[Member]:
        if family == "boosting":
            leaf = int(np.clip(self._rows // 200, 2, 20))
            stumpy = {"num_leaves": 5 if not self._is_long else 12, "min_child_samples": leaf}
            random = {"num_leaves": int(np.clip(self._rows**0.5 / 2, 12, 127)), "extra_trees": True}
            return [
                *self._boosting(0.2, evened=True, colsample_bytree=0.7, pace=1.6, **stumpy),
                *self._boosting(
                    0.2, evened=False, min_child_samples=2, reg_lambda=2, pace=1.4, **random
                ),
            ]
        if family == "process":
            # With a length for each stretch of a column, it can matter in one and not in another.
            pieces = min(_MAX_PIECED_COLUMNS // encoded_width(self._data, self._compact), 10)
            pieced = (
                self._process(0.2, _ONE_SCALE, evened=False, pieces=pieces) if pieces > 2 else ()
            )
            kernel = _SMOOTHER if self._is_long else _TWO_SCALES
            return [*self._process(0.4, kernel, evened=False), *pieced]
        if family == "network":
            return [*self._network(0.35, evened=True, pieces=1 + 3 * self._is_long, is_wide=True)]
        if family == "local":
            return [*self._local(0.15, evened=False, nu=1.5, n_neighbors=48)]
        return []

    def _boosting(
        self, share: float, evened: bool, pace: float = 1.0, **params: Any
    ) -> Iterator[Member]:
        """The slowest learning rate that the time allows."""
        encoding = self._evened(self._trees, evened and self._outlook.trend is None)
        if self._data.request.metric in ABSOLUTE_METRICS:
            params["objective"] = "huber" if not evened else "l1"
        a_round = self._cost("gradient_boosting", encoding, n_estimators=1000, **params) / 1000
        affordable = share * self._a_fold / a_round
        slowest = pace * float(np.clip(1.5 / self._a_fold / self._folds, 0.015, 0.04))
        rate = float(f"{np.clip(_USUAL_DISTANCE / affordable, slowest, 0.25):.2g}")
        rounds = int(min(150 / rate, _MAX_ROUNDS))
        member = self._member(
            "boosting",
            "gradient_boosting",
            encoding,
            n_estimators=rounds,
            learning_rate=rate,
            **params,
        )
        expected = min(affordable, _USUAL_DISTANCE / rate) * a_round * self._folds
        yield replace(member, seconds=expected)

    def _forest(self, share: float) -> Iterator[Member]:
        params = {"max_features": 0.6, "min_samples_leaf": 1 + self._rows // 6000}
        if self._data.matrix.shape[1] > 30:
            params["max_features"] = 0.3
        a_tree = self._cost("extra_trees", self._trees, n_estimators=100, **params) / 100
        if (trees := min(int(share * self._a_fold / a_tree), 120)) >= 12:
            yield self._member("forest", "extra_trees", self._trees, n_estimators=trees, **params)

    def _process(
        self, share: float, kernel: str, evened: bool, pieces: int = 1
    ) -> Iterator[Member]:
        """Half of its time goes to the kernel's numbers, and half to as many points as fit."""
        encoding = replace(self._evened(self._compact, evened), pieces=pieces)
        if (width := encoded_width(self._data, encoding)) > _MAX_SMOOTH_COLUMNS:
            return
        seconds, tunings = share * self._a_fold * self._folds, len(tuning_groups(self._data))
        tuning_rows = int(np.clip((seconds / 2 / tunings / 1.2e-6) ** 0.5, 300, 1500))
        kernel = f"{kernel} + constant({1 / width:.3g}) * linear"
        params: dict[str, Any] = {"kernel": kernel, "tuning_rows": tuning_rows, "max_iter": 40}
        for points in (_MAX_EXACT_ROWS, 2500, 1600, 1100, 700, 400, 200):
            solving = self._cost(
                "gaussian_process", encoding, inducing_points=points, optimizer=None
            )
            if solving <= max(seconds / 2 / self._folds, 0.05):
                member = self._member(
                    "process", "gaussian_process", encoding, inducing_points=points, **params
                )
                tuning = member.seconds / self._folds - solving
                yield replace(member, seconds=tuning * tunings + solving * self._folds)
                return

    def _local(self, share: float, evened: bool, nu: float, n_neighbors: int) -> Iterator[Member]:
        encoding = self._evened(self._compact, evened)
        if self._rows < 800 or encoded_width(self._data, encoding) > _MAX_NEIGHBOUR_COLUMNS:
            return
        kernel = f"constant * matern(nu={nu}) + constant"
        params = {"kernel": kernel, "n_neighbors": n_neighbors, "tuning_rows": 1500, "max_iter": 30}
        member = self._member("local", "gaussian_process", encoding, **params)
        if member.seconds < 4 * share * self._a_fold * self._folds:
            yield member

    def _network(
        self, share: float, evened: bool, pieces: int, is_wide: bool = False
    ) -> Iterator[Member]:
        encoding = self._evened(self._network_style(), evened)
        if encoded_width(self._data, encoding) * pieces <= 2 * _MAX_SMOOTH_COLUMNS:
            encoding = replace(encoding, pieces=pieces)
        layers = [128, 64] if pieces > 1 else [128, 64, 64]
        # A small table needs a strong penalty unless it has little noise, so both are tried.
        alpha = 0.003 if self._is_long else 0.1 if pieces > 1 else 0.02 if not is_wide else 0.3
        params: dict[str, Any] = {
            "hidden_layer_sizes": [192, 128, 64] if is_wide and self._is_long else layers,
            "alpha": alpha,
            "batch_size": int(np.clip(self._rows // 50, 32, 128)),
            "learning_rate_init": 0.003 if is_wide else 0.005,
        }
        an_epoch = self._cost("neural_network", encoding, max_iter=1, **params)
        most = 150 if is_wide and self._is_long else int(np.clip(120_000 // self._rows, 50, 100))
        fewest = 8 if self._rows < 100_000 else 2
        if (epochs := min(int(share * self._a_fold / an_epoch), most)) >= fewest:
            yield self._member("network", "neural_network", encoding, max_iter=epochs, **params)

    def _network_style(self) -> EncodingOptions:
        is_wide = encoded_width(self._data, self._smooth) > _MAX_SMOOTH_COLUMNS / 2
        return self._compact if is_wide else self._smooth

    def _splines(self, evened: bool) -> Iterator[Member]:
        encoding = replace(self._evened(self._smooth, evened), pieces=6)
        member = self._member("splines", "ridge", encoding)
        # Its penalty is searched before it is fitted, and most of the work is encoding, twice.
        if (seconds := 4 * member.seconds) < 0.15 * self._a_fold * self._folds:
            yield replace(member, seconds=seconds)

    def _evened(self, encoding: EncodingOptions, evened: bool) -> EncodingOptions:
        return replace(encoding, target_transform=self._outlook.evener) if evened else encoding

    def _member(self, family: str, name: str, encoding: EncodingOptions, **params: Any) -> Member:
        seconds = self._cost(name, encoding, **params) * self._folds
        trend = None if family == "splines" or encoding.target_transform else self._outlook.trend
        if trend and trend.only and not encoding.is_for_trees:
            encoding = replace(encoding, held=trend.only)
        return Member(family, REGRESSORS[name].model_validate(params), encoding, seconds, trend)

    def _cost(self, name: str, encoding: EncodingOptions, **params: Any) -> float:
        size = Size(self._rows, encoded_width(self._data, encoding), 1.0)
        return REGRESSORS[name].model_validate(params).cost(size)


def is_long(data: Data) -> bool:
    return data.folds.min_training_rows > _LONG_ROWS


def tuning_groups(data: Data) -> list[list[int]]:
    """Folds that share a kernel's numbers, which are fitted on rows that none of them holds out."""
    folds = list(range(len(data.folds)))
    if data.folds.method == "time" or len(data.training_rows) < 1500:
        return [[fold] for fold in folds]
    if np.mean(data.folds.labels < 0) > 0.3:
        return [folds]
    return [folds[: len(folds) // 2], folds[len(folds) // 2 :]]
