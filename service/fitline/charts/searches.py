"""What a job tried: its regressors side by side, and the error along each searched parameter."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series, Tone
from fitline.charts.formatting import counted, figure
from fitline.errors import BadInput, NotFound, quoted, suggest
from fitline.learning.request import Metric, Value
from fitline.learning.results import Candidate, ModelSummary, Scores

MAX_COMPARED, MAX_LEVELS, MAX_PANELS = 30, 12, 6
METRIC_NAMES: dict[Metric, str] = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
    "median_ae": "median absolute error",
    "mape": "MAPE",
    "max_error": "largest error",
    "explained_variance": "explained variance",
    "pinball": "pinball loss",
    "deviance": "deviance",
}
# Beside an error this many times the best, a plain scale would hide the differences that matter.
_WIDE_RATIO = 30


def job_plots(candidates: Sequence[Candidate]) -> list[str]:
    has = {"comparison": _by_regressor(candidates), "validation_curve": _searched(candidates)}
    return [kind for kind, is_there in has.items() if is_there]


def comparison(
    candidates: Sequence[Candidate], metric: Metric, stored: ModelSummary | None = None
) -> Chart:
    """Each regressor's best candidate, or the best candidates where there is one regressor.

    The one that became the `stored` model leads. Among near ties, `auto` stores the simplest.
    """
    groups = _by_regressor(candidates)
    if not groups:
        raise NotFound("plot_not_available", "The job has scored no candidate, so far.")
    first = stored.regressor if stored else "auto"
    if stored and first in groups:
        groups[first].sort(key=lambda each: not each.params.items() <= stored.params.items())
    if len(groups) > 1:
        shown = sorted((g[0] for g in groups.values()), key=lambda each: each.regressor != first)
        title = (
            "The blend, and each regressor's best" if "auto" in groups else "Each regressor's best"
        )
        names = [each.regressor for each in shown]
    else:
        ((regressor, group),) = groups.items()
        shown, varied = group[:MAX_COMPARED], _varied(group)
        title = f"The best of {counted(len(group), 'candidate')} for {regressor}"
        names = [
            ", ".join(f"{name} {_formatted(each.params.get(name))}" for name in varied) or regressor
            for each in shown
        ]
    numbers = _cross_validated(shown, metric)

    def dots(name: str, tone: Tone, rows: range) -> Series:
        x, low, high = numbers[:, rows]
        return Series(name, "dots", tone, x=x, y=rows, low=low, high=high)

    series = [dots("Chosen" if stored else "Leading", "accent", range(1))]
    if len(shown) > 1:
        series.append(dots("Others", "main", range(1, len(shown))))
    caption = "The score on held-out rows."
    if shown[0].metrics.folds:
        caption += " A bar is one standard deviation over the folds, each way."
    x = Axis(label=f"Cross-validated {METRIC_NAMES[metric]}", limits=_leaders_span(numbers))
    if x.limits:
        caption += " Scores far behind the rest run off the axis."
    return Chart(
        title=title, caption=caption, panels=[Panel(x=x, y=Axis(levels=names), series=series)]
    )


def validation_curve(
    candidates: Sequence[Candidate],
    metric: Metric,
    regressor: str | None = None,
    param: str | None = None,
) -> Chart:
    """By default, every searched parameter of the best regressor that has one."""
    groups = _searched(candidates)
    if not groups:
        detail = "The job has searched no parameter. Name a regressor and give it a `search`."
        raise NotFound("plot_not_available", detail)
    if regressor is None:
        having = (name for name, group in groups.items() if param in _varied(group))
        regressor = next(having, next(iter(groups)))
    if regressor not in groups:
        detail = (
            f"The job searched no parameter of {quoted(regressor)}. {suggest(regressor, groups)}"
        )
        raise BadInput("unknown_regressor", detail)
    varied = _varied(group := groups[regressor])
    if param is not None and param not in varied:
        detail = (
            f"The job did not search {quoted(param)} for '{regressor}'. {suggest(param, varied)}"
        )
        raise BadInput("unknown_parameter", detail)
    caption = (
        "Where the training score pulls away from the cross-validated one, the model overfits."
    )
    if len(varied) > 1:
        caption += (
            " Each value is shown with the best of the other parameters that it was tried with."
        )
    names = varied[:MAX_PANELS] if param is None else [param]
    panels = [_curve(group, name, metric, is_alone=len(varied) == 1) for name in names]
    return Chart(title=f"Validation curve of {regressor}", caption=caption, panels=panels)


def error_axis(label: str, errors: Any) -> Axis:
    known = np.asarray(errors)[np.isfinite(errors)]
    is_wide = len(known) and known.min() > 0 and known.max() > _WIDE_RATIO * known.min()
    return Axis(label=label, scale="log" if is_wide else "linear")


def _leaders_span(numbers: np.ndarray) -> tuple[float, float] | None:
    """Where the leading scores and their bars lie, if the others would squeeze them together."""
    scores, lows, highs = np.where(np.isnan(numbers), numbers[0], numbers)
    behind = np.abs(scores - scores[0])
    is_near = behind <= 4 * np.median(behind) + highs[0] - lows[0]
    low, high = lows[is_near].min(), highs[is_near].max()
    if len(scores) < 5 or not 0 < 2.5 * (high - low) < highs.max() - lows.min():
        return None
    return low - (high - low) / 20, high + (high - low) / 4


def _curve(group: list[Candidate], name: str, metric: Metric, is_alone: bool) -> Panel:
    best_at: dict[str, Candidate] = {}
    for candidate in group:
        best_at.setdefault(_key(candidate.params.get(name)), candidate)
    is_numeric = all(_is_number(each.params.get(name)) for each in group)
    shown = list(best_at.values())[: None if is_numeric else MAX_LEVELS]
    shown.sort(key=lambda each: _order(each.params.get(name)))
    values: list[Any] = [each.params.get(name) for each in shown]
    cv, low, high = _cross_validated(shown, metric)
    train = np.array([_score(each.metrics.train, metric) for each in shown])
    scores = error_axis(METRIC_NAMES[metric], cv)
    if not is_numeric:
        rows = range(len(shown))
        series = [
            Series("Training", "points", "second", x=train, y=rows),
            Series("Cross-validated", "dots", x=cv, y=rows, low=low, high=high),
        ]
        return Panel(
            x=scores, y=Axis(label=name, levels=list(map(_formatted, values))), series=series
        )
    # Values drawn at random each come with other parameters of their own, so no line joins them.
    is_line = is_alone or len(shown) < 0.9 * len(group)
    spread = {"low": low, "high": high} if is_line else {}
    series = [
        Series("Training", "dashes" if is_line else "points", "second", x=values, y=train),
        Series("Cross-validated", "line" if is_line else "points", x=values, y=cv, **spread),
        Series(
            "Best",
            "dots",
            "accent",
            x=[group[0].params[name]],
            y=[_score(group[0].metrics.cv, metric)],
        ),
    ]
    x = error_axis(name, np.array(values, dtype=float))
    if x.scale == "linear" and all(isinstance(value, int) for value in values):
        x.scale = "whole"
    return Panel(x=x, y=scores, series=series)


def _by_regressor(candidates: Sequence[Candidate]) -> dict[str, list[Candidate]]:
    """Those with a full score, best first."""
    groups = defaultdict(list)
    scored = (each for each in candidates if each.loss is not None)
    for candidate in sorted(scored, key=lambda each: each.loss or 0.0):
        groups[candidate.regressor].append(candidate)
    return groups


def _searched(candidates: Sequence[Candidate]) -> dict[str, list[Candidate]]:
    """A blend's members differ in many parameters at once, which makes no curve."""
    groups = _by_regressor(candidates)
    return {} if "auto" in groups else {name: g for name, g in groups.items() if _varied(g)}


def _varied(group: list[Candidate]) -> list[str]:
    names = dict.fromkeys(name for each in group for name in each.params)
    return [name for name in names if len({_key(each.params.get(name)) for each in group}) > 1]


def _cross_validated(shown: list[Candidate], metric: Metric) -> np.ndarray:
    """Three rows: the score, and a standard deviation of its folds below and above."""
    scores = np.array([_score(each.metrics.cv, metric) for each in shown])
    folds = ([_score(fold, metric) for fold in each.metrics.folds] for each in shown)
    spreads = np.array([np.std(each, ddof=1) if len(each) > 1 else np.nan for each in folds])
    floor = -np.inf if metric in ("r2", "explained_variance") else 0
    return np.array([scores, np.maximum(scores - spreads, floor), scores + spreads])


def _score(scores: Scores | None, metric: Metric) -> float:
    value = getattr(scores, metric, None)
    return np.nan if value is None else float(value)


def _is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _key(value: Value) -> str:
    """The same for equal values, even those that cannot be hashed."""
    return json.dumps(value, sort_keys=True)


def _order(value: Value) -> tuple[int, Any]:
    if isinstance(value, list):
        return 2, list(map(_order, value))
    return (0, value) if _is_number(value) else (1, str(value))


def _formatted(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_formatted, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_formatted(each)}" for key, each in value.items()) + "}"
    return figure(value) if _is_number(value) else json.dumps(value, ensure_ascii=False).strip('"')
