import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from benchmarks.harness import FITLINE, Command
from sqlalchemy import exc, inspect

from fitline.errors import Problem
from fitline.learning.results import Candidate
from fitline.store import jobs, schema
from fitline.store.jobs import NewJob
from fitline.store.migrate import migrate

pytestmark = pytest.mark.database

JOB = "job_0123456789abcdef0123"


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with store.db.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "fitline_version"})
        assert compare_metadata(context, schema.metadata) == []


def test_several_processes_may_migrate_at_once(tmp_path, new_database):
    env = Command(tmp_path, "migrate", env=new_database()).env
    runs = [subprocess.Popen([*FITLINE, "migrate"], env=env) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]


def test_a_database_from_a_newer_version_is_refused(store):
    with store.db.write() as connection:
        connection.exec_driver_sql("UPDATE fitline_version SET version_num = '9999'")
    with pytest.raises(Problem, match="newer fitline"):
        migrate(store)


@pytest.mark.parametrize("revision", ["0001", "ae1027a6acf"])
def test_another_programs_history_is_left_alone(new_store, revision):
    with (store := new_store()).db.write() as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{revision}')")
    for _ in range(2):
        migrate(store)
    assert store.revision() == 0
    with store.db.read() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [(revision,)]


def test_another_programs_tables_are_named(new_store):
    with (store := new_store()).db.write() as connection:
        connection.exec_driver_sql("CREATE TABLE state (name TEXT)")
    with pytest.raises(Problem, match=r"Another program .* 'state'"):
        migrate(store)


def test_a_released_database_is_known_as_ours(released_store):
    with released_store.db.write() as connection:
        connection.exec_driver_sql("UPDATE state SET revision = 41")
    migrate(released_store)
    assert released_store.revision() == 41
    assert not inspect(released_store.db.engine).has_table("alembic_version")


def test_a_released_job_keeps_its_key_and_its_candidates(released_store):
    with released_store.db.write() as connection:
        connection.exec_driver_sql(
            "INSERT INTO jobs (id, kind, status, request, idempotency_key, estimated_s, attempt, "
            "crashes, setbacks, held_until, progress, models, warnings, created_at) VALUES "
            f"""('{JOB}', 'train', 'queued', '{{"target": "y"}}', 'k', 1, 0, 0, 0, 0, """
            """'{"done": 0, "total": 0}', '[]', '[]', 0)"""
        )
        tried = Candidate(key="a", regressor="mean", params={})
        connection.execute(schema.candidates.insert().values(job=JOB, key="a", candidate=tried))
    migrate(released_store)
    retry = NewJob("train", {"target": "y", "added_since": None}, 1)
    assert jobs.enqueue(released_store, retry, "k").id == JOB
    assert jobs.candidates(released_store, JOB) == [tried]
    jobs.cancel(released_store, JOB)
    jobs.delete(released_store, JOB)
    with released_store.db.read() as connection:
        assert not connection.execute(schema.candidates.select()).all()


def test_foreign_keys_hold_after_a_migration(store):
    with pytest.raises(exc.IntegrityError), store.db.write() as connection:
        connection.execute(schema.aliases.insert().values(name="a", alias="b", model="mdl_none"))


def test_a_transaction_that_raises_leaves_nothing(store):
    with pytest.raises(KeyError), store.db.write() as connection:
        connection.execute(schema.state.update().values(revision=41))
        raise KeyError
    assert store.revision() == 0
