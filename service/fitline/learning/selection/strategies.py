"""How a search chooses its candidates.

A strategy is a generator. It yields a round of candidates, and is sent their losses.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from fitline.learning.request import Params, Range, Strategy, Value
from fitline.learning.selection.search_space import SearchSpace

HALVING_FACTOR = 3
# Scores from fewer rows than this say little about the whole table.
_MIN_HALVING_ROWS = 200
_RANDOM_BAYES_TRIALS = 8
# Fixed, and not the core count, so that a seed gives the same search on any machine.
_BAYES_TRIALS_A_ROUND = 2


@dataclass(frozen=True)
class Round:
    points: list[Params]
    share: float = 1.0
    """Of each fold's training rows."""


Rounds = Generator[Round, list[float], None]


def planned_trials(search_space: SearchSpace) -> int:
    """How many times candidates will be scored."""
    if search_space.strategy == "halving":
        return sum(count for count, _ in _halving_schedule(search_space))
    return search_space.trials


def _all_at_once(search_space: SearchSpace, seed: int) -> Rounds:
    yield Round(_points(search_space, seed))


def _halving(search_space: SearchSpace, seed: int) -> Rounds:
    points = _points(search_space, seed)
    for count, share in _halving_schedule(search_space):
        points = points[:count]
        losses = yield Round(points, share)
        points = [points[index] for index in np.argsort(losses, kind="stable")]


def _halving_schedule(search_space: SearchSpace) -> list[tuple[int, float]]:
    """(candidates, share of the rows) for each round."""
    room = min(search_space.trials / 2, search_space.size.rows / _MIN_HALVING_ROWS)
    cuts = int(math.log(max(room, 1), HALVING_FACTOR) + 1e-9)
    return [
        (math.ceil(search_space.trials / HALVING_FACTOR**cut), HALVING_FACTOR ** float(cut - cuts))
        for cut in range(cuts + 1)
    ]


def _bayes(search_space: SearchSpace, seed: int) -> Rounds:
    import optuna
    from optuna import distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    axes: dict[str, distributions.BaseDistribution] = {}
    for name, axis in search_space.space.items():
        if not isinstance(axis, Range):
            axes[name] = distributions.CategoricalDistribution(range(len(axis)))
        elif search_space.is_whole(name, axis):
            axes[name] = distributions.IntDistribution(
                math.ceil(axis.low), int(axis.high), log=axis.log
            )
        else:
            axes[name] = distributions.FloatDistribution(axis.low, axis.high, log=axis.log)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_BAYES_TRIALS)
    study = optuna.create_study(sampler=sampler)

    def point(drawn: dict[str, int]) -> Params:
        lists = {name: axis for name, axis in search_space.space.items() if isinstance(axis, list)}
        return {
            name: lists[name][value] if name in lists else value for name, value in drawn.items()
        }

    left, count = search_space.trials, _RANDOM_BAYES_TRIALS
    while left:
        trials = [study.ask(axes) for _ in range(min(count, left))]
        losses = yield Round([point(trial.params) for trial in trials])
        for trial, loss in zip(trials, losses, strict=True):
            study.tell(trial, loss)
        left, count = left - len(trials), _BAYES_TRIALS_A_ROUND


def _points(search_space: SearchSpace, seed: int) -> list[Params]:
    """The whole grid, or as many different random points as there are trials."""
    sizes = [
        len(axis) if isinstance(axis, list) else math.inf for axis in search_space.space.values()
    ]
    if search_space.trials >= math.prod(sizes):
        return list(search_space.grid())
    random = np.random.default_rng(seed)
    points: dict[str, Params] = {}
    for _ in range(20 * search_space.trials):
        point = {name: _draw(search_space, name, random) for name in search_space.space}
        points[repr(point)] = point
        if len(points) == search_space.trials:
            break
    return list(points.values())


def _draw(search_space: SearchSpace, name: str, random: np.random.Generator) -> Value:
    axis = search_space.space[name]
    if not isinstance(axis, Range):
        return axis[random.integers(len(axis))]
    is_whole = search_space.is_whole(name, axis)
    low, high = (math.ceil(axis.low), int(axis.high) + 1) if is_whole else (axis.low, axis.high)
    share = random.random()
    value = low ** (1 - share) * high**share if axis.log else low * (1 - share) + high * share
    return math.floor(value) if is_whole else value


STRATEGIES: dict[Strategy, Callable[[SearchSpace, int], Rounds]] = {
    "grid": _all_at_once,
    "random": _all_at_once,
    "halving": _halving,
    "bayes": _bayes,
}
