"""Every POST that changes something may be sent again under its Idempotency-Key."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks.harness import noisy_table

pytestmark = pytest.mark.database

CSV = noisy_table(5000).write_csv().encode()


@pytest.fixture
def post(server, request):
    """Posts under a key that is this test's own."""
    headers = {"Idempotency-Key": request.node.name}
    return lambda path, **body: server.http.post(path, headers=headers, **body)


def at_once(send):
    with ThreadPoolExecutor(6) as threads:
        return [reply.raise_for_status() for reply in threads.map(lambda _: send(), range(6))]


def test_uploads_that_arrive_together_store_one_dataset(server, post):
    before = set(server.home.glob("files/*/ds_*"))
    replies = at_once(lambda: post("/datasets", files={"file": ("retried.csv", CSV)}))
    [dataset] = server.get("/datasets", name="retried")["items"]
    for reply in replies:
        assert (reply.status_code, reply.json()) == (201, dataset)
        assert reply.headers["location"] == f"/datasets/{dataset['id']}"
    assert [path.name for path in set(server.home.glob("files/*/ds_*")) - before] == [dataset["id"]]


def test_a_key_is_refused_for_any_other_request(server, refused, post, houses_model):
    dataset = post("/datasets?name=a", content=CSV).json()["id"]
    for other in (
        post("/datasets?name=a", content=CSV + CSV[-200:].partition(b"\n")[2]),
        post("/datasets?name=b", content=CSV),
        post("/datasets?name=a&type=x0:text", content=CSV),
        post("/jobs", json={"dataset": dataset, "target": "y"}),
        post(f"/jobs/{houses_model['job']}/cancel"),
        post(f"/models/{houses_model['id']}/batches", json={"dataset": dataset}),
        post("/models/any/aliases/production/rollback"),
    ):
        assert refused(other, 422, dataset) == "idempotency_key_reused"


def test_a_key_is_free_after_a_refusal_and_once_what_it_made_is_deleted(server, post):
    assert post("/datasets", content=b"").status_code == 422
    first = post("/datasets", content=CSV).json()["id"]
    server.http.delete(f"/datasets/{first}")
    assert post("/datasets", content=CSV).json()["id"] != first


def test_a_rollback_that_is_sent_again_goes_back_one_step(server, post, houses):
    for _ in range(3):
        model = server.train(houses, "price", regressor="mean", name="retried")
        server.http.put(f"/models/{model['id']}/aliases/production")
    replies = at_once(lambda: post("/models/retried/aliases/production/rollback"))
    assert len({reply.text for reply in replies}) == 1
    assert replies[0].json()["version"] == server.get("/models/retried")["version"] == 2


def test_batches_that_arrive_together_are_one_job(post, houses, houses_model):
    path = f"/models/{houses_model['id']}/batches"
    replies = at_once(lambda: post(path, json={"dataset": houses}))
    assert len({reply.json()["id"] for reply in replies}) == 1
