"""What a request asks to have tried: each regressor with its checked parameters and search."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

from pydantic import ValidationError

from fitline.errors import BadInput, quoted, suggest
from fitline.inference.warps import TargetScale
from fitline.learning.data import Data
from fitline.learning.encoding import encoded_width, indicator_counts
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.request import MOST_CANDIDATES, Contender, Params, Range, Space, Strategy
from fitline.learning.steps import fit_warp
from fitline.learning.traps import check_domains

DEFAULT_TRIALS = 30


@dataclass(frozen=True)
class Contest:
    """The search for one regressor's best parameters."""

    kind: type[Regressor]
    fixed: Params
    space: Space
    strategy: Strategy
    trials: int
    size: Size

    def candidate(self, point: Params) -> Regressor:
        return _validated(self.kind, self.fixed | point)

    def grid(self) -> Iterator[Params]:
        """Every combination of the lists, with each range's two ends."""
        axes = [self._ends(name) for name in self.space]
        return (dict(zip(self.space, values, strict=True)) for values in itertools.product(*axes))

    def is_whole(self, name: str, span: Range) -> bool:
        """Whether a range is of whole numbers. From 0 to 1 is a fraction where both are taken."""
        types = _types_of(self.kind.model_fields[name].annotation)
        has_whole_ends = span.low >= 1 and span.low.is_integer() and span.high.is_integer()
        return int in types and (float not in types or has_whole_ends)

    @property
    def cost(self) -> float:
        """Roughly the core-seconds of one fold of the whole search."""
        costs: dict[str, float] = {}
        for point in (points := list(itertools.islice(self.grid(), MOST_CANDIDATES))):
            candidate = self.candidate(point)
            batch = batch_key(candidate)
            costs[batch] = max(costs.get(batch, 0), candidate.cost(self.size))
        return sum(costs.values()) * self.trials / len(points)

    def _ends(self, name: str) -> list[Any]:
        axis = self.space[name]
        if not isinstance(axis, Range):
            return axis
        if not self.is_whole(name, axis):
            return [axis.low, axis.high]
        if math.ceil(axis.low) > axis.high:
            raise BadInput("bad_search", f"search.{name}: the range holds no whole number.")
        return [math.ceil(axis.low), math.floor(axis.high)]


def batch_key(candidate: Regressor) -> str:
    """The same for candidates that one sweep can score."""
    return candidate.name + candidate.model_dump_json(exclude=set(candidate.swept))


def make_contest(contender: Contender, data: Data) -> Contest:
    kind = REGRESSORS.get(contender.regressor)
    if kind is None:
        hint = suggest(contender.regressor, REGRESSORS)
        raise BadInput(
            "unknown_regressor", f"There is no regressor {quoted(contender.regressor)}. {hint}"
        )
    fixed, space = contender.params or {}, contender.search or {}
    for name in (fixed.keys() | space.keys()) - kind.model_fields.keys():
        hint = suggest(name, kind.model_fields)
        raise BadInput(
            "unknown_parameter", f"'{kind.name}' has no parameter {quoted(name)}. {hint}"
        )
    for name in fixed.keys() & space.keys():
        raise BadInput(
            "bad_search", f"{quoted(name)} is in both params and search. Keep it in one."
        )

    contest = Contest(kind, fixed, space, "grid", 1, Size(0, 0, 0))
    size = _size(data, contest.candidate(next(contest.grid())))
    if contender.params is None and contender.search is None:
        space = _workable(kind, kind.default_search(size), size)
    contest = _with_strategy(replace(contest, space=space, size=size), data)
    for point in itertools.islice(contest.grid(), MOST_CANDIDATES):
        contest.candidate(point).check(size)
    return contest


def _size(data: Data, candidate: Regressor) -> Size:
    style, request = candidate.style(), data.request
    check_domains(data, style, candidate.name)
    target = data.target[data.training_rows]
    warp, power = fit_warp(request.transforms.get(request.target, style.target_transform), target)
    spread = 1.0 if style.target == "standard" else TargetScale(warp, power).apply(target).std()
    return Size(
        rows=data.folds.fewest_training_rows,
        width=encoded_width(data, style),
        target_std=float(spread) or 1.0,
        features=tuple(feature.name for feature in data.schema.features),
        indicators=indicator_counts(data, style),
        mean_weight=1.0 if data.weights is None else float(data.weights[data.training_rows].mean()),
    )


def _workable(kind: type[Regressor], space: Space, size: Size) -> Space:
    """A default search without the values that this table is too small or too wide for."""

    def works(point: Params) -> bool:
        try:
            _validated(kind, point).check(size)
        except BadInput:
            return False
        return True

    return {
        name: axis if isinstance(axis, Range) else [v for v in axis if works({name: v})] or axis[:1]
        for name, axis in space.items()
    }


def _with_strategy(contest: Contest, data: Data) -> Contest:
    request = data.request
    ranges = [name for name, axis in contest.space.items() if isinstance(axis, Range)]
    strategy = request.strategy or ("bayes" if ranges else "grid")
    if ranges and strategy == "grid":
        raise BadInput(
            "bad_search",
            f"search.{ranges[0]} is a range, and a grid needs lists. "
            "List the values, or use the strategy bayes, random or halving.",
        )
    points = math.prod(len(axis) for axis in contest.space.values() if isinstance(axis, list))
    is_exhaustive = strategy == "grid" or (
        strategy == "halving" and not ranges and not request.trials
    )
    if is_exhaustive and points > MOST_CANDIDATES:
        raise BadInput(
            "search_too_large",
            f"The grid for '{contest.kind.name}' has {points:,} points, and the limit is "
            f"{MOST_CANDIDATES:,}. Shorten the lists, or use the strategy random or bayes.",
        )
    trials = points if is_exhaustive else request.trials or DEFAULT_TRIALS
    if not ranges and trials >= points:
        # Nothing is left to choose, so every point is tried.
        trials, strategy = points, "halving" if strategy == "halving" else "grid"
    return replace(contest, strategy=strategy, trials=trials)


def _validated(kind: type[Regressor], params: Params) -> Regressor:
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        faults = error.errors()
        name = str(faults[0]["loc"][0]) if faults[0]["loc"] else None
        reasons = dict.fromkeys(
            fault["msg"].removeprefix("Value error, ")
            for fault in faults
            if fault["loc"][:1] == faults[0]["loc"][:1]
        )
        what = f"{name} = {quoted(params.get(name))}" if name else "these parameters"
        detail = f"'{kind.name}' cannot take {what}: {'; or '.join(reasons).rstrip('.')}."
        raise BadInput("bad_parameter", detail) from None


def _types_of(annotation: Any) -> set[Any]:
    inner = (_types_of(each) for each in get_args(annotation) if annotation != list[int])
    return {annotation} if isinstance(annotation, type) else set().union(*inner)
