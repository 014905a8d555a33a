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


def planned_trials(space: SearchSpace) -> int:
    """How many times candidates will be scored."""
    if space.strategy == "halving":
        return sum(count for count, _ in _halving_schedule(space))
    return space.trials


def _all_at_once(space: SearchSpace, seed: int) -> Rounds:
    yield Round(_points(space, seed))


def _halving(space: SearchSpace, seed: int) -> Rounds:
    points = _points(space, seed)
    for count, share in _halving_schedule(space):
        points = points[:count]
        losses = yield Round(points, share)
        points = [points[index] for index in np.argsort(losses, kind="stable")]


def _halving_schedule(space: SearchSpace) -> list[tuple[int, float]]:
    """(candidates, share of the rows) for each round."""
    room = min(space.trials / 2, space.size.rows / _MIN_HALVING_ROWS)
    cuts = int(math.log(max(room, 1), HALVING_FACTOR) + 1e-9)
    return [
        (math.ceil(space.trials / HALVING_FACTOR**cut), HALVING_FACTOR ** float(cut - cuts))
        for cut in range(cuts + 1)
    ]


def _bayes(space: SearchSpace, seed: int) -> Rounds:
    import optuna
    from optuna import distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    axes: dict[str, distributions.BaseDistribution] = {}
    for name, axis in space.axes.items():
        if not isinstance(axis, Range):
            axes[name] = distributions.CategoricalDistribution(range(len(axis)))
        elif space.is_whole(name, axis):
            axes[name] = distributions.IntDistribution(
                math.ceil(axis.low), int(axis.high), log=axis.log
            )
        else:
            axes[name] = distributions.FloatDistribution(axis.low, axis.high, log=axis.log)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_BAYES_TRIALS)
    study = optuna.create_study(sampler=sampler)

    def point(drawn: dict[str, int]) -> Params:
        lists = {name: axis for name, axis in space.axes.items() if isinstance(axis, list)}
        return {
            name: lists[name][value] if name in lists else value for name, value in drawn.items()
        }

    left, count = space.trials, _RANDOM_BAYES_TRIALS
    while left:
        trials = [study.ask(axes) for _ in range(min(count, left))]
        losses = yield Round([point(trial.params) for trial in trials])
        for trial, loss in zip(trials, losses, strict=True):
            study.tell(trial, loss)
        left, count = left - len(trials), _BAYES_TRIALS_A_ROUND


def _points(space: SearchSpace, seed: int) -> list[Params]:
    """The whole grid, or as many different random points as there are trials."""
    sizes = [len(axis) if isinstance(axis, list) else math.inf for axis in space.axes.values()]
    if space.trials >= math.prod(sizes):
        return list(space.grid())
    random = np.random.default_rng(seed)
    points: dict[str, Params] = {}
    for _ in range(20 * space.trials):
        point = {name: _draw(space, name, random) for name in space.axes}
        points[repr(point)] = point
        if len(points) == space.trials:
            break
    return list(points.values())


def _draw(space: SearchSpace, name: str, random: np.random.Generator) -> Value:
    axis = space.axes[name]
    if not isinstance(axis, Range):
        return axis[random.integers(len(axis))]
    is_whole = space.is_whole(name, axis)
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
