"""The candidates for an ensemble: a first round of each family, and then random ones."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from fitline.learning.auto.sizing import Sizer, is_long
from fitline.learning.data.arrays import Data
from fitline.learning.regressors.base import Regressor
from fitline.learning.selection.candidates import Batch

_ONE_SCALE = "constant * matern"
_ROUGH = "constant * matern(nu=0.5)"
_TWO_SCALES = "constant * matern(nu=2.5) + constant(0.05) * matern(nu=0.5)"
# With a length for each segment of a column, it can matter in one and not in another.
_KERNEL_ENCODINGS: list[dict[str, Any]] = [
    {"logs": "beside"},
    {"logs": "instead"},
    {"spline_segments": 5},
]
# Larger trees are several times slower to serve.
_MAX_LEAVES = 128
_FIRST_ROUND_SECONDS, _LATER_SHARE = 15, 0.4
# A family that has no new candidate in this many draws has run out.
_MAX_DRAWS = 20


def family_of(regressor: Regressor) -> str:
    """Candidates of a family make like errors, so one that does well calls in the others."""
    return "local_kernel" if getattr(regressor, "n_neighbors", None) else regressor.name


class Portfolio:
    """For one table. `seconds` is the core time for all its candidates on all folds."""

    def __init__(self, data: Data, seconds: float) -> None:
        # With time to spare, it goes further in later rounds, on the families that lead.
        seconds -= _LATER_SHARE * max(seconds - _FIRST_ROUND_SECONDS, 0)
        self._sizer, self._is_long = Sizer(data, seconds), is_long(data)
        self._is_wide, rows = len(data.schema.sources) > 30, self._sizer.rows
        self._leaves = int(np.clip(rows**0.5 / 2, 8, _MAX_LEAVES))
        self._boosted_leaf, self._forest_leaf = min(2 + rows // 400, 20), 1 + rows // 6000
        self._seen: set[str] = set()
        draws: dict[str, Callable[[Random], Batch | None]] = {
            "gradient_boosting": self._random_boosting,
            "extra_trees": self._random_forest,
            "neural_network": self._random_network,
            "gaussian_process": self._random_process,
            "local_kernel": self._random_local_kernel,
        }
        self._more = {
            family: self._new(draw, Random(f"{family} {data.request.seed}"))
            for family, draw in draws.items()
        }

    def first_round(self) -> list[Batch]:
        """One to three of each family."""
        size, leaves = self._sizer, self._leaves
        usual = {"num_leaves": leaves, "min_child_samples": self._boosted_leaf, "subsample": 0.8}
        usual |= {"colsample_bynode": 0.5, "reg_lambda": 1}
        varied = {"num_leaves": max(leaves // 2, 12), "min_child_samples": 2, "subsample": 0.6}
        varied |= {"colsample_bynode": 0.25, "reg_lambda": 3}
        randomised = {"num_leaves": max(leaves // 3, 6), "min_child_samples": 2, "reg_lambda": 2}
        randomised |= {"extra_trees": True}
        forest = {"max_features": 0.3 if self._is_wide else 0.6}
        forest |= {"min_samples_leaf": self._forest_leaf}
        loose = {"hidden_layer_sizes": [128, 64], "weight_decay": 0.05, "dropout": 0.05}
        tight = {"hidden_layer_sizes": [128, 64], "weight_decay": 0.15, "dropout": 0.2}
        kernel, share = (_ONE_SCALE, 0.08) if self._is_long else (_TWO_SCALES, 0.24)
        # Kernels do best on a table that is short and narrow, so they take from the boosters there.
        suits_kernels = not (self._is_long or self._is_wide)
        boosting = 0.32 if suits_kernels else 0.44
        batches = [
            size.boosting(0.45 * boosting, usual, n_constructed=8),
            size.boosting(0.32 * boosting, varied, transformed=True),
            size.boosting(0.23 * boosting, randomised, pace=1.5, transformed=True),
            size.process(0.12, _ONE_SCALE, spline_segments=8) if suits_kernels else None,
            size.process(share, kernel, transformed=True, logs="beside"),
            size.local_kernel(0.1, _ROUGH, 24, transformed=True, logs="instead", n_constructed=16),
            size.local_kernel(0.05, _ROUGH, 24),
            size.network(0.14 if self._is_long else 0.07, loose, 12, n_constructed=8),
            size.network(0.1 if self._is_long else 0.05, tight, 8, transformed=True),
            size.forest(0.07, forest),
            size.splines(),
            size.splines(transformed=True),
        ]
        return list(filter(self._is_new, filter(None, batches)))

    def next_round(self, families: list[str], count: int) -> list[Batch]:
        """At least `count` other candidates of these families, in turns, unless they run out."""
        streams = [self._more[family] for family in families if family in self._more]
        turns = range(math.ceil(count / max(len(streams), 1)))
        return [batch for _ in turns for stream in streams for batch in islice(stream, 1)]

    def _new(self, draw: Callable[[Random], Batch | None], random: Random) -> Iterator[Batch]:
        while True:
            drawn = filter(None, (draw(random) for _ in range(_MAX_DRAWS)))
            if (batch := next(filter(self._is_new, drawn), None)) is None:
                return
            yield batch

    def _is_new(self, batch: Batch) -> bool:
        is_new = (key := batch.key(batch.regressors[0])) not in self._seen
        self._seen.add(key)
        return is_new

    def _random_boosting(self, random: Random) -> Batch:
        leaves = _log_uniform(random, max(self._leaves / 6, 4), 1.5 * self._leaves)
        params: dict[str, Any] = {
            "num_leaves": min(round(leaves), _MAX_LEAVES),
            "min_child_samples": round(_log_uniform(random, 2, 2 * self._boosted_leaf)),
            "subsample": random.choice([0.5, 0.7, 0.9]),
            "colsample_bynode": _log_uniform(random, 0.15, 0.9),
            "reg_lambda": _log_uniform(random, 0.3, 10),
            "extra_trees": random.random() < 0.3,
        }
        return self._sizer.boosting(0.12, params, pace=1.4, **_random_options(random, 0, 8, 16))

    def _random_forest(self, random: Random) -> Batch | None:
        params = {
            "max_features": _log_uniform(random, 0.2, 0.8),
            "min_samples_leaf": self._forest_leaf,
        }
        return self._sizer.forest(0.07, params, **_random_options(random, 0, 0, 8))

    def _random_network(self, random: Random) -> Batch | None:
        layers = [[128, 64], [128, 64, 64], [256, 128, 64] if self._is_long else [64, 64]]
        params = {
            "hidden_layer_sizes": random.choice(layers),
            "weight_decay": _log_uniform(random, 0.03, 0.3),
            "dropout": random.choice([0.0, 0.1, 0.2, 0.3]),
            "learning_rate_init": _log_uniform(random, 0.005, 0.015),
        }
        segments, options = random.choice([1, 6, 12, 20]), _random_options(random, 0, 8, 16)
        share = 0.16 if self._is_long else 0.06
        return self._sizer.network(share, params, segments, logs="beside", **options)

    def _random_process(self, random: Random) -> Batch | None:
        options = random.choice(_KERNEL_ENCODINGS)
        kernel = random.choice([_ONE_SCALE, _ROUGH, _TWO_SCALES])
        return self._sizer.process(0.16, kernel, **options, **_random_options(random, 0, 0, 4))

    def _random_local_kernel(self, random: Random) -> Batch | None:
        kernel = random.choice([_ROUGH, _ROUGH, f"{_ROUGH} + {_ONE_SCALE}"])
        options = _random_options(random, 6, 16, 32) | {"logs": random.choice(["instead", "none"])}
        return self._sizer.local_kernel(0.1, kernel, random.choice([24, 32]), **options)


def _random_options(random: Random, *constructed: int) -> dict[str, Any]:
    return {"transformed": random.random() < 0.5, "n_constructed": random.choice(constructed)}


def _log_uniform(random: Random, low: float, high: float) -> float:
    return float(f"{low * (high / low) ** random.random():.2g}")
