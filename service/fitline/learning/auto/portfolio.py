"""The candidates for an ensemble, each sized to the table and to its share of the time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from fitline.learning.auto.patterns import find_patterns
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.encoding import encoded_width
from fitline.learning.preprocessing.options import SMOOTH, TREES, EncodingOptions
from fitline.learning.regressors import stored_regressor
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.regressors.kernels.gaussian_process import SharedKernelProcess, tuning_groups
from fitline.learning.regressors.linear.penalised import RidgeCV
from fitline.learning.regressors.neural.neural_network import NeuralNetwork
from fitline.learning.regressors.trees.forests import ExtraTrees
from fitline.learning.regressors.trees.gradient_boosting import EarlyStoppingBoosting
from fitline.learning.request import Params
from fitline.learning.results import Member
from fitline.learning.selection.candidates import Batch

# Most tables are learnt once the learning rate times the rounds has reached this.
_USUAL_DISTANCE = 45
# More would gain little, and every round is a tree to walk for each row served.
_MAX_ROUNDS = 2500
_LONG_ROWS = 4000
_MAX_SMOOTH_COLUMNS = 300
_MAX_NEIGHBOUR_COLUMNS = 40
_MAX_EXACT_ROWS = 3500
_MAX_SPLINE_COLUMNS = 90
_ONE_SCALE = "constant * matern"
_SMOOTHER = "constant * matern(nu=2.5)"
_TWO_SCALES = "constant * matern(nu=2.5) + constant(0.05) * matern(nu=0.5)"


def family_of(regressor: Regressor) -> str:
    """Candidates of a family make like errors, so one that does well calls in the others."""
    return "local_kernel" if getattr(regressor, "n_neighbors", None) else regressor.name


def encoding_params(encoding: EncodingOptions) -> Params:
    """What sets a candidate's encoding apart, as it is listed beside its own parameters."""
    params: Params = {
        "target_transform": encoding.target_transform,
        "pieces": encoding.spline_segments > 1 and encoding.spline_segments,
        "after_trend": encoding.trend is not None,
    }
    return {name: value for name, value in params.items() if value}


def is_long(data: Data) -> bool:
    return data.folds.min_training_rows > _LONG_ROWS


class Portfolio:
    """For one table. `seconds` is the core time for all its candidates on all folds.

    A `share` is of that time, and `transformed` fits a skewed target's log or square root.
    """

    def __init__(self, data: Data, seconds: float) -> None:
        self._data, self._patterns = data, find_patterns(data)
        self._rows, self._folds = data.folds.min_training_rows, len(data.folds)
        self._seconds, self._a_fold = seconds, seconds / self._folds
        self._is_long, periods = is_long(data), self._patterns.periods
        self._trees = replace(TREES, periods=periods)
        self._smooth = replace(SMOOTH, target="standard", softens_tails=True, periods=periods)
        self._compact = replace(self._smooth, categories="means")
        is_wide = encoded_width(data, self._smooth) > _MAX_SMOOTH_COLUMNS / 2
        self._for_networks = self._compact if is_wide else self._smooth

    def first_round(self) -> list[Batch]:
        """One or two of each family, the most often useful first."""
        leaves = int(np.clip(self._rows**0.5 / 2, 8, 255))
        leaf = int(np.clip(self._rows // 300, 2, 20))
        usual = {"num_leaves": leaves, "min_child_samples": leaf, "subsample": 0.8}
        varied = {"num_leaves": max(leaves // 2, 12), "min_child_samples": 2, "subsample": 0.6}
        return [
            self._boosting(0.28, transformed=False, colsample_bynode=0.5, reg_lambda=1, **usual),
            *self._process(0.16, _ONE_SCALE, transformed=True),
            *self._network(0.14, transformed=False, segments=8),
            *self._forest(0.1),
            *self._local_kernel(0.08, transformed=True, nu=0.5, n_neighbors=32),
            self._boosting(0.18, transformed=True, colsample_bynode=0.25, reg_lambda=3, **varied),
            *self._network(0.08, transformed=False, segments=1),
            *self._splines(transformed=False),
            *(self._splines(transformed=True) if self._patterns.target_transform else ()),
        ]

    def second_round(self, families: list[str]) -> list[Batch]:
        """Other candidates of these families, in turns."""
        return [each for each in chain(*zip_longest(*map(self._more, families))) if each]

    def restored(self, member: Member) -> Batch:
        """A stored ensemble's member, with the hyperparameters that it was given."""
        params: dict[str, Any] = member.params
        encoding = {
            "gaussian_process": self._compact,
            "neural_network": self._for_networks,
            "ridge": self._smooth,
        }.get(member.regressor, self._trees)
        encoding = replace(
            encoding,
            target_transform=params.get("target_transform"),
            spline_segments=params.get("pieces", 1),
        )
        return self._batch(stored_regressor(member.regressor, params), encoding)

    def _more(self, family: str) -> Iterator[Batch]:
        if family == "gradient_boosting":
            leaf = int(np.clip(self._rows // 200, 2, 20))
            stumpy = {"num_leaves": 5 if not self._is_long else 12, "min_child_samples": leaf}
            yield self._boosting(0.2, transformed=True, colsample_bytree=0.7, pace=1.6, **stumpy)
            random = {"num_leaves": int(np.clip(self._rows**0.5 / 2, 12, 127)), "extra_trees": True}
            yield self._boosting(
                0.2, transformed=False, min_child_samples=2, reg_lambda=2, pace=1.4, **random
            )
        elif family == "gaussian_process":
            kernel = _SMOOTHER if self._is_long else _TWO_SCALES
            yield from self._process(0.4, kernel, transformed=False)
            # With a length for each segment of a column, it can matter in one and not in another.
            segments = min(_MAX_SPLINE_COLUMNS // encoded_width(self._data, self._compact), 10)
            if segments > 2:
                yield from self._process(0.2, _ONE_SCALE, transformed=False, segments=segments)
        elif family == "neural_network":
            segments = 4 if self._is_long else 1
            yield from self._network(0.35, transformed=True, segments=segments, is_wide=True)
        elif family == "local_kernel":
            yield from self._local_kernel(0.15, transformed=False, nu=1.5, n_neighbors=48)

    def _boosting(self, share: float, transformed: bool, pace: float = 1.0, **params: Any) -> Batch:
        """The slowest learning rate that the time allows."""
        encoding = self._encoding(self._trees, transformed and self._patterns.trend is None)
        if not (objective := self._data.objective).is_for_the_mean:
            # Huber's loss is near enough, and learns in fewer rounds.
            params["objective"] = objective.lightgbm_name if transformed else "huber"
        a_round = self._cost(EarlyStoppingBoosting(n_estimators=1000, **params), encoding) / 1000
        affordable = share * self._a_fold / a_round
        slowest = pace * float(np.clip(1.5 / self._seconds, 0.015, 0.04))
        rate = float(f"{np.clip(_USUAL_DISTANCE / affordable, slowest, 0.25):.2g}")
        rounds = int(min(150 / rate, _MAX_ROUNDS))
        boosting = EarlyStoppingBoosting(n_estimators=rounds, learning_rate=rate, **params)
        expected = min(affordable, _USUAL_DISTANCE / rate) * a_round * self._folds
        return replace(self._batch(boosting, encoding), seconds=expected)

    def _forest(self, share: float) -> Iterator[Batch]:
        params: dict[str, Any] = {
            "max_features": 0.3 if len(self._data.schema.sources) > 30 else 0.6,
            "min_samples_leaf": 1 + self._rows // 6000,
        }
        a_tree = self._cost(ExtraTrees(n_estimators=100, **params), self._trees) / 100
        if (trees := min(int(share * self._a_fold / a_tree), 120)) >= 12:
            yield self._batch(ExtraTrees(n_estimators=trees, **params), self._trees)

    def _process(
        self, share: float, kernel: str, transformed: bool, segments: int = 1
    ) -> Iterator[Batch]:
        """Half of its time goes to the hyperparameters, and half to as many points as fit."""
        encoding = replace(self._encoding(self._compact, transformed), spline_segments=segments)
        if (width := encoded_width(self._data, encoding)) > _MAX_SMOOTH_COLUMNS:
            return
        seconds, tunings = share * self._seconds, len(tuning_groups(self._data.folds))
        tuning_rows = int(np.clip((seconds / 2 / tunings / 1.2e-6) ** 0.5, 300, 1500))
        kernel = f"{kernel} + constant({1 / width:.3g}) * linear"
        params: dict[str, Any] = {"kernel": kernel, "tuning_rows": tuning_rows, "max_iter": 40}
        for points in (_MAX_EXACT_ROWS, 2500, 1600, 1100, 700, 400, 200):
            process = SharedKernelProcess(inducing_points=points, **params)
            solving = self._cost(process.model_copy(update={"optimizer": None}), encoding)
            if solving <= max(seconds / 2 / self._folds, 0.05):
                tuning = self._cost(process, encoding) - solving
                expected = tuning * tunings + solving * self._folds
                yield replace(self._batch(process, encoding), seconds=expected)
                return

    def _local_kernel(
        self, share: float, transformed: bool, nu: float, n_neighbors: int
    ) -> Iterator[Batch]:
        encoding = self._encoding(self._compact, transformed)
        if self._rows < 800 or encoded_width(self._data, encoding) > _MAX_NEIGHBOUR_COLUMNS:
            return
        kernel = f"constant * matern(nu={nu}) + constant"
        params: dict[str, Any] = {"n_neighbors": n_neighbors, "tuning_rows": 1500, "max_iter": 30}
        batch = self._batch(SharedKernelProcess(kernel=kernel, **params), encoding)
        if batch.seconds < 4 * share * self._seconds:
            yield batch

    def _network(
        self, share: float, transformed: bool, segments: int, is_wide: bool = False
    ) -> Iterator[Batch]:
        encoding = self._encoding(self._for_networks, transformed)
        if encoded_width(self._data, encoding) * segments <= 2 * _MAX_SMOOTH_COLUMNS:
            encoding = replace(encoding, spline_segments=segments)
        layers = [128, 64] if segments > 1 else [128, 64, 64]
        # A small table needs a strong penalty unless it has little noise, so both are tried.
        alpha = 0.003 if self._is_long else 0.1 if segments > 1 else 0.02 if not is_wide else 0.3
        params: dict[str, Any] = {
            "hidden_layer_sizes": [192, 128, 64] if is_wide and self._is_long else layers,
            "alpha": alpha,
            "batch_size": int(np.clip(self._rows // 50, 32, 128)),
            "learning_rate_init": 0.003 if is_wide else 0.005,
        }
        an_epoch = self._cost(NeuralNetwork(max_iter=1, **params), encoding)
        most = 150 if is_wide and self._is_long else int(np.clip(120_000 // self._rows, 50, 100))
        fewest = 8 if self._rows < 100_000 else 2
        if (epochs := min(int(share * self._a_fold / an_epoch), most)) >= fewest:
            yield self._batch(NeuralNetwork(max_iter=epochs, **params), encoding)

    def _splines(self, transformed: bool) -> Iterator[Batch]:
        encoding = replace(self._encoding(self._smooth, transformed), spline_segments=6)
        batch = self._batch(RidgeCV(), encoding)
        # Most of the work is the encoding, which a regressor's cost leaves out.
        if (seconds := 4 * batch.seconds) < 0.15 * self._seconds:
            yield replace(batch, seconds=seconds)

    def _encoding(self, encoding: EncodingOptions, transformed: bool) -> EncodingOptions:
        transform = self._patterns.target_transform if transformed else None
        return replace(encoding, target_transform=transform)

    def _batch(self, regressor: Regressor, encoding: EncodingOptions) -> Batch:
        size, trend = self._size(encoding), self._patterns.trend
        # Splines carry a trend forward by themselves.
        if trend and regressor.name != "ridge" and not encoding.target_transform:
            clipped = () if encoding.is_for_trees else trend.only or ()
            encoding = replace(encoding, trend=trend, clipped_times=clipped)
        seconds = regressor.cost(size) * self._folds
        return Batch([regressor], encoding, seconds, size, is_for_ensemble=True)

    def _cost(self, regressor: Regressor, encoding: EncodingOptions) -> float:
        return regressor.cost(self._size(encoding))

    def _size(self, encoding: EncodingOptions) -> Size:
        return Size(self._rows, encoded_width(self._data, encoding), target_std=1.0)
