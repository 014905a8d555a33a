"""Real fitline processes on loopback, for the benchmarks and the tests."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import numpy as np
import polars as pl
import psutil

T = TypeVar("T")

FITLINE = (sys.executable, "-m", "fitline")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(check: Callable[[], T], timeout_s: float = 60, every_s: float = 0.02) -> T:
    """The first true value that `check` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{check} was not true within {timeout_s} s")
        time.sleep(every_s)
    return value


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain((header, ["---"] * len(header)), rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def noisy_table(rows: int, columns: int = 8, seed: int = 0) -> pl.DataFrame:
    """Features `x0`, `x1`, … and a target `y` that bends with the first three."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    y = 3 * x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 0] * x[:, 2] + random.normal(0, 0.3, rows)
    return pl.DataFrame({f"x{index}": x[:, index] for index in range(columns)} | {"y": y})


class Command:
    """A `fitline` command in the background, with its output in `log_path`."""

    def __init__(
        self, home: Path, *args: str, env: Mapping[str, str] | None = None, pin: str | None = None
    ) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.log_path = home / f"{args[0]}.log"
        inherited = {name: value for name, value in os.environ.items() if "FITLINE_" not in name}
        self.env = {**inherited, "FITLINE_HOME": str(home), **(env or {})}
        self.argv = [*(("taskset", "-c", pin) if pin else ()), *FITLINE, *args]

    def start(self) -> Self:
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        return self

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def kill(self) -> None:
        """SIGKILL for the command and all that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def logged(self, event: str) -> list[dict[str, Any]]:
        """The log's lines of one event, from every start."""
        lines = self.log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if f'"event":"{event}"' in line and "\n" in line]

    def cli(self, *args: str) -> "subprocess.CompletedProcess[str]":
        """Run another command to its end, with the same settings."""
        return subprocess.run([*FITLINE, *args], env=self.env, capture_output=True, text=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Worker(Command):
    """`fitline worker`. Once started, it is warm and looking for jobs."""

    def __init__(self, home: Path, *args: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__(home, "worker", *args, env=env)

    def start(self) -> Self:
        super().start()
        pid = self.process.pid
        wait_until(lambda: any(line["pid"] == pid for line in self.logged("worker_started")), 120)
        return self

    def fits(self) -> list[psutil.Process]:
        """The processes that jobs run in: the children of the worker's fork server."""
        helpers = psutil.Process(self.process.pid).children()
        return [fit for helper in helpers for fit in helper.children()]


class Server(Command):
    """`fitline serve` on a free port. `http` is a client for it, which sends FITLINE_API_KEY."""

    def __init__(
        self, home: Path, *args: str, env: Mapping[str, str] | None = None, pin: str | None = None
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(home, "serve", "--port", str(self.port), *args, env=env, pin=pin)
        key = self.env.get("FITLINE_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def start(self, until: str = "/health") -> Self:
        super().start()
        try:
            wait_until(lambda: self._answers(until), timeout_s=120)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.stop()

    def upload(self, table: Any, **options: Any) -> str:
        """The id of a new dataset, made from a path, text, bytes, or a Polars or pandas frame."""
        if isinstance(table, Path):
            table = table.read_bytes()
        elif not isinstance(table, str | bytes):
            buffer = io.BytesIO()
            (table.to_parquet if hasattr(table, "to_parquet") else table.write_parquet)(buffer)
            table = buffer.getvalue()
        # httpx copies what is left of a body at each write, so a large one must go in pieces.
        table = io.BytesIO(table) if isinstance(table, bytes) else table
        return str(_json(self.http.post("/datasets", content=table, params=options))["id"])

    def submit(self, dataset: str, target: str, wait: float = 0, **request: Any) -> Any:
        body = {"dataset": dataset, "target": target, **request}
        return _json(self.http.post("/jobs", json=body, params={"wait": wait}))

    def finish(self, job: Any, timeout_s: float = 600) -> Any:
        """The job once it has ended, however it went."""
        deadline = time.monotonic() + timeout_s
        while job["status"] in ("queued", "running"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the job has not ended: {job}")
            job = self.get(f"/jobs/{job['id']}", wait=5)
        return job

    def run_job(self, dataset: str, target: str, **request: Any) -> Any:
        return self.finish(self.submit(dataset, target, wait=60, **request))

    def train(self, dataset: str, target: str, **request: Any) -> Any:
        """The model of a job that must succeed."""
        job = self.run_job(dataset, target, **request)
        if job["status"] != "succeeded":
            raise AssertionError(f"the job is {job['status']}: {job['error']}")
        return self.get(f"/models/{job['model']}")

    def predict(self, model: str, rows: Sequence[Mapping[str, Any]], **options: Any) -> Any:
        return _json(self.http.post("/predict", json={"model": model, "rows": rows, **options}))

    def get(self, path: str, **params: Any) -> Any:
        return _json(self.http.get(path, params=params or None))

    def wait_for_worker(self) -> None:
        wait_until(lambda: self.get("/health")["workers"], timeout_s=120)

    def _answers(self, path: str) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"fitline serve ended:\n{self.log_path.read_text()[-3000:]}")
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False


@contextmanager
def running_server(
    *args: str, env: Mapping[str, str] | None = None, pin: str | None = None
) -> Iterator[Server]:
    """A server with an empty store and a warm worker. `pin` is a core list for taskset."""
    with (
        tempfile.TemporaryDirectory(prefix="fitline-") as home,
        Server(Path(home), *args, env=env, pin=pin) as server,
    ):
        if "--no-worker" not in args:
            server.wait_for_worker()
        yield server


def _json(response: httpx.Response) -> Any:
    if not response.is_success:
        raise AssertionError(f"{response.request.url.path}: {response.status_code} {response.text}")
    return response.json()
