"""A candidate of each family, sized to the table and to its share of the time."""

from dataclasses import replace
from typing import Any

import numpy as np

from fitline.learning.auto.patterns import find_patterns
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import NAMED_OBJECTIVES, SQUARED_ERROR
from fitline.learning.preprocessing.columns import encoded_width
from fitline.learning.preprocessing.construction import max_pairs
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
_MAX_NEIGHBOUR_COLUMNS = 50
_MAX_KERNEL_SPLINE_COLUMNS = 90
_INDUCING_POINTS = (4500, 2500, 1600, 1100, 700, 400, 200)
_MIN_ROWS_FOR_NEIGHBOURS = 800
# A member's `params` list these options of its encoding, under these names.
_LISTED = {
    "target_transform": "target_transform",
    "pieces": "spline_segments",
    "logs": "logs",
    "constructed": "n_constructed",
}


def encoding_params(encoding: EncodingOptions) -> Params:
    """What sets a candidate's encoding apart, as it is listed beside its own parameters."""
    params: Params = {
        name: value
        for name, option in _LISTED.items()
        if (value := getattr(encoding, option)) != getattr(EncodingOptions, option)
    }
    params |= {"after_trend": True} if encoding.trend else {}
    return params | ({"loss": encoding.objective.name} if encoding.objective else {})


def is_long(data: Data) -> bool:
    return data.folds.min_training_rows > _LONG_ROWS


class Sizer:
    """For one table. `seconds` is the core time for all its candidates on all folds.

    A `share` is of that time, and `transformed` suits a skewed target. None means that the
    candidate does not suit the job or cannot be afforded.
    """

    def __init__(self, data: Data, seconds: float) -> None:
        self._data, self.patterns = data, find_patterns(data)
        self.rows, self._folds = data.folds.min_training_rows, len(data.folds)
        self._tunings = len(tuning_groups(data.folds))
        self._seconds, self._a_fold = seconds, seconds / self._folds
        self._trees = replace(TREES, periods=self.patterns.periods)
        self._smooth = replace(
            SMOOTH, target="standard", softens_tails=True, periods=self.patterns.periods
        )
        self._compact = replace(self._smooth, categories="means")
        is_wide = encoded_width(data, self._smooth) > _MAX_SMOOTH_COLUMNS / 2
        self._for_networks = self._compact if is_wide else self._smooth

    def restored(self, member: Member) -> Batch:
        """A stored ensemble's member, with the hyperparameters that it was given."""
        params: dict[str, Any] = member.params
        encoding = {
            "gaussian_process": self._compact,
            "neural_network": self._for_networks,
            "ridge": self._smooth,
        }.get(member.regressor, self._trees)
        options = {option: params[name] for name, option in _LISTED.items() if name in params}
        encoding = replace(encoding, objective=NAMED_OBJECTIVES.get(params.get("loss")), **options)
        return self._batch(stored_regressor(member.regressor, params), encoding)

    def boosting(
        self, share: float, params: dict[str, Any], pace: float = 1.0, **options: Any
    ) -> Batch:
        """The slowest learning rate that the time allows."""
        encoding = self._encoding(self._trees, **options)
        if self._data.request.monotone:
            # With columns drawn for each split, LightGBM constrains more than it needs to.
            params = params | {"colsample_bynode": 1.0, "colsample_bytree": 0.6}
        a_round = self._cost(EarlyStoppingBoosting(n_estimators=1000, **params), encoding) / 1000
        affordable = share * self._a_fold / a_round
        slowest = pace * float(np.clip(1.5 / self._seconds, 0.02, 0.04))
        rate = float(f"{np.clip(_USUAL_DISTANCE / affordable, slowest, 0.25):.2g}")
        rounds = int(min(150 / rate, _MAX_ROUNDS))
        boosting = EarlyStoppingBoosting(n_estimators=rounds, learning_rate=rate, **params)
        expected = min(affordable, _USUAL_DISTANCE / rate) * a_round * self._folds
        return replace(self._batch(boosting, encoding), seconds=expected)

    def forest(self, share: float, params: dict[str, Any], **options: Any) -> Batch | None:
        if (encoding := self._least_squares(self._trees, **options)) is None:
            return None
        a_tree = self._cost(ExtraTrees(n_estimators=100, **params), encoding) / 100
        trees = min(int(share * self._a_fold / a_tree), 120)
        forest = ExtraTrees(n_estimators=max(trees, 1), **params)
        return self._batch(forest, encoding) if trees >= 12 else None

    def process(self, share: float, kernel: str, **options: Any) -> Batch | None:
        """Half of its time goes to the hyperparameters, and half to as many points as fit."""
        if (encoding := self._for_kernels(_MAX_SMOOTH_COLUMNS, **options)) is None:
            return None
        seconds = share * self._seconds
        a_cell = 6e-7 * (1 + kernel.count("matern"))
        tuning_rows = int(np.clip((seconds / 2 / self._tunings / a_cell) ** 0.5, 300, 1500))
        kernel = f"{kernel} + constant({1 / encoded_width(self._data, encoding):.3g}) * linear"
        params: dict[str, Any] = {"kernel": kernel, "tuning_rows": tuning_rows, "max_iter": 40}
        for points in _INDUCING_POINTS:
            process = SharedKernelProcess(inducing_points=points, **params)
            if self._solving_cost(process, encoding) <= max(seconds / 2 / self._folds, 0.05):
                return self._kernel_batch(process, encoding)
        return None

    def local_kernel(
        self, share: float, kernel: str, n_neighbors: int, **options: Any
    ) -> Batch | None:
        encoding = self._for_kernels(_MAX_NEIGHBOUR_COLUMNS, **options)
        if encoding is None or self.rows < _MIN_ROWS_FOR_NEIGHBOURS:
            return None
        seconds = share * self._seconds
        process = SharedKernelProcess(
            kernel=f"{kernel} + constant",
            n_neighbors=n_neighbors,
            tuning_rows=int(np.clip(2500 * seconds / self._tunings, 1000, 10_000)),
            max_iter=54,
        )
        batch = self._kernel_batch(process, encoding)
        return batch if batch.seconds < 4 * seconds else None

    def network(
        self, share: float, params: dict[str, Any], spline_segments: int, **options: Any
    ) -> Batch | None:
        if self._data.request.monotone:
            return None
        encoding = self._encoding(self._for_networks, **options)
        encoding = self._with_splines(encoding, spline_segments, 2 * _MAX_SMOOTH_COLUMNS)
        params = {"activation": "hardswish", "alpha": 0.0, "learning_rate_init": 0.01} | params
        params["batch_size"] = int(np.clip(self.rows // 50, 32, 128))
        an_epoch = self._cost(NeuralNetwork(max_iter=1, **params), encoding)
        # Where these would take too long, the learning rate falls by the clock instead.
        epochs = min(int(1.5 * share * self._a_fold / an_epoch), 200)
        if epochs < (8 if self.rows < 100_000 else 2):
            return None
        return self._batch(NeuralNetwork(max_iter=epochs, **params), encoding)

    def splines(self, **options: Any) -> Batch | None:
        encoding = self._encoding(self._smooth, spline_segments=6, **options)
        batch = self._batch(RidgeCV(), encoding)
        # Most of the work is the encoding, which a regressor's cost leaves out.
        seconds = 4 * batch.seconds
        return replace(batch, seconds=seconds) if seconds < 0.15 * self._seconds else None

    def _encoding(
        self, base: EncodingOptions, transformed: bool = False, **options: Any
    ) -> EncodingOptions:
        """For a regressor that can fit any objective."""
        encoding, patterns = replace(base, **options), self.patterns
        count = min(encoding.n_constructed, max_pairs(self._data))
        encoding = replace(encoding, n_constructed=count)
        if not transformed or self._data.objective.power or (base.is_for_trees and patterns.trend):
            return encoding
        if patterns.log_link:
            return replace(encoding, objective=patterns.log_link)
        return replace(encoding, target_transform=patterns.target_transform)

    def _least_squares(
        self, base: EncodingOptions, transformed: bool = False, **options: Any
    ) -> EncodingOptions | None:
        """For a regressor that fits only the mean, and takes no constraint."""
        request, objective = self._data.request, self._data.objective
        encoding = self._encoding(base, **options)
        if request.monotone:
            return None
        if objective == SQUARED_ERROR:
            transform = self.patterns.target_transform if transformed else None
            return replace(encoding, target_transform=transform)
        encoding = replace(encoding, objective=SQUARED_ERROR)
        if not objective.is_for_the_mean:
            # It is shifted to the quantile afterwards, in the target's own units.
            return None if request.target in request.transforms else encoding
        if base.is_for_trees:
            return encoding
        # Under a log link a prediction must be positive, as an average of targets is already.
        return replace(encoding, target_transform="log") if self._data.target.min() > 0 else None

    def _for_kernels(
        self, max_width: int, spline_segments: int = 1, **options: Any
    ) -> EncodingOptions | None:
        encoding = self._least_squares(self._compact, **options)
        if encoding is None or encoded_width(self._data, encoding) > max_width:
            return None
        return self._with_splines(encoding, spline_segments, _MAX_KERNEL_SPLINE_COLUMNS)

    def _with_splines(
        self, encoding: EncodingOptions, segments: int, max_width: int
    ) -> EncodingOptions:
        """With as many of these segments as the width allows."""
        options = (replace(encoding, spline_segments=count) for count in range(segments, 1, -1))
        return next((e for e in options if encoded_width(self._data, e) <= max_width), encoding)

    def _batch(self, regressor: Regressor, encoding: EncodingOptions) -> Batch:
        size, trend = self._size(encoding), self.patterns.trend
        is_on_own_scale = not (encoding.target_transform or size.objective.power)
        # Splines carry a trend forward by themselves.
        if trend and regressor.name != "ridge" and is_on_own_scale:
            clipped = () if encoding.is_for_trees else trend.only or ()
            encoding = replace(encoding, trend=trend, clipped_times=clipped)
        seconds = regressor.cost(size) * self._folds
        return Batch([regressor], encoding, seconds, size, is_for_ensemble=True)

    def _kernel_batch(self, process: SharedKernelProcess, encoding: EncodingOptions) -> Batch:
        solving = self._solving_cost(process, encoding)
        tuning = self._cost(process, encoding) - solving
        seconds = tuning * self._tunings + solving * self._folds
        return replace(self._batch(process, encoding), seconds=seconds)

    def _solving_cost(self, process: SharedKernelProcess, encoding: EncodingOptions) -> float:
        return self._cost(process.model_copy(update={"optimizer": None}), encoding)

    def _cost(self, regressor: Regressor, encoding: EncodingOptions) -> float:
        return regressor.cost(self._size(encoding))

    def _size(self, encoding: EncodingOptions) -> Size:
        width, objective = encoded_width(self._data, encoding), self._data.objective
        return Size(self.rows, width, target_std=1.0, objective=encoding.objective or objective)
