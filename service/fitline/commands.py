"""`fitline train`, `predict`, `forecast` and `alias`, which talk to a running service.

Only Typer is imported here at once, so that `fitline --help` stays quick.
"""

import json
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from fitline.client import Client
    from fitline.client.notices import Json

Ref = Annotated[str, Argument(help="An id, name, name:3 or name@alias.")]
File = Annotated[Path, Argument(exists=True, dir_okay=False, help="A table in any format.")]
Url = Annotated[
    str | None, Option(envvar="FITLINE_URL", help="The service; by default on this machine.")
]
AsJson = Annotated[bool, Option("--json", help="Print the service's reply as JSON.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="Read it as missing, such as -999; none takes no code for that."),
]
Read = Annotated[
    list[str] | None, Option(metavar="OPTION=VALUE", help="How to read FILE, such as decimal=,")
]
Interval = Annotated[float | None, Option(help="Add bounds at this level, such as 0.9.")]
Quantiles = Annotated[list[float] | None, Option("--quantile", help="Add one, such as 0.8.")]


def train(
    file: File,
    target: Annotated[str, Option(help="The number column to predict.")],
    regressor: Annotated[str | None, Option(help="By default auto, a blend of several.")] = None,
    compare: Annotated[str | None, Option(help="all, or regressors such as ridge,svr.")] = None,
    param: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A parameter, such as alpha=100.")
    ] = None,
    name: Annotated[
        str | None, Option(help="Store the winner as this name's next version.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave it out.")] = None,
    objective: Annotated[
        str | None, Option(help="absolute_error, quantile, poisson, gamma or tweedie.")
    ] = None,
    quantile: Annotated[float | None, Option(help="Predict it, in place of the mean.")] = None,
    power: Annotated[float | None, Option(help="For tweedie; 1.5 by default.")] = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="It multiplies the prediction.")
    ] = None,
    monotone: Annotated[
        list[str] | None, Option(metavar="COLUMN=WAY", help="increasing or decreasing.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Forecast along it. This needs --horizon.")
    ] = None,
    horizon: Annotated[int | None, Option(help="How many steps to forecast.")] = None,
    series: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="It says which series a row is of.")
    ] = None,
    known: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Its future values will be given.")
    ] = None,
    step: Annotated[str | None, Option(help="Such as week; by default from the dates.")] = None,
    seasons: Annotated[list[int] | None, Option("--season", help="Its length in steps.")] = None,
    folds: Annotated[int | None, Option(help="For cross-validation; 5 by default.")] = None,
    test: Annotated[float | None, Option(help="The share of rows to keep for a test.")] = None,
    time_budget: Annotated[float | None, Option(help="In seconds; 30 for auto.")] = None,
    bounds: Annotated[
        str | None,
        Option(
            metavar="LOW,HIGH", help="Keep predictions inside. Leave an end out, as in 0, or ,1."
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="For folds and fits; 0 by default.")] = None,
    field: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=JSON", help="Any other field of POST /jobs."),
    ] = None,
    types: Annotated[
        list[str] | None, Option("--type", metavar="COLUMN:TYPE", help="A column's type.")
    ] = None,
    missing: Missing = None,
    read: Read = None,
    idempotency_key: Annotated[
        str | None, Option(help="Run again with this key, and nothing is done twice.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Upload a table, train a model on it, and show what was tried."""
    from fitline.client.printing import print_training

    specs = [{"regressor": each.strip()} for each in (compare or "").split(",")]
    ahead = _given(
        time=time, horizon=horizon, series=series, known=known, step=step, seasons=seasons
    )
    if ahead and (time is None or horizon is None):
        raise typer.BadParameter("A forecast needs both --time and --horizon.")
    asked: Json = {
        "regressor": regressor,
        "compare": compare if compare in (None, "all") else specs,
        "params": _values(param) or None,
        "name": name,
        "exclude": exclude or None,
        "objective": objective or (None if quantile is None else "quantile"),
        "quantile": quantile,
        "power": power,
        "exposure": exposure,
        "monotone": _pairs(monotone) or None,
        "forecast": ahead or None,
        "cv": None if folds is None else {"folds": folds},
        "test": None if test is None else {"fraction": test},
        "time_budget_s": time_budget,
        "bounds": None if bounds is None else _bounds(bounds),
        "seed": seed,
    }
    job = _given(**asked) | _values(field)
    options = _reading(read, missing)
    options["types"] = dict(each.rpartition(":")[::2] for each in types or [])
    with _service(url) as client:
        model = client.train(
            file, job.pop("target", target), read=options, idempotency_key=idempotency_key, **job
        )
        tried = model.leaderboard()
    if as_json:
        print(json.dumps(model.info | {"leaderboard": tried}, indent=2))
    else:
        print_training(model.info, tried)


def predict(
    model: Ref,
    file: File,
    interval: Interval = None,
    quantiles: Quantiles = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Print it too, such as an id; * for all.")
    ] = None,
    missing: Missing = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print a prediction for each row of a table, as CSV."""
    if keep and as_json:
        raise typer.BadParameter("--keep goes with CSV, so leave out --json.")
    asked: Json = {"interval": interval, "quantiles": quantiles or ()}
    asked["read"] = _reading(read, missing)
    with _service(url) as client:
        if as_json:
            print(json.dumps(client.predict(model, file, **asked)))
            return
        text = client.predict_table(model, file, keep=keep or (), format="csv", **asked)
    typer.echo(text, nl=False)


def forecast(
    model: Ref,
    series: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Only this series. Give every series column for each."),
    ] = None,
    future: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="The known columns' next values.")
    ] = None,
    history: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="New or corrected past rows.")
    ] = None,
    interval: Interval = None,
    quantiles: Quantiles = None,
    missing: Missing = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the next periods of each series, as CSV."""
    with _service(url) as client:
        reply = client.forecast(
            model,
            series=_records(series) or None,
            future=future,
            history=history,
            interval=interval,
            quantiles=quantiles or (),
            read=_reading(read, missing),
            format="json" if as_json else "csv",
        )
    typer.echo(json.dumps(reply) if as_json else reply, nl=as_json)


def alias(
    model: Ref,
    alias: Annotated[str, Argument(help="Such as production.")],
    force: Annotated[
        bool, Option("--force", help="Even if it needs columns that the present version does not.")
    ] = False,
    url: Url = None,
) -> None:
    """Point an alias at a version."""
    with _service(url) as client:
        move = client.model(model).set_alias(alias, force=force)
    print(f"{move['name']}@{move['alias']} is version {move['version']}.")


@contextmanager
def _service(url: str | None) -> Iterator["Client"]:
    """A client whose warnings and failures go to standard error, a line each."""
    import httpx

    from fitline.client import Client, FitlineError, FitlineWarning

    try:
        with (
            warnings.catch_warnings(action="always", category=FitlineWarning),
            Client(url) as client,
        ):
            warnings.showwarning = lambda message, *_, **__: print(
                "Warning:", message, file=sys.stderr
            )
            yield client
    except (FitlineError, OSError, httpx.InvalidURL) as error:
        print("Error:", str(error).replace("?force=true", "--force"), file=sys.stderr)
        raise typer.Exit(1) from None


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _pairs(given: list[str] | None) -> dict[str, Any]:
    for each in given or []:
        if "=" not in each:
            raise typer.BadParameter(f"{each!r} must be written as NAME=VALUE.")
    return dict(each.split("=", 1) for each in given or [])


def _records(given: list[str] | None) -> list[dict[str, Any]]:
    """From NAME=VALUE pairs. A name that comes again starts the next record."""
    records: list[dict[str, Any]] = []
    for pair in (_pairs([each]) for each in given or []):
        if not records or pair.keys() <= records[-1].keys():
            records.append({})
        records[-1] |= pair
    return records


def _reading(read: list[str] | None, missing: list[str] | None) -> dict[str, Any]:
    """`missing` is the one option that may be given more than once."""
    options = _pairs(read)
    codes = [each.removeprefix("missing=") for each in read or [] if each.startswith("missing=")]
    return options | {"missing": codes + (missing or [])}


def _bounds(text: str) -> list[float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise typer.BadParameter(f"{text!r} must be written as LOW,HIGH, such as 0,1.") from None
    return [None if end is None or math.isinf(end) else end for end in (low, high)]


def _values(given: list[str] | None) -> dict[str, Any]:
    """Each value as JSON, or else as text, so that `kernel=rbf` needs no quotes."""
    values = _pairs(given)
    for name, text in values.items():
        with suppress(ValueError):
            values[name] = json.loads(text, parse_constant=str)
    return values
