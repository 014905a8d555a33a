"""Postgres as others have set it up."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import psycopg
import pytest
from benchmarks.harness import Server, free_port, noisy_table

from fitline.errors import Problem
from fitline.store import jobs
from fitline.store.errors import QueueFull, Unavailable
from fitline.store.jobs import NewJob
from fitline.store.migrate import migrate

TABLE = noisy_table(200)


def test_the_whole_job_works_through_pgbouncer_and_leaves_its_sessions_clean(pgbouncer, tmp_path):
    url = pgbouncer.new_database()
    with Server(tmp_path, env={"FITLINE_DATABASE_URL": url}) as server:

        def whole_job(number):
            model = server.train(server.upload(TABLE), "y", regressor="linear", name=f"m{number}")
            server.http.put(f"/models/{model['id']}/aliases/production").raise_for_status()
            return server.predict(f"m{number}", TABLE.head(1).to_dicts())["predictions"][0]

        with ThreadPoolExecutor(4) as threads:
            assert len(set(threads.map(whole_job, range(12)))) == 1
        assert not server.logged("worker_hindered")

    with ExitStack() as open_:
        for other in [open_.enter_context(psycopg.connect(url)) for _ in range(3)]:
            assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)
            assert other.execute("SELECT * FROM pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_checks_hold_whatever_the_default_isolation(postgres, new_store, level):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")
    migrate(store := new_store(database_url=url, max_queued_jobs=5))

    def enqueue(_):
        with suppress(QueueFull):
            return jobs.enqueue(store, NewJob("train", {}, 1))

    with ThreadPoolExecutor(8) as threads:
        assert len(list(filter(None, threads.map(enqueue, range(40))))) == 5


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1:{dead},127.0.0.1:{live}/{name}",
        "[::1]:{dead},localhost:{live}/{name}?target_session_attrs=primary",
        "/{name}?host=127.0.0.1:{dead}&host=127.0.0.1:{live}",
    ],
)
def test_the_host_that_answers_is_used(postgres, new_store, address):
    url = urlsplit(postgres.new_database())
    address = address.format(dead=free_port(), live=url.port, name=url.path[1:])
    migrate(store := new_store(database_url=f"postgres://fitline:{url.password}@{address}"))
    assert store.revision() == 0


def test_a_read_only_database_is_not_ready(postgres, new_store):
    migrate(store := new_store(database_url=(url := postgres.new_database())))
    store.check()
    read_only = new_store(database_url=f"{url}?options=-cdefault_transaction_read_only%3Don")
    with pytest.raises(Unavailable, match="read-only"):
        read_only.check()


def test_a_comma_in_a_password_is_no_list_of_hosts(new_store):
    url = new_store(database_url="postgresql://me:a,b/c@localhost:5/db").db.engine.url
    assert (url.password, url.host, url.port) == ("a,b/c", "localhost", 5)


def test_a_bad_port_is_refused_without_the_password(new_store):
    with pytest.raises(Problem, match="FITLINE_DATABASE_URL") as raised:
        new_store(database_url="postgresql://me:secret@localhost:five/db")
    assert "secret" not in str(raised.value)


def test_the_urls_own_options_stand(postgres, new_store):
    store = new_store(database_url=f"{postgres.new_database()}?connect_timeout=30")
    with store.db.read() as connection:
        options = connection.connection.driver_connection.info.get_parameters()
    assert (options["connect_timeout"], options["keepalives_idle"]) == ("30", "5")
