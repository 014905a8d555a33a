"""The `fitline` command. Each command imports what it needs, so that `--help` is quick."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from fitline import commands

if TYPE_CHECKING:
    from fitline.settings import Settings
    from fitline.store.store import Store

app = typer.Typer(
    help="A REST service for regression. Settings come from FITLINE_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
keys_app = typer.Typer(help="Manage API keys.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")


class KeyScope(StrEnum):
    predict = "predict"
    read = "read"
    write = "write"


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="API processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Run a worker too.")] = True,
) -> None:
    """Migrate the database, then run the API and one worker."""
    from fitline.serve import serve

    with _settings() as settings:
        serve(settings, host, port, processes, worker)


@app.command()
def worker(
    jobs: Annotated[int, typer.Option(min=1, help="Jobs at once. They share the cores.")] = 1,
    check: Annotated[bool, typer.Option("--check", help="Only ask if one is alive here.")] = False,
) -> None:
    """Run a worker alone. Any number may share a database."""
    with _settings() as settings:
        from fitline.logs import set_up_logs
        from fitline.startup import open_store
        from fitline.store.store import Store
        from fitline.store.workers import count_alive
        from fitline.worker.loop import run_worker

        if not check:
            set_up_logs(settings.log_level)
            open_store(settings, with_worker=True).close()
            run_worker(settings, jobs)
        elif not count_alive(Store(settings), host=socket.gethostname()):
            raise SystemExit("No worker is alive on this machine.")


@app.command()
def migrate() -> None:
    """Bring the database up to date. Safe to run twice at once."""
    with _store():
        typer.echo("The database is up to date.")


app.command()(commands.train)
app.command()(commands.predict)
app.command()(commands.forecast)
app.command()(commands.alias)


@keys_app.command("create")
def create_key(
    name: str,
    scope: Annotated[KeyScope, typer.Option(help="Each allows all that the ones before it do.")],
) -> None:
    """Print a new key. It cannot be shown again."""
    from fitline.store import keys

    with _store() as store:
        typer.echo(keys.create(store, name, scope.value))


@keys_app.command("list")
def list_keys() -> None:
    """Show each key's name, scope and state."""
    from fitline.store import keys

    with _store() as store:
        for key in keys.every(store):
            state = f"revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else "active"
            typer.echo(f"{key.name}\t{key.scope}\tcreated {key.created_at:%Y-%m-%d}\t{state}")


@keys_app.command("revoke")
def revoke_key(name: str) -> None:
    """Stop a key. Every process refuses it by the time this returns."""
    from fitline.store import keys

    with _store() as store:
        keys.revoke(store, name)


@contextmanager
def _settings() -> Iterator["Settings"]:
    """The settings. A problem with them, or in the block, ends the command with its message."""
    from pydantic import ValidationError

    from fitline.errors import Problem
    from fitline.settings import Settings

    if sys.platform == "win32":
        raise SystemExit("The service needs Linux or macOS. On Windows, run it in WSL or Docker.")
    try:
        settings = Settings()
    except ValidationError as error:
        faults = [
            f"FITLINE_{each['loc'][0]}".upper() + f": {each['msg']}" for each in error.errors()
        ]
        raise SystemExit("\n".join(faults)) from None
    try:
        yield settings
    except Problem as problem:
        cause = getattr(problem.__cause__, "orig", "")
        raise SystemExit(f"{problem}\n{cause}".strip()) from None


@contextmanager
def _store() -> Iterator["Store"]:
    from fitline.store.migrate import migrate
    from fitline.store.store import Store

    with _settings() as settings:
        store = Store(settings)
        migrate(store)
        yield store
