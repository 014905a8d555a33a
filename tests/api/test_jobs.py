import json

import numpy as np
import pytest
from benchmarks.harness import noisy_table
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fitline.settings import Settings
from fitline.store import schema
from fitline.store.rows import new_id
from fitline.store.store import Store

pytestmark = pytest.mark.database

TABLE = noisy_table(200)


@pytest.fixture(scope="module")
def request_(server):
    return {"dataset": server.upload(TABLE), "target": "y", "regressor": "ridge"}


def test_a_search_is_recorded_with_scikit_learns_scores(server, request_):
    reply = server.http.post("/jobs?wait=60", json=request_ | {"search": {"alpha": [300, 1, 30]}})
    job = reply.json()
    assert (reply.status_code, reply.headers["location"]) == (202, f"/jobs/{job['id']}")
    assert job["status"] == "succeeded"
    assert job["progress"]["done"] == job["progress"]["total"] > 0

    x, y = TABLE.drop("y").to_numpy(), TABLE["y"].to_numpy()
    expected = {}
    for alpha in (300, 1, 30):
        model = make_pipeline(StandardScaler(), Ridge(alpha))
        guess = cross_val_predict(model, x, y, cv=KFold(5, shuffle=True, random_state=0))
        expected[alpha] = np.sqrt(np.mean((guess - y) ** 2))
    tried = server.get(f"/jobs/{job['id']}/candidates")["items"]
    scores = {each["params"]["alpha"]: each["metrics"]["cv"]["rmse"] for each in tried}
    assert scores == pytest.approx(expected, rel=1e-9)
    assert list(scores) == sorted(expected, key=expected.get)
    assert server.get(f"/models/{job['model']}")["params"] == tried[0]["params"]


def test_the_housing_table_gives_the_published_scores(server, shared_data):
    dataset = server.upload(shared_data / "reference" / "USA_Housing.csv")
    job = server.run_job(dataset, "Price", regressor="linear", test={"fraction": 0.3}, seed=42)
    scores = server.get(f"/models/{job['model']}")["metrics"]["test"]
    assert scores["r2"] == pytest.approx(0.9146818499, abs=1e-10)
    assert scores["mae"] == pytest.approx(81135.566, abs=1e-3)
    assert [notice["column"] for notice in job["warnings"]].count("Address") == 1


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"dataset": "ds_nothing"}, 404, "ds_nothing"),
        ({"dataset": "a\0b"}, 404, "no dataset"),
        ({"target": "Y_"}, 422, "'y'"),
        ({"regressor": "rigde"}, 422, "'ridge'"),
        ({"params": {"alpah": 1}}, 422, "'alpha'"),
        ({"regresor": "linear"}, 422, "'regressor'"),
        ({"cv": {"fold": 3}}, 422, "'folds'"),
        ({"cv": {"folds": 1}}, 422, "cv.folds"),
        ({"cv": {"folds": 500}}, 422, "500"),
        ({"test": {"dataset": ""}}, 404, "no dataset"),
        ({"name": "mdl_1"}, 422, "'name'"),
        ({"name": "a/b"}, 422, "'name'"),
        ({"baseline": "nothing", "test": {"fraction": 0.2}}, 404, "nothing"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(
    server, refused, request_, change, status, words
):
    refused(server.http.post("/jobs", json=request_ | change), status, words)


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff\xfe{", b"[" * 100_000, b'{"target": "\\ud800"}'], ids=len
)
def test_a_body_that_is_no_request_is_refused(server, refused, body):
    refused(server.http.post("/jobs", content=body), 422, "")


def test_a_refusal_names_only_the_field_at_fault(server, request_):
    reply = server.http.post("/jobs", json=request_ | {"monotone": {"area": "up"}})
    assert (
        reply.json()["detail"] == "'monotone.area': Input should be 'increasing' or 'decreasing'."
    )


def test_a_huge_request_is_refused(server, refused, request_):
    refused(server.http.post("/jobs", json=request_ | {"target": "y" * 2**21}), 413, "1,048,576")


def test_a_retry_under_curls_content_type_gets_the_same_job(server, refused, request_):
    headers = {"Idempotency-Key": "retry", "Content-Type": "application/x-www-form-urlencoded"}
    first, again = (
        server.http.post("/jobs?wait=60", content=json.dumps(request_), headers=headers).json()
        for _ in range(2)
    )
    assert first["status"] == "succeeded" and again == first
    other = server.http.post("/jobs", content=json.dumps(request_ | {"seed": 1}), headers=headers)
    refused(other, 422, first["id"])


def test_a_long_search_says_how_long(server):
    search = {"n_estimators": list(range(2000, 2100)), "min_samples_leaf": list(range(1, 41))}
    job = server.submit(
        server.upload(noisy_table(20_000)), "y", regressor="random_forest", search=search
    )
    server.http.post(f"/jobs/{job['id']}/cancel")
    [warning] = [each["detail"] for each in job["warnings"] if each["code"] == "long_job"]
    assert f"{job['estimated_s'] / 3600:.1f} hours" in warning


def test_a_name_is_checked_again_when_its_version_is_stored(server, request_):
    server.train(**request_, name="rechecked")
    # As 0.1.0 could have queued it.
    other = {"id": new_id("job"), "name": "rechecked", "request": request_ | {"target": "x0"}}
    fixed = {"kind": "train", "status": "queued", "estimated_s": 1, "warnings": [], "created_at": 0}
    store = Store(Settings(home=server.home, database_url=server.env.get("FITLINE_DATABASE_URL")))
    with store.db.write() as connection:
        connection.execute(schema.jobs.insert(), other | fixed | {"dataset": request_["dataset"]})
    store.close()
    job = server.finish(other | fixed)
    assert (job["status"], job["error"]["code"]) == ("failed", "target_changed")
    assert server.get("/models/rechecked")["version"] == 1


def test_events_follow_a_job_to_its_end(server, refused, request_):
    job = server.submit(**request_ | {"regressor": "random_forest", "params": {"n_estimators": 9}})
    with server.http.stream("GET", f"/jobs/{job['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        seen = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert seen[-1] == server.get(f"/jobs/{job['id']}")
    assert seen[-1]["status"] == "succeeded"
    refused(server.http.get("/jobs/job_nothing/events"), 404, "job_nothing")


def test_a_fit_that_fails_gives_its_reason_and_the_worker_goes_on(server, request_):
    diverging = {"regressor": "gradient_descent", "params": {"learning_rate": 50}}
    job = server.run_job(**request_ | diverging)
    assert (job["status"], job["model"]) == ("failed", None)
    assert "learning_rate" in job["error"]["detail"]
    assert server.run_job(**request_)["status"] == "succeeded"


def test_a_job_that_has_ended_ignores_cancel_and_can_be_forgotten(server, refused, request_):
    job = server.run_job(**request_)
    assert server.http.post(f"/jobs/{job['id']}/cancel").json() == job
    assert server.http.delete(f"/jobs/{job['id']}").status_code == 204
    refused(server.http.get(f"/jobs/{job['id']}/candidates"), 404, job["id"])
    assert server.predict(job["model"], TABLE.head(1).to_dicts())["predictions"]


def test_regressors_are_listed_with_their_parameters(server):
    listed = {each["name"]: each for each in server.get("/regressors")["items"]}
    assert {"auto", "linear", "mean", "random_forest"} <= listed.keys()
    assert "alpha" in listed["ridge"]["params"]["properties"]
