import re

import httpx
import pytest
from benchmarks.harness import Server
from playwright.sync_api import expect

from fitline.client import Client, FitlineError
from fitline.settings import Settings
from fitline.store import keys
from fitline.store.store import Store

KEY = "an-operators-key-for-the-page-tests"
TABLE = {"file": ("line.csv", "x,y\n1,2\n2,4\n")}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, new_database):
    home, env = tmp_path_factory.mktemp("keyed"), new_database() | {"FITLINE_API_KEY": KEY}
    with Server(home, "--no-worker", env=env) as one, Server(home, "--no-worker", env=env) as other:
        yield one, other


@pytest.fixture(scope="module")
def store(replicas):
    one = replicas[0]
    store = Store(Settings(home=one.home, database_url=one.env.get("FITLINE_DATABASE_URL")))
    yield store
    store.close()


@pytest.fixture
def visitor(replicas):
    with httpx.Client(base_url=replicas[0].url, trust_env=False) as visitor:
        yield visitor


def log_in(visitor, key, **query):
    return visitor.post("/ui/login", data={"key": key}, params=query)


def test_a_key_becomes_a_guarded_cookie_that_is_not_the_key(visitor):
    assert visitor.get("/").headers["location"].startswith("/ui/login")
    assert log_in(visitor, "wrong").status_code == 401
    assert not visitor.cookies

    cookie = log_in(visitor, KEY).headers["set-cookie"]

    assert {"httponly", "samesite=strict"} <= set(cookie.lower().split("; "))
    assert KEY not in cookie
    assert visitor.post("/ui/datasets", files=TABLE).headers["location"].startswith("/ui/datasets/")


def test_another_sites_form_cannot_use_the_cookie(visitor, replicas):
    log_in(visitor, KEY)

    for origin in (replicas[1].url, "null"):
        assert (
            visitor.post("/ui/datasets", files=TABLE, headers={"Origin": origin}).status_code == 403
        )


def test_a_session_has_its_keys_scope(visitor, store):
    assert log_in(visitor, keys.create(store, "app", "predict")).status_code == 403
    log_in(visitor, keys.create(store, "reader", "read"))

    assert 'type="file"' not in visitor.get("/").text
    assert visitor.get("/ui/models").status_code == 200
    assert visitor.post("/ui/datasets", files=TABLE).status_code == 403


def test_a_session_works_on_every_replica_until_its_key_is_revoked(visitor, replicas, store):
    log_in(visitor, keys.create(store, "leaver", "write"))
    assert [visitor.get(each.url).status_code for each in replicas] == [200, 200]

    keys.revoke(store, "leaver")

    assert [visitor.get(each.url).status_code for each in replicas] == [303, 303]


def test_logging_out_ends_the_session_itself(visitor):
    log_in(visitor, KEY)
    copied = dict(visitor.cookies)

    visitor.post("/ui/logout")

    visitor.cookies.update(copied)
    assert visitor.get("/").status_code == 303


def test_a_login_leads_back_only_to_the_services_own_pages(visitor):
    assert log_in(visitor, KEY, next="/ui/models/a@b").headers["location"] == "/ui/models/a@b"
    assert log_in(visitor, KEY, next="//elsewhere.invalid").headers["location"] == "/"


def test_the_client_takes_its_key_from_an_argument_or_the_environment(replicas, monkeypatch):
    url = replicas[0].url
    monkeypatch.setenv("FITLINE_API_KEY", KEY)

    assert Client(url).call("GET", "/models")["items"] == []
    with pytest.raises(FitlineError, match="unknown"):
        Client(url, api_key="wrong").call("GET", "/models")


@pytest.mark.parametrize("ending", ["logged_out", "revoked", "revoked_elsewhere"])
def test_back_shows_no_earlier_page_once_the_session_has_ended(browser, replicas, store, ending):
    server = replicas[0]
    dataset = server.upload("x,y\nconfidential,1\nsecret,2\n")
    with browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.goto("/")
        page.locator("[name=key]").fill(keys.create(store, ending, "read"))
        page.keyboard.press("Enter")
        page.wait_for_selector("#logout")
        earlier = [f"/ui/datasets/{dataset}"]
        if ending != "revoked_elsewhere":
            earlier += [f"/datasets/{dataset}/rows", f"/datasets/{dataset}/plots/histograms.svg"]
        for path in earlier:
            page.goto(path)
            assert "confidential" in page.content()
        page.goto("/docs" if ending == "revoked_elsewhere" else "/ui/models")

        if ending == "logged_out":
            page.get_by_role("button", name="Log out").click()
        else:
            keys.revoke(store, ending)
            page.reload()
        page.wait_for_url("**/docs" if ending == "revoked_elsewhere" else "**/login*")

        for _ in range(len(earlier) + (ending == "logged_out")):
            index = page.evaluate("navigation.currentEntry.index")
            # From a timer, or the page may go before the call has answered.
            page.evaluate("setTimeout(() => history.back())")
            page.wait_for_function(f"navigation.currentEntry?.index < {index}")
            expect(page.locator(":root")).to_contain_text(re.compile("Log in|key_required"))
            assert "confidential" not in page.content()


def test_a_queued_jobs_page_gives_its_position_and_its_estimate(visitor, replicas):
    server = replicas[0]
    dataset = server.upload("x,y\n" + "".join(f"{x},{x % 7}\n" for x in range(30)))
    _, job = (server.submit(dataset, "y", regressor="mean") for _ in range(2))
    log_in(visitor, KEY)

    text = visitor.get(f"/ui/jobs/{job['id']}").text

    assert "number 2 in the queue" in text and "roughly 1 second on one core" in text
    assert "fitline worker" in text
