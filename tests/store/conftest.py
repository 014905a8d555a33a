import pytest
from alembic import command
from alembic.config import Config

from fitline.settings import Settings
from fitline.store.migrate import MIGRATIONS, migrate
from fitline.store.store import Store


@pytest.fixture
def new_store(tmp_path, new_database):
    """Opens stores that share one database and home, which are not yet migrated."""
    url = new_database().get("FITLINE_DATABASE_URL")
    opened = []

    def open_store(**settings):
        opened.append(Store(Settings(**{"home": tmp_path, "database_url": url, **settings})))
        return opened[-1]

    yield open_store
    for store in opened:
        store.close()


@pytest.fixture
def store(new_store):
    migrate(store := new_store())
    return store


@pytest.fixture
def released_store(new_store):
    """An empty store with the tables of 0.1.0."""
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS))
    with (store := new_store()).db.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        connection.exec_driver_sql("CREATE TABLE alembic_version AS SELECT * FROM fitline_version")
        connection.exec_driver_sql("DROP TABLE fitline_version")
    return store
