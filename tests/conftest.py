"""Fixtures for the whole suite.

FITLINE_TEST_DATA names a folder of real tables. FITLINE_TEST_DATABASE=postgres runs every store
and server on a Postgres that is started here, and =pgbouncer puts PgBouncer in front of that.
FITLINE_TEST_NO_SKIPS makes a skip a failure.
"""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from benchmarks.harness import Server
from benchmarks.services import S3, PgBouncer, Postgres

ROOT = Path(__file__).parents[1]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and os.environ.get("FITLINE_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture(scope="session")
def shared_data():
    if not (folder := os.environ.get("FITLINE_TEST_DATA")):
        pytest.skip("FITLINE_TEST_DATA does not name the folder of real tables")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.is_installed():
        pytest.skip("Postgres is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    if not PgBouncer.is_installed():
        pytest.skip("PgBouncer is not installed")
    with PgBouncer(postgres) as running:
        yield running


@pytest.fixture(scope="module")
def s3():
    if not S3.is_installed():
        pytest.skip("SeaweedFS (weed) is not on the PATH")
    with S3() as running:
        yield running


@pytest.fixture(scope="session")
def new_database(request):
    """Gives the variables that choose an empty database of the kind under test."""
    if (kind := os.environ.get("FITLINE_TEST_DATABASE")) not in ("postgres", "pgbouncer"):
        return dict
    running = request.getfixturevalue(kind)
    return lambda: {"FITLINE_DATABASE_URL": running.new_database()}


@pytest.fixture(scope="session")
def server(tmp_path_factory, new_database):
    """One API and worker, with no key, for all tests. Give your models names of their own."""
    with Server(tmp_path_factory.mktemp("server"), env=new_database()) as running:
        yield running


@pytest.fixture
def start_server(tmp_path_factory, new_database):
    """Starts a server of the test's own, which takes seconds: prefer `server`."""
    with ExitStack() as running:

        def start(*args, env=None, home=None):
            home = home or tmp_path_factory.mktemp("server")
            return running.enter_context(Server(home, *args, env=new_database() | (env or {})))

        yield start


@pytest.fixture(scope="session")
def houses(server):
    """The id of examples/houses.csv on `server`. Its target is `price`."""
    return server.upload(ROOT / "examples" / "houses.csv")


@pytest.fixture(scope="session")
def houses_model(server, houses):
    return server.train(houses, "price", regressor="linear")


@pytest.fixture(scope="session")
def refused():
    """Checks that a reply is a problem with this status and these words, and gives its code."""

    def check(response, status, *words):
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        problem = response.json()
        assert all(word in problem["detail"] for word in words), problem
        return problem["code"]

    return check
