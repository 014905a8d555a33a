"""`fitline serve`: one API process that keeps the other API processes and a worker running.

Imports wait until they are needed, so that the worker warms up while the API starts.
"""

import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Event, Thread
from typing import TYPE_CHECKING

from fitline.errors import Problem
from fitline.logs import log, set_up_logs
from fitline.settings import Settings, is_loopback
from fitline.worker.machine import end_with_parent, lasting_objects

if TYPE_CHECKING:
    from fastapi import FastAPI

DRAIN_S = 25
KEEP_ALIVE_S = 75


def serve(settings: Settings, host: str, port: int, processes: int, with_worker: bool) -> None:
    set_up_logs(settings.log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with lasting_objects():
        _prepare(settings, host, with_worker)
    listener = _listen(host, port, shared=False)
    port = listener.getsockname()[1]
    if processes > 1:
        listener.close()
        listener = _listen(host, port, shared=True)
    stopping = Event()
    with _shared_metrics(), ExitStack() as helpers:
        if with_worker:
            helpers.enter_context(_kept_running(partial(_run_worker, settings), stopping))
        for _ in range(processes - 1):
            replica = partial(_run_replica, settings, host, port)
            helpers.enter_context(_kept_running(replica, stopping))
        log("starting", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
        _run_api(settings, lambda: listener, stopping)


def whole_app() -> "FastAPI":
    from fitline.api.app import build_app
    from fitline.web.pages import router

    return build_app(router)


def _prepare(settings: Settings, host: str, with_worker: bool) -> None:
    from fitline.startup import open_store
    from fitline.store import keys

    store = open_store(settings, with_worker)
    if not is_loopback(host) and not keys.keyring(store).grants:
        raise Problem(
            "key_required",
            f"Listening on {host} needs a key. Make one with "
            "`fitline keys create NAME --scope write`, or set FITLINE_API_KEY.",
        )
    store.close()


def _listen(host: str, port: int, shared: bool) -> socket.socket:
    """With a socket each, the kernel spreads connections evenly over the processes."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, reuse_port=shared, backlog=2048)
    except OSError as error:
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host."
        raise Problem("cannot_listen", detail) from error


def _run_api(settings: Settings, listen: Callable[[], socket.socket], stopping: Event) -> None:
    with lasting_objects():
        import uvicorn

        from fitline.api.connections import Connection
        from fitline.api.gate import Gate
        from fitline.api.service import Service

        app = whole_app()
    service = app.state.service = Service(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.is_stopping = True
            stopping.set()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        Gate(app, service),
        lifespan="on",
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=DRAIN_S,
    )
    Server(config).run([listen()])


def _run_replica(settings: Settings, host: str, port: int) -> None:
    end_with_parent(signal.SIGTERM)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    set_up_logs(settings.log_level)
    # It listens only once it can answer, so that the others take the connections until then.
    _run_api(settings, partial(_listen, host, port, shared=True), Event())


def _run_worker(settings: Settings) -> None:
    end_with_parent(signal.SIGTERM)
    with lasting_objects():
        from fitline.worker.loop import run_worker
    run_worker(settings)


@contextmanager
def _kept_running(target: Callable[[], None], stopping: Event) -> Iterator[None]:
    def keep() -> None:
        while not stopping.is_set():
            process = multiprocessing.get_context("spawn").Process(target=target)
            process.start()
            while process.is_alive() and not stopping.wait(0.2):
                pass
            if not stopping.is_set():
                log("process_died", logging.WARNING, child=process.pid, exit_code=process.exitcode)
                time.sleep(0.2)
            process.terminate()
            process.join(DRAIN_S + 1)
            process.kill()

    keeper = Thread(target=keep)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()


@contextmanager
def _shared_metrics() -> Iterator[None]:
    # The counts are mapped files, and writing to one on a full disk would kill the process.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = tempfile.mkdtemp(prefix="fitline-metrics-", dir=in_memory)
    # prometheus_client reads this once, as it is imported.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
