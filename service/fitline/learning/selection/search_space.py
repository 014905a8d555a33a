"""What a request asks to have tried: each regressor with its checked parameters and search."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

from pydantic import ValidationError

from fitline.errors import BadInput, quoted, suggest
from fitline.inference.transforms import TargetTransform
from fitline.learning.data.arrays import Data
from fitline.learning.preprocessing.columns import encoded_width, indicator_counts
from fitline.learning.preprocessing.domains import check_domains
from fitline.learning.preprocessing.terms import learn_transform
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.request import (
    MAX_CANDIDATES,
    Params,
    Range,
    RegressorSpec,
    Space,
    Strategy,
    TrainingRequest,
)

DEFAULT_TRIALS = 30


@dataclass(frozen=True)
class SearchSpace:
    """The search for one regressor's best hyperparameters."""

    kind: type[Regressor]
    fixed: Params
    axes: Space
    strategy: Strategy
    trials: int
    size: Size

    def candidate(self, point: Params) -> Regressor:
        return _validated(self.kind, self.fixed | point)

    def grid(self) -> Iterator[Params]:
        """Every combination of the lists, with each range's two ends."""
        axes = [self._ends(name) for name in self.axes]
        return (dict(zip(self.axes, values, strict=True)) for values in itertools.product(*axes))

    def is_whole(self, name: str, span: Range) -> bool:
        """Whether a range is of whole numbers. From 0 to 1 is a fraction where both are taken."""
        types = _types_of(self.kind.model_fields[name].annotation)
        has_whole_ends = span.low >= 1 and span.low.is_integer() and span.high.is_integer()
        return int in types and (float not in types or has_whole_ends)

    @property
    def cost(self) -> float:
        """Roughly the core-seconds of one fold of the whole search."""
        costs: dict[str, float] = {}
        for point in (points := list(itertools.islice(self.grid(), MAX_CANDIDATES))):
            candidate = self.candidate(point)
            batch = batch_key(candidate)
            costs[batch] = max(costs.get(batch, 0), candidate.cost(self.size))
        return sum(costs.values()) * self.trials / len(points)

    def _ends(self, name: str) -> list[Any]:
        axis = self.axes[name]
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


def make_search_space(spec: RegressorSpec, data: Data) -> SearchSpace:
    kind = REGRESSORS.get(spec.regressor)
    if kind is None:
        hint = suggest(spec.regressor, REGRESSORS)
        raise BadInput(
            "unknown_regressor", f"There is no regressor {quoted(spec.regressor)}. {hint}"
        )
    _check_supported(kind, data.request)
    fixed, axes = spec.params or {}, spec.search or {}
    for name in (fixed.keys() | axes.keys()) - kind.model_fields.keys():
        hint = suggest(name, kind.model_fields)
        raise BadInput(
            "unknown_parameter", f"'{kind.name}' has no parameter {quoted(name)}. {hint}"
        )
    for name in fixed.keys() & axes.keys():
        raise BadInput(
            "bad_search", f"{quoted(name)} is in both params and search. Keep it in one."
        )

    space = SearchSpace(kind, fixed, axes, "grid", 1, Size(0, 0, 0))
    size = _size(data, space.candidate(next(space.grid())))
    if spec.params is None and spec.search is None:
        axes = _workable(kind, kind.default_search(size), size)
    space = _with_strategy(replace(space, axes=axes, size=size), data)
    for point in itertools.islice(space.grid(), MAX_CANDIDATES):
        candidate = space.candidate(point)
        candidate.check(size)
        candidate.check_request(data.request)
    return space


def _check_supported(kind: type[Regressor], request: TrainingRequest) -> None:
    objective = request.objective or "squared_error"

    def can_fit(each: type[Regressor]) -> bool:
        return objective in each.objectives and (each.takes_monotone or not request.monotone)

    if can_fit(kind):
        return
    code, what = "unsupported_monotone", "keep to monotone constraints"
    if objective not in kind.objectives:
        code, what = "unsupported_objective", f"fit the objective '{objective}'"
    others = [f"'{name}'" for name, each in REGRESSORS.items() if name != "mean" and can_fit(each)]
    raise BadInput(code, f"'{kind.name}' cannot {what}. Use one of {', '.join(sorted(others))}.")


def _size(data: Data, candidate: Regressor) -> Size:
    encoding, request = candidate.encoding(), data.request
    check_domains(data, encoding, candidate.name)
    target = data.target[data.training_rows]
    name = request.transforms.get(request.target, encoding.target_transform)
    transform = TargetTransform(*learn_transform(name, target))
    spread = 1.0 if encoding.target == "standard" else transform.apply(target).std()
    return Size(
        rows=data.folds.min_training_rows,
        width=encoded_width(data, encoding),
        target_std=float(spread) or 1.0,
        features=tuple(feature.name for feature in data.schema.features),
        indicators=indicator_counts(data, encoding),
        mean_weight=1.0 if data.weights is None else float(data.weights[data.training_rows].mean()),
        target_mean=float(target.mean()),
        objective=data.objective,
    )


def _workable(kind: type[Regressor], axes: Space, size: Size) -> Space:
    """A default search without the values that this table is too small or too wide for."""

    def works(point: Params) -> bool:
        try:
            _validated(kind, point).check(size)
        except BadInput:
            return False
        return True

    return {
        name: axis if isinstance(axis, Range) else [v for v in axis if works({name: v})] or axis[:1]
        for name, axis in axes.items()
    }


def _with_strategy(space: SearchSpace, data: Data) -> SearchSpace:
    request = data.request
    ranges = [name for name, axis in space.axes.items() if isinstance(axis, Range)]
    strategy = request.strategy or ("bayes" if ranges else "grid")
    if ranges and strategy == "grid":
        raise BadInput(
            "bad_search",
            f"search.{ranges[0]} is a range, and a grid needs lists. "
            "List the values, or use the strategy bayes, random or halving.",
        )
    points = math.prod(len(axis) for axis in space.axes.values() if isinstance(axis, list))
    is_exhaustive = strategy == "grid" or (
        strategy == "halving" and not ranges and not request.trials
    )
    if is_exhaustive and points > MAX_CANDIDATES:
        raise BadInput(
            "search_too_large",
            f"The grid for '{space.kind.name}' has {points:,} points, and the limit is "
            f"{MAX_CANDIDATES:,}. Shorten the lists, or use the strategy random or bayes.",
        )
    trials = points if is_exhaustive else request.trials or DEFAULT_TRIALS
    if not ranges and trials >= points:
        # Nothing is left to choose, so every point is tried.
        trials, strategy = points, "halving" if strategy == "halving" else "grid"
    return replace(space, strategy=strategy, trials=trials)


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
