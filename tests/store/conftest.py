import pytest

from fitline.settings import Settings
from fitline.store.migrate import migrate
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
