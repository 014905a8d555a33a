"""The cache of loaded models, and serving while things change or break."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import numpy as np
import polars as pl
import pytest
from benchmarks.harness import Server
from pytest import approx

from fitline.api.serving.model_cache import OVERHEAD_BYTES, ModelCache
from fitline.settings import Settings
from fitline.store import models
from fitline.store.errors import Unavailable
from fitline.store.loading import load_predictor
from fitline.store.store import Store

ROW = {"x": 20}


def train_line(server, slope, **request):
    text = "x,y\n" + "".join(f"{x},{slope * x + 1}\n" for x in range(1, 13))
    return server.train(server.upload(text), "y", regressor="linear", **request)["id"]


def store_of(server, **settings):
    return Store(
        Settings(home=server.home, database_url=server.env.get("FITLINE_DATABASE_URL"), **settings)
    )


def cut_short(server, id_):
    store = store_of(server)
    file = models.resolve(store, id_).files.predictor
    os.truncate(store.files.folder / file.key, 100)


def test_a_model_is_loaded_once_and_the_least_used_makes_room(server):
    store = store_of(server, model_cache_bytes=int(2.5 * OVERHEAD_BYTES))
    first, second, third = (models.resolve(store, train_line(server, slope)) for slope in (1, 2, 3))
    cache = ModelCache(store)
    with ThreadPoolExecutor(8) as pool:
        (kept,) = set(pool.map(cache.wait_for, [first] * 32))
    dropped = cache.wait_for(second)
    cache.wait_for(first)
    cache.wait_for(third)
    assert cache.wait_for(first) is kept
    assert cache.wait_for(second) is not dropped


def test_a_damaged_file_names_its_model_and_the_others_keep_serving(server):
    damaged, whole = train_line(server, 2), train_line(server, 2)
    cut_short(server, damaged)
    problem = server.http.post("/predict", json={"model": damaged, "rows": [ROW]}).json()
    assert (problem["code"], damaged in problem["detail"]) == ("file_damaged", True)
    assert server.predict(whole, [ROW])["predictions"] == approx([41])


def test_a_loaded_model_is_unmoved_by_what_happens_to_its_files(server):
    table = pl.DataFrame(np.random.default_rng(0).random((4000, 2)), ["x", "y"])
    request = {"regressor": "extra_trees", "params": {"n_estimators": 40}, "cv": {"folds": 2}}
    model = server.train(server.upload(table), "y", **request)["id"]
    rows = [{"x": x / 10} for x in range(10)]
    before = server.predict(model, rows, explain=True)
    store = store_of(server)
    files = models.resolve(store, model).files
    paths = [store.files.folder / each.key for each in (files.predictor, files.evidence)]
    for spoil in (zero_in_place, lambda path: path.write_bytes(b"as cp begins")):
        for path in paths:
            spoil(path)
        assert server.predict(model, rows, explain=True) == before


def zero_in_place(path):
    with path.open("r+b") as file:
        file.seek(size := path.stat().st_size // 4)
        file.write(bytes(2 * size))


def test_a_file_that_changes_after_its_check_is_not_loaded(server, monkeypatch):
    store = store_of(server)
    model, checked_open = models.resolve(store, train_line(server, 2)), store.files.open
    store.files.open(model.files.predictor).close()
    path = store.files.folder / model.files.predictor.key
    weights = load_predictor(store, model).components[0].form.weights

    def open_then_change(file):
        opened = checked_open(file)
        path.write_bytes(path.read_bytes().replace(weights.tobytes(), (2 * weights).tobytes()))
        return opened

    monkeypatch.setattr(store.files, "open", open_then_change)
    with pytest.raises(Unavailable, match="changed while it was read"):
        load_predictor(store, model)


@pytest.fixture(scope="module")
def replicas(server):
    """Two more API processes on the same store, with a small limit on JSON."""
    env = {"FITLINE_MAX_PREDICT_BYTES": "100000"}
    env |= {name: value for name, value in server.env.items() if name == "FITLINE_DATABASE_URL"}
    with Server(server.home, "--no-worker", "--processes", "2", env=env) as running:
        yield running


def test_json_has_its_own_limit_of_size_and_a_file_does_not(replicas, plane):
    rows = [{"a": 1, "b": 2}] * 10_000
    refused = replicas.http.post("/predict", json={"model": plane, "rows": rows})
    assert (refused.status_code, "?model=" in refused.json()["detail"]) == (413, True)
    assert replicas.http.post(f"/predict?model={plane}", json=rows).is_success


def test_an_alias_moves_at_once_in_every_process_and_under_load(server, replicas):
    answers = {train_line(server, slope, name="serving-moves"): 20 * slope + 1 for slope in (2, 3)}
    body, stop = {"model": "serving-moves", "rows": [ROW] * 3}, Event()

    def ask(client):
        reply = client.post("/predict", json=body).raise_for_status().json()
        assert reply["predictions"] == approx([answers[reply["model"]]] * 3)
        return reply["model"]

    def keep_asking():
        seen = set()
        while not stop.is_set():
            seen.add(ask(anew))
        return seen

    # Each new connection may reach either process.
    anew = httpx.Client(
        base_url=replicas.url, headers={"Connection": "close"}, trust_env=False, timeout=60
    )
    with anew, ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for model in list(answers) * 6:
                replicas.http.put(f"/models/{model}/aliases/production").raise_for_status()
                assert {ask(anew) for _ in range(6)} == {model}
        finally:
            stop.set()
    assert set().union(*(asker.result() for asker in askers)) == set(answers)
