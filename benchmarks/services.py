"""Throwaway Postgres, PgBouncer, S3 and Dask servers on loopback, for benchmarks and tests."""

import itertools
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg

from benchmarks.harness import free_port, wait_until

# Debian keeps the server's programs off the PATH.
_POSTGRES_PATH = os.pathsep.join(
    [
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]),
        os.environ["PATH"],
        "/usr/sbin",
    ]
)
# Postgres and PgBouncer refuse to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


class Postgres:
    @staticmethod
    def is_installed() -> bool:
        return shutil.which("initdb", path=_POSTGRES_PATH) is not None

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="fitline-postgres-"))
        self._names = (f"fitline_{number}" for number in itertools.count())
        password = secrets.token_hex(12)
        self._port = free_port()
        self.url = f"postgresql://fitline:{password}@127.0.0.1:{self._port}"
        (self._folder / "password").write_text(password)
        if _USER:
            shutil.chown(self._folder, _USER)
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
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def run(self, program: str, *args: str) -> None:
        command = [shutil.which(program, path=_POSTGRES_PATH) or program, *args]
        subprocess.run(command, cwd=self._folder, user=_USER, check=True, stdout=subprocess.DEVNULL)


class PgBouncer:
    """In transaction mode, with three sessions a database, which its clients get in turn."""

    @staticmethod
    def is_installed() -> bool:
        return shutil.which("pgbouncer", path=_POSTGRES_PATH) is not None

    def __init__(self, postgres: Postgres) -> None:
        self._postgres, self._server, self._port = postgres, urlsplit(postgres.url), free_port()

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="fitline-pgbouncer-"))
        (self._folder / "users").write_text(f'"fitline" "{self._server.password}"\n')
        settings = [
            *("[databases]", f"* = host=127.0.0.1 port={self._server.port}", "[pgbouncer]"),
            *("listen_addr = 127.0.0.1", f"listen_port = {self._port}", "unix_socket_dir ="),
            *("auth_type = scram-sha-256", "auth_file = users", "pool_mode = transaction"),
            *("default_pool_size = 3", "max_client_conn = 300", "server_round_robin = 1"),
        ]
        (self._folder / "pgbouncer.ini").write_text("\n".join(settings))
        if _USER:
            shutil.chown(self._folder, _USER)
        program = shutil.which("pgbouncer", path=_POSTGRES_PATH) or "pgbouncer"
        self._process = subprocess.Popen(
            [program, "pgbouncer.ini"], cwd=self._folder, user=_USER, stderr=subprocess.DEVNULL
        )
        try:
            wait_until(self._answers, timeout_s=20)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def new_database(self) -> str:
        return self._through(self._postgres.new_database())

    def _through(self, url: str) -> str:
        return url.replace(f":{self._server.port}/", f":{self._port}/")

    def _answers(self) -> bool:
        url = self._through(f"{self._postgres.url}/postgres")
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True
        return False


class S3:
    """SeaweedFS with one bucket. `env` points fitline at it."""

    @staticmethod
    def is_installed() -> bool:
        return shutil.which("weed") is not None

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="fitline-s3-"))
        # A young server waits 15 s before it makes a second volume.
        (self._folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        self._ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        self.env = {
            "FITLINE_STORAGE_URL": "s3://fitline/test",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        self._process = subprocess.Popen(
            [
                *("weed", "server", "-dir=.", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
                *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none"),
                *("-master.volumeSizeLimitMB=1024", "-volume.max=8"),
                *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
                *(f"-{name}={port}" for name, port in self._ports.items()),
            ],
            cwd=self._folder,
            env=os.environ | self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_until(self._takes_files, every_s=0.2)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for port in self._ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()

    @cached_property
    def client(self) -> Any:
        from botocore.config import Config
        from botocore.session import Session

        return Session().create_client(
            "s3",
            region_name=self.env["AWS_DEFAULT_REGION"],
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"total_max_attempts": 1}, defaults_mode="legacy"),
        )

    def keys(self) -> list[str]:
        listing = self.client.list_objects_v2(Bucket="fitline", Prefix="test/")
        return [each["Key"] for each in listing.get("Contents", [])]

    def _takes_files(self) -> bool:
        with suppress(Exception):
            self.client.create_bucket(Bucket="fitline")
        with suppress(Exception):
            return bool(self.client.put_object(Bucket="fitline", Key="probe", Body=b"probe"))
        return False


class Dask:
    """A scheduler and nodes of one thread, each a process of its own."""

    def __init__(self, nodes: int = 2) -> None:
        self._count = nodes
        self._port = free_port()
        self.url = f"tcp://127.0.0.1:{self._port}"

    def __enter__(self) -> Self:
        from distributed import Client

        self._folder = tempfile.mkdtemp(prefix="fitline-dask-")
        self._scheduler = self._start("scheduler", "--port", str(self._port))
        node = ("--nthreads", "1", "--no-nanny", "--preload", "fitline.worker.preload")
        self.nodes = [self._start("worker", self.url, *node) for _ in range(self._count)]
        try:
            self.client = Client(self.url, timeout=60, set_as_default=False)
            self.client.wait_for_workers(self._count, timeout=120)
        except BaseException:
            self._kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self._kill()

    def _start(self, *args: str) -> "subprocess.Popen[bytes]":
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *args, *local],
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": self._folder},
            stderr=subprocess.DEVNULL,
        )

    def _kill(self) -> None:
        for process in (self._scheduler, *self.nodes):
            process.kill()
            process.wait()
        shutil.rmtree(self._folder)
