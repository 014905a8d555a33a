"""Throwaway Postgres, S3 and Dask servers on loopback, for the benchmarks and the tests."""

import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import psycopg

from benchmarks.harness import free_port

# Debian keeps the server's programs off the PATH.
_POSTGRES_PATH = os.pathsep.join(
    [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]), os.environ["PATH"]]
)


class Postgres:
    @staticmethod
    def is_installed() -> bool:
        return shutil.which("initdb", path=_POSTGRES_PATH) is not None

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="fitline-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._names = (f"fitline_{number}" for number in itertools.count())
        password = secrets.token_hex(12)
        self._port = free_port()
        self._url = f"postgresql://fitline:{password}@127.0.0.1:{self._port}"
        (self._folder / "password").write_text(password)
        if self._user:
            shutil.chown(self._folder, self._user)
        login = ("-U", "fitline", "--pwfile=password", "--auth=scram-sha-256")
        self.run("initdb", "-D", "data", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        options = f"-p {self._port} -h 127.0.0.1 -k '' -c max_connections=200"
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self) -> str:
        name = next(self._names)
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"

    def run(self, program: str, *args: str) -> None:
        command = [shutil.which(program, path=_POSTGRES_PATH) or program, *args]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
