"""A finished training job, as a terminal shows it."""

import json
import textwrap
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from fitline.client.notices import Json, printable

MAX_CANDIDATES = 10
MAX_PARAMETERS_LENGTH = 60
MAX_EQUATION_LENGTH = 300


def print_training(model: Json, tried: list[Json]) -> None:
    named = f"{model['name']}:{model['version']}" if model["name"] else None
    lines = [f"Model {model['id']}{f' ({named})' if named else ''}: {model['regressor']}"]
    if model.get("forecast"):
        future = " --future FILE" if model["forecast"]["known"] else ""
        lines += (
            *_forecast_lines(model),
            f"Use it with: fitline forecast {named or model['id']}{future}",
        )
    else:
        _print_leaderboard(_leaders(tried) or [model])
        print()
        lines += (
            *_regression_lines(model),
            f"Use it with: fitline predict {named or model['id']} FILE",
        )
    print(*map(printable, lines), sep="\n")


def _leaders(tried: list[Json]) -> list[Json]:
    """Each regressor's best or, of only one regressor, its best few."""
    best: dict[str, Json] = {}
    for candidate in tried:
        best.setdefault(candidate["regressor"], candidate)
    return list(best.values()) if len(best) > 1 else tried[:MAX_CANDIDATES]


def _shown_scores(scores: Json) -> dict[str, str]:
    """With their labels. An objective's own loss comes first."""
    own = {name: name for name in ("pinball", "deviance") if scores.get(name) is not None}
    return own | {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def _print_leaderboard(leaders: list[Json]) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Regressor", no_wrap=True)
    shown = _shown_scores(leaders[0]["metrics"]["cv"] or {})
    for label in shown.values():
        table.add_column(f"CV {label}", justify="right", no_wrap=True)
    table.add_column("Parameters", overflow="fold")
    for candidate in leaders:
        scores, failure = candidate["metrics"]["cv"] or {}, candidate.get("error")
        params = " ".join(f"{name}={_short(value)}" for name, value in candidate["params"].items())
        if len(params) > MAX_PARAMETERS_LENGTH:
            params = f"{params[: MAX_PARAMETERS_LENGTH - 1]}…"
        table.add_row(
            candidate["regressor"],
            *(_short(scores.get(name)) for name in shown),
            printable(f"{params} failed: {failure['detail']}" if failure else params),
        )
    Console(markup=False, emoji=False, highlight=False).print(table)


def _forecast_lines(model: Json) -> Iterator[str]:
    forecast = model["forecast"]
    steps = f"{forecast['horizon']} steps" + (f" ({forecast['step']})" if forecast["step"] else "")
    yield f"It forecasts {forecast['series_count']:,} series, {steps} ahead."
    for kind, label in {"backtest": "In backtests", "seasonal_naive": "Seasonal naive"}.items():
        scores = (
            f"{name.upper()} {_short(model['metrics'][kind][name])}"
            for name in ("mae", "rmse", "mase")
        )
        yield f"{label}: {', '.join(scores)}"


def _regression_lines(model: Json) -> Iterator[str]:
    if model["equation"]:
        yield textwrap.shorten(model["equation"], MAX_EQUATION_LENGTH, placeholder=" …")
    labels = {
        "cv": "Cross-validated",
        "forward": "On the latest rows",
        "new_groups": "On new entities",
        "test": "On the test rows",
    }
    for kind, label in labels.items():
        if scores := model["metrics"].get(kind):
            said = (
                f"{word} {_short(scores[name])}" for name, word in _shown_scores(scores).items()
            )
            yield f"{label}: {', '.join(said)}"


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.5g}"
    if isinstance(value, list | dict):  # As --param takes it.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "-" if value is None else str(value)
