"""Keys and limits, on two API processes. A new connection may reach either of them."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from benchmarks.harness import Command, Server, free_port, wait_until
from prometheus_client.parser import text_string_to_metric_families

from fitline.settings import Settings
from fitline.store import keys
from fitline.store.migrate import migrate
from fitline.store.store import Store

pytestmark = pytest.mark.database

KEY = "the-operators-key"
PUBLIC = {"/health", "/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory, new_database):
    env = new_database() | {"FITLINE_API_KEY": KEY, "FITLINE_MAX_UPLOAD_BYTES": "100kB"}
    with Server(tmp_path_factory.mktemp("locked"), "--processes", "2", env=env) as server:

        def both_answer():
            httpx.get(f"{server.url}/docs", trust_env=False, verify=False)
            return len({line["pid"] for line in server.logged("request")}) == 2

        wait_until(both_answer)
        yield server


@pytest.fixture(scope="module")
def store(locked):
    url = locked.env.get("FITLINE_DATABASE_URL")
    return Store(Settings(home=locked.home, database_url=url, api_key=KEY))


@pytest.fixture(scope="module")
def call(locked):
    """Sends a request on a new connection."""
    limits = httpx.Limits(max_keepalive_connections=0)
    with httpx.Client(base_url=locked.url, limits=limits, timeout=60, trust_env=False) as http:

        def send(method, path, key=KEY, headers=None, **options):
            bearer = {"Authorization": f"Bearer {key}"} if key else {}
            return http.request(method, path, headers=bearer | (headers or {}), **options)

        yield send


def train_constant(server, value, name):
    """A model that predicts `value`, give or take a half."""
    table = "x,y\n" + "".join(f"{x / 7},{value + x % 2 / 2}\n" for x in range(20))
    return server.train(server.upload(table), "y", regressor="linear", features=["x"], name=name)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "example.test"}, "foreign_host"),
        ({"Host": "localhost.example.test:8000"}, "foreign_host"),
        ({"Origin": "http://example.test"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "foreign_origin"),
        ({"Origin": "null", "Authorization": "Bearer any"}, "foreign_origin"),
    ],
)
def test_without_a_key_another_site_cannot_drive_the_service(server, refused, headers, code):
    for path in ("/datasets", "/predict"):
        assert refused(server.http.post(path, content="x\n1\n", headers=headers), 403) == code


def test_without_a_key_the_services_own_pages_are_let_in(server):
    for host in (f"localhost:{server.port}", f"[::1]:{server.port}"):
        assert server.http.get("/jobs", headers={"Host": host, "Origin": f"http://{host}"}).json()


def test_without_a_key_it_will_not_listen_beyond_loopback(tmp_path):
    result = Command(tmp_path, "serve").cli(
        "serve", "--host", "0.0.0.0", "--port", str(free_port())
    )
    assert result.returncode == 1
    assert "fitline keys create" in result.stderr


def test_every_route_needs_a_key(call, refused):
    for path, operations in call("GET", "/openapi.json", key=None).json()["paths"].items():
        for method in operations:
            for key in (None, "wrong"):
                reply = call(method, path, key)
                if path in PUBLIC:
                    assert reply.status_code == 200
                else:
                    refused(reply, 401)
    assert call("GET", "/", key=None).headers["location"] == "/ui/login"


def test_each_scope_allows_what_the_ones_before_it_do(locked, store, call):
    train_constant(locked, 1, "scopes")
    prediction = {"model": "scopes", "rows": [{"x": 1}]}
    statuses = {}
    for scope in keys.SCOPES:
        key = keys.create(store, f"can-{scope}", scope)
        statuses[scope] = [
            call("POST", "/predict", key, json=prediction).status_code,
            call("GET", "/models/scopes", key).status_code,
            call("PUT", "/models/scopes/aliases/any", key).status_code,
        ]
    assert statuses == {"predict": [200, 403, 403], "read": [200, 200, 403], "write": [200] * 3}


def test_a_key_is_stored_hashed_and_revoked_everywhere_at_once(locked, store, call):
    key = locked.cli("keys", "create", "app", "--scope", "read").stdout.strip()
    cookie = {"Cookie": f"fitline_session={keys.open_session(store, key)}"}

    def statuses():
        with_key = {call("GET", "/jobs", key).status_code for _ in range(10)}
        return with_key | {call("GET", "/jobs", None, cookie).status_code for _ in range(10)}

    assert statuses() == {200}
    keys.revoke(store, "app")
    assert statuses() == {401}
    assert "app\tread" in (listing := locked.cli("keys", "list").stdout) and "revoked" in listing
    files = [path for path in locked.home.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in files)


def test_a_session_is_no_use_to_another_site(locked, store, call, refused):
    cookie = {"Cookie": f"fitline_session={keys.open_session(store, KEY)}"}
    for origin, status in ((locked.url, 404), ("http://example.test", 403)):
        refused(call("DELETE", "/models/none", None, cookie | {"Origin": origin}), status)
    assert call("GET", "/jobs", KEY, {"Host": "example.test"}).status_code == 200


def test_revoking_the_last_key_does_not_open_the_service(tmp_path):
    migrate(store := Store(Settings(home=tmp_path)))
    assert keys.keyring(store).scope_of("") == "write"
    keys.create(store, "only", "write")
    keys.revoke(store, "only")
    assert keys.keyring(store).scope_of("") is None


def test_every_process_serves_a_change_as_soon_as_it_is_answered(locked, call):
    def served(ref):
        body = {"model": ref, "rows": [{"x": 1}]}
        with ThreadPoolExecutor(8) as threads:
            replies = threads.map(lambda _: call("POST", "/predict", json=body).json(), range(8))
            return {each.get("code") or int(each["predictions"][0]) for each in replies}

    for version in (1, 2, 3):
        train_constant(locked, version, "live")
        assert served("live") == {version}
    for version in (1, 2, 1, 2):
        call("PUT", f"/models/live:{version}/aliases/production")
        assert served("live") == {version}
    assert served("live:3") == {3}
    call("DELETE", "/models/live:3")
    assert served("live:3") == {"model_not_found"}


def test_metrics_count_the_requests_of_every_process(call):
    for _ in range(20):
        call("GET", "/regressors")

    def counted():
        families = text_string_to_metric_families(call("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        mine = [each for each in samples if each.labels.get("route") == "/regressors"]
        return [each.value for each in mine if each.name.endswith("_count")] == [20]

    wait_until(counted, 5)


def test_an_upload_of_unstated_length_is_stopped_at_the_limit(locked, call, refused):
    refused(call("POST", "/datasets", content=iter([b"1,2\n" * 10_000] * 3)), 413, "100,000")
    assert not list(locked.home.glob("scratch/*"))


def test_logs_are_json_with_ids_and_hold_no_keys_or_values(locked, call):
    model = train_constant(locked, 1, "logged")
    body = {"model": "logged", "rows": [{"x": "a private value"}]}
    reply = call("POST", "/predict", json=body, headers={"X-Request-ID": "mine-1"})
    assert (reply.status_code, reply.headers["x-request-id"]) == (422, "mine-1")
    wait_until(lambda: "mine-1" in locked.log_path.read_text(), 5)
    text = locked.log_path.read_text()
    events = {
        line["event"]
        for line in map(json.loads, text.splitlines())
        if model["job"] in line.values()
    }
    assert events == {"job_accepted", "job_started", "job_succeeded"}
    assert KEY not in text and "private" not in text
