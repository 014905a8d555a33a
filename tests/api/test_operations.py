"""One server's life: a backup, a stop and a restore."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing, suppress

import httpx
import pytest
from benchmarks.harness import noisy_table, wait_until

TABLE = noisy_table(200)
ROWS = TABLE.head(3).to_dicts()


@pytest.mark.database
def test_sigterm_finishes_requests_and_a_backup_restores(start_server, tmp_path, request):
    server = start_server()
    server.train(server.upload(TABLE), "y", regressor="ridge", name="kept")
    answer = server.predict("kept", ROWS)

    # As docs/deploying.md says: the database first and then the files, while the service runs.
    env = {}
    if url := server.env.get("FITLINE_DATABASE_URL"):
        postgres = request.getfixturevalue("postgres")
        env = {"FITLINE_DATABASE_URL": postgres.new_database()}
        postgres.run("pg_dump", "--format=custom", "--file=backup", url)
        postgres.run("pg_restore", "--dbname", env["FITLINE_DATABASE_URL"], "backup")
    else:
        with closing(sqlite3.connect(server.home / "fitline.db")) as database:
            database.execute(f"VACUUM INTO '{tmp_path}/fitline.db'")
    shutil.copytree(server.home / "files", tmp_path / "files")

    def is_closed():
        with suppress(httpx.TransportError):
            return not server.http.get("/health")
        return True

    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as line:
        line.sendall(b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 6\r\n\r\nx\n1")
        wait_until(lambda: list(server.home.glob("scratch/*")))
        server.process.terminate()
        wait_until(is_closed)
        line.sendall(b"\n2\n")
        assert json.loads(line.makefile("rb").read().partition(b"\r\n\r\n")[2])["rows"] == 2
    assert server.process.wait(30) == 0

    assert start_server("--no-worker", home=tmp_path, env=env).predict("kept", ROWS) == answer
