import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from benchmarks.harness import FITLINE, Command
from sqlalchemy import exc

from fitline.errors import Problem
from fitline.store import schema
from fitline.store.migrate import migrate

pytestmark = pytest.mark.database


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with store.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_several_processes_may_migrate_at_once(tmp_path, new_database):
    env = Command(tmp_path, "migrate", env=new_database()).env
    runs = [subprocess.Popen([*FITLINE, "migrate"], env=env) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]


def test_a_database_from_a_newer_version_is_refused(store):
    with store.db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Problem, match="newer fitline"):
        migrate(store)


def test_foreign_keys_hold_after_a_migration(store):
    with pytest.raises(exc.IntegrityError), store.db.write() as connection:
        connection.execute(schema.aliases.insert().values(name="a", alias="b", model="mdl_none"))


def test_a_transaction_that_raises_leaves_nothing(store):
    with pytest.raises(KeyError), store.db.write() as connection:
        connection.execute(schema.state.update().values(revision=41))
        raise KeyError
    assert store.revision() == 0
